"""How ms-swift's agent templates `hermes` and `qwen3_5` write a row's tools and calls."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import pairwise
from typing import Any

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.families import qwen_tools
from vlm_inspector.families.qwen_vl import THINK_END
from vlm_inspector.recipes.kit.tools import not_modelled, refuse_markers, tools_type, written_call, written_tools
from vlm_inspector.sample import ANSWER_ROLES, ASSISTANT, CALL_ROLES, RESULT_ROLES, USER, Remark, Sample, ToolCall

# In a tool's definition: the keys whose null is a value, those that hold data, and those that hold named schemas.
_NULLABLE, _DATA = ("default", "const"), ("enum", "examples")
_NAMED = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies")
_slot = re.compile(r"\{\{(SYSTEM|QUERY|ROUND[01])\}\}").search


def refuse_unmodelled(sample: Sample, first: int) -> None:
    """Raises for the rare rows with tools that take another way through the trainer."""
    turns = sample.turns
    if turns[first].role in CALL_ROLES or turns[first].calls:
        raise not_modelled("it starts with a tool call", first)
    if slot := _slot(sample.tools + "".join([turn.text for turn in turns if turn.role in RESULT_ROLES])):
        raise not_modelled(f"its tools or their results spell the trainer's own {slot[0]}")
    for number, (before, turn) in enumerate(pairwise(turns), 1):
        if turn.role in RESULT_ROLES and "Action Input:" in before.text + repr(before.calls):
            raise not_modelled(f"turn {number} is a call in the ReAct style", number - 1)
        is_joined = (turn.role in CALL_ROLES or (turn.calls and not turn.text)) and before.is_call
        if is_joined and (before.loss, before.loss_scale) != (turn.loss, turn.loss_scale):
            raise not_modelled(f"the calls in turns {number} and {number + 1} differ in their loss", number)
        is_bare = any(not call.name or call.arguments == "null" for call in turn.calls)
        if turn.calls and (is_bare or turn.role != ASSISTANT or sample.layout == "llava"):
            raise not_modelled(f"the `tool_calls` of turn {number + 1} are not in OpenAI's form", number)
    if any(len(turn.calls) > 1 for turn in turns) and _has_results_out_of_order(sample.raw):
        raise not_modelled("its results are not in the order of their calls")


def refuse_misplaced_results(roles: list[str], first: int) -> None:
    """The result of a call takes a question's place, so no question can follow it."""
    if roles[first] in RESULT_ROLES:
        raise Rejection(Fate.SWAPPED, "it starts with a tool's result", "tool-result-without-call", turn=first)
    is_waiting = False
    for number, (before, role) in enumerate(pairwise(roles), 1):
        if is_waiting and role == USER:
            why = f"turn {number + 1} is a question, and the tool's result before it has no answer"
            raise Rejection(Fate.SWAPPED, why, "role-order", turn=number)
        is_waiting = role in RESULT_ROLES and (is_waiting or before in ANSWER_ROLES)


def _has_results_out_of_order(row: Any) -> bool:
    """The trainer sorts them by their ids."""
    columns = row.values() if isinstance(row, dict) else [row]
    turns = [turn for column in columns if isinstance(column, list) for turn in column if isinstance(turn, dict)]
    answered = [turn["tool_call_id"] for turn in turns if turn.get("tool_call_id") is not None]
    called = [call.get("id") for turn in turns for call in turn.get("tool_calls") or [] if isinstance(call, dict)]
    waiting = iter(called)
    return not all(each in waiting for each in answered)


def definitions(sample: Sample, as_blocks: bool) -> str:
    def write() -> str:
        tools, stored = _parsed(sample.tools), tools_type(sample)
        if stored != "string":
            tools = list(map(_parsed, tools)) if stored == "array" else None
        listed = [_definition(tool) for tool in (tools if isinstance(tools, list | tuple) else [tools])]
        return qwen_tools.definitions(listed, as_blocks) if listed else ""

    return written_tools(write, Fate.SWAPPED)


def loader_remarks(sample: Sample) -> list[Remark]:
    message = (
        "`tools` is a list, so the trainer's loader may put its keys in the order that other rows have. "
        "As a string of JSON, it stays as it is shown here."
    )
    return [Remark("text-rewritten", message)] if tools_type(sample) == "array" else []


def _definition(tool: dict[str, Any]) -> object:
    tool = _without_nulls(tool)
    return tool if tool.keys() & {"type", "function"} else {"type": "function", "function": tool}


def _without_nulls(schema: Any) -> Any:
    """The trainer takes a null for a key that only other rows have."""
    if not isinstance(schema, dict):
        return list(map(_without_nulls, schema)) if isinstance(schema, list) else schema

    def cleaned(key: str, value: Any) -> Any:
        if key in _NAMED and isinstance(value, dict):
            return {name: _without_nulls(each) for name, each in value.items() if each is not None}
        return value if key in _NULLABLE + _DATA or key.startswith("x-") else _without_nulls(value)

    return {
        key: cleaned(key, value)
        for key, value in schema.items()
        if value is not None or key in _NULLABLE or key.startswith("x-")
    }


def listed_call(call: ToolCall) -> str:
    """One of an answer's `tool_calls`, as the text of a call turn."""
    arguments = call.arguments
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments)
    return qwen_tools.as_json({"name": call.name, "arguments": arguments})


def call(text: str, turn: int, as_blocks: bool) -> str:
    def write() -> str:
        parsed = _parsed(text)
        arguments = _parsed(parsed.get("parameters") if parsed.get("arguments") is None else parsed["arguments"])
        if arguments is None:
            raise ValueError(text)
        if as_blocks:
            return qwen_tools.block_call(parsed["name"], arguments or {}, _value)
        return qwen_tools.json_call(parsed["name"], arguments)

    refuse_markers(text, turn)
    written = written_call(write, turn, Fate.SWAPPED)
    if THINK_END in written:
        raise not_modelled(f"the tool call in turn {turn + 1} holds {THINK_END}", turn)
    return written


def in_system(system: str, definitions: str, as_blocks: bool) -> str:
    if not definitions:
        return system
    if not as_blocks:
        return f"{system}\n\n{definitions}"
    return f"{definitions}\n\n{system}" if system else definitions


def gap_before_calls(answer: str, as_blocks: bool) -> str:
    return "\n\n" if as_blocks and answer.rpartition(THINK_END)[2].strip() else ""


def _value(value: object) -> str:
    return qwen_tools.as_json(value) if value is None or isinstance(value, dict | list | bool) else str(value)


def _parsed(text: Any) -> Any:
    """JSON, or else a Python literal, or else None."""
    if not isinstance(text, str):
        return text
    with suppress(ValueError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text)
    return None

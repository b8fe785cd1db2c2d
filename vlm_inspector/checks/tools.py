"""Tools"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from vlm_inspector.checks.registry import ERROR, WARNING, Hit, declared
from vlm_inspector.checks.subjects import TOOLS, Conversation, within
from vlm_inspector.checks.words import counted, listed, named_turns
from vlm_inspector.encoding import Kind, merged, total
from vlm_inspector.families.qwen_tools import CALL, CALL_END, RESULT, RESULT_END
from vlm_inspector.families.qwen_vl import THINK_END
from vlm_inspector.sample import ANSWER_ROLES, CALL_ROLES, RESULT_ROLES, SYSTEM, USER, Turn

_block_name = re.compile(r"\s*<function=([^>]*)>").match


class _Malformed(Exception):
    """Its text completes "The tool call ..."."""


@TOOLS.check(ERROR)
def tool_call_malformed(row: Conversation) -> Hit | None:
    """A tool call is not valid JSON, or lacks its name or an object of arguments. The trainer stops or leaves the row
    out, or the model learns calls that nothing can run.

    Fix: Write each call as a JSON object with a `name` and an object of `arguments`.

    Seen: `Invalid JSON format in function message`
    """
    for index, turn in enumerate(row.sample.turns):
        try:
            list(_called(turn))
        except _Malformed as fault:
            return Hit(f"The tool call in turn {index + 1} {fault}.", turn=index)
    return None


@declared(ERROR)
def tools_malformed() -> None:
    """The trainer cannot read the row's tool definitions.

    Fix: Write `tools` as a string that holds a JSON list, with an object for each tool.

    Seen: `Invalid JSON format in tool description`
    """


@TOOLS.check(WARNING, ("column-not-named",))
def tool_undeclared(row: Conversation) -> Hit | None:
    """A call names a tool that the row neither lists in `tools` nor mentions in its prompt. The model learns to make
    tools up.

    Fix: Add the tool's definition to `tools`, or correct the name.
    """
    turns, options = row.sample.turns, row.recipe.options
    if (known := _declared(row.sample.tools)) is None:
        return None
    prompts = [turn.text for turn in turns if turn.role == SYSTEM or (turn.role == USER and not known)]
    prompts += [getattr(options, name, None) or "" for name in ("system", "default_system")]
    prompt = "\n".join(prompts)
    strange: list[tuple[int, str]] = []
    for index, turn in enumerate(turns):
        with suppress(_Malformed):
            strange += [(index, name) for name in _called(turn) if name not in known and name not in prompt]
    if not strange:
        return None
    offered = f"declares only {listed(map(repr, known))}" if known else "declares no tool"
    where, names = named_turns(index for index, _ in strange), listed(repr(name) for _, name in strange)
    return Hit(f"The row calls {names} in {where}, and {offered}.", turn=strange[0][0])


@TOOLS.check(WARNING)
def tool_result_without_call(row: Conversation) -> Hit | None:
    """A tool's result does not follow a call. The model learns to use results that it never asked for.

    Fix: Put the call before its result, or make the result part of a question.
    """
    is_due = False
    for index, turn in enumerate(row.sample.turns):
        if turn.role not in RESULT_ROLES:
            is_due = turn.role in ANSWER_ROLES and (is_due or turn.is_call or _may_type_a_call(turn.text))
        elif not is_due and not (index and row.sample.turns[index - 1].role in RESULT_ROLES):
            return Hit(f"Turn {index + 1} is a tool's result, and no call comes before it.", turn=index)
        else:
            is_due = False
    return None


@TOOLS.check(WARNING)
def tool_result_labelled(row: Conversation) -> Hit | None:
    """A tool's result is trained, in its own turn or as part of an answer. The model learns to make results up instead
    of waiting for them.

    Fix: Give each result a turn of its own, and train on answers only.
    """
    if not row.tokens:
        return None
    encoding = row.tokens.encoding
    results = {index for index, turn in enumerate(row.sample.turns) if turn.role in RESULT_ROLES}
    typed = {
        index
        for index, turn in enumerate(row.sample.turns)
        if turn.role in ANSWER_ROLES and RESULT in turn.text and RESULT_END in turn.text
    }
    texts = [span for span in encoding.spans if span.kind is Kind.TEXT]
    positions, spans = within([span for span in texts if span.turn in results], encoding.scored)
    if spans:
        where = named_turns(span.turn for span in spans)
        message = f"The trainer labels {counted(total(positions), 'token')} of the tool's result in {where}."
        return Hit(message, turn=spans[0].turn, positions=merged(positions))
    if spans := within([span for span in texts if span.turn in typed], encoding.scored)[1]:
        where = named_turns(span.turn for span in spans)
        return Hit(f"The answer in {where} holds a {RESULT} block, which is trained with it.", turn=spans[0].turn)
    return None


def _may_type_a_call(answer: str) -> bool:
    """Prompts teach many forms of call: tags, JSON, code and ReAct."""
    return any(sign in answer.rpartition(THINK_END)[2] for sign in ("</", '{"', "```", "Action:"))


def _called(turn: Turn) -> Iterator[str]:
    """The name of each tool that a turn calls. Raises _Malformed."""
    for call in turn.calls:
        yield _name({"name": call.name, "arguments": {} if call.arguments == "null" else call.arguments})
    if turn.role not in ANSWER_ROLES:
        return
    text = turn.text if turn.text.lstrip().startswith(("{", "[")) else turn.text.rpartition(THINK_END)[2]
    tagged = [each.partition(CALL_END) for each in text.split(CALL)[1:]]
    sources = [source for source, end, _ in tagged if end or source.lstrip().startswith("{")]
    for source in sources or [text] * (turn.role in CALL_ROLES):
        if block := _block_name(source):
            yield block[1]
        else:
            calls = _loaded(source, "is not valid JSON")
            yield from map(_name, calls if isinstance(calls, list) and calls else [calls])


def _name(call: Any) -> str:
    if not isinstance(call, dict) or not isinstance(name := call.get("name"), str) or not name:
        raise _Malformed("has no `name`")
    arguments = call.get("arguments", call.get("parameters"))
    if isinstance(arguments, str):
        arguments = _loaded(arguments, "has arguments that are not valid JSON")
    if not isinstance(arguments, dict):
        raise _Malformed("has no object of `arguments`")
    return name


def _loaded(text: str, fault: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _Malformed(f"{fault} ({error})") from None


def _declared(tools: str) -> list[str] | None:
    """None if the definitions do not tell."""
    try:
        parsed = json.loads(tools or "[]")
        return [(tool.get("function") or tool)["name"] for tool in (parsed if isinstance(parsed, list) else [parsed])]
    except (ValueError, RecursionError, AttributeError, TypeError, KeyError):
        return None

"""How LLaMA-Factory writes a row's tools and calls."""

import json
import re
from typing import Any

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.families import qwen_tools
from vlm_inspector.recipes.kit.tools import MALFORMED_CALL, MALFORMED_TOOLS, tools_type, written_call, written_tools
from vlm_inspector.sample import Remark, Sample

THOUGHT = re.compile("<think>\n.*?\n</think>\n\n", re.DOTALL)
_TAGGED = re.compile("<tool_call>(.*?)</tool_call>", re.DOTALL)


def definitions(sample: Sample, as_blocks: bool) -> str:
    """What follows the system text."""

    def write() -> str:
        tools = json.loads(sample.tools)
        listed = [_definition(tool, as_blocks) for tool in tools]
        return f"\n\n{qwen_tools.definitions(listed, as_blocks)}" if listed else ""

    if (stored := tools_type(sample)) != "string":
        why = f"its `tools` are of type {stored}, and the trainer takes them only as a string of JSON"
        raise Rejection(Fate.STOPS, why, MALFORMED_TOOLS)
    return written_tools(write, Fate.STOPS)


def _definition(tool: dict[str, Any], as_blocks: bool) -> object:
    is_wrapped = tool.get("type") == "function"
    if as_blocks:
        return tool.get("function", tool) if is_wrapped else tool
    return tool if is_wrapped else {"type": "function", "function": tool}


def calls(text: str, turn: int, as_blocks: bool, remarks: list[Remark]) -> str:
    """A call turn holds one call or a list of them. Any other text in it comes first."""
    if tagged := _TAGGED.search(text):
        before, source = text.replace(tagged[0], ""), tagged[1]
    else:
        before = thought[0] if (thought := THOUGHT.search(text)) else ""
        source = text.replace(before, "")

    def write() -> str:
        parsed = json.loads(source)
        listed = parsed if isinstance(parsed, list) else [parsed]
        spell = qwen_tools.block_call if as_blocks else qwen_tools.json_call
        written = "\n".join([spell(call["name"], call["arguments"]) for call in listed])
        if any(isinstance(call["arguments"], str) for call in listed):
            message = f"The arguments in turn {turn + 1} are a string, so the model learns to write them in quotes."
            remarks.append(Remark(MALFORMED_CALL, message, turn))
        return before + written

    return written_call(write, turn, Fate.STOPS)

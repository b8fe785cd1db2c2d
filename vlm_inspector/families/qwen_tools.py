"""How Qwen's chat templates write tools: calls as JSON or, from Qwen3.5 on, as blocks."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

CALL, CALL_END = "<tool_call>", "</tool_call>"
RESULT, RESULT_END = "<tool_response>", "</tool_response>"

_FOR_JSON = (
    "# Tools\n\nYou may call one or more functions to assist with the user query.\n\n"
    "You are provided with function signatures within <tools></tools> XML tags:\n",
    "\n\nFor each function call, return a json object with function name and arguments within "
    "<tool_call></tool_call> XML tags:\n<tool_call>\n"
    '{"name": <function-name>, "arguments": <args-json-object>}\n</tool_call>',
)
_FOR_BLOCKS = (
    "# Tools\n\nYou have access to the following functions:\n\n",
    "\n\nIf you choose to call a function ONLY reply in the following format with NO suffix:\n\n"
    "<tool_call>\n<function=example_function_name>\n<parameter=example_parameter_1>\nvalue_1\n</parameter>\n"
    "<parameter=example_parameter_2>\nThis is the value for the second parameter\nthat can span\nmultiple lines\n"
    "</parameter>\n</function>\n</tool_call>\n\n<IMPORTANT>\nReminder:\n"
    "- Function calls MUST follow the specified format: an inner <function=...></function> block must be nested "
    "within <tool_call></tool_call> XML tags\n"
    "- Required parameters MUST be specified\n"
    "- You may provide optional reasoning for your function call in natural language BEFORE the function call, "
    "but NOT after\n"
    "- If there is no function call available, answer the question like normal with your current knowledge and do "
    "not tell the user about function calls\n</IMPORTANT>",
)

as_json = json.JSONEncoder(ensure_ascii=False).encode


def definitions(tools: Iterable[object], as_blocks: bool) -> str:
    before, after = _FOR_BLOCKS if as_blocks else _FOR_JSON
    return before + "\n".join(["<tools>", *map(as_json, tools), "</tools>"]) + after


def json_call(name: object, arguments: object) -> str:
    return f"{CALL}\n{as_json({'name': name, 'arguments': arguments})}\n{CALL_END}"


def block_call(name: object, arguments: Mapping[str, Any], spell: Callable[[Any], str] = as_json) -> str:
    """`spell` writes a value that is not a string."""
    lines = [CALL, f"<function={name}>"]
    for key, value in arguments.items():
        lines += [f"<parameter={key}>", value if isinstance(value, str) else spell(value), "</parameter>"]
    return "\n".join([*lines, "</function>", CALL_END])

"""What the trainers that write tools themselves share."""

import re
from collections.abc import Callable

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.sample import Sample

MALFORMED_CALL, MALFORMED_TOOLS = "tool-call-malformed", "tools-malformed"
# What a trainer raises on JSON that does not parse, or that has another shape than it expects.
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
_marker = re.compile("<(image|video|audio|img)>").search


def not_modelled(what: str, turn: int | None = None) -> Rejection:
    return Rejection(Fate.UNREAD, f"{what}, which this recipe does not model", NOT_CHECKED, turn=turn)


def refuse_markers(call: str, turn: int) -> None:
    if marker := _marker(call):
        raise not_modelled(f"the tool call in turn {turn + 1} holds {marker[0]}", turn)


def written_call(write: Callable[[], str], turn: int, fate: Fate) -> str:
    """What `write` makes of a call. `fate` is the row's if the trainer cannot."""
    why = f"the tool call in turn {turn + 1} is not a JSON object with a `name` and an object of `arguments`"
    return _written(write, Rejection(fate, why, MALFORMED_CALL, turn=turn))


def written_tools(write: Callable[[], str], fate: Fate) -> str:
    return _written(write, Rejection(fate, "its `tools` are not a JSON list of objects", MALFORMED_TOOLS))


def _written(write: Callable[[], str], rejection: Rejection) -> str:
    try:
        text = write()
        text.encode()  # JSON can spell half a character, which no tokenizer takes
    except _FAULTS:
        raise rejection from None
    return text


def tools_type(sample: Sample) -> str:
    """The JSON type that the row stores its definitions in."""
    return dict(sample.column_types).get(dict(sample.style.columns).get("tools", ""), "string")

"""JSON that any parser reads, whatever text it holds."""

import re
from typing import Any

import msgspec

_lone_surrogate = re.compile("[\ud800-\udfff]")


def json_bytes(value: object) -> bytes:
    """Half an emoji, or a byte of a file name that is not UTF-8, is spelled out as in the terminal: <U+D83D>."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(_spelled(msgspec.to_builtins(value)))


def _spelled(value: Any) -> Any:
    if isinstance(value, str):
        return _lone_surrogate.sub(lambda found: f"<U+{ord(found[0]):04X}>", value)
    if isinstance(value, dict):
        return {_spelled(key): _spelled(each) for key, each in value.items()}
    return [_spelled(each) for each in value] if isinstance(value, list | tuple) else value

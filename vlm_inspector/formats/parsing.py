"""One row of JSON, or why it is not one."""

import json
from typing import Any

import msgspec

from vlm_inspector import limits

_decode = msgspec.json.Decoder().decode


class RowError(Exception):
    """Why one row cannot be read, as a clause."""


def too_long() -> RowError:
    return RowError(f"it is longer than the limit of {limits.ROW_BYTES >> 20} MB")


def too_deep() -> RowError:
    return RowError(f"JSON nested deeper than the limit of {limits.JSON_DEPTH} levels")


def parse_json(data: bytes, line: int = 1, column: int = 0) -> Any:
    """`line` and `column` say where `data` starts in its file."""
    if len(data) > limits.ROW_BYTES:
        raise too_long()
    try:
        try:
            value = _decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            value = _parse_as_trainers_do(data, line, column)
    except RecursionError:
        raise too_deep() from None
    if data.count(b"[") + data.count(b"{") > limits.JSON_DEPTH:
        _check_depth(value)
    return value


def parse_quickly(data: bytes) -> Any:
    """None for anything unusual, which is left to `parse_json`."""
    if len(data) > limits.ROW_BYTES or data.count(b"[") + data.count(b"{") > limits.JSON_DEPTH:
        return None
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def not_utf8(data: bytes, error: UnicodeDecodeError, line: int) -> RowError:
    line += data.count(b"\n", 0, error.start)
    return RowError(f"a byte that is not UTF-8 (0x{data[error.start]:02X}) on line {line}; save the file as UTF-8")


def _parse_as_trainers_do(data: bytes, line: int, column: int) -> Any:
    """Python's own parser accepts NaN and lone surrogates, and says where a fault is."""
    try:
        return json.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise not_utf8(data, error, line) from None
    except json.JSONDecodeError as error:
        before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
        trailing = (before.endswith(",") and after.startswith(("]", "}"))) or after == ","
        why = "a trailing comma" if trailing else error.msg.removesuffix(" at").removesuffix(" starting").lower()
        place = f"line {line + error.lineno - 1}, column {error.colno + (column if error.lineno == 1 else 0)}"
        raise RowError(f"broken JSON at {place}: {why}") from None
    except ValueError:
        raise RowError("a number with too many digits") from None


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        nested = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not nested:
            return
        level = [item for items in nested for item in items]
    raise too_deep()

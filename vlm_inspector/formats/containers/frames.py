"""A whole table in one JSON object, as pandas' `to_json` writes it unless told `orient="records"`."""

import os
import re
from typing import Any

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import NotDataError
from vlm_inspector.formats.containers.memory import Memory
from vlm_inspector.formats.layouts import MEDIA_KEYS, SIGNS, Reading, no_known_keys
from vlm_inspector.formats.layouts.conversations import TURN_KEYS
from vlm_inspector.formats.parsing import RowError, parse_json

_ROW_KEYS = {*SIGNS, *MEDIA_KEYS["image"], *MEDIA_KEYS["video"], "caption", "chosen", "rejected"}
_REWRITE = 'Write a row on each line, as `to_json(orient="records", lines=True)` does'
_has_two_values = re.compile(rb"\}[ \t\r]*+\n\s*+\{").search
_starts_as_table = re.compile(rb'\{\s*"(?:0"\s*:\s*\{|columns"|schema"|data"\s*:\s*\[|[^"]*"\s*:\s*\{\s*"0")').match


def whole_object(path: str, name: str, head: bytes) -> dict[str, Any] | None:
    """The file's content, if it is a single JSON object."""
    text, size = head.lstrip(b"\xef\xbb\xbf \t\r\n"), os.path.getsize(path)
    if not text.startswith(b"{") or _has_two_values(text):
        return None
    if size > limits.ROW_BYTES:
        if _starts_as_table(text):
            raise InspectorError(f"{name} is one JSON object of more than {limits.ROW_BYTES >> 20} MB. {_REWRITE}.")
        return None
    try:
        with open(path, "rb") as file:
            value: dict[str, Any] = parse_json(file.read())
    except RowError:
        return None
    return value


def open_frame(path: str, value: dict[str, Any], reading: Reading) -> Memory | None:
    signs = reading.signs
    for how, rows_of in _ORIENTS.items():
        rows = rows_of(value)
        if rows and isinstance(rows[0], dict) and any(_fits(key, rows[0][key]) for key in signs & rows[0].keys()):
            frame = Memory(path, rows)
            frame.needs_conversion(f"is one JSON object with {how}, which a trainer takes for one row. {_REWRITE}")
            return frame
    return None


def refuse_other_object(name: str, value: dict[str, Any], reading: Reading) -> None:
    """An object with no known key is not a dataset with a bad row. Unless it holds rows, it is a config or the like."""
    if not value.keys().isdisjoint({*reading.signs, *reading.columns.values()}):
        return
    why = f"{name} is not a dataset: {no_known_keys(value)}."
    is_table = any(isinstance(column, dict) and "0" in column for key, column in value.items() if key in _ROW_KEYS)
    is_split = value.keys() >= {"columns", "data"}
    raise InspectorError(why) if is_table or is_split or _holds_rows(value, 2) else NotDataError(why)


def _holds_rows(value: Any, depth: int) -> bool:
    if isinstance(value, list):
        return bool(value) and _holds_rows(value[0], depth)
    if not isinstance(value, dict):
        return False
    if any(isinstance(value[key], str | list) for key in _ROW_KEYS & value.keys()):
        return True
    return depth > 0 and any(_holds_rows(item, depth - 1) for item in value.values())


def _fits(key: str, cell: Any) -> bool:
    """Tells a column of rows from the turns of a single row."""
    if isinstance(cell, list):
        return bool(cell) and isinstance(cell[0], dict)
    return isinstance(cell, str) and (key not in (*TURN_KEYS, "texts") or cell.startswith("["))


def _from_columns(value: dict[str, Any]) -> list[Any]:
    if not _all_are(dict, value) or len({tuple(column) for column in value.values()}) > 1:
        return []
    return _from_lists({key: list(column.values()) for key, column in value.items()})


def _from_lists(value: dict[str, Any]) -> list[Any]:
    if not _all_are(list, value) or len(set(map(len, value.values()))) > 1:
        return []
    return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]


def _from_index(value: dict[str, Any]) -> list[Any]:
    return list(value.values()) if _all_are(dict, value) and SIGNS.isdisjoint(value) else []


def _from_data(value: dict[str, Any]) -> list[Any]:
    rows, keys = value.get("data"), value.get("columns")
    if not isinstance(rows, list) or not SIGNS.isdisjoint(value):
        return []
    if not isinstance(keys, list):
        return rows
    return [dict(zip(map(str, keys), row, strict=False)) if isinstance(row, list) else row for row in rows]


def _all_are(kind: type, value: dict[str, Any]) -> bool:
    return all(isinstance(item, kind) for item in value.values())


_ORIENTS = {
    "an object for each column": _from_columns,
    "a list for each column": _from_lists,
    "a key for each row": _from_index,
    "its rows under `data`": _from_data,
}

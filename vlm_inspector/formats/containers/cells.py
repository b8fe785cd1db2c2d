"""Values as pandas leaves them: NaN for what is missing, arrays for lists, and lists that are printed as text."""

import ast
import re
import warnings
from collections.abc import Mapping
from typing import Any

from vlm_inspector import limits
from vlm_inspector.formats.containers.base import Record
from vlm_inspector.formats.layouts import COLUMNS, Prepared
from vlm_inspector.formats.parsing import RowError, parse_json, parse_quickly
from vlm_inspector.sample import Remark

_PLAIN = (str, int, list, dict, type(None))
_TEXT = r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?"""
_item_end = re.compile(rf"""({_TEXT}|[\]}}])(\s+(?=['"{{\[]))?""", re.DOTALL)
_json_number = re.compile(rb'"(?:[^"\\]|\\.)*+"|(NaN|Infinity)').finditer


def converted(row: Any, causes: list[str]) -> Any:
    """The row, with why a trainer would not read it as it is read here."""
    return Prepared(row, [Remark("needs-conversion", cause) for cause in causes]) if causes else row


def parse_row(record: Record, strict: bool) -> Any:
    """NaN is read as null. `strict` is for JSONL, which `datasets` cannot load with a NaN under any key."""
    if (row := parse_quickly(record.data)) is not None:
        return row
    row = parse_json(record.data, record.line or 1, record.column)
    if not isinstance(row, dict):
        return row
    keys = [key for key, value in row.items() if _is_missing(value)]
    if named := [key for key in keys if strict or key in COLUMNS]:
        causes = [f"`{named[0]}` is NaN, which is not JSON, and a trainer fails on it. Write null instead"]
    elif strict and _has_nan(record.data):
        causes = ["The row holds NaN or Infinity, which are not JSON, and `datasets` fails on them. Write null instead"]
    else:
        causes = []
    return converted(row | dict.fromkeys(keys), causes)


def _has_nan(data: bytes) -> bool:
    return (b"NaN" in data or b"Infinity" in data) and any(found[1] for found in _json_number(data))


def plain_row(row: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value if type(value) in _PLAIN else _plain(value, limits.JSON_DEPTH) for key, value in row.items()}


def _plain(value: Any, depth: int) -> Any:
    if _is_missing(value):
        return None
    if type(value).__module__ == "numpy" and getattr(value, "ndim", 0) < 3:  # more dimensions are pixels
        value = value.tolist()
    if depth and isinstance(value, dict):
        return {key: _plain(item, depth - 1) for key, item in value.items()}
    return [_plain(item, depth - 1) for item in value] if depth and isinstance(value, list) else value


def _is_missing(value: Any) -> bool:
    return value != value if isinstance(value, float) else type(value).__name__ in ("NAType", "NaTType")


def parse_list(text: str) -> tuple[Any, bool]:
    """A list as JSON, Python or numpy prints it, and whether it lacked its commas, as numpy's does."""
    try:
        return parse_json(text.encode()), False
    except RowError as error:
        failure = RowError(f"neither JSON nor a Python list ({error})")
    if len(text) > limits.ROW_CHARACTERS:
        raise failure
    with_commas = _item_end.sub(lambda found: found[1] + ("," if found[2] else ""), text)
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            return ast.literal_eval(with_commas), with_commas != text
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise failure from None

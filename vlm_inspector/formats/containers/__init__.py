"""Which container a file is. Its content decides, not its name."""

import json
import re

from vlm_inspector.errors import InspectorError, require
from vlm_inspector.formats.containers.base import BOM, Container, NotDataError
from vlm_inspector.formats.containers.json_lines import JsonLines
from vlm_inspector.formats.containers.json_values import JsonValues
from vlm_inspector.formats.containers.table import open_table
from vlm_inspector.formats.containers.tar import Tar
from vlm_inspector.formats.layouts import Reading
from vlm_inspector.formats.layouts.conversations import is_turn
from vlm_inspector.media.problems import explain_unreadable

CONTAINERS = ("json", "jsonl", "csv", "parquet", "arrow", "tar")
HEAD_BYTES = 1 << 20

_starts_a_row = re.compile(rb'^\{\s*"', re.MULTILINE).search
_starts_an_array = re.compile(rb'^\[\s*\{\s*"', re.MULTILINE).search
_is_named_a_table = re.compile(r"\.[ct]sv(\.\w+)?$", re.IGNORECASE).search
_starts_with_cells = re.compile(rb'\[\s*\[\s*["\d\[n]').match
_starts_with_labels = re.compile(rb'\[\s*["\d][^{]*\Z').match


def open_container(path: str, name: str, head: bytes, reading: Reading, forced: str | None) -> Container:
    container = _open(forced or _recognise(name, head), path, name, head, reading)
    container.name = name
    return container


def _open(kind: str, path: str, name: str, head: bytes, reading: Reading) -> Container:
    if kind in ("parquet", "arrow"):
        require("pyarrow", f"Reading {name}")
        from vlm_inspector.formats.containers.arrow import Arrow, Parquet

        return Parquet(path) if kind == "parquet" else Arrow(path)
    if kind == "csv":
        return open_table(path, name, head[: 1 << 16], reading)
    if kind == "json":
        text = head.removeprefix(BOM).lstrip()
        return JsonValues(path, text.startswith(b"[") and not _is_turn_list(text))
    if kind == "tar" and Tar(path).has_only_media():
        raise NotDataError(f"{name} is not a dataset: it holds only images and videos.")
    return Tar(path) if kind == "tar" else JsonLines(path)


def _recognise(name: str, head: bytes) -> str:
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith((b"\xff\xff\xff\xff", b"ARROW1")):
        return "arrow"
    if head[257:262] == b"ustar":
        return "tar"
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or head[1:8:2] == bytes(4) != head[:8:2]:
        raise InspectorError(f"{name} is UTF-16 or UTF-32 text. Save it as UTF-8.")
    text = head.removeprefix(BOM).lstrip()
    if cause := explain_unreadable(text, ""):
        raise InspectorError(f"{name} {cause}.")
    if _starts_with_cells(text):
        raise InspectorError(
            f'{name} holds lists of cells with no column names. Write it with `to_json(orient="records")`.'
        )
    if _starts_with_labels(text):
        raise NotDataError(f"{name} is not a dataset: it is a list of plain values, not of rows.")
    if text.startswith((b"{", b"[")):
        return "jsonl" if _has_a_row_a_line(text) else "json"
    if text.count(b"\0", 0, 1024) > 1:
        raise InspectorError(f"{name} is not a dataset: it is binary, and not Parquet, Arrow, tar or a known archive.")
    if _is_named_a_table(name):  # a cell may hold a line of JSON
        return "csv"
    if _starts_an_array(text[:4096]):
        raise InspectorError(f"{name} has text above its JSON, such as a comment or a code fence. Delete it.")
    return "jsonl" if _starts_a_row(text[:4096]) else "csv"


def _has_a_row_a_line(text: bytes) -> bool:
    first, _, rest = text.partition(b"\n")
    if text.startswith(b"[") and not _is_turn_list(text):
        return False
    # In a row that spans lines, the second line is indented or starts with a key.
    return (rest.lstrip(b"\r\n").startswith((b"{", b"[")) and len(first.strip()) > 1) or _is_whole(first)


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line.decode("latin-1"))
    except (ValueError, RecursionError):
        return False
    return True


def _is_turn_list(text: bytes) -> bool:
    try:
        return is_turn(json.JSONDecoder().raw_decode(text[1:].lstrip().decode("latin-1"))[0])
    except (ValueError, RecursionError):
        return False

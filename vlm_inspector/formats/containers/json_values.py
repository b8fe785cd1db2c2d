"""A JSON array of rows, or rows that span lines, streamed. A broken row costs only itself."""

import json
import re
from array import array
from collections.abc import Iterator
from typing import Any, BinaryIO, ClassVar, TextIO

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import BOM, EXTENT_BYTES, Container, Extent, Pieces, Record, chosen_records
from vlm_inspector.formats.containers.cells import parse_row
from vlm_inspector.formats.parsing import RowError

_value_at = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode
_next_token = re.compile(r"[^ \t\r\n]").search
_row_opening = re.compile(r'[\[{\s]+"[^"]*"').match


class JsonValues(Container):
    format: ClassVar[str] = "json"
    suffix: ClassVar[str] = ".json"
    is_array: bool = True

    def extents(self) -> Iterator[Extent]:
        size = self.size()
        # In Latin-1 a character is a byte. The rows are decoded as UTF-8 when they are parsed.
        with open(self.path, encoding="latin-1", newline="") as file:
            scanner = _Scanner(file)
            edges = array("Q")
            for start, stop in scanner.rows(self.is_array):
                edges.extend((start - scanner.offset, stop - scanner.offset))
                if edges[-1] >= EXTENT_BYTES:
                    yield scanner.take(edges, size)
                    edges = array("Q")
            if edges:
                yield scanner.take(edges, size)
        if scanner.is_cut_off:
            raise InspectorError(f"{self.name} is cut off before the array's `]`, so its last rows were not read.")

    def records(self, extent: Extent) -> list[Record]:
        data = self.read(extent.start, extent.stop)
        edges, column = extent.detail
        records, line, last = [], extent.line, 0
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            newlines = data.count(b"\n", last, start)
            column = start - data.rfind(b"\n", last, start) - 1 if newlines else column + start - last
            line, last = line + newlines, start
            records.append(Record(data[start:stop], line, column))
        return records

    def parse(self, record: Record) -> Any:
        if not record.data:
            raise RowError(f"broken JSON at line {record.line}: the file is cut off before the array's `]`")
        return parse_row(record, strict=not self.is_array)

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        file.write(b"[" * self.is_array)
        for number, record in enumerate(chosen_records(pieces)):
            indent = b" " * record.column if record.column <= 8 else b""
            before = (b",\n" if self.is_array else b"\n") if number else b"\n" * self.is_array
            file.write(before + indent + record.data)
        file.write(b"\n]\n" if self.is_array else b"\n")


class _Scanner:
    """Finds where rows start and stop. `text` holds the file from `offset` on; positions are the file's."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = file.read(2 * EXTENT_BYTES)
        self.offset = self._column = 0
        self._line = 1
        self.is_cut_off = False
        self._opening = ""  # how every row starts, by which the next is found after a broken one

    def rows(self, is_array: bool) -> Iterator[tuple[int, int]]:
        position, token = self._token(len(BOM) if self._text.startswith(BOM.decode("latin-1")) else 0)
        if is_array:
            position, token = self._token(position + 1)
        self._opening = self._opening_at(position)
        while token:
            if is_array and token == "]":
                position, token = self._token(position + 1)
                is_array = token == "["  # arrays joined with `cat`
                if is_array:
                    position, token = self._token(position + 1)
                continue
            stop, whole = self._row_end(position, is_array)
            after, token = self._token(stop)
            if token == ",":
                comma = after
                after, token = self._token(comma + 1)
                if token == "]":  # the trainer's parser stops here, so the row is broken
                    stop = comma + 1
            elif whole and is_array and token and token != "]":
                stop = after + 1  # a missing comma, likewise
            yield position, stop
            if is_array and whole and not token:
                yield stop, stop  # the file ends before its `]`
            position = after
        self.is_cut_off = is_array

    def take(self, edges: "array[int]", size: int) -> Extent:
        """The extent of these rows, whose text is then let go."""
        start, cut = self.offset, max(edges[-1] - 1, 0)  # the next row may share a character with the last
        extent = Extent(len(edges) // 2, start, start + edges[-1], (start + edges[-1]) / size, self._line)
        extent.detail = edges, self._column
        newlines = self._text.count("\n", 0, cut)
        self._column = cut - self._text.rfind("\n", 0, cut) - 1 if newlines else self._column + cut
        self._line, self._text, self.offset = self._line + newlines, self._text[cut:], start + cut
        return extent

    def _read_more(self) -> bool:
        more = self._file.read(max(2 * EXTENT_BYTES, len(self._text)))
        self._text += more
        return bool(more)

    def _token(self, position: int) -> tuple[int, str]:
        while not (found := _next_token(self._text, position - self.offset)):
            if not self._read_more():
                return position, ""
        return self.offset + found.start(), found.group()

    def _opening_at(self, position: int) -> str:
        before = self._text[:position]
        indent = before[before.rfind("\n") :] if "\n" in before else ""
        if indent.isspace() or not before.strip("\xef\xbb\xbf"):
            return (indent or "\n") + self._text[position : position + 1]
        found = _row_opening(self._text, position)
        return found.group() if found else "{"

    def _row_end(self, position: int, is_array: bool) -> tuple[int, bool]:
        """Where the row stops, and whether it is whole."""
        start = position - self.offset
        while True:
            try:
                return self.offset + _value_at(self._text, start)[1], True
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
            except RecursionError:
                cut_off = False
            if not cut_off or len(self._text) - start > limits.ROW_BYTES or not self._read_more():
                break
        while (stop := self._text.find(self._opening, start + 1)) < 0 and self._read_more():
            pass
        row = self._text[start : stop if stop > 0 else None].rstrip(" \t\r\n")
        return position + max(len(row.removesuffix("]" if is_array and stop < 0 else ",")), 1), False

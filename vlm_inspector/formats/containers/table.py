"""CSV and TSV. Cells are text."""

import csv
import io
from array import array
from collections.abc import Iterator
from typing import Any, BinaryIO, ClassVar

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import EXTENT_BYTES, Container, Extent, Pieces, Record, chosen_records
from vlm_inspector.formats.layouts import COLUMNS, SIGNS, Reading, no_known_keys
from vlm_inspector.formats.parsing import RowError, not_utf8, parse_json

_TITLE_LINES = 20  # that may stand above the header
_LIST_COLUMNS = ("images", "videos", "answers", "history", "texts", "width_list", "height_list")


class Delimited(Container):
    format: ClassVar[str] = "csv"
    suffix: ClassVar[str] = ".csv"
    delimiter: str
    keys: list[str]
    preamble: bytes  # up to the end of the header

    def extents(self) -> Iterator[Extent]:
        size, edges = self.size(), array("Q")
        for row in self._rows():
            edges.extend(row)
            if edges[-2] - edges[0] >= EXTENT_BYTES:
                yield Extent(len(edges) // 3, edges[0], edges[-2], edges[-2] / size, detail=edges)
                edges = array("Q")
        if edges:
            yield Extent(len(edges) // 3, edges[0], edges[-2], 1, detail=edges)

    def _rows(self) -> Iterator[tuple[int, int, int]]:
        """The start, stop and line of each row. One with broken quotes is given its first line alone."""
        start, line = len(self.preamble), len(self.preamble.splitlines()) + 1
        lengths: list[int] = []
        # In Latin-1 a character is a byte. The rows are decoded as UTF-8 when they are parsed.
        with open(self.path, encoding="latin-1", newline="") as file:

            def lines() -> Iterator[str]:
                file.seek(start)
                while text := file.readline(limits.ROW_BYTES):
                    lengths.append(len(text))
                    yield text

            reader = self._reader(lines())
            while True:
                try:
                    filled = any(cell.strip() for cell in next(reader))
                except StopIteration:
                    return
                except csv.Error:
                    filled, reader = True, self._reader(lines())
                    del lengths[1:]
                if filled:
                    yield start, start + sum(lengths), line
                start, line = start + sum(lengths), line + len(lengths)
                lengths.clear()

    def _reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        csv.field_size_limit(limits.ROW_BYTES)
        return csv.reader(lines, delimiter=self.delimiter, strict=True)

    def records(self, extent: Extent) -> list[Record]:
        data, edges = self.read(extent.start, extent.stop), extent.detail
        rows = zip(edges[::3], edges[1::3], edges[2::3], strict=True)
        return [Record(data[start - extent.start : stop - extent.start], line) for start, stop, line in rows]

    def parse(self, record: Record) -> Any:
        try:
            cells = next(self._reader(io.StringIO(record.data.decode(), newline="")))
        except UnicodeDecodeError as error:
            raise not_utf8(record.data, error, record.line or 1) from None
        except csv.Error as error:
            raise RowError(f"a broken cell on line {record.line} ({error}); quote it and double its quotes") from None
        if any(cells[len(self.keys) :]) or any(self.keys[len(cells) :]):
            raise RowError(f"line {record.line} has {len(cells)} cells, and the header has {len(self.keys)}")
        return {key: _value(key, cell) for key, cell in zip(self.keys, cells, strict=False) if key}

    def shape(self) -> object:
        return self.delimiter, self.keys

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        file.write(self.preamble)
        for record in chosen_records(pieces):
            file.write(record.data if record.data.endswith((b"\n", b"\r")) else record.data + b"\n")


def _value(key: str, cell: str) -> Any:
    if key not in _LIST_COLUMNS or not cell.startswith("["):
        return cell
    try:
        return parse_json(cell.encode())
    except RowError as error:
        raise RowError(f"the list in `{key}` is not JSON ({error})") from None


def open_table(path: str, name: str, head: bytes, reading: Reading) -> Delimited:
    own = {column.lower(): column for column in reading.columns.values()}
    signs = SIGNS | {column for standard, column in reading.columns.items() if standard in SIGNS}
    known, preamble, widest = {*COLUMNS, *own.values()}, b"", [""]
    for line in head.splitlines(keepends=True)[:_TITLE_LINES]:
        preamble += line
        for delimiter in ",\t;":
            cells = next(csv.reader([line.decode("utf-8-sig", "replace")], delimiter=delimiter), [])
            keys = [own.get(key, key) for key in (cell.strip().lower() for cell in cells)]
            if len(keys) > 1 and signs.intersection(keys):
                if twice := [key for key in known if keys.count(key) > 1]:
                    raise InspectorError(f"{name} has two columns named {twice[0]!r}.")
                return Delimited(path, delimiter, keys, preamble)
            if preamble == line and len(keys) > len(widest):
                widest = keys
    if len(widest) > 1:
        raise InspectorError(f"{name} is not a dataset: read as a table, {no_known_keys(widest)}.")
    raise InspectorError(f"{name} is not a dataset: it is not JSON, JSONL, CSV, Parquet, Arrow, tar or zip.")

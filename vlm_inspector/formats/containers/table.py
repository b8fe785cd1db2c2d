"""CSV and TSV. Cells are text."""

import csv
import io
import json
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, ClassVar

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import (
    BOM,
    EXTENT_BYTES,
    MEDIA_SUFFIXES,
    Container,
    Extent,
    Pieces,
    Record,
    chosen_records,
)
from vlm_inspector.formats.containers.cells import converted, parse_list
from vlm_inspector.formats.layouts import COLUMNS, Reading, no_known_keys
from vlm_inspector.formats.layouts.conversations import TURN_KEYS
from vlm_inspector.formats.parsing import RowError, not_utf8

_TITLE_LINES = 20  # that may stand above the header
_TYPED_ROWS = 10_000  # from which `datasets` takes each column's type
_TEXT_COLUMNS = ("question", "answer", "query", "response", "instruction", "output", "prompt", "completion")
_LIST_COLUMNS = ("images", "videos", "answers", "history", "texts", "width_list", "height_list", *TURN_KEYS)
_DELIMITERS = {",": "commas", "\t": "tabs", ";": "semicolons"}
_is_number = re.compile(r"\s*+(?:[-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|true|false)\s*", re.IGNORECASE).fullmatch
_is_printed_list = re.compile(r"""\[(?:\]|['"].*['"]\]|\{['"](?:role|from|content)['"].*\}\])""", re.DOTALL).fullmatch


class Delimited(Container):
    format: ClassVar[str] = "csv"
    suffix: ClassVar[str] = ".csv"
    delimiter: str
    keys: list[str]
    preamble: bytes  # up to the end of the header
    standard: dict[str, str]  # the standard key of each column that the user has mapped

    def extents(self) -> Iterator[Extent]:
        self._check_types()
        size, edges = self.size(), array("Q")
        for *place, _ in self._rows():
            edges.extend(place)
            if edges[-2] - edges[0] >= EXTENT_BYTES:
                yield Extent(len(edges) // 3, edges[0], edges[-2], edges[-2] / size, detail=edges)
                edges = array("Q")
        if edges:
            yield Extent(len(edges) // 3, edges[0], edges[-2], 1, detail=edges)

    def _check_types(self) -> None:
        """pandas, through which the trainers read a CSV, turns a column into numbers if it can."""
        columns = [number for number, key in enumerate(self.keys) if self.standard.get(key, key) in _TEXT_COLUMNS]
        filled = set()
        for *_, cells in islice(self._rows(), _TYPED_ROWS):
            given = {number for number in columns if number < len(cells) and cells[number]}
            columns = [number for number in columns if number not in given or _is_number(cells[number])]
            filled |= given
            if not columns:
                return
        for number in sorted(filled.intersection(columns)):
            what = f"has only numbers or truth values in `{self.keys[number]}`, which a trainer does not load as text"
            self.needs_conversion(f"{what}. Save it as JSONL, with strings")

    def _rows(self) -> Iterator[tuple[int, int, int, list[str]]]:
        """The start, stop, line and cells of each row. One with a stray quote is given its first line alone."""
        start, line = len(self.preamble), len(self.preamble.splitlines()) + 1
        taken: list[str] = []
        # In Latin-1 a character is a byte. The rows are decoded as UTF-8 when they are parsed.
        with open(self.path, encoding="latin-1", newline="") as file:

            def lines() -> Iterator[str]:
                file.seek(start)
                while text := file.readline(limits.ROW_BYTES):
                    taken.append(text)
                    yield text

            reader = self._reader(lines())
            while True:
                try:
                    cells = next(reader)
                    is_stray = len(taken) > 1 and self._are_rows(taken)
                except StopIteration:
                    return
                except csv.Error:
                    is_stray = True
                if is_stray:
                    del taken[1:]
                    cells, reader = self._split(taken[0]), self._reader(lines())
                stop = start + sum(map(len, taken))
                if any(cell.strip() for cell in cells):
                    yield start, stop, line, cells
                elif len(cells) > 1:
                    self.needs_conversion("has lines of empty cells, which a trainer takes for rows. Delete them")
                start, line = stop, line + len(taken)
                taken.clear()

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether lines that a quote has joined are each a row. Commas alone do not show it, since prose has them."""
        rows = [self._split(line) for line in lines if line.strip()]
        if len(rows) < 2 or any(len(cells) != len(self.keys) for cells in rows):
            return False
        columns = zip(*rows, strict=True)
        has_paths = any(all(cell.endswith(MEDIA_SUFFIXES) for cell in column) for column in columns)
        return self.delimiter == "\t" or has_paths or '"' in rows[0]

    def _split(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self.delimiter)

    def _reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        csv.field_size_limit(limits.ROW_BYTES)
        return csv.reader(lines, delimiter=self.delimiter, strict=True)

    def records(self, extent: Extent) -> list[Record]:
        data, edges = self.read(extent.start, extent.stop), extent.detail
        rows = zip(edges[::3], edges[1::3], edges[2::3], strict=True)
        return [Record(data[start - extent.start : stop - extent.start], line) for start, stop, line in rows]

    def parse(self, record: Record) -> Any:
        causes: list[str] = []
        try:
            text = record.data.decode()
            cells = next(self._reader(io.StringIO(text, newline="")))
        except UnicodeDecodeError as error:
            raise not_utf8(record.data, error, record.line or 1) from None
        except csv.Error:
            cells, stray = self._split(text), f"a cell on line {record.line} opens a quote that does not end with it"
            if len(cells) != len(self.keys):
                raise RowError(f"{stray}; quote the cell and double its quotes") from None
            effect = "so a trainer drops the quote or joins the next rows to this one"
            causes.append(f"{stray.capitalize()}, {effect}. Quote the cell and double its quotes")
        if any(cells[len(self.keys) :]) or any(self.keys[len(cells) :]):
            raise RowError(f"line {record.line} has {len(cells)} cells, and the header has {len(self.keys)}")
        row = {key: cell for key, cell in zip(self.keys, cells, strict=False) if key}
        lists = {key: self._list(key, cell, causes) for key, cell in row.items() if cell.startswith("[")}
        return converted(row | lists, causes)

    def _list(self, key: str, cell: str, causes: list[str]) -> Any:
        """A cell that starts with a bracket, as a list if its column may hold one."""
        standard = self.standard.get(key, key)
        may_be_list = standard in ("image", "video", "prompt", "completion") and _is_printed_list(cell)
        if standard not in _LIST_COLUMNS and not (may_be_list and (cell[1] == "{") == (standard in _TEXT_COLUMNS)):
            return cell
        try:
            value, lacks_commas = parse_list(cell)
        except RowError as error:
            raise RowError(f"the list in `{key}` is {error}") from None
        # ms-swift parses these two itself. Turns stay a string, which each recipe then judges.
        is_parsed = standard in TURN_KEYS or (standard == "history" and "query" in self.keys)
        if lacks_commas or not is_parsed:
            causes.append(f"`{key}` is a list in a CSV cell, which a trainer takes for text. Save the rows as JSONL")
        try:
            return json.dumps(value) if standard in TURN_KEYS else value
        except (TypeError, ValueError):
            raise RowError(f"the list in `{key}` holds something other than turns") from None

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        file.write(self.preamble)
        for record in chosen_records(pieces):
            file.write(record.data if record.data.endswith((b"\n", b"\r")) else record.data + b"\n")


def open_table(path: str, name: str, head: bytes, reading: Reading) -> Delimited:
    own = {column.lower(): column for column in reading.columns.values()}
    signs = reading.signs
    known, preamble, widest = {*COLUMNS, *own.values()}, b"", [""]
    for line in head.splitlines(keepends=True)[:_TITLE_LINES]:
        preamble += line
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line.decode("utf-8-sig", "replace")], delimiter=delimiter), [])
            keys = [own.get(key, key) for key in (cell.strip().lower() for cell in cells)]
            if signs.intersection(keys) and (len(keys) > 1 or keys[0] in TURN_KEYS):
                if twice := [key for key in known if keys.count(key) > 1]:
                    raise InspectorError(f"{name} has two columns named {twice[0]!r}.")
                standard = {column: key for key, column in reading.columns.items()}
                table = Delimited(path, delimiter, keys, preamble, standard)
                _check_header(table, name, cells, known)
                return table
            if preamble == line and len(keys) > len(widest):
                widest = keys
    if len(widest) > 1:
        raise InspectorError(f"{name} is not a dataset: read as a table, {no_known_keys(widest)}.")
    raise InspectorError(f"{name} is not a dataset: it is not JSON, JSONL, CSV, Parquet, Arrow, tar or zip.")


def _check_header(table: Delimited, name: str, cells: list[str], known: set[str]) -> None:
    """`datasets` takes the first line that is not blank for the header, exactly as it is spelled."""
    *above, _ = table.preamble.removeprefix(BOM).splitlines()
    if any(line.strip() for line in above):
        where = f"has its header on line {len(above) + 1}"
        table.needs_conversion(f"{where}, and a trainer takes the title above it for the header. Delete the title")
    expected = "\t" if ".tsv" in name.lower() else ","
    if table.delimiter != expected:
        used, wanted = _DELIMITERS[table.delimiter], _DELIMITERS[expected]
        table.needs_conversion(f"separates its cells with {used}, and a trainer expects {wanted}. Save it with those")
    for cell, key in zip(cells, table.keys, strict=True):
        if cell != key and key in known and key != "id":
            table.needs_conversion(f"has the column {cell!r}, where a trainer looks for {key!r}. Rename it")

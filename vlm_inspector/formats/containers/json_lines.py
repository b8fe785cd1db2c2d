"""JSONL: a row on each line."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO, ClassVar

from vlm_inspector import limits
from vlm_inspector.formats.containers.base import BOM, EXTENT_BYTES, Container, Extent, Pieces, Record, chosen_records
from vlm_inspector.formats.containers.cells import parse_row

_row_starts = re.compile(rb"\n[ \t\r\f\v]*+\S").findall


class JsonLines(Container):
    format: ClassVar[str] = "jsonl"
    suffix: ClassVar[str] = ".jsonl"

    def extents(self) -> Iterator[Extent]:
        size, line = self.size(), 1
        with open(self.path, "rb") as file:
            start = file.seek(len(BOM) if file.read(len(BOM)) == BOM else 0)
            while block := file.read(EXTENT_BYTES) + file.readline(limits.ROW_BYTES + 1):
                lines, tail = block.count(b"\n"), block
                while tail and not tail.endswith(b"\n"):  # pass over the rest of a line that is past the limit
                    tail = file.readline(EXTENT_BYTES)
                    lines += tail.endswith(b"\n")
                stop = file.tell()
                yield Extent(len(_row_starts(b"\n" + block)), start, start + len(block), stop / size, line, stop)
                start, line = stop, line + lines

    def records(self, extent: Extent) -> list[Record]:
        lines = self.read(extent.start, extent.stop).split(b"\n")
        return [Record(data, line) for line, data in enumerate(lines, extent.line) if data and not data.isspace()]

    def parse(self, record: Record) -> Any:
        return parse_row(record, strict=True)

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        file.writelines(record.data + b"\n" for record in chosen_records(uncut(pieces)))


def uncut(pieces: Pieces) -> Pieces:
    """With the whole of a line that is past the limit."""
    return ((lines, Extent(0, extent.start, extent.detail, 0), chosen) for lines, extent, chosen in pieces)

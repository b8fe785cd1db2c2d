"""WebDataset shards: adjacent members that agree up to the first dot of their name form a row."""

import io
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, BinaryIO, ClassVar

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import (
    EXTENT_ROWS,
    MEDIA_SUFFIXES,
    Container,
    Extent,
    Pieces,
    Record,
    chosen_records,
)
from vlm_inspector.formats.containers.energon import row_of
from vlm_inspector.formats.parsing import RowError

_BLOCK = 512
_EXTENT_BYTES = 8 << 20
_LONGEST_NAME = 1 << 16
_pax_path = re.compile(rb"(?:^|\n)\d+ path=([^\n]*)\n").search


class _Member(Struct):
    key: str
    field: str  # empty where the tar is damaged
    start: int  # of its first header
    data: int
    size: int
    stop: int


class Tar(Container):
    format: ClassVar[str] = "tar"
    suffix: ClassVar[str] = ".tar"
    field_map: dict[str, str] = {}  # noqa: RUF012

    def extents(self) -> Iterator[Extent]:
        size, rows, start, stop = self.size(), 0, 0, 0
        is_whole = True
        with open(self.path, "rb") as file:
            for _key, members in groupby(_members(file, size), lambda member: member.key):
                *_, last = members
                rows, stop, is_whole = rows + 1, last.stop, bool(last.field)
                if rows == EXTENT_ROWS or stop - start >= _EXTENT_BYTES:
                    yield Extent(rows, start, stop, stop / size)
                    rows, start = 0, stop
        if rows:
            yield Extent(rows, start, stop, 1)
        if not is_whole or size < stop + _BLOCK or any(self.read(size - _BLOCK, size)):  # a tar ends in a blank block
            raise InspectorError(f"{self.name} is cut off or damaged, so its last rows were not read.")

    def has_only_media(self) -> bool:
        with open(self.path, "rb") as file:
            is_media = (f".{member.field}".endswith(MEDIA_SUFFIXES) for member in _members(file, self.size()))
            return next(is_media, False) and all(is_media)

    def records(self, extent: Extent) -> list[Record]:
        data = self.read(extent.start, extent.stop)
        rows = groupby(_members(io.BytesIO(data), len(data)), lambda member: member.key)
        return [Record((data, list(members))) for _, members in rows]

    def parse(self, record: Record) -> Any:
        data, members = record.data
        if not members[-1].field:
            raise RowError(f"the tar is cut off or damaged at {members[-1].key or 'this row'}")
        fields = {member.field: data[member.data : member.data + member.size] for member in members}
        return row_of(members[0].key, fields, self.field_map)

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        for record in chosen_records(pieces):
            data, members = record.data
            file.writelines(data[member.start : member.stop] for member in members)
        file.write(bytes(2 * _BLOCK))


def _members(file: BinaryIO, end: int) -> Iterator[_Member]:
    """The files of a tar, many times quicker than `tarfile` lists them. Links and hidden files are passed over."""
    start = position = 0
    long_name = b""
    while position < end:
        file.seek(position)
        header, data = file.read(_BLOCK), position + _BLOCK
        digits = header[124:136].strip(b" \0")
        if not header.strip(b"\0"):
            start = position = data
            continue
        if len(header) < _BLOCK or not digits or digits.strip(b"01234567"):
            yield _Member("", "", start, data, 0, end)
            return
        size, kind = int(digits, 8), header[156:157]
        position = data + size + -size % _BLOCK
        if kind in b"xL":
            text = file.read(min(size, _LONGEST_NAME))
            long_name = text if kind == b"L" else found[1] if (found := _pax_path(text)) else b""
            continue
        folder, slash, name = _name(header, long_name).rpartition("/")
        stem, _, field = name.partition(".")
        if kind in b"0\0" and stem and field:
            yield _Member(folder + slash + stem, field * (data + size <= end), start, data, size, min(position, end))
        start, long_name = position, b""


def _name(header: bytes, long_name: bytes) -> str:
    name = (long_name or header[:100]).partition(b"\0")[0]
    if not long_name and header[257:263] == b"ustar\0" and header[345]:
        name = header[345:500].partition(b"\0")[0] + b"/" + name
    return name.decode(errors="replace")

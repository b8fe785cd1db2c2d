"""A container holds rows. It is cut into extents, each of which can be read alone, in any process."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, ClassVar

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.media.locate import SUFFIXES

EXTENT_BYTES = 256 << 10
EXTENT_ROWS = 500
MEDIA_SUFFIXES = (*SUFFIXES["image"], *SUFFIXES["video"])
BOM = b"\xef\xbb\xbf"


class NotDataError(InspectorError):
    """The file plainly holds no rows, so a folder is complete without it."""


class LostRowError(RowError):
    """The row lies in a damaged part of its file, and was never seen."""


class Extent(Struct):
    rows: int
    start: int  # a byte or a row, as the container counts
    stop: int
    done: float  # the share of the container that is read at its end
    line: int = 1
    detail: Any = None


class Record(Struct):
    """One row as it is stored."""

    data: Any
    line: int | None = None
    column: int = 0


class _Described(Struct, kw_only=True):
    name: str = ""  # what to call the file in a message
    conversions: list[str] = []  # complete once all its extents are found


class Container(_Described):
    format: ClassVar[str]
    suffix: ClassVar[str]
    path: str

    def needs_conversion(self, clause: str) -> None:
        """Notes why a trainer would not read the file as it is read here."""
        if clause not in self.conversions:
            self.conversions.append(clause)

    def extents(self) -> Iterator[Extent]:
        """Raises InspectorError, after the rows that it has, if the file is cut off or damaged."""
        raise NotImplementedError

    def records(self, extent: Extent) -> list[Record]:
        raise NotImplementedError

    def parse(self, record: Record) -> Any:
        """Raises RowError."""
        if isinstance(record.data, RowError):
            raise record.data
        return record.data

    def size(self) -> int:
        return os.path.getsize(self.path) if self.path else 1

    def write(self, file: BinaryIO, pieces: Iterable[tuple["Container", Extent, list[int]]]) -> None:
        """Write the chosen rows of each extent, unchanged."""
        raise NotImplementedError

    def read(self, start: int, stop: int) -> bytes:
        try:
            with open(self.path, "rb") as file:
                file.seek(start)
                return file.read(stop - start)
        except OSError as error:
            raise InspectorError(f"{self.path} cannot be read: {error.strerror}.") from error


Pieces = Iterable[tuple[Container, Extent, list[int]]]


def chosen_records(pieces: Pieces) -> Iterator[Record]:
    for container, extent, chosen in pieces:
        records = container.records(extent)
        yield from (records[number] for number in chosen)

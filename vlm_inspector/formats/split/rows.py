"""The rows of each file of a dataset, divided in two."""

import bz2
import gzip
import io
import lzma
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import ENTRY_SKIPPED
from vlm_inspector.formats.containers.base import Container, Extent, Pieces, chosen_records
from vlm_inspector.formats.containers.json_lines import JsonLines, uncut
from vlm_inspector.formats.containers.json_values import JsonValues
from vlm_inspector.formats.containers.memory import Memory
from vlm_inspector.formats.dataset import Chunk, Dataset
from vlm_inspector.formats.sources import Shard

_line_breaks = re.compile(rb"[\r\n]\s*")
_SAME_AS = {".ndjson": ".jsonl", ".tgz": ".tar"}
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    **dict.fromkeys((".gz", ".tgz"), lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0)),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb"),  # noqa: SIM115
}
_PACKED = (".gz", ".bz2", ".xz")


class RowSet(NamedTuple):
    """One of the two."""

    removed_rows: list[int]  # in order, counted over the whole dataset
    is_removed: bool


def sides(removed: Collection[int]) -> tuple[RowSet, RowSet]:
    rows = sorted(removed)
    return RowSet(rows, False), RowSet(rows, True)


def suffix_of(name: str) -> str:
    """With the one before .gz."""
    stem, suffix = os.path.splitext(name)
    return os.path.splitext(stem)[1] + suffix if suffix.lower() in _PACKED else suffix


def format_named(name: str) -> str:
    suffix = "." + suffix_of(name).lower().lstrip(".").partition(".")[0]
    return _SAME_AS.get(suffix, suffix)


class DataFile:
    """A file of rows. An index may list it several times, and a config may read only its start."""

    def __init__(self, path: str, container: Container) -> None:
        self.path, self.container = path, container  # the path is empty for rows in Python
        self.parts: list[Shard] = []
        self.chunks: list[tuple[int, Chunk]] = []  # each with the number of its first row within the file
        self._version = self._version_now()

    @property
    def suffix(self) -> str:
        return ".tsv" if getattr(self.container, "delimiter", None) == "\t" else self.container.suffix

    @property
    def name(self) -> str:
        return os.path.basename(self.path) or f"rows{self.suffix}"

    @property
    def formats(self) -> tuple[str, ...]:
        """Those that can hold its rows unchanged."""
        return (".jsonl", ".json") if type(self.container) in (JsonLines, JsonValues, Memory) else (self.suffix,)

    @cached_property
    def extents(self) -> list[Extent]:
        if any(part.entry and part.entry.limit is not None for part in self.parts):
            return list(self.container.extents())
        return [chunk.extent for first, chunk in self.chunks if chunk.part is self.parts[0]]

    @property
    def rows(self) -> int:
        return sum(extent.rows for extent in self.extents)

    @property
    def rows_unread(self) -> int:
        return self.rows - max((first + chunk.rows for first, chunk in self.chunks), default=0)

    def removed_in_chunks(self, side: RowSet) -> Iterator[tuple[int, Chunk, list[int]]]:
        """Each chunk's first row within the file, the chunk, and its removed rows counted within it."""
        for first, chunk in self.chunks:
            start, stop = (bisect_left(side.removed_rows, row) for row in (chunk.first, chunk.first + chunk.rows))
            if start < stop:
                yield first, chunk, [row - chunk.first for row in side.removed_rows[start:stop]]

    def count(self, side: RowSet) -> int:
        return len(self._removed(side)) if side.is_removed else self.rows - len(self._removed(side))

    def write(self, file: BinaryIO, side: RowSet, name: str, converted: bool = False) -> None:
        """The name says whether it is compressed and, if `converted`, whether it is a JSON array or JSONL."""
        if self._version_now() != self._version:
            raise InspectorError(f"{self.name} has changed since it was read. Audit again.")
        wanted, pieces = converted and format_named(name), self._pieces(side)
        with _COMPRESSORS.get(os.path.splitext(name)[1].lower(), nullcontext)(file) as target:
            if wanted == ".jsonl" and type(self.container) is JsonValues:
                target.writelines(_line_breaks.sub(b" ", record.data) + b"\n" for record in chosen_records(pieces))
            elif wanted == ".json" and type(self.container) in (JsonLines, JsonValues):
                JsonValues("").write(target, uncut(pieces) if type(self.container) is JsonLines else pieces)
            elif format_named(name) == ".json" and type(self.container) is Memory:
                self.container.write(lines := io.BytesIO(), pieces)
                target.write(b"[\n" + b",\n".join(lines.getvalue().splitlines()) + b"\n]\n")
            else:
                self.container.write(target, pieces)

    def _removed(self, side: RowSet) -> set[int]:
        return {first + row for first, _, rows in self.removed_in_chunks(side) for row in rows}

    def _pieces(self, side: RowSet) -> Pieces:
        removed, first = self._removed(side), 0
        for extent in self.extents:
            if chosen := [row for row in range(extent.rows) if (first + row in removed) == side.is_removed]:
                yield self.container, extent, chosen
            first += extent.rows

    def _version_now(self) -> tuple[int, int] | None:
        status = os.stat(self.path) if os.path.exists(self.path) else None
        return status and (status.st_size, status.st_mtime_ns)


def data_files(dataset: Dataset, ignore: Collection[str]) -> list[DataFile]:
    files: dict[str, DataFile] = {}
    file_of: dict[int, DataFile] = {}
    for part in dataset.sources.parts:
        file_of[id(part)] = files.setdefault(part.path, DataFile(part.path, part.container))
        files[part.path].parts.append(part)
    rows_before = dict.fromkeys(file_of, 0)
    for chunk in dataset.chunks():
        file_of[id(chunk.part)].chunks.append((rows_before[id(chunk.part)], chunk))
        rows_before[id(chunk.part)] += chunk.rows
    unread = [remark.message for remark in dataset.remarks if remark.code == ENTRY_SKIPPED]
    if unread and ENTRY_SKIPPED not in ignore:
        raise InspectorError(
            f"The clean and removed rows would not add up to the dataset, since part of it was not read: "
            f"{unread[0].rstrip('.')}. Repair that, name only the other files, or pass --ignore entry-skipped."
        )
    return [file for file in files.values() if file.chunks or not unread]


def common_folder(paths: Iterable[str]) -> str:
    return os.path.commonpath([os.path.dirname(path) for path in paths])

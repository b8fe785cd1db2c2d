"""An opened dataset, in chunks that can each be read alone, in any process."""

import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import Extent, LostRowError, Record
from vlm_inspector.formats.indexes import Entry
from vlm_inspector.formats.layouts import to_sample
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.formats.sources import Shard, Sources
from vlm_inspector.media.headers import measure_sample
from vlm_inspector.sample import Origin, Remark, Sample


class Chunk(Struct):
    part: Shard
    extent: Extent
    first: int  # the index of its first row
    rows: int
    done: float  # the share of the dataset that is read at its end

    def samples(
        self, start: int = 0, stop: int | None = None, measured: bool = True, headers_only: bool = False
    ) -> Iterator[Sample]:
        """`start` and `stop` count within the chunk. No media file is touched unless `measured`."""
        records = self.part.container.records(self.extent)[: self.rows]
        for index, record in enumerate(records[start:stop], self.first + start):
            sample = self._parse(record, Origin(index, self.part.name, record.line))
            sample.dataset = self.part.entry.name if self.part.entry else None
            if measured:
                self.measure(sample, headers_only)
            yield sample

    def measure(self, sample: Sample, headers_only: bool = False) -> None:
        measure_sample(sample, self.part.locator, headers_only)
        if self.part.scratch:
            for media in sample.all_media:
                media.keeps = self.part.scratch

    def _parse(self, record: Record, origin: Origin) -> Sample:
        try:
            return to_sample(self.part.container.parse(record), self.part.reading, origin)
        except LostRowError as error:
            return Sample([], origin=origin, unreadable=str(error), remarks=[Remark("entry-skipped", str(error))])
        except RowError as error:
            return Sample([], origin=origin, unreadable=str(error))


class Dataset:
    """Rows are found as they are asked for, and their places remembered. Threads may share it."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.paths = sources.paths
        self.config_files: list[str] = []  # the config, its index and the settings that chose these rows
        self.remarks = sources.remarks = list(dict.fromkeys(sources.remarks))  # complete once all chunks are found
        self._chunks: list[Chunk] = []
        self._unread = _find_chunks(sources)
        self._failure: InspectorError | None = None
        self._lock = threading.Lock()

    def chunks(self) -> Iterator[Chunk]:
        number = 0
        while number < len(self._chunks) or self._find_more(number):
            yield self._chunks[number]
            number += 1

    def samples(self, headers_only: bool = False) -> Iterator[Sample]:
        for chunk in self.chunks():
            yield from chunk.samples(headers_only=headers_only)

    def sample(self, index: int, headers_only: bool = False) -> Sample:
        while self._rows_found() <= index and self._find_more(len(self._chunks)):
            pass
        if not 0 <= index < self._rows_found():
            raise InspectorError(f"There is no row {index}: the dataset has {len(self):,} rows, counted from 0.")
        chunk = self._chunks[bisect_right(self._chunks, index, key=lambda chunk: chunk.first) - 1]
        return next(chunk.samples(index - chunk.first, headers_only=headers_only))

    def __len__(self) -> int:
        return sum(chunk.rows for chunk in self.chunks())

    def __bool__(self) -> bool:
        return next(self.chunks(), None) is not None

    def _rows_found(self) -> int:
        return self._chunks[-1].first + self._chunks[-1].rows if self._chunks else 0

    def _find_more(self, known: int) -> bool:
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                if len(self._chunks) == known and (chunk := next(self._unread, None)):
                    self._chunks.append(chunk)
            except (OSError, InspectorError) as error:
                self._failure = InspectorError(str(error))
                raise self._failure from error
            return len(self._chunks) > known


def _extents(part: Shard, remarks: list[Remark]) -> Iterator[Extent]:
    """Adds to `remarks` what the container notices on the way."""
    told = 0
    try:
        for extent in chain(part.container.extents(), [None]):
            noticed = part.container.conversions[told:]
            remarks += [Remark("needs-conversion", f"{part.name} {clause}.") for clause in noticed]
            told += len(noticed)
            if extent:
                yield extent
    except OSError as error:
        if not part.name:
            raise
        raise InspectorError(f"{part.name} cannot be read: {error.strerror or error}.") from error


def _find_chunks(sources: Sources) -> Iterator[Chunk]:
    sizes = [part.container.size() for part in sources.parts]
    total, before, first = sum(sizes) or 1, 0, 0
    rows: Counter[str] = Counter()
    failures = []
    for part, size in zip(sources.parts, sizes, strict=True):
        entry = part.entry or Entry("", "")
        try:
            for extent in _extents(part, sources.remarks):
                count = extent.rows if entry.limit is None else min(extent.rows, entry.limit - rows[entry.name])
                if count > 0:
                    yield Chunk(part, extent, first, count, (before + size * extent.done) / total)
                    first += count
                    rows[entry.name] += count
                if count < extent.rows:
                    break
        except InspectorError as error:
            sources.remarks.append(Remark("entry-skipped", str(error)))
            failures.append(str(error))
        before += size
    if failures and not first:
        raise InspectorError(" ".join(failures[:3]))
    for name, length in {part.entry.name: part.entry.length for part in sources.parts if part.entry}.items():
        if length not in (None, rows[name]):
            sources.remarks.append(
                Remark("length-mismatch", f"{name!r} has `length` {length}, but {rows[name]:,} rows")
            )

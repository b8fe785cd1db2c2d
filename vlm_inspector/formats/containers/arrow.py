"""Parquet, and the Arrow streams that `save_to_disk` writes."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, ClassVar

import pyarrow as pa
import pyarrow.parquet as pq

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import EXTENT_ROWS, Container, Extent, LostRowError, Pieces, Record
from vlm_inspector.formats.containers.json_columns import records_of
from vlm_inspector.formats.unpack import check_unpacked_size
from vlm_inspector.media.isolation import isolated

_EXTENT_BYTES = 8 << 20
_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"
_cursor = threading.local()  # extents come in order, so a large row group is decoded once and not once for each


class _Columnar(Container):
    def schema(self) -> Any:
        raise NotImplementedError

    def _groups(self) -> list[tuple[int, int]]:
        """The rows and bytes of each part of the file that can be read alone."""
        raise NotImplementedError

    def _batches(self, group: int, rows: int) -> Iterator[Any]:
        raise NotImplementedError

    def _writer(self, file: BinaryIO) -> Any:
        raise NotImplementedError

    def extents(self) -> Iterator[Extent]:
        with self._explained():
            groups = self._groups()
        total, before = sum(rows for rows, _ in groups), 0
        for group, (rows, size) in enumerate(groups):
            step = max(1, min(EXTENT_ROWS, rows * _EXTENT_BYTES // max(size, 1)))
            for start in range(0, rows, step):
                stop = min(start + step, rows)
                yield Extent(stop - start, start, stop, (before + stop) / total, detail=(group, step))
            before += rows
        with self._explained():
            self._check_end()

    def _check_end(self) -> None:
        """Raises ValueError if more rows should have followed."""

    @isolated  # a value that is stored once may be repeated without end
    def table(self, extent: Extent) -> Any:
        with self._explained():
            key = self.path, os.stat(self.path).st_mtime_ns, extent.detail
            state, _cursor.state = getattr(_cursor, "state", None), None
            if state is None or state[0] != key or state[1] > extent.start:
                state = key, 0, None, self._batches(*extent.detail)
            _, first, batch, batches = state
            slices = []
            while True:
                rows = 0 if batch is None else batch.num_rows
                if batch is not None and first + rows > extent.start:
                    skip = max(extent.start - first, 0)
                    slices.append(batch.slice(skip, extent.stop - first - skip))
                if first + rows >= extent.stop:
                    break
                first, batch = first + rows, next(batches)
            _cursor.state = key, first, batch, batches
            table = pa.Table.from_batches(slices)
            if table.nbytes > limits.COLUMN_BYTES:
                raise MemoryError
            table.validate(full=True)
            return table

    def records(self, extent: Extent) -> list[Record]:
        try:
            table = self.table(extent)
            with self._explained():
                return records_of(table)
        except InspectorError as error:
            return [Record(LostRowError(str(error).rstrip(".")))] * extent.rows

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        with self._writer(file) as writer:
            for container, extent, chosen in pieces:
                assert isinstance(container, _Columnar)
                writer.write_table(container.table(extent).take(chosen))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InspectorError:
            raise
        except MemoryError:
            limit = f"the limit of {limits.COLUMN_BYTES >> 20:,} MB"
            raise InspectorError(f"{self.name} has rows that unpack to more than {limit}.") from None
        except (pa.ArrowException, OSError, ValueError, OverflowError, StopIteration) as error:
            why = str(error).strip().rstrip(".") or "rows are missing"
            raise InspectorError(f"{self.name} is cut off or damaged: {why}.") from error


class Parquet(_Columnar):
    format: ClassVar[str] = "parquet"
    suffix: ClassVar[str] = ".parquet"

    def _open(self) -> Any:
        return pq.ParquetFile(pa.OSFile(self.path), buffer_size=1 << 20, pre_buffer=False)

    def schema(self) -> Any:
        return self._open().schema_arrow

    def _groups(self) -> list[tuple[int, int]]:
        metadata = self._open().metadata
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        largest = max((group.total_byte_size for group in groups), default=0)
        check_unpacked_size(self.name, largest, os.path.getsize(self.path))
        return [(group.num_rows, group.total_byte_size) for group in groups]

    def _batches(self, group: int, rows: int) -> Iterator[Any]:
        yield from self._open().iter_batches(rows, row_groups=[group], use_threads=False)

    def _writer(self, file: BinaryIO) -> Any:
        return pq.ParquetWriter(file, self.schema())


class Arrow(_Columnar):
    format: ClassVar[str] = "arrow"
    suffix: ClassVar[str] = ".arrow"

    def _open(self) -> Any:
        source = pa.memory_map(self.path)
        if source.read(6) == b"ARROW1":  # the file format is a stream after 8 bytes
            source.seek(8)
        else:
            source.seek(0)
        return pa.ipc.open_stream(source)

    def schema(self) -> Any:
        return self._open().schema

    @isolated
    def _groups(self) -> list[tuple[int, int]]:
        rows, batches = 0, self._open()
        with suppress(pa.ArrowException, OSError):  # the rows before the damage are read
            for batch in batches:
                rows += batch.num_rows
        return [(rows, self.size())]

    @isolated
    def _check_end(self) -> None:
        for _ in self._open():
            pass
        if not self.read(self.size() - len(_STREAM_END), self.size()).endswith((_STREAM_END, b"ARROW1")):
            raise ValueError("it lacks the mark that ends an Arrow file")

    def _batches(self, group: int, rows: int) -> Iterator[Any]:
        yield from self._open()

    def _writer(self, file: BinaryIO) -> Any:
        return pa.ipc.new_stream(file, self.schema())

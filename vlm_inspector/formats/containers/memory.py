"""Rows that are given in Python: any iterable of them, or a `datasets.Dataset`."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import islice
from typing import Any, BinaryIO, ClassVar

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import EXTENT_ROWS, Container, Extent, Pieces, Record, chosen_records


class Memory(Container):
    """The rows travel in the extents, so a pickled copy has none."""

    format: ClassVar[str] = "python"
    suffix: ClassVar[str] = ".jsonl"
    rows: Iterable[Any] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.path,)

    def extents(self) -> Iterator[Extent]:
        total = len(self.rows) if isinstance(self.rows, Sized) else 0
        start = 0
        for batch in self._batches(total):
            stop = start + len(batch)
            yield Extent(len(batch), start, stop, stop / total if total else 0, detail=batch)
            start = stop

    def _batches(self, total: int) -> Iterator[Any]:
        rows: Any = self.rows
        if hasattr(rows, "cache_files"):  # as Arrow, its images are not decoded
            for start in range(0, total, EXTENT_ROWS):
                yield rows.select(range(start, min(start + EXTENT_ROWS, total))).with_format("arrow")
        else:
            rows = iter(rows)
            while batch := list(islice(rows, EXTENT_ROWS)):
                yield batch

    def records(self, extent: Extent) -> list[Record]:
        rows = extent.detail if isinstance(extent.detail, list) else extent.detail[:].to_pylist()
        return [Record(dict(row) if isinstance(row, Mapping) else row) for row in rows]

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        try:
            file.writelines(json.dumps(record.data).encode() + b"\n" for record in chosen_records(pieces))
        except (TypeError, ValueError) as error:
            raise InspectorError(f"These rows cannot be written as JSONL: {error}.") from error

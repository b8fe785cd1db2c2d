"""Rows that are given in Python: any iterable of them, a `datasets.Dataset`, a DataFrame or an Arrow table."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import islice
from typing import Any, BinaryIO, ClassVar

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import EXTENT_ROWS, Container, Extent, Pieces, Record, chosen_records
from vlm_inspector.formats.containers.cells import plain_row
from vlm_inspector.formats.containers.json_columns import records_of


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
        elif hasattr(rows, "to_batches"):
            for start in range(0, total, EXTENT_ROWS):  # a slice would be pickled with the whole table
                yield rows.take(list(range(start, min(start + EXTENT_ROWS, total))))
        elif hasattr(rows, "iloc") and hasattr(rows, "columns"):
            for start in range(0, total, EXTENT_ROWS):
                yield rows.iloc[start : start + EXTENT_ROWS].to_dict("records")
        else:
            rows = rows.iter_rows(named=True) if hasattr(rows, "iter_rows") else iter(rows)  # polars
            while batch := list(islice(rows, EXTENT_ROWS)):
                yield batch

    def records(self, extent: Extent) -> list[Record]:
        if not isinstance(extent.detail, list):
            return records_of(extent.detail[:])
        return [Record(plain_row(row) if isinstance(row, Mapping) else row) for row in extent.detail]

    def write(self, file: BinaryIO, pieces: Pieces) -> None:
        try:
            file.writelines(json.dumps(record.data).encode() + b"\n" for record in chosen_records(pieces))
        except (TypeError, ValueError) as error:
            raise InspectorError(f"These rows cannot be written as JSONL: {error}.") from error

"""Columns that dataset_info.json names and no row has. A recipe sees one row at a time, and so cannot tell."""

from collections import Counter

from vlm_inspector.formats import Dataset
from vlm_inspector.sample import Remark


def absent_columns(dataset: Dataset) -> list[Remark]:
    """It reads on only while a column is still unseen, which is seldom past the first row."""
    unseen: dict[str, set[str]] = {}
    rows: Counter[str] = Counter()
    for chunk in dataset.chunks():
        entry, reading = chunk.part.entry, chunk.part.reading
        if not (entry and reading.exact):
            continue
        wanted = unseen.setdefault(entry.name, set(reading.columns.values()))
        rows[entry.name] += chunk.rows
        if rows[entry.name] == entry.limit:  # the rows past max_samples may hold any of them
            wanted.clear()
        for sample in chunk.samples(measured=False) if wanted else ():
            # A row that was not read may hold any of them.
            wanted -= set(sample.raw) if isinstance(sample.raw, dict) else set(wanted)
            if not wanted:
                break
    return [
        Remark(
            "needs-conversion",
            f"dataset_info.json names `{column}` for {name!r}, and no row has it, so the trainer stops",
        )
        for name, columns in unseen.items()
        for column in sorted(columns)
    ]

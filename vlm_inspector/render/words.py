"""What the terminal and the figure both say of a row."""

from vlm_inspector.checks.words import counted
from vlm_inspector.encoding import Encoding, Grid, total
from vlm_inspector.pipeline import Row
from vlm_inspector.render.payload import MediaPayload
from vlm_inspector.sample import Sample, Task


def headline(row: Row, limit: int | None) -> str:
    if row.rejection:
        return "Rejected. " * (not row.rejection.is_unchecked) + row.rejection.explanation
    encoding = row.encoding
    assert encoding
    if encoding.rejected:
        return f"Chosen side: {_counts(encoding, limit)}. Rejected side: {_counts(encoding.rejected, limit)}"
    label = "Desirable: " if row.sample.desirable else "Undesirable: "
    return label * (row.sample.task is Task.LABELLED) + _counts(encoding, limit)


def thought_share(thoughts: int, trained: int) -> str:
    return f"{thoughts:,} of the {trained:,} trained tokens ({thoughts / trained:.0%}) are thoughts"


def _counts(encoding: Encoding, limit: int | None) -> str:
    counts = [f"{encoding.length:,} tokens", f"{encoding.visual_count:,} visual", f"{encoding.trained_count:,} trained"]
    if encoding.room is not None:
        counts[2] = f"{encoding.room:,} left to answer"
    if encoding.is_cut:
        counts.append(f"{encoding.full_length - total(encoding.kept):,} cut")
    if limit:
        share = 100 * encoding.length / limit
        counts.append(f"{f'{share:.1f}' if share < 1 else int(share)}% of the {limit:,} limit")
    return ", ".join(counts)


def media_title(sample: Sample, index: int) -> str:
    """Images and videos are each counted from 1."""
    kind = sample.media[index].kind
    return f"{kind} {sample.indices_of(kind).index(index) + 1}"


def count_words(media: MediaPayload) -> str:
    placeholders, features = media["placeholders"], media["features"]
    if features is None:
        return f"{counted(placeholders, 'placeholder')}, embeddings unknown"
    sign = "=" if placeholders == features else "≠"
    how = media["arithmetic"] or "not sent to the encoder"
    return f"{placeholders:,} placeholders {sign} {features:,} embeddings: {how}"


def grid_words(grid: Grid) -> str:
    size = f"{grid.view_width} × {grid.view_height}"
    return f"{grid.name}: {size}" if grid.views == 1 else f"{grid.name}: {grid.columns} × {grid.rows} views of {size}"

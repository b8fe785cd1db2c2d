"""What the terminal and the page both say of a batch."""

from collections import Counter
from typing import Any

from msgspec import Struct

from vlm_inspector.checks.words import counted
from vlm_inspector.encoding import Batch, Placement
from vlm_inspector.findings import Finding
from vlm_inspector.pipeline import Inspection

LISTED_SHAPES = 4
# These findings of a batch change what the rows that they name are trained on.
_OF_ROWS = {"padding-labelled", "attention-mask-wrong", "features-misplaced"}


class Rank(Struct):
    start: int
    stop: int
    trained: int


class Facts(Struct):
    lines: int
    width: int
    positions: int
    padding: int
    trained: int
    trained_padding: dict[int, int]  # how much of `trained` is padding, by row
    placements: list[Placement]  # under the inspection's row numbers
    boundaries: list[list[int]]  # for each line, where its rows start and the last one ends; empty unless packed
    ranks: list[Rank]  # empty without sequence parallelism
    shapes: dict[str, str]
    reading: str | None  # what was worked out, if the batch is someone's own

    @property
    def waste(self) -> float:
        return self.padding / self.positions if self.positions else 0.0


def batch_facts(inspection: Inspection, batch: Batch) -> Facts:
    encodings = [encoding for row in batch.rows if (encoding := inspection.rows[row].encoding)]
    placed = [Placement(batch.rows[at.row], at.line, at.start, at.stop) for at in batch.placed(encodings)]
    positions = sum(map(len, batch.ids))
    trained = batch.trained_by_rank()
    padding = zip(batch.rows, batch.trained_padding(encodings), strict=True)
    ranks = [Rank(*shard, count) for shard, count in zip(batch.shards(), trained, strict=True)]
    shapes = {name: _nested_shape(value) for name, value in batch.tensors.items()}
    return Facts(
        lines=len(batch.ids),
        width=max(map(len, batch.ids), default=0),
        positions=positions,
        padding=positions - sum(at.stop - at.start for at in placed),
        trained=sum(trained),
        trained_padding={row: len(columns) for row, columns in padding if columns},
        placements=placed,
        boundaries=_boundaries(batch, placed),
        ranks=ranks if len(ranks) > 1 else [],
        shapes=shapes | {name: _listed_shapes(each) for name, each in batch.pixel_shapes.items()},
        reading=getattr(inspection, "reading", None),
    )


def findings_in_batch(inspection: Inspection, row: int) -> list[Finding]:
    """A row's own findings, after those that the batch gives it."""
    given = [each for each in inspection.batch_findings if each.code in _OF_ROWS and row in each.rows]
    return given + inspection.rows[row].findings


def _boundaries(batch: Batch, placed: list[Placement]) -> list[list[int]]:
    is_varlen = any(name.startswith(("cu_seq", "cumulative_len")) for name in batch.tensors)
    if len(placed) <= len(batch.ids) and not is_varlen:
        return []
    edges: list[set[int]] = [set() for _ in batch.ids]
    for at in placed:
        edges[at.line] |= {at.start, at.stop}
    return [sorted(each) for each in edges]


def _nested_shape(value: Any) -> str:
    """An axis whose lists differ in length is given as a range."""
    axes = []
    level = [value] if isinstance(value, list) else []
    while level:
        least, most = min(map(len, level)), max(map(len, level))
        axes.append(str(most) if least == most else f"{least}–{most}")
        level = [
            item for each in level if each and isinstance(each[0], list) for item in each if isinstance(item, list)
        ]
    return f"[{', '.join(axes)}]" if axes else f"a number, {value}"


def _listed_shapes(shapes: list[tuple[int, ...]]) -> str:
    if len(shapes) == 1:
        return str(list(shapes[0]))
    kinds = [f"{count} × {list(shape)}" for shape, count in Counter(shapes).items()]
    if len(kinds) > LISTED_SHAPES:
        kinds[LISTED_SHAPES - 1 :] = [f"{len(kinds) - LISTED_SHAPES + 1} more shapes"]
    return f"a list of {counted(len(shapes), 'tensor')}" + (f": {', '.join(kinds)}" if kinds else "")

"""LLaMA-Factory's preference pairs and KTO rows: one prompt, and only the last answer trained."""

from collections.abc import Callable
from typing import TypeAlias

from vlm_inspector.encoding import Encoding, Fate, Rejection, merged
from vlm_inspector.recipes.kit.pairs import on_rejected_side, require_label, require_sides
from vlm_inspector.recipes.llamafactory.cutting import UncutRow, shares
from vlm_inspector.sample import Sample, Task

Write: TypeAlias = Callable[[Sample, UncutRow | None], UncutRow]


def encode_preference(sample: Sample, write: Write, room: int) -> Encoding:
    """The longer answer decides how much of the prompt stays, on both sides."""
    sides = [_labelled(sample, write)] if sample.task is Task.LABELLED else _pair(sample, write)
    middle = sides[0].rounds[-1][1]
    source, target = shares(middle, max(side.encoding.full_length for side in sides) - middle, room)
    for encoding in (side.encoding for side in sides):
        encoding.trained = [(middle, encoding.full_length)]
        encoding.kept = merged([(0, source), (middle, min(middle + target, encoding.full_length))])
    return sides[0].encoding


def _pair(sample: Sample, write: Write) -> list[UncutRow]:
    require_sides(sample, Fate.SKIPPED)
    if sample.rejected[:-1] != sample.turns[:-1] or sample.rejected_side.media != sample.media:
        raise Rejection(Fate.SKIPPED, "its sides differ in more than the last answer", "unsupported-row")
    chosen = write(sample, None)
    with on_rejected_side():
        rejected = write(sample.rejected_side, chosen)
    chosen.encoding.rejected = rejected.encoding
    return [chosen, rejected]


def _labelled(sample: Sample, write: Write) -> UncutRow:
    require_label(sample, Fate.SKIPPED)
    try:
        return write(sample, None)
    except Rejection as rejection:
        if rejection.fate is not Fate.SKIPPED:
            raise
        why = f"{rejection.why}, so the next row has no answer to borrow for the KL term (IndexError)"
        raise Rejection(Fate.STOPS, why, rejection.cause) from None

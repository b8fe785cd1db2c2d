"""What a trainer's collator returned, as a Batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from vlm_inspector.encoding import Batch, Encoding, Fate, Placement, Rejection
from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.recipes.draft import find
from vlm_inspector.recipes.kit.packing import one_under_another


def batch_of(steps: Sequence[Mapping[str, Any]], encodings: Sequence[Encoding]) -> Batch:
    batches = list(map(_step, steps))
    batch = batches[0] if len(batches) == 1 else one_under_another(batches)
    batch.placements = _placements(batch.ids, [encoding.input_ids() for encoding in encodings])
    return batch


def shapes_in(value: Any) -> list[tuple[int, ...]]:
    """A driver sends pixels as `{"shape": ...}`, alone or in lists."""
    if isinstance(value, dict):
        return [tuple(value["shape"])]
    is_nested = isinstance(value, list) and value and isinstance(value[0], list | dict)
    return [shape for each in value for shape in shapes_in(each)] if is_nested else []


def _step(tensors: Mapping[str, Any]) -> Batch:
    batch = Batch({}, {})
    for name, value in tensors.items():
        if shapes := shapes_in(value):
            batch.pixel_shapes[name] = shapes
        elif value is not None and value != []:
            batch.tensors[name] = value
    return batch


def _placements(lines: list[list[int]], rows: list[list[int]]) -> list[Placement]:
    """Each row is looked for, the longest first, since a collator may pack or pad on either side."""
    free: list[list[Any]] = [list(line) for line in lines]
    placed = []
    for row in sorted(range(len(rows)), key=lambda row: -len(rows[row])):
        order = sorted(range(len(lines)), key=lambda line: line != row)
        found = next(((line, at) for line in order if (at := find(free[line], rows[row], 0))), None)
        if not found:
            raise Rejection(
                Fate.UNREAD, "the collator changes the rows' ids, so they cannot be told apart", NOT_CHECKED
            )
        line, (start, stop) = found
        free[line][start:stop] = [None] * (stop - start)
        placed.append(Placement(row, line, start, stop))
    return sorted(placed, key=lambda place: (place.line, place.start))

"""Which rows share a line. Each function gives lists of indices into `lengths`."""

from bisect import bisect_left
from collections.abc import Sequence
from heapq import heappush, heapreplace
from typing import Any

from vlm_inspector.encoding import Batch, Placement

WINDOW = 1000  # both trainers pack this many rows at a time


def longest_that_fits(lengths: Sequence[int], room: int) -> list[list[int]]:
    """LLaMA-Factory: fill one pack at a time. Of equal rows the later goes first. No row exceeds `room`."""
    packs: list[list[int]] = []
    for first in range(0, len(lengths), WINDOW):
        waiting = sorted((length, row) for row, length in enumerate(lengths[first : first + WINDOW], first))
        while waiting:
            packs.append([])
            left = room
            while fitting := bisect_left(waiting, (left + 1,)):
                length, row = waiting.pop(fitting - 1)
                packs[-1].append(row)
                left -= length
    return packs


def emptiest_first(lengths: Sequence[int], room: int) -> list[list[int]]:
    """ms-swift's `binpack`: the longest row goes to the emptiest pack.

    A window's last pack is opened again with the next window.
    """
    done: list[list[int]] = []
    for first in range(0, len(lengths), WINDOW):
        rows = [*(done.pop() if done else ()), *range(first, min(first + WINDOW, len(lengths)))]
        filled: list[tuple[int, int]] = []
        for row in sorted(rows, key=lambda row: -lengths[row]):
            if filled and filled[0][0] + lengths[row] <= room:
                length, pack = filled[0]
                heapreplace(filled, (length + lengths[row], pack))
                done[pack].append(row)
            else:
                heappush(filled, (lengths[row], len(done)))
                done.append([row])
    return done


def in_order(lengths: Sequence[int], room: int) -> list[list[int]]:
    """ms-swift's `sequential`: a row that does not fit starts the next pack."""
    packs: list[list[int]] = []
    left = 0
    for row, length in enumerate(lengths):
        if length > left:
            packs.append([])
            left = room
        packs[-1].append(row)
        left -= length
    return packs


def placements(packs: Sequence[Sequence[int]], lengths: Sequence[int]) -> list[Placement]:
    placed = []
    for line, pack in enumerate(packs):
        start = 0
        for row in pack:
            placed.append(Placement(row, line, start, start + lengths[row]))
            start += lengths[row]
    return placed


def one_under_another(steps: Sequence[Batch]) -> Batch:
    """Batches of one line each as the lines of one. Each keeps its own length."""
    tensors: dict[str, Any] = {}
    shapes: dict[str, list[tuple[int, ...]]] = {}
    for step in steps:
        for name, value in step.tensors.items():
            if name == "position_ids":
                for axis, lines in zip(tensors.setdefault(name, [[] for _ in value]), value, strict=True):
                    axis += lines
            elif isinstance(value, list) and isinstance(value[0], list):
                tensors.setdefault(name, []).extend(value)
            else:
                tensors.setdefault(name, []).append(value)
        for name, shape in step.pixel_shapes.items():
            shapes.setdefault(name, []).extend(shape)
    return Batch(tensors, shapes)

"""M-RoPE: each token has a time, a height and a width position, as transformers' Qwen-VL models number them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

from vlm_inspector.encoding import Fate, Rejection, Visual
from vlm_inspector.families.qwen_vl import (
    Family,
)

TEXT, IMAGE, VIDEO = 0, 1, 2
Axes: TypeAlias = list[list[int]]  # time, height, width
Block: TypeAlias = tuple[Sequence[int], int, int]  # the time of each pair of frames, rows, columns


def blocks_of(visuals: Sequence[Visual], family: Family, times: Callable[[Visual], Sequence[int]]) -> list[list[Block]]:
    """The blocks that the model expects of these images, and of these videos. `times` serves Qwen2.5-VL."""
    images: list[Block] = []
    videos: list[Block] = []
    for visual in visuals:
        columns, rows = (side // family.cell for side in visual.grids[0].size)
        if visual.kind == "image":
            images.append(([0], rows, columns))
        elif family.writes_times:
            videos += [([0], rows, columns)] * (visual.pictures // 2)
        elif family.time_steps_a_second:
            videos.append((times(visual), rows, columns))
        else:
            videos.append((range(visual.pictures // 2), rows, columns))
    return [images, videos]


def positions(types: Sequence[Sequence[int]], blocks: Sequence[Sequence[Sequence[Block]]]) -> list[Axes]:
    """For each line of token types, its positions. The rows' blocks are dealt out in order, whichever row owns them."""
    waiting = {kind: iter([block for row in blocks for block in row[kind - IMAGE]]) for kind in (IMAGE, VIDEO)}
    return [_line(line, waiting) for line in types]


def by_axis(lines: Sequence[Axes]) -> list[list[list[int]]]:
    """From [line][axis] to the trainers' [axis][line]."""
    return [list(axis) for axis in zip(*lines, strict=True)]


def _line(types: Sequence[int], waiting: dict[int, Iterator[Block]]) -> Axes:
    axes: Axes = [[], [], []]
    time, height, width = axes
    start = 0
    for kind, group in groupby(types):
        if kind == TEXT:
            count = len(list(group))
            for axis in axes:
                axis += range(start, start + count)
            start += count
            continue
        block = next(waiting[kind], None)
        if block is None:
            why = "the batch has more runs of placeholders than images or videos"
            raise Rejection(Fate.STOPS, why, "placeholder-mismatch")
        times, rows, columns = block
        for offset in times:
            time += [start + offset] * (rows * columns)
            for row in range(rows):
                height += [start + row] * columns
            width += [*range(start, start + columns)] * rows
        start += max(rows, columns)
    if len(time) != len(types):
        why = f"a row has {len(types):,} tokens, but its text and its media's grids make {len(time):,} position ids"
        raise Rejection(Fate.STOPS, why, "truncated-media")
    return axes

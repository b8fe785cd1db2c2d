"""Which part of a picture each placeholder stands for. Derived on demand, never in an audit."""

from collections.abc import Iterator

from msgspec import Struct

from vlm_inspector.encoding import WHOLE, Box, Encoding, Grid, Patches, Run, Visual


class Area(Struct, frozen=True):
    """A rectangle of one grid of one picture."""

    media: int
    frame: int  # an index into Visual.frames; 0 for an image
    grid: int
    box: Box


class Block(Struct, frozen=True):
    """Placeholders that lie row by row over each of `areas`."""

    start: int
    stop: int
    patches: Patches
    areas: tuple[Area, ...]


class Region(Struct, frozen=True):
    """A rectangle of one view, in that view's pixels."""

    media: int
    frame: int
    view: int  # in encoder order, over all grids of the picture
    box: tuple[float, float, float, float]


def blocks(encoding: Encoding) -> Iterator[Block]:
    visuals = {visual.media: visual for visual in encoding.visuals}
    for run in encoding.runs:
        if run.media in visuals and run.patches:
            yield from _blocks_of(run, run.patches, visuals[run.media])


def regions(encoding: Encoding, position: int) -> list[Region]:
    """What the token at `position` sees: nothing for text or a newline, several views where they are fused."""
    block = next((block for block in blocks(encoding) if block.start <= position < block.stop), None)
    if block is None:
        return []
    patches = block.patches
    row, column = divmod(position - block.start, patches.columns + patches.newline)
    if column == patches.columns:
        return []
    cell = (
        WHOLE
        if patches.pooled
        else _cell(patches.columns - patches.overhang, patches.rows - patches.overhang, column, row)
    )
    grids = next(visual.grids for visual in encoding.visuals if visual.media == block.areas[0].media)
    return [region for area in block.areas for region in _in_views(area, _within(area.box, cell), grids)]


def view_box(grid: Grid, view: int) -> Box:
    row, column = divmod(view, grid.columns)
    return _cell(grid.columns, grid.rows, column, row)


def content_size(grid: Grid) -> tuple[int, int]:
    """The size that the picture is resized to, before any padding."""
    (width, height), (left, top, right, bottom) = grid.size, grid.content
    return max(1, round(width * (right - left))), max(1, round(height * (bottom - top)))


def _blocks_of(run: Run, patches: Patches, visual: Visual) -> Iterator[Block]:
    size = (patches.columns + patches.newline) * patches.rows
    grids = range(len(visual.grids)) if patches.grid is None else [patches.grid]
    for number, start in enumerate(range(run.start, run.stop, size)):
        first_frame, box = run.frame, patches.box
        if patches.view is None:
            first_frame += number * patches.frames
        else:
            box = _within(view_box(visual.grids[grids[0]], patches.view + number), box)
        frames = range(first_frame, min(first_frame + patches.frames, visual.pictures))
        if areas := tuple(Area(visual.media, frame, grid, box) for frame in frames for grid in grids):
            yield Block(start, min(start + size, run.stop), patches, areas)


def _within(outer: Box, inner: Box) -> Box:
    left, top, right, bottom = outer
    width, height = right - left, bottom - top
    return left + inner[0] * width, top + inner[1] * height, left + inner[2] * width, top + inner[3] * height


def _cell(columns: float, rows: float, column: int, row: int) -> Box:
    return column / columns, row / rows, min(1, (column + 1) / columns), min(1, (row + 1) / rows)


def _in_views(area: Area, box: Box, grids: tuple[Grid, ...]) -> Iterator[Region]:
    grid = grids[area.grid]
    width, height = grid.size
    first_view = sum(earlier.views for earlier in grids[: area.grid])
    for view in range(grid.views):
        bounds = view_box(grid, view)
        left, right = (round((min(max(x, bounds[0]), bounds[2]) - bounds[0]) * width, 3) for x in box[::2])
        top, bottom = (round((min(max(y, bounds[1]), bounds[3]) - bounds[1]) * height, 3) for y in box[1::2])
        if left < right and top < bottom:
            yield Region(area.media, area.frame, first_view + view, (left, top, right, bottom))

"""LLaVA-NeXT: the picture is fitted into the best of a few canvases, and the padding's patches are removed."""

import math
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from vlm_inspector.encoding import Grid, Patches

SIDE = 336
PATCH = 14
PATCHES_ACROSS = SIDE // PATCH
PINPOINTS = ((672, 336), (336, 672), (672, 672), (336, 1008), (1008, 336))


class AnyResolution(Struct, frozen=True):
    grids: tuple[Grid, Grid]  # the whole image, then the tiles
    unpadded: Patches  # the tiles' patches, as the processor counts them
    unpadded_by_model: Patches  # the model rounds another way


@lru_cache(maxsize=4096)
def any_resolution(width: int, height: int) -> AnyResolution:
    canvas_width, canvas_height = best_pinpoint(width, height, PINPOINTS)
    scale = min(canvas_width / width, canvas_height / height)
    fitted_width = min(math.ceil(width * scale), canvas_width)
    fitted_height = min(math.ceil(height * scale), canvas_height)
    left, top = (canvas_width - fitted_width) // 2, (canvas_height - fitted_height) // 2
    content = (
        left / canvas_width,
        top / canvas_height,
        (left + fitted_width) / canvas_width,
        (top + fitted_height) / canvas_height,
    )
    tiles = Grid("tile", SIDE, SIDE, canvas_width // SIDE, canvas_height // SIDE, content)

    columns, rows = canvas_width // PATCH, canvas_height // PATCH
    if width / height > columns / rows:
        used = [(columns, height * columns // width), (columns, int(height * (columns / width)))]
    else:
        used = [(width * rows // height, rows), (int(width * (rows / height)), rows)]
    by_processor, by_model = (_unpad(columns, rows, *size) for size in used)
    return AnyResolution((Grid("overview", SIDE, SIDE), tiles), by_processor, by_model)


def best_pinpoint(width: int, height: int, pinpoints: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The canvas that keeps the most pixels, and of those the smallest."""

    def cost(canvas: tuple[int, int]) -> tuple[int, int]:
        scale = min(canvas[0] / width, canvas[1] / height)
        return -min(int(width * scale) * int(height * scale), width * height), canvas[0] * canvas[1]

    return min(pinpoints, key=cost)


def _unpad(columns: int, rows: int, used_columns: int, used_rows: int) -> Patches:
    left, top = (columns - used_columns) // 2, (rows - used_rows) // 2
    box = (left / columns, top / rows, 1 - left / columns, 1 - top / rows)
    return Patches(1, columns - 2 * left, rows - 2 * top, box=box, newline=True)

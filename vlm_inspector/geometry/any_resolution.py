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
        by_processor = _trimmed(columns, rows, columns, height * columns // width)
    else:
        by_processor = _trimmed(columns, rows, width * rows // height, rows)
    by_model = unpadded(width, height, columns, rows, rounds=False)
    patches = (_centred(columns, rows, *size) for size in (by_processor, by_model))
    return AnyResolution((Grid("overview", SIDE, SIDE), tiles), *patches)


def best_pinpoint(width: int, height: int, pinpoints: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The canvas that keeps the most pixels, and of those the smallest."""

    def cost(canvas: tuple[int, int]) -> tuple[int, int]:
        scale = min(canvas[0] / width, canvas[1] / height)
        return -min(int(width * scale) * int(height * scale), width * height), canvas[0] * canvas[1]

    return min(pinpoints, key=cost)


def unpadded(width: int, height: int, columns: int, rows: int, rounds: bool = True) -> tuple[int, int]:
    """The columns and rows of a canvas's patches that the model keeps. transformers' model `rounds` before it cuts."""
    is_wide = width / height > columns / rows
    exact = height * (columns / width) if is_wide else width * (rows / height)
    used = int(round(exact, 7) if rounds else exact)
    return _trimmed(columns, rows, *((columns, used) if is_wide else (used, rows)))


def shrunk(columns: int, rows: int, most_patches: float) -> tuple[int, int]:
    """OneVision pools a canvas that has too many patches."""
    ratio = math.sqrt(columns * rows / most_patches)
    return (int(columns // ratio), int(rows // ratio)) if ratio > 1.1 else (columns, rows)


def _trimmed(columns: int, rows: int, used_columns: int, used_rows: int) -> tuple[int, int]:
    """As much goes from each side as from the other."""
    return columns - (columns - used_columns) // 2 * 2, rows - (rows - used_rows) // 2 * 2


def _centred(columns: int, rows: int, kept_columns: int, kept_rows: int) -> Patches:
    left, top = (columns - kept_columns) // 2, (rows - kept_rows) // 2
    box = (left / columns, top / rows, 1 - left / columns, 1 - top / rows)
    return Patches(1, kept_columns, kept_rows, box=box, newline=True)

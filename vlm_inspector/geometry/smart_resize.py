"""Qwen-VL: one view at nearly the picture's own size, in whole cells."""

import math

MAX_RATIO = 200


def is_too_thin(width: int, height: int) -> bool:
    return max(width, height) / min(width, height) > MAX_RATIO


def smart_resize(
    width: int, height: int, cell: int, min_pixels: float, max_pixels: float, *, at_least_one_cell: bool = False
) -> tuple[int, int]:
    """Sides that are multiples of `cell`, with an area between the limits.

    qwen-vl-utils rounds a short side up to one cell before it looks at the area; transformers does not.
    """
    least = cell if at_least_one_cell else 0
    new_width, new_height = max(least, round(width / cell) * cell), max(least, round(height / cell) * cell)
    if new_width * new_height > max_pixels:
        shrink = math.sqrt(width * height / max_pixels)
        return max(1, math.floor(width / shrink / cell)) * cell, max(1, math.floor(height / shrink / cell)) * cell
    if new_width * new_height < min_pixels:
        grow = math.sqrt(min_pixels / (width * height))
        return math.ceil(width * grow / cell) * cell, math.ceil(height * grow / cell) * cell
    return new_width, new_height

"""What LLaMA-Factory and ms-swift do to a size before Qwen's own resize, and which frames LLaMA-Factory takes."""

import math

from vlm_inspector.geometry.smart_resize import MAX_RATIO

MIN_SIDE, CLAMPED_RATIO = 28, 180


def scaled_into(width: int, height: int, min_pixels: int, max_pixels: int) -> tuple[int, int] | None:
    """LLaMA-Factory. None where a side shrinks to nothing."""
    if width * height > max_pixels:
        width, height = _scaled(width, height, max_pixels)
    if not width * height:
        return None
    if width * height < min_pixels:
        width, height = _scaled(width, height, min_pixels)
    width, height = max(width, MIN_SIDE), max(height, MIN_SIDE)
    if width / height > MAX_RATIO:
        return height * CLAMPED_RATIO, height
    return (width, width * CLAMPED_RATIO) if height / width > MAX_RATIO else (width, height)


def scaled_under(width: int, height: int, max_pixels: int) -> tuple[int, int]:
    """ms-swift's `max_pixels`. A side may shrink to nothing."""
    if width * height <= max_pixels:
        return width, height
    ratio = width / height
    new_height = math.sqrt(max_pixels / ratio)
    return int(new_height * ratio), int(new_height)


def shrinks_below_a_cell(width: int, height: int, cell: int, max_pixels: float) -> bool:
    """Where transformers keeps one cell, qwen-vl-utils asks for a side of 0."""
    cells = max(1, round(width / cell)) * max(1, round(height / cell))
    return cells * cell * cell > max_pixels and min(width, height) / math.sqrt(width * height / max_pixels) / cell < 1


def evenly_spaced_rounding_down(frame_count: int, wanted: int) -> list[int]:
    """NumPy's linspace over the frames, cast to integers."""
    if wanted == 1:
        return [0]
    step = (frame_count - 1) / (wanted - 1)
    return [*(int(number * step) for number in range(wanted - 1)), frame_count - 1]


def _scaled(width: int, height: int, pixels: int) -> tuple[int, int]:
    factor = math.sqrt(pixels / (width * height))
    return int(width * factor), int(height * factor)

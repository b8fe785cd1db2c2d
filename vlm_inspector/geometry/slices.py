"""MiniCPM-V: an overview, then slices that keep the picture's shape."""

import math
from functools import lru_cache

from vlm_inspector.encoding import Grid

PATCH = 14


@lru_cache(maxsize=4096)
def slice_grids(width: int, height: int, max_slices: int, resolution: int) -> tuple[Grid, ...]:
    overview = Grid("overview", *_fit(width, height, resolution))
    wanted = min(math.ceil(width * height / resolution**2), max_slices)
    if wanted <= 1:
        return (overview,)
    shapes = [
        (columns, count // columns)
        for count in range(max(2, wanted - 1), min(wanted + 1, max_slices) + 1)
        for columns in range(1, count + 1)
        if count % columns == 0
    ]
    slant = math.log(width / height)
    columns, rows = min(shapes, key=lambda shape: abs(slant - math.log(shape[0] / shape[1])))
    size = _fit(_snap(width, columns) / columns, _snap(height, rows) / rows, resolution)
    return overview, Grid("slice", *size, columns, rows)


def _snap(length: int, step: int) -> int:
    return max(step, step * round(length / step))


def _fit(width: float, height: float, resolution: int) -> tuple[int, int]:
    """About `resolution` squared pixels of the same shape, in whole patches."""
    ratio = width / height
    fitted_height = int(resolution / math.sqrt(ratio))
    return _snap(int(fitted_height * ratio), PATCH), _snap(fitted_height, PATCH)

"""InternVL and NVILA: the picture is stretched to a grid of square tiles."""

from functools import cache, lru_cache

from vlm_inspector.encoding import Grid

S2_MIN_TILES = 9


@lru_cache(maxsize=4096)
def tile_grids(width: int, height: int, fewest: int, most: int, side: int, thumbnail: bool = True) -> tuple[Grid, ...]:
    tiles = Grid("tile", side, side, *closest_shape(width, height, fewest, most, side))
    return (tiles, Grid("thumbnail", side, side)) if thumbnail and tiles.views > 1 else (tiles,)


def describe_tiles(grids: tuple[Grid, ...]) -> str:
    tiles = f"{grids[0].columns} × {grids[0].rows} tiles"
    return f"({tiles} + thumbnail)" if len(grids) > 1 else tiles


@lru_cache(maxsize=4096)
def dynamic_s2_grids(width: int, height: int, most: int, side: int) -> tuple[Grid, ...]:
    largest = closest_shape(width, height, S2_MIN_TILES, most, side)
    return Grid("scale 1", side, side), Grid("scale 2", side, side, 2, 2), Grid("scale 3", side, side, *largest)


def closest_shape(width: int, height: int, fewest: int, most: int, side: int) -> tuple[int, int]:
    """The columns and rows nearest to the picture's shape. A tie goes to more tiles if the picture half fills them."""
    ratio = width / height
    best, least_error = (1, 1), float("inf")
    for columns, rows in _shapes(fewest, most):
        error = abs(ratio - columns / rows)
        if error < least_error or (error == least_error and width * height > 0.5 * side * side * columns * rows):
            best, least_error = (columns, rows), error
    return best


@cache
def _shapes(fewest: int, most: int) -> list[tuple[int, int]]:
    shapes = [
        (columns, rows)
        for columns in range(1, most + 1)
        for rows in range(1, most // columns + 1)
        if columns * rows >= fewest
    ]
    # Among equal tile counts the trainers keep the order of a set, which depends on how it was filled.
    shapes.sort(key=lambda shape: max(fewest, *shape))
    return sorted(set(shapes), key=lambda shape: shape[0] * shape[1])

"""The geometry of the processors that are known, from a size alone. `Images` checks each against its processor."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeAlias

from msgspec import Struct

from vlm_inspector.encoding import Box, Grid, Patches
from vlm_inspector.geometry.any_resolution import best_pinpoint, shrunk, unpadded
from vlm_inspector.geometry.smart_resize import is_too_thin, smart_resize
from vlm_inspector.geometry.tiles import describe_tiles

Placeholders: TypeAlias = tuple[int, Patches | None]  # how many, and how they lie


class ImageLayout(Struct, frozen=True):
    grids: tuple[Grid, ...]
    runs: tuple[tuple[Placeholders, ...], ...]  # for each unbroken run of placeholders in the text
    arithmetic: str

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(sum(count for count, _ in run) for run in self.runs)


# The processor, a width, a height, and whether the image is the only one in its row. None means "ask the processor".
Family: TypeAlias = Callable[[Any, int, int, bool], ImageLayout | None]


def family_of(processor: Any) -> Family | None:
    return _FAMILIES.get(type(processor).__name__)


def whole_view(grid: Grid, columns: int, rows: int) -> ImageLayout:
    return ImageLayout((grid,), (((columns * rows, Patches(0, columns, rows)),),), f"{columns} × {rows} cells")


def centred(width: float, height: float, canvas_width: float, canvas_height: float) -> Box:
    left, top = (1 - width / canvas_width) / 2, (1 - height / canvas_height) / 2
    return left, top, 1 - left, 1 - top


def _idefics3(processor: Any, width: int, height: int, alone: bool) -> ImageLayout | None:
    images, count = processor.image_processor, processor.image_seq_len
    side, across = images.max_image_size["longest_edge"], math.isqrt(count)
    if not images.do_resize or images.size["longest_edge"] % side:
        return None
    _, rows, columns = images.get_number_of_image_patches(height, width, {})
    if not rows:
        return whole_view(Grid("global view", side, side), across, across)
    tiles = [((count, Patches(0, across, across, view)),) for view in range(columns * rows)]
    grids = Grid("tile", side, side, columns, rows), Grid("global view", side, side)
    runs = (*tiles, ((count, Patches(1, across, across)),))
    return ImageLayout(grids, runs, f"({columns} × {rows} tiles + global view) × {count}")


def _qwen(processor: Any, width: int, height: int, alone: bool) -> ImageLayout | None:
    images = processor.image_processor
    if is_too_thin(width, height) or not images.do_resize:
        return None
    cell = images.patch_size * images.merge_size
    width, height = smart_resize(width, height, cell, images.size["shortest_edge"], images.size["longest_edge"])
    return whole_view(Grid("image", width, height), width // cell, height // cell)


def _internvl(processor: Any, width: int, height: int, alone: bool) -> ImageLayout | None:
    images, count = processor.image_processor, processor.image_seq_length
    view, across = (images.size["width"], images.size["height"]), math.isqrt(count)
    choose = import_module(type(images).__module__).get_optimal_tiled_canvas
    tiles = Grid("tile", *view, *choose((height, width), view[::-1], images.min_patches, images.max_patches))
    grids = (tiles, Grid("thumbnail", *view)) if tiles.views > 1 else (tiles,)
    run = tuple((grid.views * count, Patches(number, across, across, 0)) for number, grid in enumerate(grids))
    return ImageLayout(grids, (run,), f"{describe_tiles(grids)} × {count}")


def _gemma3(processor: Any, width: int, height: int, alone: bool) -> ImageLayout | None:
    size, across = processor.image_processor.size, math.isqrt(processor.image_seq_length)
    return whole_view(Grid("image", size["width"], size["height"]), across, across)


def _llava_next(processor: Any, width: int, height: int, alone: bool) -> ImageLayout | None:
    side = processor.image_processor.crop_size["height"]
    return _any_resolution(processor, width, height, side, side // processor.patch_size, math.inf)


def _onevision(processor: Any, width: int, height: int, alone: bool) -> ImageLayout | None:
    side, across = processor.image_processor.size["height"], math.isqrt(processor.num_image_tokens)
    if alone:
        most_tiles = int(processor.vision_aspect_ratio.removeprefix("anyres_max_"))
        return _any_resolution(processor, width, height, side, across, most_tiles)
    square = max(width, height)
    grid = Grid("image", side, side, content=centred(width, height, square, square))
    run = ((across * across + 1, Patches(0, across, across)),)
    return ImageLayout((grid,), (run,), f"{across} × {across} patches + 1 newline, as the row has several images")


def _any_resolution(processor: Any, width: int, height: int, side: int, across: int, most_tiles: float) -> ImageLayout:
    canvas = best_pinpoint(width, height, [(w, h) for h, w in processor.image_processor.image_grid_pinpoints])
    scale = min(canvas[0] / width, canvas[1] / height)
    content = centred(width * scale, height * scale, *canvas)
    tiles = Grid("tile", side, side, canvas[0] // side, canvas[1] // side, content)
    whole = tiles.columns * across, tiles.rows * across
    kept = unpadded(width, height, *whole)
    columns, rows = shrunk(*kept, most_tiles * across * across)
    patches = Patches(1, columns, rows, box=centred(*kept, *whole), newline=True)
    run = (across * across, Patches(0, across, across)), ((columns + 1) * rows, patches)
    arithmetic = f"{across * across} overview + {columns} × {rows} patches + {rows} newlines"
    return ImageLayout((Grid("overview", side, side), tiles), (run,), arithmetic)


_FAMILIES: dict[str, Family] = {
    "Gemma3Processor": _gemma3,
    "Idefics3Processor": _idefics3,
    "InternVLProcessor": _internvl,
    "LlavaNextProcessor": _llava_next,
    "LlavaOnevisionProcessor": _onevision,
    "Qwen2VLProcessor": _qwen,
    "Qwen2_5_VLProcessor": _qwen,
    "Qwen3VLProcessor": _qwen,
    "SmolVLMProcessor": _idefics3,
}

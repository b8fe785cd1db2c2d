from random import Random

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import LlavaNextImageProcessorPil, LlavaNextProcessor
from transformers.image_processing_utils import select_best_resolution
from transformers.models.got_ocr2.image_processing_got_ocr2 import get_optimal_tiled_canvas
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize as their_smart_resize

from tests.random_text import random_size
from vlm_inspector.geometry.any_resolution import PINPOINTS, any_resolution
from vlm_inspector.geometry.frames import evenly_spaced, evenly_spaced_in_float32, one_a_second
from vlm_inspector.geometry.regions import view_box
from vlm_inspector.geometry.slices import slice_grids
from vlm_inspector.geometry.smart_resize import is_too_thin, smart_resize
from vlm_inspector.geometry.tiles import closest_shape, dynamic_s2_grids, tile_grids

RANDOM = Random(0)
SIZES = [random_size(RANDOM) for _ in range(3000)] + [
    (RANDOM.randint(1, 6000), RANDOM.randint(1, 6000)) for _ in range(3000)
]
GEOMETRIES = {
    "slices": lambda *size: slice_grids(*size, 9, 448),
    "tiles": lambda *size: tile_grids(*size, 1, 12, 448),
    "dynamic-s2": lambda *size: dynamic_s2_grids(*size, 12, 448),
    "any-resolution": lambda *size: any_resolution(*size).grids,
}


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_views_cover_the_picture_once(geometry):
    random = Random(1)
    for size in SIZES[::6]:
        for grid in GEOMETRIES[geometry](*size):
            assert grid.view_width % 14 == grid.view_height % 14 == 0
            left, top, right, bottom = grid.content
            assert 0 <= left < right <= 1 and 0 <= top < bottom <= 1
            x, y = random.uniform(left, right), random.uniform(top, bottom)
            boxes = [view_box(grid, view) for view in range(grid.views)]
            assert sum(box[0] <= x < box[2] and box[1] <= y < box[3] for box in boxes) == 1


@pytest.mark.parametrize(("cell", "least", "most"), [(28, 3136, 1003520), (32, 65536, 16777216), (28, 784, 50000)])
def test_smart_resize_equals_transformers(cell, least, most):
    for width, height in SIZES:
        if not is_too_thin(width, height):
            assert smart_resize(width, height, cell, least, most)[::-1] == their_smart_resize(
                height, width, cell, least, most
            )


def test_any_resolution_equals_transformers():
    pinpoints = [list(pinpoint[::-1]) for pinpoint in PINPOINTS]
    for width, height in SIZES:
        layout = any_resolution(width, height)
        tiles, patches = layout.grids[1], layout.unpadded
        assert tiles.size[::-1] == tuple(select_best_resolution((height, width), pinpoints))
        theirs = LlavaNextProcessor._get_unpadded_features(None, height, width, 24, 24, tiles.rows, tiles.columns)
        assert (patches.columns * patches.rows, patches.rows) == theirs


def test_any_resolution_pads_where_transformers_does():
    processor = LlavaNextImageProcessorPil(size={"shortest_edge": 336}, crop_size={"height": 336, "width": 336})
    for size in [(640, 480), (100, 350), (333, 90), (748, 352)]:
        tiles = any_resolution(*size).grids[1]
        pixels = processor(Image.new("RGB", size, "white"), do_normalize=False, return_tensors="np")["pixel_values"]
        canvas = np.block(
            [
                [pixels[0, 1 + row * tiles.columns + column, 0] for column in range(tiles.columns)]
                for row in range(tiles.rows)
            ]
        )
        lit = Image.fromarray((canvas * 255).astype("uint8")).getbbox()
        assert lit == tuple(round(edge * side) for edge, side in zip(tiles.content, tiles.size * 2, strict=True))


@pytest.mark.parametrize(("fewest", "most"), [(1, 12), (1, 6), (9, 12), (1, 40)])
def test_tile_shape_equals_transformers(fewest, most):
    for width, height in SIZES:
        theirs = get_optimal_tiled_canvas((height, width), (448, 448), fewest, most)
        assert closest_shape(width, height, fewest, most, 448) == tuple(theirs)


def test_frames_equal_numpy_and_torch():
    random = Random(2)
    for _ in range(500):
        count, wanted = random.randint(1, 400_000), random.randint(1, 768)
        assert evenly_spaced(count, wanted) == np.linspace(0, count - 1, wanted).round().tolist()
        if wanted > 1:
            assert evenly_spaced_in_float32(count, wanted) == torch.linspace(0, count - 1, wanted).round().tolist()


def test_one_a_second_stays_inside_the_video():
    random = Random(3)
    for _ in range(500):
        count, most = random.randint(1, 9000), random.randint(1, 64)
        frames = one_a_second(count, random.uniform(1, 60), most)
        assert frames == sorted(set(frames)) and 0 < len(frames) <= most and frames[-1] < count

import random

import pytest

from tests.support import sample_of, sized_image, sized_video
from vlm_inspector.errors import InspectorError
from vlm_inspector.geometry.regions import Region, blocks, content_size, regions
from vlm_inspector.pipeline import encode
from vlm_inspector.recipes import load_recipe, recipe_names


def encoded(recipe, medium, **options):
    sample = sample_of(f"<{medium.kind}>\nWhat is it?", "A cat.", media=[medium])
    return encode(sample, load_recipe(recipe, options))[0]


@pytest.mark.parametrize("recipe", recipe_names())
def test_blocks_hold_each_placeholder_once_and_reach_every_grid(recipe):
    chance = random.Random(recipe)
    for _ in range(40):
        size = chance.randint(60, 3000), chance.randint(60, 3000)
        try:
            encoding = encoded(recipe, chance.choice([sized_image, sized_image, sized_video])(*size))
        except InspectorError:
            pytest.skip("it needs an option")
        if not encoding:
            continue
        found = list(blocks(encoding))
        in_runs = [position for run in encoding.runs if run.patches for position in range(run.start, run.stop)]
        assert [position for block in found for position in range(block.start, block.stop)] == in_runs
        assert {(area.frame, area.grid) for block in found for area in block.areas} == {
            (frame, grid)
            for visual in encoding.visuals
            for frame in range(visual.pictures)
            for grid in range(len(visual.grids))
        }
        assert all(0 <= share <= 1 + 1e-9 for block in found for area in block.areas for share in area.box)


def first_placeholder(encoding):
    return encoding.runs[0].start


def test_a_tile_token_sees_its_own_patch():
    encoding = encoded("internvl", sized_image(896, 448))
    start = first_placeholder(encoding)
    assert regions(encoding, start + 256 + 17) == [Region(0, 0, 1, (28, 28, 56, 56))]
    assert regions(encoding, start + 512) == [Region(0, 0, 2, (0, 0, 28, 28))]
    assert regions(encoding, start - 1) == []


def test_a_dynamic_s2_token_sees_every_scale():
    encoding = encoded("nvila", sized_image(1344, 1344))
    last = regions(encoding, encoding.runs[0].stop - 1)
    assert [region.view for region in last] == [0, 4, 13]
    assert last[2].box == (420, 420, 448, 448)


def test_a_video_token_sees_a_pair_of_frames():
    encoding = encoded("qwen2-vl", sized_video())
    pictures = encoding.visuals[0].pictures
    assert [region.frame for region in regions(encoding, encoding.runs[0].stop - 1)] == [pictures - 2, pictures - 1]


def test_a_resampled_token_sees_its_whole_slice():
    encoding = encoded("minicpm-v", sized_image(448, 448))
    assert regions(encoding, first_placeholder(encoding) + 5) == [Region(0, 0, 0, (0, 0, 448, 448))]


def test_any_resolution_skips_padding_and_its_newlines_see_nothing():
    encoding = encoded("llava-next", sized_image(672, 504))
    grid_start = first_placeholder(encoding) + 576
    assert content_size(encoding.visuals[0].grids[1]) == (672, 504)
    assert regions(encoding, grid_start) == [Region(0, 0, 1, (0, 84, 14, 98))]
    assert regions(encoding, grid_start + 48) == []

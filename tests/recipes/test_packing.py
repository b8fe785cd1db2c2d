from random import Random

import pytest

from tests.support import sample_of, sized_image
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.recipes.kit import packing

ROWS = [
    sample_of("<image>", "A cat.", media=[sized_image(256, 256)]),
    sample_of("One?", "word " * 60),
    sample_of("Two?", "Three."),
    sample_of("<image>", "A dog " * 10, media=[sized_image(256, 256)]),
]
PACKED = [
    ("llamafactory", {"packing": True}),
    ("llamafactory", {"neat_packing": True}),
    ("llamafactory", {"neat_packing": True, "flash_attn": "fa2"}),
    ("ms-swift", {"packing": True}),
    ("ms-swift", {"packing": True, "packing_strategy": "sequential"}),
    ("ms-swift", {"padding_free": True}),
]


def packed(recipe, options):
    return Inspection(ROWS, load_recipe(recipe, options | {"max_length": 128}), collate=True)


@pytest.mark.parametrize(
    ("pack", "packs"),
    [
        (packing.longest_that_fits, [[1, 4], [3, 2], [0]]),
        (packing.emptiest_first, [[1], [0, 2], [3, 4]]),
        (packing.in_order, [[0], [1, 2], [3, 4]]),
    ],
)
def test_who_shares_a_pack(pack, packs):
    assert pack([6, 7, 3, 6, 3], 10) == packs


@pytest.mark.parametrize("pack", [packing.longest_that_fits, packing.emptiest_first, packing.in_order])
def test_every_row_is_packed_once_and_no_pack_overflows(pack):
    random = Random(0)
    lengths = [random.randint(1, 100) for _ in range(2 * packing.WINDOW + 7)]

    packs = pack(lengths, 100)

    assert sorted(row for rows in packs for row in rows) == list(range(len(lengths)))
    assert max(sum(lengths[row] for row in rows) for rows in packs) == 100


@pytest.mark.parametrize(("recipe", "options"), PACKED)
def test_placements_say_where_each_row_lies(recipe, options):
    result = packed(recipe, options)

    batch = result.batch
    assert len(batch.ids) < len(ROWS) == len({at.row for at in batch.placements})
    for at in batch.placements:
        encoding = result.rows[at.row].encoding
        assert batch.ids[at.line][at.start : at.stop] == encoding.input_ids()
        assert batch.labels[at.line][at.start : at.stop] == encoding.labels()


@pytest.mark.parametrize(("recipe", "options"), PACKED)
def test_positions_start_again_unless_llamafactory_packs_plainly(recipe, options):
    batch = packed(recipe, options).batch

    starts = {batch.tensors["position_ids"][-1][at.line][at.start] for at in batch.placements}
    assert (starts == {0}) != ((recipe, options) == PACKED[0])


def test_llamafactory_keeps_one_place_of_a_pack_for_padding():
    recipe = load_recipe("llamafactory", {"packing": True, "max_length": 32})

    assert recipe.encode(ROWS[1]).length == 31

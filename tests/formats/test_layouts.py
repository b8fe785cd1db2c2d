"""Every sample file gives the rows in expected.json."""

import json
import pickle

import pytest

from tests.outputs.splitting import split_rows
from tests.support import DATA
from vlm_inspector.formats import open_dataset, read_samples
from vlm_inspector.recipes import load_recipe

FOLDER = DATA / "formats"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())


def described(samples):
    return [
        sample.unreadable
        or {
            "turns": [{"role": turn.role, "text": turn.text} for turn in sample.turns],
            "media": [{"kind": media.kind, "width": media.width, "height": media.height} for media in sample.media],
        }
        for sample in map(load_recipe("ms-swift").measured, samples)  # a video's size is its decoder's
    ]


@pytest.mark.parametrize("name", EXPECTED)
def test_file_is_read_with_no_flag(name):
    assert described(read_samples(FOLDER / name)) == EXPECTED[name]


@pytest.mark.parametrize("name", EXPECTED)
def test_pickled_chunks_and_single_rows_give_the_same(name):
    dataset = open_dataset(FOLDER / name, allowed=[FOLDER])
    chunks = pickle.loads(pickle.dumps(list(dataset.chunks())))
    assert described(sample for chunk in chunks for sample in chunk.samples()) == EXPECTED[name]
    assert described(dataset.sample(index) for index in range(len(dataset))) == EXPECTED[name]
    assert 0.8 < chunks[-1].done <= 1


@pytest.mark.parametrize("name", [name for name in EXPECTED if len(EXPECTED[name]) > 1 and "energon_vqa" not in name])
def test_split_adds_up_to_the_input(name, tmp_path):
    suffix = name[name.index(".") :]
    kept, removed = split_rows(FOLDER / name, tmp_path / f"kept{suffix}", {0})
    root = (FOLDER / name).parent if "llamafactory/" in name else FOLDER
    assert described(read_samples(removed, root)) + described(read_samples(kept, root)) == EXPECTED[name]

"""What only decoded pixels show."""

import pytest
from PIL import Image

from tests.support import sample_of, write_video
from vlm_inspector.media import Locator, measure
from vlm_inspector.pipeline import inspect_sample
from vlm_inspector.recipes import load_recipe
from vlm_inspector.sample import Media


def codes(path, deep, name="nvila-lite", kind="image"):
    media = Media(kind, path.name, str(path))
    measure(media, Locator())
    row = inspect_sample(sample_of(f"<{kind}>", "A cat.", media=[media]), load_recipe(name), deep=deep)
    return [finding.code for finding in row.findings]


def test_a_jpeg_cut_in_half_is_found_at_any_depth(tmp_path):
    path = tmp_path / "a.jpg"
    Image.effect_noise((640, 480), 60).save(path)
    assert codes(path, deep=True) == []

    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert codes(path, deep=False, name="internvl") == ["media-corrupt", "row-rejected"]
    assert codes(path, deep=True, name="internvl") == ["media-corrupt", "row-rejected"]
    assert codes(path, deep=True) == ["media-corrupt"]  # VILA trains on what there is


@pytest.mark.parametrize(
    ("mode", "colour", "is_lost"),
    [("RGBA", (0, 0, 0, 0), True), ("RGBA", (9, 9, 9, 255), False), ("I;16", 4000, True), ("I;16", 200, False)],
)
def test_pixels_are_lost_only_if_they_are_in_use(tmp_path, mode, colour, is_lost):
    Image.new(mode, (640, 480), colour).save(tmp_path / "a.png")
    assert codes(tmp_path / "a.png", deep=False) == ["pixels-maybe-lost"]
    assert codes(tmp_path / "a.png", deep=True) == ["pixels-lost"] * is_lost


def test_a_trainer_that_flattens_on_white_loses_nothing(tmp_path):
    Image.new("RGBA", (640, 480)).save(tmp_path / "a.png")
    assert codes(tmp_path / "a.png", deep=True, name="qwen2-vl") == []


def test_sampled_frames_are_decoded(tmp_path):
    assert codes(write_video(tmp_path / "a.mp4"), deep=True, kind="video") == []

    (folder := tmp_path / "frames").mkdir()
    for number in range(8):
        Image.effect_noise((64, 64), 60).save(folder / f"{number}.jpg")
    (folder / "5.jpg").write_bytes((folder / "5.jpg").read_bytes()[:1000])
    assert codes(folder, deep=True, kind="video") == ["media-corrupt"]

"""Where a model takes a mark to be, the faults of a row, and the frame of a file."""

import json
import random
from functools import cache

import pytest
from msgspec.structs import replace
from PIL import Image, ImageOps

import vlm_inspector as vi
from tests.checks.planting import found
from tests.support import sample_of, sized_image, write_image
from vlm_inspector.grounding.evidence import best_rival, sightings_of
from vlm_inspector.grounding.frames import Picture
from vlm_inspector.pipeline import Inspection, inspect_sample
from vlm_inspector.recipes import load_recipe

RESIZED = load_recipe("llamafactory", {"model": "qwen2.5-vl"})
THOUSANDTHS = load_recipe("llamafactory", {"model": "qwen3-vl"})
PHOTOS = ((640, 480), (640, 427), (480, 640), (500, 375))
SCREENS = ((1920, 1080), (1280, 960), (1080, 2400))


def marked(*numbers, size=(1280, 960), **image):
    answer = json.dumps([{"bbox_2d" if len(numbers) == 4 else "point_2d": numbers, "label": "mug"}])
    return sample_of("<image>Find the mug.", answer, media=[replace(sized_image(*size), **image)])


def pixels(recipe, sample):
    return [box["pixels"] for box in inspect_sample(sample, recipe).to_dict()["boxes"]]


def test_boxes_are_given_in_stored_pixels():
    row = inspect_sample(marked(448, 336, 896, 672), RESIZED)
    assert row.to_dict()["boxes"] == [{"media": 0, "turn": 1, "pixels": [640, 480, 1280, 960]}]
    assert pixels(THOUSANDTHS, marked(500, 250)) == [[640, 240]]
    assert pixels(THOUSANDTHS.changed({"box_frame": "thousandths-yx"}), marked(500, 250)) == [[320, 480]]
    assert pixels(THOUSANDTHS.changed({"box_frame": "unit-padded"}), marked(0.5, 0.125)) == [[640, 0]]


def test_an_unknown_frame_is_said_and_can_be_named():
    recipe, sample = load_recipe("nvila"), marked(100, 100, 1200, 900)
    assert pixels(recipe, sample) == [None]
    assert "box-frame-unknown" in [finding.code for finding in inspect_sample(sample, recipe).findings]
    assert found(recipe, sample, box_frame="thousandths") == ["box-out-of-frame"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_box_on_an_upright_picture_is_turned_back(orientation):
    stored = Image.new("L", (40, 20))
    stored.paste(255, (4, 2, 14, 8))
    stored.getexif()[0x112] = orientation
    upright = ImageOps.exif_transpose(stored)
    picture = Picture(upright.size, None, orientation)
    assert picture.stored_pixels(picture.shares(upright.getbbox(), "stored"), is_box=True) == [4, 2, 14, 8]


@pytest.mark.parametrize(
    ("sample", "codes"),
    [
        (marked(0, 0, 896, 672), []),
        (marked(0, 0, 896, 680), ["box-out-of-frame"]),
        (marked(-3, 10), ["box-out-of-frame"]),
        (marked(300, 0, 200, 100), ["box-out-of-frame"]),
        (marked(200, 0, 200, 100), ["box-out-of-frame"]),
        (marked(0.1, 0.2, 0.5, 0.6), ["box-out-of-frame"]),
        (marked(100, 100, 127, 127), ["box-too-small"]),
        (marked(100, 100, 128, 110), []),
        (marked(1, 2, 3), ["box-malformed"]),
        (marked(100, 100, orientation=3), ["exif-rotated", "box-on-turned-image"]),
    ],
)
def test_faults_of_a_row(sample, codes):
    assert [code for code in found(RESIZED, sample) if code != "resize-differs"] == codes


def test_a_mark_knows_its_tokens():
    row = inspect_sample(marked(40, 60, 210, 330), RESIZED)
    ((start, stop),) = row.grounding.tokens(RESIZED.vocabulary)
    assert RESIZED.vocabulary.decode(row.encoding.full_ids()[start:stop]) == "40, 60, 210, 330"


@cache
def resized_size(size):
    return inspect_sample(marked(1, 1, size=size), RESIZED).encoding.visuals[0].grids[0].size


def rows_in(frame, sizes, count, seed, points=False, as_sizes=False):
    """Targets lean to the middle, as in photographs."""
    pick, rows = random.Random(seed), []
    for _ in range(count):
        size = pick.choice(sizes)
        resized = resized_size(size)
        extent = Picture(size, resized).extent(frame)
        centres = [pick.betavariate(2, 2) for _ in "xy"]
        halves = [pick.uniform(0.02, 0.25) for _ in "xy"]
        near = [max(0, centre - half) for centre, half in zip(centres, halves, strict=True)]
        far = [
            min(1, centre + half) - as_sizes * start for centre, half, start in zip(centres, halves, near, strict=True)
        ]
        shares = centres if points else near + far
        digits = {"unit": 3, "percent": 1}.get(frame)
        rows.append(marked(*(round(share * extent[at % 2], digits) for at, share in enumerate(shares)), size=size))
    return rows


def verdict(recipe, rows):
    sightings = [each for row in rows for each in sightings_of(inspect_sample(row, recipe).grounding)]
    fit = best_rival(list(dict.fromkeys(sightings)), recipe.wanted_frame)
    return fit and (fit.frame, fit.layout)


@pytest.mark.parametrize("points", [False, True])
@pytest.mark.parametrize(
    ("recipe", "frame", "sizes"),
    [
        *((THOUSANDTHS, frame, sizes) for frame in ("stored", "unit", "percent") for sizes in (PHOTOS, SCREENS)),
        *((RESIZED, frame, sizes) for frame in ("thousandths", "unit", "percent") for sizes in (PHOTOS, SCREENS[1:2])),
        (RESIZED, "stored", SCREENS),
    ],
)
def test_a_wrong_frame_is_named(recipe, frame, sizes, points):
    assert verdict(recipe, rows_in(frame, sizes, 100, 0, points)) == (frame, 0)


@pytest.mark.parametrize(
    ("recipe", "frame"), [(THOUSANDTHS, "thousandths"), (THOUSANDTHS, "stored"), (RESIZED, "resized")]
)
def test_width_and_height_in_place_of_a_corner(recipe, frame):
    assert verdict(recipe, rows_in(frame, SCREENS, 60, 0, as_sizes=True)) == (frame, 1)


@pytest.mark.parametrize("recipe", [THOUSANDTHS, RESIZED])
@pytest.mark.parametrize("sizes", [PHOTOS, SCREENS, ((1000, 980),)])
def test_the_right_frame_raises_no_alarm(recipe, sizes):
    for seed, count in enumerate((1, 2, 3, 3, 3, 5, 5, 10, 10, 30, 100)):
        rows = rows_in(recipe.wanted_frame, sizes, count, seed, points=seed % 2)
        assert verdict(recipe, rows) is None
    strays = [marked(900, 500, 1100 + at, 900, size=sizes[0]) for at in range(4)]
    assert verdict(recipe, [*rows, *strays, marked(500, 400, 100, 100)]) is None


def test_nothing_is_said_where_the_numbers_cannot_tell():
    assert verdict(THOUSANDTHS, rows_in("stored", ((1000, 980),), 100, 0)) is None
    assert verdict(RESIZED, rows_in("stored", PHOTOS, 100, 0)) is None  # only rounded to 28
    assert verdict(THOUSANDTHS, [marked(100, 100, 300, 300, size=(640, 480))] * 100) is None


@pytest.mark.parametrize(
    ("recipe", "size", "boxes", "words"),
    [
        (RESIZED, (1280, 960), [(900, 520, 1260, 940)], "resizes 1280 × 960 to 896 × 672"),
        (THOUSANDTHS, (896, 672), [(610, 420, 896, 672)], "fit stored pixels, but the model wants 0 to 1000"),
    ],
)
def test_three_telling_rows_are_enough(recipe, size, boxes, words):
    rows = [marked(*box, size=size) for box in [(20, 30, 200, 260), (400, 300, 700, 600), *boxes]]
    (finding,) = Inspection(rows, recipe).dataset_findings
    assert finding.code == "box-frame-mismatch" and words in finding.message


def test_each_file_of_a_mix_is_judged_apart(tmp_path):
    write_image(tmp_path / "a.png", 640, 480)
    for name, frame in (("right", "thousandths"), ("wrong", "stored")):
        rows = [
            {"messages": [{"role": turn.role, "content": turn.text} for turn in row.turns], "images": ["a.png"]}
            for row in rows_in(frame, PHOTOS[:1], 40, 0)
        ]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    report = vi.audit(tmp_path, "ms-swift", {"model": "qwen3-vl"}, workers=1)
    (finding,) = report.dataset_findings
    assert finding.code == "box-frame-mismatch" and "wrong.jsonl fit stored pixels" in finding.message
    assert report.fails()


@pytest.mark.parametrize(("model", "moved"), [("qwen2.5-vl", [1, 1, 1]), ("qwen3-vl", [0, 0, 0])])
def test_advice_says_when_a_setting_moves_the_boxes(tmp_path, model, moved):
    rows = [
        {
            "messages": [{"role": "user", "content": "<image>Go."}, {"role": "assistant", "content": answer}],
            "images": [path],
        }
        for answer, path in (
            ("click(x=10, y=10)", str(write_image(tmp_path / "large.png", 1280, 960))),
            ("click(x=10, y=10)", str(write_image(tmp_path / "small.png", 224, 224))),
            ("No.", str(tmp_path / "large.png")),
        )
    ]
    advice = vi.audit(rows, "llamafactory", {"model": model}, workers=1).to_dict()["advice"]["budget"]
    assert [each["boxes_moved"] for each in advice] == moved


@pytest.mark.parametrize("model", ["qwen2.5-vl", "qwen3-vl"])
def test_a_remedy_says_when_it_moves_the_boxes(model):
    row = inspect_sample(marked(10, 10, size=(3000, 2000)), load_recipe("ms-swift", {"model": model}), remedies=True)
    (costly,) = [finding for finding in row.findings if finding.code == "costly-image"]
    assert ("moves the frame" in costly.fix) == (model == "qwen2.5-vl")

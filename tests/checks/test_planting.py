"""For every recipe: take clean rows, plant a fault, and find exactly that."""

import pytest
from msgspec.structs import replace

from tests.checks.planting import PLANTS, clean_sample, found, with_image, with_text
from tests.recipes.test_minicpm_v2 import folder  # noqa: F401
from tests.support import sample_of, sized_image, sized_video
from vlm_inspector.encoding import Kind
from vlm_inspector.pipeline import inspect_sample
from vlm_inspector.recipes import load_recipe
from vlm_inspector.sample import Turn

MINICPM, NVILA = ("minicpm-v", "minicpm-llama3-v"), ("nvila", "nvila-lite")
CUTTING, KEEPING = (*MINICPM, "internvl", *NVILA), ("qwen2-vl", "llava-next")
RECIPES = (*CUTTING, *KEEPING)
REJECTED = "row-rejected"

# What a planted fault brings with it, by recipe. Any other pair gives the fault alone.
CONSEQUENCES = {
    "placeholder-mismatch": dict.fromkeys(KEEPING, (REJECTED,)),
    "role-order": dict.fromkeys(("internvl", "llava-next"), ("turn-dropped",)),
    "unknown-role": dict.fromkeys(("minicpm-v", "internvl", *NVILA), (REJECTED,)) | {"llava-next": ("turn-dropped",)},
    "unreadable-row": dict.fromkeys(RECIPES, (REJECTED,)),
    "media-missing": dict.fromkeys(RECIPES, (REJECTED,)),
    "media-corrupt": dict.fromkeys(RECIPES, (REJECTED,)),
}


@pytest.mark.parametrize("name", RECIPES)
def test_clean_rows_have_no_error_or_warning(name):
    for seed in range(40):
        assert found(load_recipe(name), clean_sample(seed, rounds=1 + seed % 3)) == []


@pytest.mark.parametrize("code", PLANTS)
@pytest.mark.parametrize("name", RECIPES)
def test_a_planted_fault_is_found_alone(name, code):
    recipe = load_recipe(name)
    for seed in range(5):
        expected = [code, *CONSEQUENCES.get(code, {}).get(name, ())]
        assert found(recipe, PLANTS[code](clean_sample(seed), recipe)) == expected


@pytest.fixture
def stand_in(folder):  # noqa: F811
    return load_recipe("minicpm-v-2", {"tokenizer": str(folder)})


def test_minicpm_v_2(stand_in):
    """It has no built-in tokenizer."""
    assert found(stand_in, clean_sample()) == []
    for code, plant in PLANTS.items():
        assert found(stand_in, plant(clean_sample(), stand_in)) == [
            code,
            *CONSEQUENCES.get(code, {}).get("minicpm-v", ()),
        ]


def test_another_checkpoints_tokenizer(folder):  # noqa: F811
    assert found(load_recipe("internvl"), clean_sample(), tokenizer=str(folder)) == ["tokenizer-mismatch", REJECTED]


def limit_inside(recipe, sample, kind, turn):
    spans = inspect_sample(sample, recipe).encoding.spans
    return max((span for span in spans if (span.kind, span.turn) == (kind, turn)), key=lambda span: span.stop).stop - 1


@pytest.mark.parametrize("name", CUTTING)
def test_cuts(name):
    recipe, sample = load_recipe(name), clean_sample()
    rejected = {REJECTED} if name in MINICPM else set()

    assert found(recipe, sample, max_length=limit_inside(recipe, sample, Kind.STOP, 3)) == ["truncated-answer"]
    assert found(recipe, sample, max_length=limit_inside(recipe, sample, Kind.TEXT, 3)) == ["truncated-answer"]
    cause, *rest = found(recipe, sample, max_length=limit_inside(recipe, sample, Kind.TEXT, 0))
    assert (cause, set(rest)) == ("truncated-answer", {"no-labels"} | rejected)
    cause, *rest = found(recipe, sample, max_length=60)
    assert (cause, set(rest)) == ("truncated-media", {"truncated-answer", "no-labels"} | rejected)


@pytest.mark.parametrize("name", RECIPES)
def test_a_row_that_just_fits_is_clean(name):
    recipe, sample = load_recipe(name), clean_sample()
    length = inspect_sample(sample, recipe).encoding.length
    assert found(recipe, sample, max_length=length) == []
    assert found(recipe, sample, max_length=length - 3) == ["over-length" if name in KEEPING else "truncated-answer"]


def asked(question="<image>\nWhat is it?", *texts, media=None):
    return sample_of(question, *(texts or ["A cat."]), media=[sized_image()] if media is None else media)


def with_system(sample):
    return replace(sample, turns=[Turn("system", "Be brief."), *sample.turns])


def two_images():
    return [sized_image(448, 448), replace(sized_image(448, 448), name="other.jpg")]


def listed_backwards():
    first, second = two_images()
    media = [replace(first, marker="<image_01>", listed=1), replace(second, marker="<image_00>", listed=0)]
    return replace(asked(media=media), turns=[Turn("user", "<image><image>", "<image_01><image_00>"), asked().turns[1]])


VIDEO = asked("<video>\nWhat happens?", media=[sized_video(frames=300)])
BOTH = asked("<image><video>What happens?", media=[sized_image(), sized_video()])
LATER = asked("Hello.", "Hi.", "<image>\nWhat is it?", "A cat.")
UNSUPPORTED = ["unsupported-row", REJECTED]

QUIRKS = [
    ((*MINICPM, "llava-next"), asked("Hello?", media=[]), {}, UNSUPPORTED),
    (MINICPM + NVILA + ("internvl",), with_system(asked()), {}, UNSUPPORTED),
    (MINICPM + NVILA, asked("No marker."), {}, []),
    (("internvl", "llava-next"), asked("No marker."), {}, ["placeholder-mismatch"]),
    (("qwen2-vl",), asked("No marker."), {}, ["placeholder-mismatch", REJECTED]),
    (MINICPM, VIDEO, {}, ["video-undersampled"]),
    (MINICPM, BOTH, {}, ["media-ignored"]),
    (MINICPM, LATER, {}, ["placeholder-mismatch", REJECTED, "media-in-wrong-turn"]),
    (MINICPM, listed_backwards(), {}, ["media-swapped"]),
    (MINICPM, asked("<image>", "So: <image>", media=two_images()), {}, ["special-token-in-text", "media-labelled"]),
    (("minicpm-llama3-v",), asked("<image>", "", "And?", "Yes."), {}, ["empty-answer", "prompt-labelled"]),
    (("internvl",), VIDEO, {}, ["media-ignored"]),
    (("internvl", "llava-next"), asked("<image><image>", media=two_images()), {}, UNSUPPORTED),
    (("internvl",), asked("<image><IMG_CONTEXT>"), {}, ["special-token-in-text", "feature-count-mismatch"]),
    (("internvl", "qwen2-vl"), asked("<image>", "An <image> tag."), {}, ["special-token-in-text"]),
    (("internvl", "qwen2-vl"), asked("<image>", "<box>[[10, 20, 1280, 700]]</box>"), {}, ["box-out-of-frame"]),
    (("internvl", "qwen2-vl"), asked("<image>", "<box>[[0, 20, 1000, 700]]</box>"), {}, []),
    (("qwen2-vl",), asked("<image>Say:\nyes", "yes"), {}, ["answer-unlabelled", "prompt-labelled"]),
    (("qwen2-vl",), asked("<image>", "\nA cat."), {}, ["answer-unlabelled", REJECTED]),
    (("qwen2-vl",), asked("Hi", "Hello", "Bye", media=[]), {}, ["role-order", "role-changed"]),
    (("qwen2-vl",), with_system(asked()), {}, []),
    (("qwen2-vl",), with_image(asked(), width=8400, height=28), {}, ["extreme-aspect-ratio", REJECTED]),
    (("qwen2-vl", *NVILA), asked("<video>", media=[sized_video(frames=3)]), {}, ["video-too-short"]),
    (("qwen2-vl", *NVILA), VIDEO, {}, []),
    (("llava-next",), asked("<image>", "3 cats."), {}, ["answer-unlabelled", "no-labels"]),
    (("llava-next",), asked("<image>", "A cat.", "Sure?", " Yes"), {}, ["answer-unlabelled"]),
    (("llava-next",), with_system(asked()), {}, ["turn-dropped"]),
    (("llava-next",), with_image(asked(), width=748, height=352), {}, ["feature-count-mismatch"]),
    (("llava-next",), asked("<image><placeholder>"), {}, ["special-token-in-text", "feature-count-mismatch"]),
    (("llava-next",), asked(), {"stop_string": ""}, ["stop-token-unlabelled"]),
    (NVILA, with_text(asked(), 1, lambda _: "One\nTwo"), {}, ["answer-unlabelled"]),
    (NVILA, LATER, {}, ["media-in-wrong-turn"]),
    (NVILA, BOTH, {}, UNSUPPORTED),
    (NVILA, asked(media=two_images()), {}, ["marker-added"]),
    (NVILA, asked("<image><image>", media=two_images()), {"max_num_images": 1}, []),
    (("nvila-lite",), VIDEO, {"video_as_images": True, "fps": 4.0, "max_tiles": 1}, ["video-undersampled"]),
]


@pytest.mark.parametrize(
    ("name", "sample", "options", "expected"),
    [pytest.param(name, *case, id=f"{name}-{'-'.join(case[2])}") for names, *case in QUIRKS for name in names],
)
def test_quirks(name, sample, options, expected):
    assert found(load_recipe(name), sample, **options) == expected

"""The trl recipe against the processors themselves."""

import json
import subprocess
import sys
from random import Random

import numpy as np
import pytest
from PIL import Image

import vlm_inspector
from tests.random_text import random_turns
from tests.recipes.trl_processors import BUILDERS, SMOL, blocks, chatml, save_processor
from tests.support import llava_row, sample_of, sized_image, sized_video
from vlm_inspector.encoding import ADDED_TURN, Intent, Kind, Rejection
from vlm_inspector.errors import InspectorError
from vlm_inspector.geometry.regions import regions
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.recipes.trl import images as trl_images
from vlm_inspector.recipes.trl.messages import messages_of
from vlm_inspector.sample import Sample, Turn

ALL = ["smol", *BUILDERS]
KNOWN = ["smol", "qwen", "onevision", "internvl", "gemma3", "llava_next"]
# It drops the reasoning of every answer but the last, and adds an empty one there.
THINKING = chatml(
    blocks(
        "<|image_pad|>",
        "{% if m.role != 'assistant' %}{{ b.text }}{% elif m is not sameas messages[-1] %}"
        "{{ b.text.split('</think>')[-1].lstrip() }}{% elif b.text.startswith('<think>') %}{{ b.text }}"
        "{% else %}{{ '<think></think>' + b.text }}{% endif %}",
    )
)


@pytest.fixture(scope="module")
def trl(tmp_path_factory):
    folders = {("smol", None): SMOL}

    def load(name, template=None, **options):
        if (name, template) not in folders:
            chosen = {"template": template} if template else {}
            folders[name, template] = save_processor(name, tmp_path_factory.mktemp(name), **chosen)
        return load_recipe("trl", {"model": folders[name, template], "max_length": None, **options})

    return load


def processor_output(recipe, sample, **settings):
    processor = recipe.checkpoint.processor
    text = processor.apply_chat_template(messages_of(sample), **settings)
    pictures = [Image.new("RGB", (media.width, media.height)) for media in sample.media]
    return processor(
        text=[text], images=[pictures] if pictures else None, add_special_tokens=False, return_tensors="pt"
    )


def spelled(recipe, encoding, **wanted):
    ids = encoding.full_ids()
    spans = [span for span in encoding.spans if all(getattr(span, key) == value for key, value in wanted.items())]
    return recipe.vocabulary.decode([token for span in spans for token in ids[span.start : span.stop]])


@pytest.mark.parametrize("name", ALL)
def test_ids_equal_the_processors(trl, name):
    recipe, random, encoded = trl(name), Random(name), 0
    for count in (0, 0, 0, 1, 1, 1, 1, 2, 1, 2):
        media = [sized_image(*(round(2 ** random.uniform(3, 10.5)) for _ in "wh")) for _ in range(count)]
        sample = Sample([Turn(*turn) for turn in random_turns(random, ["<image>"] * count)], media)
        try:
            encoding = recipe.encode(sample)
        except Rejection:
            with pytest.raises(Exception, match=r"image|video|alternate"):
                processor_output(recipe, sample)
            continue
        encoded += 1
        assert encoding.input_ids() == encoding.labels() == processor_output(recipe, sample)["input_ids"][0].tolist()
        edges = [0, *(span.stop for span in encoding.spans)]
        assert [span.start for span in encoding.spans] == edges[:-1] and edges[-1] == encoding.full_length
    assert encoded >= 5


@pytest.mark.parametrize("name", ALL)
def test_a_prompt_and_its_pixels_are_the_processors(trl, name):
    recipe, sample = trl(name), sample_of("<image><image>Which?", media=[sized_image(700, 90), sized_image(50, 300)])
    theirs = processor_output(recipe, sample, add_generation_prompt=True)

    ids = recipe.encode_prompt(sample).input_ids()
    pixels = recipe.pixel_inputs([Image.new("RGB", (700, 90)), Image.new("RGB", (50, 300))])

    assert ids == theirs["input_ids"][0].tolist()
    assert pixels["pixel_values"].equal(theirs["pixel_values"])
    batch = recipe.collate([sample], [recipe.encode_prompt(sample)])
    assert batch.pixel_shapes["pixel_values"] == [tuple(theirs["pixel_values"].shape)]
    assert {key: batch.tensors[key] for key in theirs if "pixel" not in key} == {
        key: value.tolist() for key, value in theirs.items() if "pixel" not in key
    }


@pytest.mark.parametrize("name", ALL)
def test_spans_name_the_turn_of_every_text_and_image(trl, name):
    recipe = trl(name)
    turns = [("system", "Be brief"), ("user", "what <image> is"), ("assistant", "user"), ("user", "<image>why")]
    sample = Sample([Turn(*turn) for turn in [*turns, ("assistant", "why")]], [sized_image(), sized_image(90, 400)])

    encoding = recipe.encode(sample)

    texts = [spelled(recipe, encoding, turn=turn, kind=Kind.TEXT).split() for turn in range(5)]
    assert ["".join(words) for words in texts] == ["Bebrief", "whatis", "user", "why", "why"]
    assert {(span.turn, span.media) for span in encoding.spans if span.kind is Kind.MEDIA} == {(1, 0), (3, 1)}
    assert {span.turn for span in encoding.spans if span.intent is not Intent.IGNORE} == {2, 4}
    stop = recipe.checkpoint.template.stop_token
    assert [spelled(recipe, encoding, turn=turn, kind=Kind.STOP) for turn in (2, 4)] == [stop or ""] * 2
    assert (stop is None) == name.startswith("llava")


def test_the_templates_own_system_prompt_and_wrappers(trl):
    recipe = trl("qwen")
    encoding = recipe.encode(sample_of("<image>Hi", "Yes", media=[sized_image(56, 56)]))

    assert spelled(recipe, encoding, turn=ADDED_TURN) == "<|im_start|>system\nBe helpful.<|im_end|>\n"
    assert spelled(recipe, encoding, media=0) == f"<|vision_start|>{'<|image_pad|>' * 4}<|vision_end|>"
    assert spelled(recipe, encoding, turn=1) == "<|im_start|>assistant\nYes<|im_end|>\n"


def test_spans_follow_a_template_that_edits_the_text(trl):
    recipe = trl("qwen", THINKING)
    for last in ("red", "<think>hm</think>red"):
        encoding = recipe.encode(sample_of("what", "<think>hm</think>\n\nblue", "why", last))
        assert [spelled(recipe, encoding, turn=turn, kind=Kind.TEXT) for turn in range(3)] == ["what", "blue", "why"]
        assert spelled(recipe, encoding, turn=3, intent=Intent.TRAIN).endswith(f"{last}<|im_end|>")


def test_a_templates_own_tags_decide_what_is_trained(trl):
    recipe = trl("onevision", assistant_only_loss=True)
    labels = recipe.encode(sample_of("<image>Hi", "A cat", "And?", "No", media=[sized_image()])).labels()
    assert recipe.vocabulary.decode([label for label in labels if label >= 0]).split() == ["A", "cat", "No"]


@pytest.mark.parametrize("name", [*KNOWN, "llava", "pixtral"])
@pytest.mark.parametrize("size", [(1000, 430), (350, 800)])
def test_each_token_covers_the_pixels_that_it_is_drawn_on(trl, name, size):
    """The picture's red rises from left to right and its green from top to bottom, so a pixel tells where it was."""
    recipe = trl(name)
    x, y = np.meshgrid(*(np.linspace(0, 255, side) for side in size))
    picture = Image.fromarray(np.dstack([x, y, np.zeros_like(x)]).round().astype(np.uint8))
    encoding = recipe.encode(sample_of("<image>", "A", media=[sized_image(*size)]))
    grids, (sizes,) = encoding.visuals[0].grids, encoding.view_sizes()
    pixels, settings = recipe.pixel_inputs([picture])["pixel_values"], recipe.checkpoint.processor.image_processor
    if name == "qwen":  # cells of 2 x 2 patches, each of 2 frames
        width, height = sizes[0]
        pixels = pixels.reshape(height // 28, width // 28, 2, 2, 3, 2, 14, 14)[:, :, :, :, :, 0]
        pixels = pixels.permute(4, 0, 2, 5, 1, 3, 6).reshape(3, height, width)
    views = (
        pixels.reshape(-1, *pixels.shape[-3:]).permute(0, 2, 3, 1).numpy() * settings.image_std + settings.image_mean
    )
    assert [[view.shape[1], view.shape[0]] for view in views] == sizes

    places = [(grid, view) for grid in grids for view in range(grid.views)]
    positions = [position for run in encoding.runs for position in range(run.start, run.stop)]
    seen = [region for position in Random(0).sample(positions, 40) for region in regions(encoding, position)]
    assert len(seen) >= 30
    for region in seen:
        grid, view = places[region.view]
        at = (region.box[0] + region.box[2]) / 2, (region.box[1] + region.box[3]) / 2
        in_grid = np.add(divmod(view, grid.columns)[::-1], np.divide(at, sizes[region.view])) / (
            grid.columns,
            grid.rows,
        )
        in_picture = (in_grid - grid.content[:2]) / np.subtract(grid.content[2:], grid.content[:2])
        if all((in_picture > 0.02) & (in_picture < 0.98)):
            assert views[region.view][int(at[1]), int(at[0]), :2] == pytest.approx(in_picture, abs=0.02)


def test_geometry_that_is_not_known_is_not_drawn(trl):
    encoding = trl("idefics2").encode(sample_of("<image>", "A", media=[sized_image()]))
    assert [run.patches for run in encoding.runs] == [None]
    assert "not known" in encoding.visuals[0].arithmetic


@pytest.mark.parametrize("name", KNOWN)
def test_new_sizes_seldom_run_the_processor(trl, name, monkeypatch):
    recipe, random, runs, expand = trl(name), Random(1), [], trl_images.expand
    _ = recipe.checkpoint
    monkeypatch.setattr(trl_images, "expand", lambda *arguments: runs.append(1) or expand(*arguments))
    for _ in range(200):
        recipe.encode(
            sample_of("<image>", "A", media=[sized_image(random.randint(30, 4000), random.randint(30, 4000))])
        )
    assert len(runs) <= (7 if name == "smol" else 0)


def test_a_sideways_photo_is_turned_upright(trl):
    photo = sized_image(560, 280)
    photo.orientation = 6
    assert trl("qwen").encode(sample_of("<image>", "A", media=[photo])).view_sizes() == [[[280, 560]]]


def test_the_option_tokenizer_replaces_the_processors(trl):
    other = trl("qwen").options.model
    result = vlm_inspector.inspect([llava_row("Hi", "Yes")], "trl", options={"model": SMOL, "tokenizer": other})
    assert "no single id for" in result.to_dict()["rows"][0]["why"]


def test_a_model_that_cannot_be_used_gives_a_message(tmp_path):
    def inspect(**options):
        vlm_inspector.inspect([llava_row("Hi", "Yes")], "trl", options=options)

    with pytest.raises(InspectorError, match="option `model`"):
        inspect()
    with pytest.raises(InspectorError, match="cannot be loaded"):
        inspect(model=str(tmp_path))
    with pytest.raises(InspectorError, match="has no chat template"):
        inspect(model=save_processor("llava", tmp_path, template=None))


def test_a_checkpoints_own_code_is_not_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: ...")
    settings = {"processor_class": "Own", "auto_map": {"AutoProcessor": "own.Own"}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    with pytest.raises(InspectorError, match="never run"):
        vlm_inspector.inspect([llava_row("Hi", "Yes")], "trl", options={"model": str(tmp_path)})
    assert not (tmp_path / "ran").exists()


def test_the_recipe_imports_without_transformers():
    code = "import sys, vlm_inspector.recipes.trl; sys.exit('transformers' in sys.modules or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


ANSWERS, COMPLETION = {"assistant_only_loss": True}, {"dataset_format": "prompt_completion"}
LONG = "The harbour is full of small boats. " * 30
EVERYTHING = {"prompt-labelled", "media-labelled", "template-labelled"}


def photo_row(*texts, size=(640, 480)):
    return sample_of(*(texts or ("<image>\nWhat is it?", "A cat.")), media=[sized_image(*size)])


def codes(findings):
    return {finding.code for finding in findings}


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("options", [{}, COMPLETION, COMPLETION | {"completion_only_loss": False}], ids=str)
def test_a_clean_row_has_no_fault_of_its_own(trl, name, options):
    result = Inspection([photo_row(), sample_of("Hello", "Hi.")], trl(name, **options), collate=True)

    assert [finding for row in result.rows for finding in row.findings if finding.severity != "note"] == []
    assert result.batch and not result.batch_findings
    never_stops = {"stop-token-unlabelled"} if name.startswith("llava") else set()
    assert codes(result.recipe_findings) == never_stops | (set() if options == COMPLETION else EVERYTHING)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("smol", ANSWERS, set()),
        ("onevision", ANSWERS, {"stop-token-unlabelled"}),
        ("internvl", ANSWERS, {"trainer-cannot-run"}),
        ("smol", ANSWERS | COMPLETION, {"trainer-cannot-run"}),
        ("smol", {"completion_only_loss": True}, {"trainer-cannot-run"}),
        ("smol", {"max_length": 1000, "pad_to_multiple_of": 64}, {"trainer-cannot-run"}),
    ],
)
def test_what_happens_to_every_row_is_said_once(trl, name, options, expected):
    result = Inspection([photo_row("<image>What?", "A cat.", "And?", "A dog.")], trl(name, **options))
    assert codes(result.recipe_findings) == expected
    assert result.rows[0].rejection if "trainer-cannot-run" in expected else not result.rows[0].findings


@pytest.mark.parametrize(("name", "remedy"), [("smol", ANSWERS), ("internvl", COMPLETION)])
def test_training_on_questions_has_a_remedy_that_suits_the_template(trl, name, remedy):
    assert Inspection([photo_row()], trl(name)).recipe_findings[0].remedies[0] == remedy


@pytest.mark.parametrize(
    ("name", "options", "sample", "code", "rejected"),
    [
        ("smol", {"max_length": 1024}, photo_row(size=(512, 512)), "truncated-media", True),
        ("smol", {"max_length": 1024}, photo_row(f"{LONG}<image>", "Yes."), "truncated-prompt", False),
        ("qwen", {"max_length": 512}, photo_row("<image>", LONG), "truncated-answer", False),
        ("smol", COMPLETION | {"max_length": 1024}, photo_row(f"<image>{LONG}", "Yes."), "no-labels", False),
        ("smol", COMPLETION | {"max_length": 500}, photo_row(), "truncated-media", False),
        ("smol", COMPLETION, photo_row("<image>A?", "B.", "C?", "D."), "earlier-answers-ignored", False),
        ("smol", ANSWERS, photo_row("Draw it.", "Here: <image>"), "media-labelled", False),
        ("smol", {}, photo_row(size=(40, 40)), "heavy-upscale", False),
        ("smol", {}, photo_row("<image><image>", "Two."), "placeholder-mismatch", True),
        ("smol", {}, sample_of("<video>What?", "A cat.", media=[sized_video()]), "media-ignored", False),
        ("qwen", {}, photo_row("<image><|video_pad|>", "No."), "special-token-in-text", True),
        ("qwen", {}, photo_row(size=(3000, 10)), "extreme-aspect-ratio", True),
        ("gemma3", {}, photo_row("<image><image_soft_token>", "No."), "feature-count-mismatch", False),
        ("gemma3", {}, Sample([Turn("assistant", "Hi.")]), "role-order", True),
        ("onevision", {}, photo_row("Look: <image>", "Yes."), "marker-moved", False),
    ],
)
def test_a_planted_fault_is_found(trl, name, options, sample, code, rejected):
    (row,) = Inspection([sample], trl(name, **options)).rows
    assert code in codes(row.findings)
    assert bool(row.rejection) == rejected


def test_dropped_reasoning_is_reported(trl):
    (row,) = Inspection([sample_of("A?", "<think>hm</think>B.", "C?", "D.")], trl("qwen", THINKING)).rows
    assert [(finding.code, finding.turn) for finding in row.findings] == [
        ("reasoning-dropped", 1),
        ("text-rewritten", 1),
    ]


def test_a_batch_with_images_must_not_start_with_a_text_row(trl):
    recipe, rows = trl("smol", **ANSWERS), [photo_row(), sample_of("Hello", "Hi.")]
    assert not Inspection(rows, recipe, collate=True).batch_findings
    (finding,) = Inspection(rows[::-1], recipe, collate=True).batch_findings
    assert finding.code == "batch-rejected" and "start with a text row" in finding.message


def test_transparency_is_lost_only_where_the_processor_drops_it(trl):
    assert [trl(name).drops_alpha for name in ("smol", "idefics2")] == [False, True]


@pytest.mark.parametrize("options", [{}, COMPLETION], ids=str)
def test_rows_in_the_other_format_need_conversion(options):
    question, answer = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
    rows = [{"messages": [question, answer]}, {"prompt": [question], "completion": [answer]}]
    result = vlm_inspector.inspect(rows, "trl", options={"model": SMOL, **options})
    assert ["needs-conversion" in codes(row.findings) for row in result.rows] == [bool(options), not options]

"""What the conformance cases do not hold: findings, spans, frame lists and options that the trainers refuse."""

from random import Random

import pytest

from tests.random_text import random_size, random_turns
from tests.support import sample_of, sized_image, sized_video
from tests.trainers import llamafactory_side, ms_swift_side
from vlm_inspector.encoding import NO_MEDIA, Fate, Intent, Kind
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Severity
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.sample import Media, Sample, Turn
from vlm_inspector.style import Style

LF, SWIFT = "llamafactory", "ms-swift"
OLDER = {"model": "qwen2.5-vl"}
LONG = "word " * 100
IMAGE, VIDEO = sized_image(), sized_video()
PHOTO = sample_of("<image>\nWhat is it?", "A cat.", media=[IMAGE])
CLIP = sample_of("<video>\nWhat happens?", "It runs.", media=[VIDEO])


def inspected(recipe, sample, **options):
    return Inspection([sample], load_recipe(recipe, options), collate=True)


def frame_list(count):
    return Media("video", "frames", ["a.jpg"] * count, width=320, height=240, frame_count=count, fps=1.0)


@pytest.mark.parametrize("model", ["qwen3-vl", "qwen2.5-vl", "qwen2-vl"])
@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        (LF, {}),
        (LF, {"mask_history": True}),
        (LF, {"neat_packing": True, "flash_attn": "fa2"}),
        (SWIFT, {}),
        (SWIFT, {"loss_scale": "last_round"}),
        (SWIFT, {"loss_scale": "all"}),
        (SWIFT, {"packing": True}),
        (SWIFT, {"padding_free": True}),
    ],
)
def test_clean_rows_have_no_error_or_warning(recipe, options, model):
    talk = Sample([Turn("system", "Be brief."), *sample_of("Hi <image>", "Hello.", "More?", "No.").turns], [IMAGE])
    rows = [PHOTO, CLIP, talk, sample_of("One?", "Two.")]

    result = Inspection(rows, load_recipe(recipe, options | {"model": model}), collate=True)

    assert result.batch
    assert [finding for finding in result.findings if finding.severity is not Severity.NOTE] == []


TWO_VIDEOS = "<video><video>", "Both run."
QUIRKS = [
    (LF, {"max_length": 100}, PHOTO, "truncated-media batch-rejected"),
    (LF, {"max_length": 12}, sample_of("Hi", "Hello there.", "<image>", "A cat.", media=[IMAGE]), "truncated-media"),
    (LF, {"max_length": 50}, sample_of(LONG, "Yes."), "truncated-prompt"),
    (LF, {"max_length": 50}, sample_of("Hi", LONG), "truncated-answer"),
    (LF, {}, sample_of(*TWO_VIDEOS, media=[VIDEO, sized_video(frames=50, fps=24.0)]), "video-timing"),
    (LF, {}, sample_of(*TWO_VIDEOS, media=[VIDEO, sized_video(frames=300)]), "video-timing feature-count-mismatch"),
    (LF, {}, sample_of("Hi", "Hello.", "<video>", "It runs.", media=[VIDEO]), "video-timing row-rejected"),
    (LF, OLDER | {"video_fps": 4}, CLIP, "video-timing"),
    (LF, {"image_max_pixels": 10_000}, PHOTO, "option-ignored"),
    (LF, {"train_on_prompt": True}, PHOTO, "media-labelled"),
    (LF, {}, sample_of("Draw it.", "<image>", media=[IMAGE]), "media-labelled"),
    (LF, {"template": "qwen3_vl"}, PHOTO, "template-labelled"),
    (LF, {}, sample_of("Say {{idx}}", "0"), "text-rewritten"),
    (LF, {}, sample_of("<image> <|image_pad|>", "A.", media=[IMAGE]), "special-token-in-text batch-rejected"),
    (LF, {}, sample_of("What is <audio>?", "A tag."), "special-token-in-text row-rejected"),
    (LF, {}, sample_of("What is it?", "A cat.", media=[IMAGE]), "placeholder-mismatch row-rejected"),
    (LF, {}, sample_of("One?", "Two.", "Three?"), "role-order row-rejected"),
    (LF, {"packing": True}, PHOTO, "packed-rows-mix"),
    (LF, {"neat_packing": True, "max_length": 1001}, PHOTO, "trainer-cannot-run batch-rejected"),
    (LF, {"neat_packing": True}, PHOTO, "attention-mask-wrong"),
    (SWIFT, {"max_length": 100}, PHOTO, "over-length row-rejected"),
    (SWIFT, OLDER, sample_of("<image>", "A cat.", media=[sized_image(4032, 3024)]), "costly-image"),
    (SWIFT, {"max_length": 303, "truncation_strategy": "right"}, PHOTO, "truncated-media no-labels"),
    (SWIFT, {"max_length": 305, "truncation_strategy": "left"}, PHOTO, "truncated-media"),
    (SWIFT, {"max_length": 100, "truncation_strategy": "left"}, PHOTO, "truncated-media no-labels"),
    (
        SWIFT,
        {"max_length": 602, "truncation_strategy": "left"},
        sample_of("<image><image>", "Cats.", media=[IMAGE, IMAGE]),
        "truncated-media batch-rejected",
    ),
    (SWIFT, {}, sample_of("What is it?", "A cat.", media=[IMAGE]), "text-rewritten"),
    (SWIFT, {}, sample_of("<image>", "Cats.", media=[IMAGE, IMAGE]), "marker-added"),
    (SWIFT, {}, sample_of("<image><image>", "Cats.", media=[IMAGE]), "placeholder-mismatch"),
    (SWIFT, {}, sample_of("One?", "", "Two?", "Three."), "empty-answer"),
    (SWIFT, {}, sample_of("Draw.", "Here: <image>", "Two?", "Three.", media=[IMAGE]), "stop-token-unlabelled"),
    (SWIFT, {"loss_scale": "last_round"}, sample_of("One?", "Two.", "Three?"), "role-order no-labels"),
    (SWIFT, {}, CLIP, "template-differs resize-differs"),
    (SWIFT, {"max_pixels": 50_000}, CLIP, "option-ignored"),
    (SWIFT, {"max_pixels": 1000}, PHOTO, "resize-differs"),
    (SWIFT, {"video_max_token_num": 32}, CLIP, "option-ignored"),
    (SWIFT, {}, sample_of("Use <img>x</img>", "No."), "text-rewritten"),
    (SWIFT, {}, Sample(PHOTO.turns, [IMAGE], style=Style((("objects", "objects"),))), "not-checked"),
    (SWIFT, {}, sample_of("Say {{ROUND1}}", "1"), "text-rewritten"),
    (SWIFT, {}, sample_of("<|image_pad|><image>", "A.", media=[IMAGE]), "special-token-in-text feature-count-mismatch"),
    (SWIFT, {}, sample_of("<video>", "A.", media=[sized_video(frames=1)]), "video-too-short row-rejected"),
]


@pytest.mark.parametrize(("recipe", "options", "sample", "codes"), QUIRKS, ids=[f"{q[0]}:{q[3]}" for q in QUIRKS])
def test_each_quirk_is_a_finding(recipe, options, sample, codes):
    assert set(codes.split()) <= {finding.code for finding in inspected(recipe, sample, **options).findings}


@pytest.mark.parametrize(("recipe", "side"), [(LF, llamafactory_side), (SWIFT, ms_swift_side)])
def test_spans_cover_the_row_and_name_their_files(recipe, side, stand_ins):
    random, encoded = Random(0), 0
    for _ in range(150):
        media = [sized_image(*random_size(random)) for _ in range(random.randint(0, 2))]
        media += [sized_video(frames=random.randint(1, 200))] * (random.random() < 0.3)
        turns = [Turn(*turn) for turn in random_turns(random, [f"<{each.kind}>" for each in media])]
        loaded = load_recipe(recipe, side.random_options(random, stand_ins))
        encoding = Inspection([Sample(turns, media)], loaded, remedies=False).rows[0].encoding
        if not encoding:
            continue
        encoded += 1
        ids, spans = encoding.full_ids(), encoding.spans
        assert [span.start for span in spans] + [len(ids)] == [0] + [span.stop for span in spans]
        for run in encoding.runs:
            (span,) = (span for span in spans if span.start <= run.start and run.stop <= span.stop)
            assert span.kind is Kind.MEDIA
            assert run.media in (span.media, NO_MEDIA)
        for span in spans:
            if span.kind is Kind.STOP:
                assert turns[span.turn].role == "assistant"
                assert loaded.vocabulary.decode(ids[span.start : span.stop]) in ("<|im_end|>", "<|endoftext|>")
    assert encoded > 100


@pytest.mark.parametrize(("recipe", "options"), [(LF, {"mask_history": True}), (SWIFT, {"loss_scale": "last_round"})])
def test_masked_history_is_not_meant_to_be_trained(recipe, options):
    encoding = inspected(recipe, sample_of("One?", "Two.", "Three?", "Four."), **options).rows[0].encoding

    assert {span.turn for span in encoding.spans if span.intent is Intent.TRAIN} == {3}


@pytest.mark.parametrize(
    ("options", "trained"),
    [
        ({}, "<think>\n\n</think>\n\nA<|im_end|>\n<think>\nhm\n</think>\n\nB<|im_end|>\n"),
        ({"enable_thinking": None}, "A<|im_end|>\n<think>\nhm\n</think>\n\nB<|im_end|>\n"),
        ({"enable_thinking": False}, "A<|im_end|>\nB<|im_end|>\n"),
    ],
)
def test_enable_thinking_decides_which_think_blocks_are_trained(options, trained):
    result = inspected(LF, sample_of("Q", "A", "Q", "<think>\nhm\n</think>\n\nB"), template="qwen3_vl", **options)

    assert result.recipe.vocabulary.decode([label for label in result.batch.labels[0] if label >= 0]) == trained


def test_ms_swift_can_mask_an_empty_think_block():
    result = inspected(SWIFT, sample_of("Q", "<think>\n\n</think>\n\nA"), loss_scale="ignore_empty_think")

    assert result.recipe.vocabulary.decode([label for label in result.batch.labels[0] if label >= 0]) == "A<|im_end|>\n"
    assert result.findings == []


@pytest.mark.parametrize(("recipe", "last_time"), [(LF, "<1.0 seconds>"), (SWIFT, "<1.2 seconds>")])
def test_a_list_of_frames_is_taken_whole_at_the_sampling_rate(recipe, last_time):
    result = inspected(recipe, sample_of("<video>", "A.", media=[frame_list(3)]))

    assert result.rows[0].encoding.visuals[0].frames == [0, 1, 2, 2]
    assert last_time in result.recipe.vocabulary.decode(result.rows[0].encoding.tokens)


def test_llamafactory_takes_only_the_start_of_a_webm():
    video = Media("video", "clip.webm", "clip.webm", width=320, height=240, frame_count=900, fps=30.0, stated_frames=0)

    row = inspected(LF, sample_of("<video>", "A.", media=[video]), video_maxlen=8).rows[0]

    assert row.encoding.visuals[0].frames == list(range(8))
    assert "video-timing" in {finding.code for finding in row.findings}


@pytest.mark.parametrize(
    ("options", "fate"),
    [({}, Fate.SWAPPED), ({"packing": True}, Fate.SKIPPED), ({"strict": True}, Fate.STOPS)],
)
def test_what_ms_swift_does_with_a_long_row_depends_on_when_it_encodes(options, fate):
    assert inspected(SWIFT, PHOTO, max_length=100, **options).rows[0].rejection.fate is fate


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"train_on_prompt": True, "mask_history": True}, "mask_history"),
        ({"template": "qwen2_vl"}, "qwen2_vl"),
        ({"image_max_pixels": 100}, "image_max_pixels"),
        ({"packing": True, "max_length": 1}, "max_length"),
    ],
)
def test_options_that_llamafactory_refuses(options, named):
    with pytest.raises(InspectorError, match=named):
        load_recipe(LF, options)


def test_a_thinking_checkpoint_is_warned_of_empty_reasoning_and_keeps_its_template():
    options = {"template": "qwen3_vl", "model_name": "Qwen3-VL-8B-Thinking"}
    reasoned = sample_of("Why?", "<think>\nBecause.\n</think>\n\nSo.")

    [finding] = inspected(LF, PHOTO, **options).findings

    assert (finding.code, finding.severity) == ("empty-reasoning", Severity.WARNING)
    assert {"enable_thinking": None} in finding.remedies and "nothink" not in finding.fix + finding.message
    assert inspected(LF, reasoned, **options).findings == []


@pytest.mark.parametrize(
    ("recipe", "options", "title"),
    [
        (LF, {}, "Qwen3-VL"),
        (SWIFT, OLDER, "Qwen2.5-VL"),
        (LF, {"model_name": "Qwen3-VL-8B-Instruct"}, "Qwen3-VL-8B-Instruct"),
        (LF, {"model_name": "tuned"}, "tuned (Qwen3-VL)"),
        ("trl", {"model": "HuggingFaceTB/SmolVLM-256M-Instruct"}, "SmolVLM-256M-Instruct"),
        ("nvila", {}, "NVILA"),
    ],
)
def test_a_recipe_names_the_model_that_it_was_set_to(recipe, options, title):
    assert load_recipe(recipe, options).model_title == title

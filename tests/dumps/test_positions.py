"""The widths of a batch's tensors, its position ids, the times of its frames, and where its mask went wrong."""

import numpy as np
import pytest

from tests.dumps.batches import IMAGE, PICTURE, chat, codes, padded
from tests.dumps.test_features import LABELS, collated, processor_of
from tests.support import sample_of, sized_image
from vlm_inspector import InspectorError, guard, inspect_batch
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe

BATCH = padded()
LINES, WIDTH = BATCH["input_ids"].shape
GRID = {"image_grid_thw": [[1, 8, 12]] * 2}


def counting(*shape):
    return np.broadcast_to(np.arange(shape[-1]), shape)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("position_ids", (LINES,)),
        ("position_ids", (1,)),
        ("position_ids", (4, LINES)),
        ("position_ids", (LINES, 4)),
        ("text_position_ids", (LINES,)),
        ("token_type_ids", (LINES,)),
        ("mm_token_type_ids", (LINES,)),
        ("completion_mask", (LINES,)),
        ("attention_mask", (LINES, 1, WIDTH)),
    ],
)
@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist])
def test_every_tensor_of_tokens_is_as_wide_as_the_ids(name, shape, form):
    batch = BATCH | {"cu_seqlens": [0, 1]}
    assert codes(batch | {name: form(counting(*shape, WIDTH))}) == set()
    for width in (WIDTH - 5, WIDTH + 1):
        wrong, found = batch | {name: form(counting(*shape, width))}, []
        guard(dict, "qwen2-vl", on_finding=found.append)(wrong)
        assert found == inspect_batch(wrong, "qwen2-vl").findings
        assert [each.message for each in found] == [f"{name} is {width} wide, and input_ids is {WIDTH}."]


def test_positions_for_another_number_of_rows():
    assert codes(BATCH | {"position_ids": counting(2, WIDTH)}) == {"shapes-differ"}


def test_the_guard_reports_labels_of_another_width():
    batch, found = BATCH | {"labels": BATCH["labels"][:, 1:]}, []
    guard(dict, "qwen2-vl", on_finding=found.append)(batch)
    assert [each.code for each in found] == ["shapes-differ"]
    with pytest.raises(InspectorError, match="shapes-differ"):
        guard(dict, "qwen2-vl", strict=True)(batch)


@pytest.mark.parametrize("axes", [(), (3,), (4,)])
def test_the_positions_of_text_under_a_model_with_mrope(axes):
    batch, found = BATCH | GRID | {"position_ids": counting(*axes, LINES, WIDTH)}, []
    assert [(each.code, each.rows) for each in inspect_batch(batch, "qwen2-vl").findings] == [
        ("positions-flat", [0, 1])
    ]
    guarded = guard(dict, "qwen2-vl", strict=True, on_finding=found.append)
    guarded(batch), guarded(batch)
    assert [each.code for each in found] == ["positions-flat"]


@pytest.mark.parametrize(
    ("name", "options"),
    [("llamafactory", {}), ("llamafactory", {"neat_packing": True}), ("ms-swift", {"packing": True})],
)
def test_a_trainers_own_positions_are_sound(name, options):
    recipe = load_recipe(name, options)
    samples = [sample_of("<image>Why?", "So.", media=[sized_image(width, 200)]) for width in (100, 300)]
    tensors = Inspection(samples, recipe, collate=True, remedies=False).batch.tensors
    assert {"position_ids", "image_grid_thw"} <= set(tensors)
    assert inspect_batch(tensors, recipe).batch_findings == []


def test_mrope_under_a_model_without_it():
    processor = processor_of("llava")
    batch = collated(processor, [[(64, 64)]])
    width = batch["input_ids"].shape[1]
    assert codes(batch | {"position_ids": counting(1, width)}, processor, ignore=LABELS) == set()
    assert codes(batch | {"position_ids": counting(3, 1, width)}, processor, ignore=LABELS) == {"shapes-differ"}


def video(*times):
    pair = f"<|vision_start|>{'<|video_pad|>' * 4}<|vision_end|>"
    text = "".join(f"<{time} seconds>{pair}" for time in times)
    return padded([chat(f"{text}When?", "At 7 seconds.")]) | {"video_grid_thw": [[len(times), 4, 4]]}


def test_the_times_of_a_video_that_lost_its_metadata():
    assert codes(video(0.0, 0.1, 0.2, 0.3)) == codes(video(0.2, 1.2, 0.0, 0.1)) == {"video-timing"}
    assert codes(video(0.2, 1.2, 2.2, 3.2)) == codes(video(0.0)) == set()
    assert codes(video(0.2) | {"second_per_grid_ts": [2 / 24]}) == {"video-timing"}
    assert codes(video(0.2) | {"second_per_grid_ts": [1.0]}) == set()


def unlabelled(row):
    return row[0], [-100] * len(row[1])


def masked_early(row):
    ids, labels = row
    first = next(at for at, label in enumerate(labels) if label != -100) - (ids.count(IMAGE) - 1)
    return ids, [-100] * first + ids[first:][:3] + [-100] * (len(ids) - first - 3)


WITH_PICTURE, TEXT_ONLY = chat(f"{PICTURE}Why?", "A cat."), chat("Why?", "A cat.")


@pytest.mark.parametrize(
    ("rows", "blames_template", "blames_expansion"),
    [
        ([unlabelled(TEXT_ONLY)], True, False),
        ([unlabelled(WITH_PICTURE)], True, True),
        ([unlabelled(WITH_PICTURE), TEXT_ONLY], False, True),
        ([masked_early(WITH_PICTURE)], False, True),
    ],
)
def test_the_likely_cause_of_a_wrong_mask_is_named(rows, blames_template, blames_expansion):
    said = " ".join(each.message for each in inspect_batch(padded(rows), "qwen2-vl").findings)
    assert ("chat template" in said, "before the placeholders were expanded" in said) == (
        blames_template,
        blames_expansion,
    )

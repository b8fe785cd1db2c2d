"""What holds for every recipe with a built-in tokenizer, on seeded random rows."""

import unicodedata
from random import Random

import pytest

from tests.random_text import random_size, random_turns
from tests.support import sample_of, sized_image, sized_video
from vlm_inspector.encoding import IGNORE, NO_MEDIA, Intent, Kind, Shift, merged, overlap
from vlm_inspector.geometry.regions import blocks, regions
from vlm_inspector.pipeline import encode
from vlm_inspector.recipes import load_recipe, recipe_names
from vlm_inspector.sample import Sample, Turn

BUILT_IN = [name for name in recipe_names() if name not in ("minicpm-v-2", "trl")]


def random_encodings(name, count=400):
    random = Random(name)
    for _ in range(count):
        media = [sized_image(*random_size(random)) for _ in range(random.choice([0, 1, 1, 1, 2]))]
        if random.random() < 0.2:
            media = [sized_video(*random_size(random), random.randint(1, 900), random.choice([1, 24, 29.97]))]
        turns = random_turns(random, [f"<{item.kind}>" for item in media])
        sample = Sample([Turn(*turn) for turn in turns], media)
        recipe = load_recipe(name, {"max_length": random.choice([40, 300, 2048, 100_000, 100_000])})
        encoding, rejection = encode(sample, recipe)
        if not rejection:
            yield sample, encoding


@pytest.mark.parametrize("name", BUILT_IN)
def test_spans_account_for_every_token_once(name):
    encodings = list(random_encodings(name))
    assert len(encodings) > 50
    for sample, encoding in encodings:
        covered = [position for span in encoding.spans for position in range(span.start, span.stop)]
        assert covered == list(range(len(encoding.full_ids()))) == list(range(encoding.full_length))
        assert all(span.start < span.stop and span.turn < len(sample.turns) for span in encoding.spans)
        media = merged((span.start, span.stop) for span in encoding.spans if span.kind is Kind.MEDIA)
        runs = merged((run.start, run.stop) for run in encoding.runs)
        assert overlap(runs, media) == runs


@pytest.mark.parametrize("name", BUILT_IN)
def test_counts_agree_with_the_tensors(name):
    for _, encoding in random_encodings(name):
        labels = encoding.labels()
        assert len(encoding.input_ids()) == len(labels) == encoding.length
        scored = labels[1:] if encoding.shift is Shift.NONE else labels
        assert encoding.trained_count == sum(label != IGNORE for label in scored)
        assert encoding.trained == merged(encoding.trained)


@pytest.mark.parametrize("name", BUILT_IN)
def test_blocks_place_every_placeholder(name):
    for _, encoding in random_encodings(name, 100):
        placed = merged((block.start, block.stop) for block in blocks(encoding))
        with_views = {visual.media for visual in encoding.visuals if visual.grids} - {NO_MEDIA}
        if not encoding.remarks:
            assert placed == merged((run.start, run.stop) for run in encoding.runs if run.media in with_views)


@pytest.mark.parametrize("name", BUILT_IN)
def test_answer_spans_spell_the_answers(name):
    answers = ["Un cafe\u0301 🫠 à 3,50 €.", "图中有一只猫。"]
    recipe = load_recipe(name, {"max_length": 100_000})
    encoding = recipe.encode(
        sample_of("<image>\nQu'est-ce? e\u0301", answers[0], "再说", answers[1], media=[sized_image()])
    )
    ids = encoding.full_ids()
    for turn, answer in zip((1, 3), answers, strict=True):
        spans = [span for span in encoding.spans if span.turn == turn and span.kind is Kind.TEXT]
        text = recipe.vocabulary.decode([token for span in spans for token in ids[span.start : span.stop]])
        assert unicodedata.normalize("NFC", text.strip()) == unicodedata.normalize("NFC", answer)
        assert all(span.intent is not Intent.IGNORE for span in spans)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "llava-next"])
@pytest.mark.parametrize("size", [(640, 480), (90, 700), (1500, 420)])
def test_tokens_see_every_view_whole(name, size):
    sample = sample_of("<image>\nWhat?", "A cat.", media=[sized_image(*size)])
    encoding = load_recipe(name, {"max_length": 100_000}).encode(sample)
    seen = {}
    for run in encoding.runs:
        for position in range(run.start, run.stop):
            for region in regions(encoding, position):
                seen.setdefault(region.view, set()).add(region.box)
    for view, (width, height) in enumerate(encoding.view_sizes()[0]):
        area = sum((right - left) * (bottom - top) for left, top, right, bottom in seen[view])
        assert area == pytest.approx(width * height, rel=1e-3)


def test_llava_next_newlines_and_padding_are_seen_by_no_token():
    encoding = load_recipe("llava-next").encode(sample_of("<image>", "A cat.", media=[sized_image(640, 480)]))
    grid = encoding.runs[1]
    assert regions(encoding, grid.start)[0].box == (0, 84, 14, 98)
    assert regions(encoding, grid.start + 48) == []

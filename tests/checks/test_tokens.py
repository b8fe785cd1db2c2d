"""Faults planted in a sound mask and a sound batch, as someone's own collator might make them."""

import random

import pytest
from msgspec.structs import replace

from tests.checks.planting import clean_sample, with_text
from tests.support import sample_of
from vlm_inspector.checks import check_batch, check_tokens
from vlm_inspector.encoding import IGNORE, Batch, Intent, Kind, Placement, merged, outside, overlap
from vlm_inspector.pipeline import Inspection, encode
from vlm_inspector.recipes import load_recipe

RECIPES = ("qwen2-vl", "llava-next", "internvl", "nvila", "nvila-lite")


def stretch_of(encoding, kind, turn):
    spans = [span for span in encoding.spans if span.intent is not Intent.EITHER]
    return next((span.start, span.stop) for span in spans if (span.kind, span.turn) == (kind, turn))


def flipped(encoding, stretch):
    if overlap(encoding.trained, [stretch]):
        return replace(encoding, trained=overlap(encoding.trained, outside([stretch], encoding.full_length)))
    return replace(encoding, trained=merged([*encoding.trained, stretch]))


@pytest.mark.parametrize(
    ("kind", "turn", "code"),
    [
        (Kind.TEXT, 3, "answer-unlabelled"),
        (Kind.STOP, 1, "stop-token-unlabelled"),
        (Kind.TEXT, 2, "prompt-labelled"),
        (Kind.TEMPLATE, 2, "template-labelled"),
        (Kind.MEDIA, 0, "media-labelled"),
    ],
)
@pytest.mark.parametrize("name", RECIPES)
def test_one_wrong_stretch_is_found_where_it_lies(name, kind, turn, code):
    recipe, sample = load_recipe(name), clean_sample()
    encoding, _ = encode(sample, recipe)
    stretch = stretch_of(encoding, kind, turn)

    (finding,) = check_tokens(sample, flipped(encoding, stretch), recipe.vocabulary)

    assert (finding.code, finding.turn, finding.positions) == (code, turn, [stretch])


def test_any_mask_is_judged_as_token_by_token():
    recipe, sample = load_recipe("nvila-lite", {"max_tiles": 1}), clean_sample(rounds=3)
    sound, _ = encode(sample, recipe)
    codes = {
        (Kind.TEXT, Intent.TRAIN, False): "answer-unlabelled",
        (Kind.TEXT, Intent.IGNORE, True): "prompt-labelled",
        (Kind.TEMPLATE, Intent.IGNORE, True): "template-labelled",
        (Kind.MEDIA, Intent.IGNORE, True): "media-labelled",
    }
    for seed in range(200):
        pick = random.Random(seed)
        edges = sorted(pick.sample(range(1, sound.full_length), 8))
        limit = pick.choice([sound.full_length, pick.randrange(1, sound.full_length)])
        encoding = replace(sound, trained=list(zip(edges[::2], edges[1::2], strict=True)), kept=[(0, limit)])
        targets, expected = encoding.full_targets(), {}
        for span in encoding.spans:
            for at in range(span.start, min(span.stop, limit)):
                if code := codes.get((span.kind, span.intent, targets[at] != IGNORE)):
                    expected[code] = merged([*expected.get(code, []), (at, at + 1)])

        findings = check_tokens(sample, encoding, recipe.vocabulary)

        assert {each.code: each.positions for each in findings if each.code in codes.values()} == expected


def test_a_template_without_a_stop_token():
    recipe, sample = load_recipe("internvl"), sample_of("Hi", "Hello there")
    sound, _ = encode(sample, recipe)
    end = sound.full_length - 1
    encoding = replace(sound, spans=sound.spans[:-1], full_length=end, kept=[(0, end)])
    assert [each.code for each in check_tokens(sample, encoding, recipe.vocabulary)] == ["stop-token-unlabelled"]
    assert check_tokens(sample, replace(encoding, kept=[(0, end - 1)]), recipe.vocabulary) == []


def test_two_bos_ids():
    recipe, sample = load_recipe("minicpm-llama3-v"), clean_sample(rounds=1)
    encoding, _ = encode(sample, recipe)
    encoding.tokens[1] = encoding.tokens[0]
    assert [each.code for each in check_tokens(sample, encoding, recipe.vocabulary)] == ["double-bos"]


def batch_of(name, *samples, **options):
    return Inspection(samples, load_recipe(name, options), collate=True)


def codes_and_rows(findings):
    return [(finding.code, finding.rows) for finding in findings]


@pytest.mark.parametrize("name", [*RECIPES, "minicpm-v", "minicpm-llama3-v"])
def test_faults_in_padding(name):
    result = batch_of(name, with_text(clean_sample(), 3, lambda text: text * 2), clean_sample())
    batch, encodings = result.batch, [row.encoding for row in result.rows]
    habit = [("labels-padded-with-token", [1])] * (name == "llava-next")
    assert codes_and_rows(result.batch_findings) == habit

    batch.tensors.get("loss_mask", batch.labels)[1][-1] = 1
    assert codes_and_rows(check_batch(batch, encodings)) == [("padding-labelled", [1]), *habit]


@pytest.mark.parametrize(("position", "value", "words"), [(3, 0, "hides 1 real token"), (-1, 1, "shows 1 padding")])
def test_a_wrong_attention_mask(position, value, words):
    result = batch_of("internvl", sample_of("A longer question!", "Yes"), sample_of("Hi!", "Yes"))
    result.batch.attention_mask[1][position] = value
    (finding,) = check_batch(result.batch, [row.encoding for row in result.rows])
    assert (finding.code, finding.rows) == ("attention-mask-wrong", [1])
    assert words in finding.message


def test_packed_rows_are_not_taken_for_padding():
    first, second = (encode(sample_of("Hi", text), load_recipe("internvl"))[0] for text in ("Yes", "No, never"))
    end = first.length + second.length
    tensors = {
        "input_ids": [[*first.input_ids(), *second.input_ids(), 0]],
        "labels": [[*first.labels(), *second.labels(), IGNORE]],
        "attention_mask": [[1] * first.length + [2] * second.length + [0]],
    }
    batch = Batch(tensors, placements=[Placement(0, 0, 0, first.length), Placement(1, 0, first.length, end)])
    assert check_batch(batch, [first, second]) == []


def test_features_land_on_later_rows_which_keep_their_numbers():
    unmarked = with_text(clean_sample(), 0, lambda _: "No marker.")
    rejected = replace(clean_sample(), unreadable="bad JSON")
    result = batch_of("internvl", rejected, clean_sample(), unmarked, sample_of("Hi", "Hello"), clean_sample())
    assert codes_and_rows(result.batch_findings) == [("features-misplaced", [2, 4])]
    assert batch_of("internvl", clean_sample(), unmarked).batch_findings == []


def test_a_rank_without_labels():
    result = batch_of("internvl", clean_sample(), sequence_parallel_size=4)
    assert result.batch.trained_by_rank() == [0, 0, 0, result.rows[0].encoding.trained_count]
    assert codes_and_rows(result.batch_findings) == [("rank-without-labels", [0])]
    assert batch_of("internvl", sample_of("Hi", "word " * 200), sequence_parallel_size=2).batch_findings == []


def test_a_collator_that_raises():
    result = batch_of("internvl", clean_sample(), clean_sample(), use_varlen_attn=True)
    assert result.to_dict()["batch"] is None
    assert codes_and_rows(result.batch_findings) == [("batch-rejected", [0, 1])]

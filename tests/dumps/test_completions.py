"""The batches of preference and RL trainers."""

import numpy as np
import pytest

import vlm_inspector
from vlm_inspector import InspectorError, inspect_batch
from vlm_inspector.recipes import load_recipe

PAD, IMAGE = 151643, 151655
encode = load_recipe("ms-swift").vocabulary.encode
ASK = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
PROMPT = encode(ASK.format("<|vision_start|>" + "<|image_pad|>" * 16 + "<|vision_end|>What is it?"))
LATER = PROMPT + encode("A jar.<|im_end|>\n" + ASK.format("Sure?"))
GOOD, BAD = encode("Two blue jars.<|im_end|>"), encode("One red box, and nothing else.<|im_end|>")
GRID = [1, 8, 8]


def padded(lines, value=PAD, left=False):
    width = max(map(len, lines))
    return np.array([[value] * (width - len(x)) + x if left else x + [value] * (width - len(x)) for x in lines])


def ones(lines, left=False):
    return padded([[1] * len(line) for line in lines], 0, left)


def dpo(prompts=(PROMPT, LATER), answers=(GOOD, BAD)):
    lines = [prompt + answer for prompt, answer in zip(prompts, answers, strict=True)]
    masks = [[0] * len(prompt) + [1] * len(answer) for prompt, answer in zip(prompts, answers, strict=True)]
    return {
        "input_ids": padded(lines),
        "attention_mask": ones(lines),
        "completion_mask": padded(masks, 0),
        "image_grid_thw": np.array([GRID] * len(lines)),
    }


def kto():
    return dpo() | {"label": np.array([True, False]), "KL_input_ids": padded([BAD, GOOD])}


def grpo(answers=(GOOD, BAD)):
    return {
        "prompt_ids": padded([PROMPT, LATER], left=True),
        "prompt_mask": ones([PROMPT, LATER], left=True),
        "completion_ids": padded(answers),
        "completion_mask": ones(answers),
        "advantages": np.array([0.5, -0.5]),
        "image_grid_thw": np.array([GRID] * 2),
    }


def verl():
    own = grpo()
    return {
        "input_ids": np.hstack([own["prompt_ids"], own["completion_ids"]]),
        "attention_mask": np.hstack([own["prompt_mask"], own["completion_mask"]]),
        "responses": own["completion_ids"],
        "response_mask": own["completion_mask"],
    }


def whole_sides():
    batch = {}
    for side, prompt, answer in (("chosen", PROMPT, GOOD), ("rejected", LATER, BAD)):
        batch[f"{side}_input_ids"] = padded([prompt + answer])
        batch[f"{side}_labels"] = padded([[-100] * len(prompt) + answer])
        batch[f"{side}_image_grid_thw"] = np.array([GRID])
        batch[f"{side}_pixel_values"] = np.ones((64, 1536), np.float32)
    return batch


def sides_after_a_prompt():
    batch = {"image_grid_thw": [GRID]}
    for name, line in (("prompt", LATER), ("chosen", GOOD), ("rejected", BAD)):
        batch |= {f"{name}_input_ids": [line], f"{name}_attention_mask": [[1] * len(line)]}
    return batch


def codes(batch, **settings):
    return [finding.code for finding in inspect_batch(batch, "ms-swift", **settings).findings]


@pytest.mark.parametrize("make", [dpo, kto, grpo, verl, whole_sides, sides_after_a_prompt])
def test_a_sound_batch_trains_its_completions_and_has_no_finding(make):
    result = inspect_batch(make(), "ms-swift")

    assert [[label for label in row.encoding.labels() if label >= 0] for row in result.rows] == [GOOD, BAD]
    assert result.findings == []
    assert make is verl or [row.encoding.visuals[0].is_counted for row in result.rows] == [True, True]
    assert result._repr_html_()


def test_a_cut_from_the_left_takes_the_image():
    batch = dpo((PROMPT[-16:], PROMPT[-12:]))

    assert "truncated-media" in codes(batch)
    assert "placeholder-mismatch" not in codes(batch)
    assert "truncated-prompt" in codes(batch, max_length=16 + len(GOOD))


def test_a_generated_placeholder_is_named():
    assert codes(grpo((GOOD, [IMAGE, *BAD])))[0] == "special-token-in-text"


def test_a_rollout_without_a_stop_token_is_cut_even_if_it_is_not_the_longest_row():
    batch = grpo((BAD[:-1], GOOD))
    assert codes(batch) == ["truncated-answer"]

    batch["completion_mask"][0] = 0  # mask_truncated_completions
    assert "no-labels" not in codes(batch)


def test_a_mask_that_starts_in_the_prompt_or_does_not_fit_is_a_fault():
    batch = dpo((PROMPT, PROMPT))
    batch["completion_mask"][0, len(PROMPT) - 8 : len(PROMPT)] = 1
    assert "prompt-labelled" in codes(batch)

    with pytest.raises(InspectorError, match="The shapes differ: completion_mask"):
        codes(batch | {"completion_mask": batch["completion_mask"][:, 1:]})


def test_the_guard_and_a_preflight_read_them_too():
    def collate(rows):
        return dpo([PROMPT] * 2 * len(rows), [row[side] for side in ("chosen", "rejected") for row in rows]) | {
            "pixel_values": np.ones((128 * len(rows), 1536), np.float32)
        }

    rows = [{"chosen": GOOD, "rejected": BAD}, {"chosen": GOOD, "rejected": [IMAGE, *BAD]}]
    guarded = vlm_inspector.guard(collate, "ms-swift", strict=True)
    guarded(rows[:1])
    with pytest.raises(InspectorError, match="special-token-in-text"):
        guarded(rows[1:])

    report = vlm_inspector.preflight(rows, collate, "ms-swift", workers=1).to_dict()
    assert report["unchecked"] == 0
    assert "special-token-in-text" in report["findings"]

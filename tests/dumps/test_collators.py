"""Whatever form a collator gives its batch, the same rows and the same findings come back."""

from collections import UserDict
from dataclasses import make_dataclass
from itertools import accumulate
from random import Random

import numpy as np
import pytest

from tests.dumps.batches import END, IMAGE, PAD, PICTURE, QWEN, TEXTS, chat, codes, padded, shifted, texts_of
from tests.random_text import WORDS
from tests.support import sample_of, sized_image
from vlm_inspector import InspectorError, inspect_batch
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe

ROWS = [chat(*texts) for texts in TEXTS]
LENGTHS = [len(ids) for ids, _ in ROWS]


def without(batch, name):
    return {key: value for key, value in batch.items() if key != name}


def packed(**boundaries):
    return {
        name: [[each for row in ROWS for each in row[at]]] for at, name in enumerate(["input_ids", "labels"])
    } | boundaries


def as_torch(batch):
    import torch

    return {name: torch.from_numpy(value) for name, value in batch.items()} | {
        "pixel_values": torch.zeros(192, 8, dtype=torch.bfloat16),
        "image_grid_thw": torch.tensor([[1, 8, 12]] * 2),
    }


def megatron(batch):
    ids = np.where(batch["input_ids"] == IMAGE, -200, batch["input_ids"])
    return {"tokens": ids, "labels": np.roll(ids, -1, 1), "loss_mask": (shifted(batch)["labels"] != -100) * 1.0}


POSITIONS = [at for length in LENGTHS for at in range(length)]
NO_NEWLINE = [chat(*texts, ending="") for texts in TEXTS]
FORMS = {
    "numpy": padded,
    "torch": lambda: as_torch(padded()),
    "lists": lambda: {name: value.tolist() for name, value in padded().items()},
    "left": lambda: padded(left=True),
    "left, no mask": lambda: without(padded(left=True), "attention_mask"),
    "no mask": lambda: without(padded(), "attention_mask"),
    "pad 0": lambda: padded(pad=0),
    "odd pad": lambda: padded(pad=1234),
    "pad is EOS": lambda: padded(NO_NEWLINE, pad=END),
    "pad is EOS, no mask": lambda: without(padded(NO_NEWLINE, pad=END), "attention_mask"),
    "pad is EOS, shifted": lambda: shifted(padded(NO_NEWLINE, pad=END)),
    "shifted": lambda: shifted(padded()),
    "shifted and left": lambda: shifted(padded(left=True)),
    "ignoring -1": lambda: padded() | {"labels": np.maximum(padded()["labels"], -1)},
    "square mask": lambda: padded() | {"attention_mask": np.ones((3, 1, LENGTHS[0], LENGTHS[0]), bool)},
    "nested": lambda: {"data": UserDict(padded()), "data_samples": None},
    "in a tuple": lambda: (padded(), ["a.jpg"]),
    "dataclass": lambda: make_dataclass("Batch", padded())(**padded()),
    "not padded": lambda: [{"input_ids": ids, "labels": labels} for ids, labels in ROWS],
    "position ids": lambda: packed(position_ids=[POSITIONS]),
    "M-RoPE": lambda: packed(position_ids=np.array([[POSITIONS]] * 3)),
    "cu_seqlens": lambda: packed(cu_seqlens=np.array([0, *accumulate(LENGTHS)], np.int32)),
    "numbered mask": lambda: packed(attention_mask=[np.repeat([1, 2, 3], LENGTHS)]),
    "flat": lambda: {name: value[0] for name, value in packed(position_ids=[POSITIONS]).items()},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_sound_batch_gives_its_turns_and_no_finding(form):
    result = inspect_batch(FORMS[form](), "qwen2-vl")
    assert texts_of(result) == TEXTS
    assert result.findings == []
    assert result.to_dict()["shift"] == ("left" if "shifted" in form else "none")


def test_a_loss_mask_decides_which_labels_count():
    result = inspect_batch(megatron(padded()), "qwen2-vl")
    assert texts_of(result) == TEXTS
    assert [finding.code for finding in result.findings] == ["labels-padded-with-token"]


def masking_the_pad_id():
    batch = padded(NO_NEWLINE, pad=END)
    is_pad = batch["input_ids"] == END
    return batch | {"labels": np.where(is_pad, -100, batch["labels"]), "attention_mask": ~is_pad}


def labelling(where):
    batch = padded()
    return batch | {"labels": np.where(where(batch["input_ids"]), batch["input_ids"], batch["labels"])}


def hiding(word):
    batch = padded()
    return batch | {"labels": np.where(batch["labels"] == QWEN.single_id(word), -100, batch["labels"])}


def cut(width):
    return {name: value[:, :width] for name, value in padded().items()}


PLANTS = [
    (masking_the_pad_id, {"stop-token-unlabelled", "attention-mask-wrong"}),
    (lambda: labelling(lambda ids: ids == PAD), {"padding-labelled"}),
    (lambda: labelling(lambda ids: ids == IMAGE), {"media-labelled"}),
    (lambda: labelling(lambda ids: ids == QWEN.single_id("What")), {"prompt-labelled"}),
    (lambda: labelling(lambda ids: ids == QWEN.single_id("assistant")), {"template-labelled"}),
    (lambda: hiding(" cat"), {"answer-unlabelled"}),
    (lambda: padded() | {"labels": padded()["labels"] * 0 - 100}, {"no-labels", "answer-unlabelled"}),
    (lambda: padded() | {"attention_mask": np.ones((3, LENGTHS[0]))}, {"attention-mask-wrong"}),
    (lambda: padded([chat("Hi", "Hello."), chat("Hi", "")]), {"empty-answer"}),
    (lambda: padded([chat("Is <|im_end|> special?", "Yes.")]), {"special-token-in-text"}),
    (lambda: padded([chat("Hi", "Hello.", "Still there?")]), {"role-order"}),
    (lambda: padded([[part[:-2] for part in row] for row in ROWS]), {"stop-token-unlabelled"}),
    (lambda: cut(LENGTHS[0] - 5), {"truncated-answer"}),
    (lambda: cut(20), {"truncated-media", "truncated-answer", "no-labels"}),
    (lambda: padded() | {"image_grid_thw": [[1, 8, 12], [1, 8, 12]]}, set()),
    (lambda: padded() | {"image_grid_thw": [[1, 8, 12], [1, 8, 14]]}, {"feature-count-mismatch"}),
    (lambda: padded() | {"image_grid_thw": [[1, 8, 12]] * 3}, {"placeholder-mismatch"}),
]


@pytest.mark.parametrize("shift", [dict, shifted])
@pytest.mark.parametrize(("plant", "expected"), PLANTS)
def test_a_planted_fault_is_found_and_nothing_else(plant, expected, shift):
    assert codes(shift(plant())) == expected


def test_labels_that_line_up_with_nothing_are_an_error():
    ids = ROWS[2][0]
    result = inspect_batch({"input_ids": ids, "labels": np.roll(ids, 1)}, "qwen2-vl")
    assert "neither their own token nor the next" in result.findings[0].message


def test_a_row_cut_on_the_left_and_odd_extras_give_no_false_alarm():
    extras = {"paths": ["a.jpg"], "step": 3, "nothing": None, "ragged": [[1, 2], 3], "crops": [np.zeros((2, 3)), None]}
    result = inspect_batch({name: value[:1, 30:] for name, value in padded().items()} | extras, "qwen2-vl")
    assert result.findings == []
    assert '"crops":"[2, 3]"' in result._repr_html_()


def test_packed_rows_with_no_boundary_are_parted_at_their_system_turn():
    system = QWEN.encode("<|im_start|>system\nBe brief.<|im_end|>\n")
    ids, labels = chat("Hi", "Hello.")
    result = inspect_batch({"input_ids": (system + ids) * 2, "labels": ([-100] * len(system) + labels) * 2}, "qwen2-vl")
    assert texts_of(result) == [["Be brief.", "Hi", "Hello."]] * 2
    assert [(finding.code, finding.rows) for finding in result.findings] == [("packed-rows-mix", [0, 1])]


def test_what_the_user_says_of_the_trainer_is_believed():
    history = hiding(" cat")
    history["labels"][0, : LENGTHS[0] - 12] = -100
    assert codes(history) == {"answer-unlabelled"}
    assert codes(history, mask_history=True) == codes(history, ignore=["answer-unlabelled"]) == set()
    assert codes(cut(LENGTHS[0] - 5), max_length=4096) == {"stop-token-unlabelled"}
    assert codes(padded(), ranks=16) == {"rank-without-labels"}


def test_text_without_a_template_is_shown_and_said_to_be_unchecked():
    ids = QWEN.encode(f"{PICTURE}A plain caption.")
    result = inspect_batch({"input_ids": ids, "labels": ids}, "qwen2-vl")
    assert {finding.code for finding in result.findings} == {"template-unknown", "not-checked", "media-labelled"}
    assert result.rows[0].encoding.input_ids() == ids


@pytest.mark.parametrize(
    ("batch", "words"),
    [
        (without(padded(), "labels"), "no labels.*It has input_ids, attention_mask"),
        (without(padded(), "input_ids"), "no token ids"),
        (padded() | {"labels": padded()["labels"][:, :-1]}, rf"labels is \[3, {LENGTHS[0] - 1}\], and input_ids is"),
        (padded() | {"attention_mask": [[1]]}, "shapes differ: attention_mask"),
        ({"input_ids": [[1, 2], [3]], "labels": [[1, 2], [3, 4]]}, "in row 1, labels has 2"),
        ({"input_ids": [[1, 999_999]], "labels": [[1, 2]]}, r"input_ids\[0\]\[1\] is 999999, which is outside the voc"),
        ({"input_ids": [[1, 2]], "labels": [[1, 999_999]]}, r"labels\[0\]\[1\] is 999999"),
        ({"input_ids": [[1, -5, 2]], "labels": [[1, 2, 3]]}, "is -5"),
        ({"input_ids": [[1, -100]], "labels": [[1, -100]]}, "masked in place"),
        ({"input_ids": [[1.5, 2]], "labels": [[1, 2]]}, "whole numbers"),
        ({"input_ids": [[1, None]], "labels": [[1, 2]]}, "whole numbers"),
        ({"input_ids": [[1, 2**70]], "labels": [[1, 2]]}, "whole numbers"),
        ({"input_ids": ["hello"], "labels": ["hello"]}, "whole numbers"),
        ({"input_ids": np.ones((2, 2, 2)), "labels": [1]}, "must have the shape"),
        ({"input_ids": [], "labels": []}, "empty"),
        (packed(cu_seqlens=[0, 5000]), "cu_seqlens must rise"),
        ((np.ones(3), np.ones(3)), "Name its parts"),
    ],
)
def test_a_bad_batch_gets_its_cause(batch, words):
    with pytest.raises(InspectorError, match=words):
        inspect_batch(batch, "qwen2-vl")


def test_any_ids_and_labels_come_back_as_they_went_in():
    random = Random(0)
    tokens = [*QWEN.encode("<|im_start|>user\nassistant a USER: [INST] 🫠"), *QWEN.added.values(), END, IMAGE, -200, 0]
    for _ in range(400):
        ids = [QWEN.single_id("a")]
        for _ in range(random.randint(0, 12)):
            ids += random.choice(
                [[random.choice(tokens)] * random.randint(1, 3), chat("a", "")[0][: random.randint(1, 14)]]
            )
        batch = {"input_ids": np.array([ids]), "labels": np.array([[random.choice([each, -100]) for each in ids]])}
        batch = random.choice([dict, shifted])(batch)
        result = inspect_batch(batch, QWEN)
        for row, at in zip(result.rows, result.batch.placements, strict=True):
            encoding = row.encoding
            assert encoding.input_ids() == ids[at.start : at.stop]
            assert encoding.labels() == batch["labels"][0, at.start : at.stop].tolist()
            assert [at for span in encoding.spans for at in range(span.start, span.stop)] == [
                *range(encoding.full_length)
            ]
            assert all(0 <= span.turn < len(row.sample.turns) for span in encoding.spans)


SETUPS = [
    *(
        (name, {})
        for name in ("minicpm-v", "minicpm-llama3-v", "qwen2-vl", "llava-next", "internvl", "nvila", "nvila-lite")
    ),
    ("llamafactory", {}),
    ("llamafactory", {"neat_packing": True}),
    ("llamafactory", {"neat_packing": True, "flash_attn": "fa2"}),
    ("llamafactory", {"train_on_prompt": False, "max_length": 4096}),
    ("ms-swift", {}),
    ("ms-swift", {"packing": True}),
    ("ms-swift", {"padding_free": True}),
]
FROM_TOKENS = {"no-labels", "answer-unlabelled", "prompt-labelled", "media-labelled", "stop-token-unlabelled"}


@pytest.mark.parametrize(("name", "options"), SETUPS)
def test_a_recipes_own_batch_reads_back_as_the_recipe_has_it(name, options):
    random, recipe = Random(name), load_recipe(name, options)
    samples = []
    for _ in range(12):
        texts = [" ".join(random.choices(WORDS, k=random.randint(1, 9))) for _ in range(random.choice([2, 4]))]
        samples.append(sample_of(f"<image>\n{texts[0]}", *texts[1:], media=[sized_image(random.randint(60, 300), 200)]))
    made = Inspection(samples, recipe, collate=True, remedies=False)
    placed = made.batch.placed([made.rows[row].encoding for row in made.batch.rows])
    rows = [made.rows[made.batch.rows[at.row]] for at in sorted(placed, key=lambda at: (at.line, at.start))]
    read = inspect_batch(made.batch.tensors, recipe)
    assert [each.code for each in read.batch_findings] == [each.code for each in made.batch_findings]
    for theirs, ours in zip(rows, read.rows, strict=True):
        assert ours.encoding.labels() == theirs.encoding.labels()
        assert ours.encoding.visual_count == theirs.encoding.visual_count
        assert ours.encoding.trained_count == theirs.encoding.trained_count
        said = [turn for turn in ours.sample.turns if turn.role != "system"]
        assert [turn.role for turn in said] == [turn.role for turn in theirs.sample.turns]
        assert [turn.text for turn in said[1:]] == [turn.text for turn in theirs.sample.turns[1:]]
        faults = {each.code for each in ours.findings if each.severity != "note"}
        assert faults == {each.code for each in theirs.findings} & FROM_TOKENS

import pickle
from random import Random

import pytest

from tests.dumps.batches import END, IMAGE, PAD, PICTURE, QWEN, chat, padded, shifted
from vlm_inspector import InspectorError, guard, inspect_batch


def collate(rows):
    """A row that says "bad" loses the label of its stop token."""
    batch = padded([chat("Hi", text) for text in rows])
    for labels, text in zip(batch["labels"], rows, strict=True):
        if "bad" in text:
            labels[labels == END] = -100
    return batch


def test_the_batch_is_returned_untouched_and_errors_are_logged_sparingly(caplog):
    batch = collate(["Fine.", "bad"])
    guarded = guard(lambda rows: batch, "qwen2-vl")
    assert all(guarded([]) is batch for _ in range(120))
    assert batch["labels"].tolist() == collate(["Fine.", "bad"])["labels"].tolist()
    assert "batch 0: row 1: error[stop-token-unlabelled]" in caplog.messages[0]
    assert len(caplog.messages) == 11
    assert guarded.counts == {"stop-token-unlabelled": 120}


def test_a_sound_batch_and_a_warning_are_silent(caplog):
    guard(collate, "qwen2-vl", strict=True)(["Fine.", "", "Also fine."])
    assert not caplog.messages


def test_labelled_padding_reaches_the_callback():
    batch, found = padded(), []
    batch["labels"][2, -1] = 0
    guard(lambda: batch, "qwen2-vl", on_finding=found.append)()
    assert [(finding.code, finding.rows) for finding in found] == [("padding-labelled", [2])]


def test_a_batch_that_cannot_be_read_does_not_stop_the_run(caplog):
    assert guard(dict, "qwen2-vl")(pixels=[1]) == {"pixels": [1]}
    assert "cannot be checked: The batch has no token ids" in caplog.text


def test_it_pickles_with_its_options():
    copy = pickle.loads(pickle.dumps(guard(collate, "qwen2-vl", strict=True)))
    with pytest.raises(InspectorError, match="stop-token-unlabelled"):
        copy(["bad"])


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_in_a_data_loader_with_workers(start, tmp_path):
    from torch.utils.data import DataLoader

    def loader(**options):
        rows = ["Fine.", "Good.", "Yes.", "bad one", "bad too", "No."]
        guarded = guard(collate, "qwen2-vl", **options)
        workers = 2 if start == "fork" else 1  # each one that is spawned imports torch
        return DataLoader(rows, batch_size=2, num_workers=workers, collate_fn=guarded, multiprocessing_context=start)

    assert len(list(loader(on_finding=Recorder(tmp_path / "found")))) == 3
    assert sorted((tmp_path / "found").read_text().splitlines()) == [f"stop-token-unlabelled [{row}]" for row in (0, 1)]
    if start == "fork":
        with pytest.raises(InspectorError, match=r"row 1: error\[stop-token-unlabelled\]"):
            list(loader(strict=True))


class Recorder:
    def __init__(self, path):
        self.path = path

    def __call__(self, finding):
        with self.path.open("a") as file:
            print(finding.code, finding.rows, file=file)


def test_the_guard_finds_the_errors_that_inspect_batch_does():
    random, found = Random(0), []
    tokens = [*QWEN.encode("<|im_start|>user\nassistant cat"), END, PAD, IMAGE, 0]

    def sound():
        texts = [
            " ".join(random.choices(["a", "user", "cat.\n", "assistant"], k=random.randint(0, 5))) for _ in range(8)
        ]
        return padded([chat(f"{PICTURE}So {texts[0]}", f"It {texts[1]}"), chat(*(f"Oh {text}" for text in texts[4:]))])

    for shift in (dict, shifted):
        guarded = guard(shift, QWEN, on_finding=found.append)
        for _ in range(150):
            batch = sound()
            row, at = random.randrange(2), random.randrange(batch["labels"].shape[1])
            place = row, slice(at, at + random.choice([1, 1, 2, 5]))
            if random.random() < 0.4:
                batch["input_ids"][place] = random.choice(tokens)
            batch["labels"][place] = random.choice([-100, batch["input_ids"][place], random.choice(tokens)])
            found.clear()
            guarded(batch)
            assert {each.code for each in found} == {
                each.code for each in inspect_batch(shift(batch), QWEN).findings if each.severity == "error"
            }


def test_labelled_padding_is_not_taken_for_the_stop_token_that_it_equals():
    rows, found = [chat("Hi", text, ending="") for text in ("Yes.", "No, not at all.")], []
    guarded = guard(dict, QWEN, on_finding=found.append)
    guarded(batch := padded(rows, pad=END))
    batch["labels"][0, len(rows[0][0]) :] = END
    guarded(batch)
    assert [finding.code for finding in found] == ["padding-labelled"]

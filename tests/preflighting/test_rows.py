import itertools
import json
import os
import random
import signal
import sys
import time

import numpy as np
import pytest

from tests.dumps.batches import IMAGE, PAD, PICTURE, chat, padded
from tests.preflighting.rows import checked, collate, general, messages, rows_of, rows_with
from vlm_inspector import InspectorError, preflight


def test_sound_rows_get_the_usual_report(tmp_path):
    rows = rows_of(7, row_2={"text_only": True})
    report, batch = checked(rows), collate(rows)
    assert (report.verdict, report.findings, report.fails()) == ("sound", {}, False)
    assert report.table["length"].tolist() == batch["attention_mask"].sum(1).tolist()
    assert report.table["trained"].tolist() == (batch["labels"] != -100).sum(1).tolist()
    assert report.table["visual"].tolist() == (batch["input_ids"] == IMAGE).sum(1).tolist()
    assert "No row has an error" in report._repr_html_()
    report.save(tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text())["rows"] == 7


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def hang():
    time.sleep(600)


@pytest.mark.parametrize("container", [list, iter])
def test_a_row_that_raises_crashes_or_hangs_costs_that_row(container):
    faults = {1: lambda: open("/none/cat.jpg"), 2: crash, 4: hang, 5: lambda: sys.exit("no"), 7: lambda: 1 / 0}  # noqa: SIM115
    rows = rows_of(9, **{f"row_{number}": {"fault": fault} for number, fault in faults.items()})
    report = checked(container(rows), timeout=2)
    assert report.verdict == "faulty"
    assert rows_with(report, "row-rejected") == list(faults)
    assert report.to_dict()["outcomes"] == {"encoded": 4, "rejected": 5}
    assert "/none/cat.jpg" in messages(report, "media-missing")[0]
    for words, message in zip(
        ["SIGKILL", "hung", "SystemExit: no", "division by zero"], messages(report, "trainer-error"), strict=True
    ):
        assert words in message


def test_it_gives_up_where_every_row_hangs():
    report = checked(rows_of(50), lambda rows: hang(), timeout=0.1)
    assert report.rows == 3
    assert "all hung" in general(report)["not-checked"].message


def test_a_stream_that_dies_leaves_its_rest_unchecked():
    def stream():
        yield from rows_of(2)
        raise ValueError("bad shard")

    report = checked(stream())
    assert rows_with(report, "row-rejected") == [2]
    assert "later rows were not reached" in general(report)["not-checked"].message


def test_an_endless_stream_is_not_called_sound():
    report = checked(itertools.cycle(rows_of(9)), max_rows=6)
    assert (report.rows, report.verdict, report.fails()) == (6, "unchecked", True)
    assert checked(iter(rows_of(6)), max_rows=6).verdict == "sound"


@pytest.mark.parametrize(
    "batch_of",
    [
        lambda rows: {"input_ids": collate(rows)["input_ids"]},
        lambda rows: None,
        lambda rows: rows,
        lambda rows: padded([chat(f"{PICTURE}What?", row["answer"]) for row in rows]) | {"tiles": np.ones((2, 9, 9))},
        lambda rows: (_ for _ in ()).throw(RuntimeError("Cannot re-initialize CUDA in forked subprocess.")),
    ],
)
def test_what_cannot_be_judged_is_not_checked(batch_of):
    report = checked(rows_of(3), batch_of)
    assert (report.verdict, report.findings, report.fails()) == ("unchecked", {"not-checked": 3}, True)


def test_an_empty_dataset_is_not_sound():
    assert checked([]).verdict == "faulty"


def test_lost_pixels_are_errors():
    def without_pixels(rows):
        return {name: value for name, value in collate(rows).items() if name in ("input_ids", "labels")}

    report = checked(
        rows_of(3, row_1={"text_only": True, "image": "cat.jpg"}, row_2={"text_only": True}), without_pixels
    )
    assert (rows_with(report, "placeholder-mismatch"), rows_with(report, "media-ignored")) == ([0], [1])


def test_only_the_longest_rows_can_have_been_cut():
    def unfinished(rows):
        chats = [chat("How many?", row["answer"].rstrip("."), ending="") for row in rows]
        return padded([(ids[:-1][:20], labels[:-1][:20]) for ids, labels in chats])

    report = checked(rows_of(9), unfinished)
    cut = np.flatnonzero(report.table["length"] == 20).tolist()
    assert 0 < len(cut) < 9
    assert np.flatnonzero(report.table["full_length"] == 0).tolist() == cut
    assert rows_with(report, "truncated-answer") == cut
    assert rows_with(report, "stop-token-unlabelled") == list(range(cut[0]))


def test_rows_are_duplicates_only_with_the_same_pixels():
    def painted(rows):
        batch = collate(rows)
        return batch | {"pixel_values": batch["pixel_values"] * rows[0]["shade"]}

    report = checked([{"answer": "Two.", "shade": shade} for shade in (1, 2, 1)], painted)
    assert rows_with(report, "duplicate-row") == [2]


def padding_in_loss(rows):
    batch = collate(rows)
    return batch | {"labels": np.where(batch["input_ids"] == PAD, PAD, batch["labels"])}


def all_or_no_pictures(rows):
    assert len({row.get("text_only") for row in rows}) == 1, "some rows have no image"
    return collate(rows)


@pytest.mark.parametrize(
    ("collate_fn", "code"),
    [
        (padding_in_loss, "padding-labelled"),
        (all_or_no_pictures, "batch-rejected"),
        (
            lambda rows: collate(rows) | {"image_grid_thw": np.array([[1, 8, 12]] * ("text_only" not in rows[0]))},
            "placeholder-mismatch",
        ),
    ],
)
def test_faults_that_only_a_batch_has(collate_fn, code):
    rows = rows_of(60, row_41={"text_only": True})
    report = checked(rows, collate_fn)
    assert (report.verdict, report.findings) == ("faulty", {})
    assert len(general(report)[code].rows) == 2
    assert checked(rows[:5], collate_fn, batch_size=1).verdict == "sound"


def test_edges_in_place_of_the_mask_are_read_as_qwens_script_means_them():
    def flattened(rows):
        chats = [chat("How many?", row["answer"]) for row in rows]
        ids, labels = (np.concatenate(part)[np.newaxis] for part in zip(*chats, strict=True))
        return {"input_ids": ids, "labels": labels, "attention_mask": np.cumsum([0, *(len(ids) for ids, _ in chats)])}

    report = checked(rows_of(4), flattened)
    assert (report.verdict, report.dataset_findings) == ("sound", [])


def test_the_rows_the_random_state_and_open_files_are_untouched(tmp_path):
    (tmp_path / "answers").write_text("".join(f"Answer {number:04}.\n" for number in range(40)))
    file = os.open(tmp_path / "answers", os.O_RDONLY)

    class Seeking(list):
        def __getitem__(self, index):
            os.lseek(file, 13 * index, os.SEEK_SET)
            time.sleep(random.random() * np.random.rand() / 200)
            self.append(None)
            return {"answer": os.read(file, 12).decode()}

    dataset, states = Seeking([None] * 40), (random.getstate(), np.random.get_state()[1].tolist())
    report = checked(dataset)
    assert (report.rows, report.findings) == (40, {})
    assert (random.getstate(), np.random.get_state()[1].tolist()) == states
    assert (len(dataset), os.read(file, 12)) == (40, b"Answer 0000.")
    os.close(file)


@pytest.mark.parametrize(
    ("arguments", "settings", "words"),
    [
        (["train.json"], {}, "use `audit`"),
        ([[]], {}, "a dataset and its collate_fn"),
        ([rows_of(1), collate], {}, "Name the processor"),
        ([[], collate, "qwen2-vl"], {"workers": 0}, "more than 0"),
    ],
)
def test_bad_arguments_are_named(arguments, settings, words):
    with pytest.raises(InspectorError, match=words):
        preflight(*arguments, **settings)

"""A real Trainer, in this process and in a script."""

import json
import random
import sys

import datasets
import numpy as np
import pytest
import torch

from tests.preflighting import train
from tests.preflighting.rows import messages
from tests.support import write_image
from vlm_inspector import InspectorError, preflight


@pytest.fixture
def folder(tmp_path):
    for name in ("train0", "train1", "train22", "eval0", "eval11"):
        write_image(tmp_path / f"{name}.png", 64, 48)
    return tmp_path


def random_state():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


def test_a_trainer_is_checked_and_left_as_it_was(folder):
    trainer = train.build_trainer(folder)
    torch.ones(512, 512) @ torch.ones(512, 512)  # its threads have started, and a fork has none of them
    before = dict(vars(trainer)), dict(vars(trainer.accelerator)), random_state()
    report = preflight(trainer)
    assert (vars(trainer), vars(trainer.accelerator), random_state()) == before
    assert (report.verdict, report.rows, report.findings) == ("sound", 5, {})
    assert report.table["visual"].tolist() == report.table["features"].tolist() == [16] * 5
    assert trainer.train().global_step == 6


def test_a_collator_may_move_its_batch_to_the_gpu(folder):
    assert preflight(train.build_trainer(folder, device="cuda:0")).verdict == "sound"


def test_columns_are_removed_as_the_trainer_removes_them(folder):
    trainer = train.build_trainer(folder, remove_unused_columns=True)
    assert "KeyError: 'answer'" in messages(preflight(trainer), "trainer-error")[0]
    trainer.train_dataset = datasets.Dataset.from_list([{"answer": "Yes."}])
    with pytest.raises(InspectorError, match="No columns in the dataset match"):
        preflight(trainer)


def test_a_stream_is_read_as_far_as_the_run_reads_it(folder):
    trainer = train.build_trainer(folder, max_steps=2)
    rows = datasets.Dataset.from_list([trainer.train_dataset[number % 3] for number in range(9)])
    trainer.train_dataset, trainer.eval_dataset = rows.to_iterable_dataset(), None
    report = preflight(trainer)
    assert (report.rows, report.verdict) == (4, "unchecked")


def test_a_loader_brings_its_collator(folder):
    trainer = train.build_trainer(folder)
    loader = torch.utils.data.DataLoader(trainer.train_dataset, 2, shuffle=True, collate_fn=trainer.data_collator)
    assert preflight(loader).verdict == "sound"


def test_the_processor_is_found_in_a_collator_with_slots(folder):
    class Collator:
        __slots__ = ("inner",)

        def __call__(self, rows):
            return self.inner(rows)

    trainer, collator = train.build_trainer(folder), Collator()
    collator.inner = trainer.data_collator
    assert preflight(trainer.train_dataset, collator).verdict == "sound"


def test_a_script_is_checked_and_stopped(folder, run_cli):
    (folder / "eval11.png").write_text("not a picture")
    line = f"{sys.executable} {train.__file__} {folder}; touch {folder}/uploaded"
    done = run_cli("preflight", "--json", "--save", folder / "report.html", "--", "sh", "-c", line)
    report = json.loads(done.out)
    assert (done.status, report["rows"], report["findings"]) == (1, 5, {"media-corrupt": 1, "row-rejected": 1})
    assert report["faults"][0]["examples"][0]["origin"]["file"] == "eval_dataset['held_out'][1]"
    assert "loaded: []" in done.err
    assert [(folder / name).exists() for name in ("report.html", "saved", "uploaded")] == [True, False, False]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ([sys.executable, "-c", "pass"], "ended and never reached a transformers Trainer"),
        (["sh", "-c", 'PYTHONPATH="$(dirname a)":$PYTHONPATH true'], "ended and never reached"),
        ([sys.executable, "-c", "1 / 0"], "failed with status 1"),
        ([sys.executable, "-I", "train.py"], "could not be stopped"),
        (["sh", "-c", "PYTHONPATH=. python train.py"], "could not be stopped"),
        (["no-such-python"], "is not a program"),
    ],
)
def test_a_script_that_cannot_be_checked_is_said_so(command, words, run_cli):
    done = run_cli("preflight", "--", *command)
    assert (done.status, done.out) == (2, "")
    assert words in done.err


def test_a_loop_of_its_own_is_stopped_before_its_first_step(tmp_path, run_cli):
    code = f"import torch; torch.optim.SGD([torch.ones(1)]).step(); open('{tmp_path}/saved', 'w')"
    done = run_cli("preflight", "--", sys.executable, "-c", code)
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert "a loop of its own" in done.err


def test_a_report_never_replaces_the_scripts_files(tmp_path, run_cli):
    (config := tmp_path / "config.json").write_text("{}")
    done = run_cli("preflight", "--save", config, "--force", "--", sys.executable, "-c", "pass", f"--config={config}")
    assert (done.status, config.read_text()) == (2, "{}")
    assert "config.json" in done.err

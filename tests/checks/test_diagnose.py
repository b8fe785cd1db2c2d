"""Which cause comes first. `python -m tests.trainers.planted_faults TRAINER` writes the logs in tests/data/logs."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from vlm_inspector.checks.diagnose import diagnose
from vlm_inspector.cli import build

PLANTED = [
    json.loads(line)
    for file in sorted((Path(__file__).parents[1] / "data/logs").glob("*.jsonl"))
    for line in file.read_text("utf-8").splitlines()
]
# Here the trainer prints what it also prints for a commoner fault.
LOOK_ALIKES = {
    ("ms-swift", "typed placeholder"): "placeholder-mismatch",
    ("trl", "typed placeholder"): "placeholder-mismatch",
    ("trl", "text for a list"): "placeholder-mismatch",
    ("trl", "huge image"): "truncated-media",
}
TOO_LONG = "Token indices sequence length is longer than the specified maximum sequence length for this model (90 > 80)"
WATCHDOG = "[rank0]:[E ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL"
LAUNCHER = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n=====\ntrain.py FAILED"
NOT_FOUND = "FileNotFoundError: [Errno 2] No such file or directory: "


def first_cause(log):
    return next((suspect.code for suspect in diagnose(log).suspects), None)


@pytest.mark.parametrize("case", PLANTED, ids=lambda case: f"{case['trainer']}: {case['fault']}")
def test_what_real_trainers_print(case):
    wanted = LOOK_ALIKES.get((case["trainer"], case["fault"]), case["first"])
    from_ranks = "".join(f"[rank1]: {line}\r\n" for line in case["log"].splitlines())
    assert first_cause(case["log"]) == first_cause(from_ranks + LAUNCHER) == wanted
    assert (diagnose(case["log"]).data_at_fault is False) == (wanted is None and case["fault"] != "sound")


def test_the_planted_cause_is_first_in_nine_of_ten():
    faults = [case for case in PLANTED if case["first"]]
    assert sum(first_cause(case["log"]) == case["first"] for case in faults) >= 0.9 * len(faults) > 30


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("OSError: image file is truncated (3 bytes not processed)\nFailed to load image: a.jpg", "media-corrupt"),
        (f"{TOO_LONG}\nPIL.UnidentifiedImageError: cannot identify image file '88.jpg'", "media-corrupt"),
        (f"[rank3]: ValueError: absolute aspect ratio must be smaller than 200\n{WATCHDOG}", "extreme-aspect-ratio"),
        (f"  File \"/home/nan/a.py\", line 4, in <module>\n{NOT_FOUND}'/home/nan/1.jpg'", "media-missing"),
        (f"  File \"PIL/Image.py\", line 4, in open\n{NOT_FOUND}'images/0001'", "media-missing"),
        ("value tensor of shape [3, 90] cannot be broadcast to indexing result of shape [3, 80]", "truncated-media"),
        (
            "value tensor of shape [900, 1536] cannot be broadcast to indexing result of shape [500, 1536]",
            "truncated-media",
        ),
        ("Got 256 image tokens in the text but 512 tokens from image embeddings.", "truncated-media"),
        ("Failed to retrieve the dataset", "over-length"),
        (f"{NOT_FOUND}'a.png'\nValueError: Failed to retrieve the dataset.", "media-missing"),
        ("Merged position_ids shape mismatch: got torch.Size([3, 1, 8]), expected (3, 1, 9).", "trainer-cannot-run"),
        ("The decoder prompt (length 5000) is longer than the maximum model length of 4096.", "over-length"),
        ("no video metadata was provided. Defaulting to `fps=24`.", "video-timing"),
        ("Incorrect image source. Got a.png. Failed with cannot identify image file", "media-missing"),
        ("Prompt contained 3 image tokens but\nreceived 1 images.", "placeholder-mismatch"),
        ("ImportError: no triton\n{'loss': 0.0, 'grad_norm': nan}", "no-labels"),
        (WATCHDOG, "mixed-modality"),
    ],
)
def test_the_last_exception_and_the_most_specific_match_decide(log, code):
    assert first_cause(log) == code


@pytest.mark.parametrize(
    "failure",
    [
        f"{NOT_FOUND}'examples/deepspeed/ds_z3_config.json'",
        "ModuleNotFoundError: No module named 'flash_attn'",
        '  File "modeling.py", line 9, in from_pretrained\n    load()\ntorch.OutOfMemoryError: CUDA out of memory.',
        "OSError: [Errno 28] No space left on device",
    ],
)
def test_a_failure_that_is_no_fault_of_the_data(failure):
    log = f"{TOO_LONG}\n{failure}\n{WATCHDOG}\n{LAUNCHER}"
    diagnosis = diagnose(log)
    assert (diagnosis.data_at_fault, diagnosis.suspects, diagnosis.numbers) == (False, [], {})
    assert "sign of truncated-answer" in diagnosis.notes[1]
    printed = CliRunner().invoke(build(), ["diagnose"], input=log).stdout
    assert "no fault of the data" in printed and "To check your rows" not in printed


def test_an_unknown_exception_clears_nothing_and_is_quoted_as_text():
    diagnosis = diagnose(log := f"{TOO_LONG}\nZeroDivisionError: [red]\x1b]0;title\x07")
    assert diagnosis.data_at_fault is None and "may not be its cause" in diagnosis.notes[1]
    printed = CliRunner().invoke(build(), ["diagnose"], input=log).stdout
    assert "[red]<U+001B>" in printed and "\x07" not in printed


def test_running_out_of_memory_is_not_blamed_on_the_data_alone():
    diagnosis = diagnose("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")
    assert (diagnosis.suspects[0].code, diagnosis.data_at_fault) == ("over-length", None)
    assert "batch size" in diagnosis.notes[0]

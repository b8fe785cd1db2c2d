import json
import os
import subprocess
import sys

import pytest

import vlm_inspector
from tests.support import llava_row, write_image, write_video
from vlm_inspector import limits

ROWS = [
    llava_row("<image>\nWhat is it? 🫠", "A cat.", image="a.jpg"),
    llava_row("Say \x1b[2J[bold]it[/bold] \u202e", "<script>alert(1)</script>"),
]


@pytest.fixture
def dataset(tmp_path):
    write_image(tmp_path / "a.jpg")
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    return tmp_path / "rows.jsonl"


def test_the_terminal_shows_counts_grid_and_mask_without_colour(run_cli, dataset):
    done = run_cli("inspect", dataset, "--recipe", "internvl", "--row", 0)
    assert done.status == 0
    assert "3,328 visual, 4 trained, 41% of the 8,192 limit" in done.out
    assert "[ 9][10][11][12]" in done.out
    assert "3,328 placeholders = 3,328 embeddings: (4 × 3 tiles + thumbnail) × 256" in done.out
    assert "TRAINED  A│·cat│.│<|im_end|>" in done.out
    assert "‹20 F0 9F›│‹AB›│‹A0›" in done.out
    assert "Row 1" not in done.out


def test_a_video_shows_its_sampled_frames(run_cli, tmp_path):
    write_video(tmp_path / "v.mp4")
    (tmp_path / "row.json").write_text(json.dumps(llava_row("<video>What?", "A dog.", video="v.mp4")))
    done = run_cli("inspect", tmp_path / "row.json", "--recipe", "qwen2-vl")
    assert "4 sampled: 0 (0.0 s), 20 (0.7 s), 39 (1.3 s), 59 (2.0 s)" in done.out


def test_users_text_stays_text(run_cli, dataset):
    done = run_cli("inspect", dataset, "--recipe", "qwen2-vl")
    assert "\x1b" not in done.out and "\u202e" not in done.out
    assert "<U+001B>[2J[bold]it[/bold]" in done.out.replace("│", "")


def test_json_is_what_the_library_gives(run_cli, dataset):
    done = run_cli("inspect", dataset, "--recipe", "internvl", "--set", "max_dynamic_patch=2", "--collate", "--json")
    result = vlm_inspector.inspect(dataset, "internvl", options={"max_dynamic_patch": 2}, collate=True)
    assert json.loads(done.out) == json.loads(json.dumps(result.to_dict()))


def test_collate_lists_the_tensors(run_cli, dataset):
    assert "position_ids" in run_cli("inspect", dataset, "--recipe", "internvl", "--collate").out


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--set", "max_length=100"], 1),
        (["--set", "max_length=100", "--ignore", "truncated-media", "--ignore", "no-labels"], 0),
        (["--set", "max_length=3388"], 0),
        (["--set", "max_length=3388", "--fail-on", "warning"], 1),
    ],
)
def test_exit_status(run_cli, dataset, flags, status):
    assert run_cli("inspect", dataset, "--recipe", "internvl", "--row", 0, *flags).status == status


def test_a_cause_comes_with_its_fix_and_consequences(run_cli, dataset):
    lines = run_cli("inspect", dataset, "--recipe", "internvl", "--row", 0, "--set", "max_length=100").out.splitlines()
    cause = next(number for number, line in enumerate(lines) if line.startswith("error[truncated-media]"))
    assert any(line.startswith("  try: --set max_length=") for line in lines[cause:])
    assert any(line.startswith("  leads to no-labels") for line in lines[cause:])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--recipe", "intervl"], "Did you mean 'internvl'"),
        (["--recipe", "nvila", "--set", "max_tile=3"], "Did you mean 'max_tiles'"),
        (["--recipe", "nvila", "--set", "max_tiles=-1"], "from 1 to 256"),
        (["--recipe", "nvila", "--set", "max_tiles"], "KEY=VALUE"),
        (["--recipe", "nvila", "--row", "9"], "row 9"),
        (["--recipe", "nvila", "--ignore", "no-label"], "Did you mean 'no-labels'"),
        (["--recipe", "minicpm-v-2"], "tokenizer"),
        (["--recipe", "nvila", "--save", "/no/such/folder/a.html"], "cannot be written"),
    ],
)
def test_a_wrong_call_names_the_cause(run_cli, dataset, flags, message):
    done = run_cli("inspect", dataset, *flags)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_a_missing_file_is_named(run_cli, tmp_path):
    done = run_cli("inspect", tmp_path / "nothing.json", "--recipe", "nvila")
    assert done.status == 2 and "nothing.json" in done.err


def test_too_many_rows_point_to_the_audit(run_cli, dataset, monkeypatch):
    monkeypatch.setattr(limits, "INSPECTED_ROWS", 1)
    assert "audit" in run_cli("inspect", dataset, "--recipe", "nvila").err


@pytest.mark.parametrize(("suffix", "start"), [(".html", b"<!doctype"), (".png", b"\x89PNG"), (".json", b'{"schema"')])
def test_save(run_cli, dataset, suffix, start):
    run_cli("inspect", dataset, "--recipe", "nvila", "--save", dataset.with_name(f"out{suffix}"))
    assert dataset.with_name(f"out{suffix}").read_bytes().startswith(start)


def test_it_imports_nothing_heavy(dataset):
    command = [sys.executable, "-X", "importtime", "-m", "vlm_inspector", "inspect", dataset, "--recipe", "qwen2-vl"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "tiktoken" in imported
    assert not imported & {"torch", "gradio", "transformers", "matplotlib", "pyarrow"}


def test_recipes_lists_trainers_and_options(run_cli):
    assert "XTuner 0.2.0" in run_cli("recipes").out
    assert "force_image_size" in run_cli("recipes", "internvl").out


def test_a_result_draws_itself(dataset):
    result = vlm_inspector.inspect(dataset, "nvila", row=0)
    assert "drawReport" in result._repr_html_()
    assert "3,072 visual" in repr(result)


def test_a_pipe_with_a_code_page_gets_utf8(tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps([llava_row("Was?", "猫")]))
    command = [sys.executable, "-m", "vlm_inspector", "inspect", tmp_path / "rows.json", "--recipe", "qwen2-vl"]
    assert "猫" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()

"""Which interpreter is used, and what is said without one. No trainer is started."""

import json
import sys

import pytest

import vlm_inspector
from tests.live.test_llamafactory import ROWS
from vlm_inspector.errors import InspectorError


@pytest.fixture
def config(tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps(ROWS[4]))
    values = {"model": "Qwen/Qwen3-VL-4B-Instruct", "dataset": [str(tmp_path / "rows.jsonl")], "swift_version": "4.0.1"}
    (tmp_path / "args.json").write_text(json.dumps(values))
    return tmp_path / "args.json"


def test_without_a_trainer_the_assumed_version_is_named_and_another_is_a_warning(config):
    report = vlm_inspector.audit(config, trainer_python="none").to_dict()

    (finding,) = report["dataset_findings"]
    assert not report["live"]
    assert any(note.startswith("ms-swift 4.6.0 is assumed") for note in report["notes"])
    assert (finding["code"], finding["severity"], "4.0.1" in finding["message"]) == ("version-differs", "warning", True)


@pytest.mark.parametrize(
    ("named", "cause"),
    [("nowhere/python", "is not one"), ("true", "is not a Python"), (sys.executable, "ms-swift is not installed in")],
)
def test_a_wrong_interpreter_is_named(config, named, cause):
    with pytest.raises(InspectorError, match=cause):
        vlm_inspector.audit(config, trainer_python=named)


def test_another_program_named_swift_is_not_run(config, tmp_path, monkeypatch):
    (tmp_path / "swift").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    (tmp_path / "swift").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert vlm_inspector.inspect(config=config).to_dict()["live"] is False
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("shared", [["--public"], ["--host", "0.0.0.0"], ["--allow", "docs"]])
def test_a_shared_app_starts_no_trainer(config, run_cli, shared):
    done = run_cli("app", "--config", config, "--trainer-python", sys.executable, *shared)

    assert (done.status, "not for an app that others can reach" in done.err) == (2, True)

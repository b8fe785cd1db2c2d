"""A picture and a text, under a prompt that the user gives."""

import json
import subprocess
import sys
import tarfile

import pytest
from PIL import Image

import vlm_inspector
from vlm_inspector import InspectorError


@pytest.fixture
def folder(tmp_path):
    Image.new("RGB", (64, 64), "red").save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("A cat.")
    (tmp_path / "rows.csv").write_text("image,caption\na.png,A cat.\n")
    (tmp_path / "metadata.jsonl").write_text('{"file_name": "a.png", "text": "A cat."}\n')
    (tmp_path / "own.json").write_text('[{"image": "a.png", "blip": ["A cat."]}]')
    with tarfile.open(tmp_path / "rows.tar", "w") as tar:
        for name in ("a.png", "a.txt"):
            tar.add(tmp_path / name, name)
    return tmp_path


@pytest.mark.parametrize("name", ["rows.csv", "metadata.jsonl", "own.json", "rows.tar"])
def test_a_caption_answers_the_prompt(name, folder):
    columns = {"caption": "blip"} if name == "own.json" else None
    result = vlm_inspector.inspect(folder / name, "ms-swift", prompt="Describe it.", columns=columns)
    (row,) = result.rows

    assert [turn.text for turn in row.sample.turns] == ["<image>\nDescribe it.", "A cat."]
    assert row.encoding.visual_count
    assert [finding.code for finding in result.findings] == ["prompt-assumed"]


def test_without_a_prompt_the_message_asks_for_one(folder):
    with pytest.raises(InspectorError, match="--prompt"):
        vlm_inspector.inspect(folder / "rows.csv", "ms-swift")


def test_faults_are_found_and_conversations_keep_their_question(folder):
    rows = [{"image": "a.png", "caption": None}, {"caption": "A cat."}, {"query": "Who?", "response": "I.", "text": ""}]
    empty, blind, asked = vlm_inspector.inspect(rows, "ms-swift", media_root=folder, prompt="Say: <image>").rows

    assert (empty.sample.turns[0].text, empty.findings[0].code) == ("Say: <image>", "empty-answer")
    assert "placeholder-mismatch" in [finding.code for finding in blind.findings]
    assert asked.sample.turns[0].text == "Who?"


def test_the_command_audits_captions_and_keeps_the_rows_as_stored(folder):
    arguments = ["audit", "rows.csv", "-r", "ms-swift", "--prompt", "Describe it.", "--clean", "clean.csv", "--json"]
    done = subprocess.run([sys.executable, "-m", "vlm_inspector", *arguments], cwd=folder, capture_output=True)

    assert (done.returncode, json.loads(done.stdout)["rows"]) == (0, 1)
    assert (folder / "clean.csv").read_text() == (folder / "rows.csv").read_text()

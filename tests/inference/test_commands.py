"""`vlm-inspector chat` and `vlm-inspector score`."""

import json

import pytest
from click.testing import CliRunner

from tests.inference.support import EXPECTED, FIXTURES, about, tiny
from tests.support import llava_row
from vlm_inspector.cli import build

SQUARE = FIXTURES / "images" / "square.png"
ANSWER = "[b]\x1b"


def run(*arguments, typed=""):
    arguments = [*map(str, arguments), "--model", str(FIXTURES / "tiny-nvila-lite"), "--device", "cpu"]
    return CliRunner().invoke(build(), arguments, input=typed, catch_exceptions=False)


@pytest.fixture
def dataset(tmp_path):
    path = tmp_path / "rows.json"
    path.write_text(json.dumps([llava_row("Hi.", "Hi."), llava_row("What is it?\n<image>", ANSWER, image=str(SQUARE))]))
    return path


def test_chat_follows_up_on_an_image():
    done = run("chat", "--image", SQUARE, "--ask", "What is it?", "--ask", "Sure?", "--max-new-tokens", 12, "--json")
    first, second = json.loads(done.stdout)["answers"]
    assert first["tokens"] == EXPECTED["nvila-lite"]["prompts"]["square"]["greedy_ids"]
    assert second["prompt_tokens"] > first["prompt_tokens"]


def test_chat_answers_a_rows_question_or_each_line_typed(dataset):
    assert run("chat", dataset, "--row", 1, "--max-new-tokens", 3).stderr.count("3 tokens after a prompt") == 1
    assert run("chat", "--max-new-tokens", 3, typed="One?\n\nTwo?\n").stderr.count("3 tokens after a prompt") == 2


def test_score_prints_the_librarys_losses(dataset):
    report = json.loads(run("score", dataset, "--row", 1, "--json").stdout)
    assert report["loss"] == pytest.approx(tiny().score(about("What is it?", ANSWER, images=[SQUARE])).loss, abs=1e-5)
    assert report["recipe"] == "nvila-lite" and report["train_against_serve"]["turn"] == 1
    text = run("score", dataset, "--row", 1, "--blank", "--tiles", report["tokens"][0]["position"]).stdout
    for words in ("nvila-lite", f"{report['loss']:.4f}", "<U+001B>", "blank pictures", "50% to 100% across", "differs"):
        assert words in text
    assert "\x1b" not in text

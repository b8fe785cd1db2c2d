"""Prompts for RL, in each trainer's layout. tests/trainers/prompts.py holds their ids to the trainers' own."""

import json

import pytest
from PIL import Image

import vlm_inspector
from tests.recipes.trl_processors import save_processor

QUESTION = "<image>Find the red button."
ASKED = [{"role": "user", "content": QUESTION}]
SWIFT = {"messages": ASKED, "images": ["a.png"], "solution": "1"}
VERL = {"prompt": ASKED, "images": ["a.png"], "reward_model": {"style": "rule", "ground_truth": "1"}}
EASY_R1 = {"problem": QUESTION, "images": ["a.png"], "answer": 0}
TRL = {"prompt": [{"role": "user", "content": "Find it."}], "images": ["a.png"], "solution": "1"}
IMAGE = f"<|vision_start|>{'<|image_pad|>' * 100}<|vision_end|>"
SEEN = f"<|im_start|>user\n{IMAGE}Find the red button.<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture
def folder(tmp_path):
    Image.new("RGB", (320, 320), "red").save(tmp_path / "a.png")
    return tmp_path


def inspect(row, folder, **options):
    result = vlm_inspector.inspect([row], "ms-swift", options, folder)
    return result.rows[0], [finding.code for finding in result.findings], result


@pytest.mark.parametrize("stored", [SWIFT, VERL, EASY_R1])
def test_a_prompt_needs_no_answer(stored, folder):
    row, codes, result = inspect(stored, folder)

    assert result.recipe.vocabulary.decode(row.encoding.input_ids()) == SEEN
    assert (codes, row.encoding.trained, row.to_dict()["room"]) == ([], [], 512)


def test_the_rollout_does_not_get_a_stored_answer(folder):
    answered = SWIFT | {"messages": [*ASKED, {"role": "assistant", "content": "There."}]}
    row, codes, result = inspect(answered, folder, task="rl")

    assert (result.recipe.vocabulary.decode(row.encoding.input_ids()), codes) == (SEEN, [])
    assert inspect(answered, folder)[0].encoding.trained


@pytest.mark.parametrize(
    "stored", [SWIFT | {"solution": None}, SWIFT | {"solution": " "}, VERL | {"reward_model": {}}, {"problem": "Why?"}]
)
def test_a_missing_ground_truth_is_reported(stored, folder):
    assert inspect(stored, folder)[1] == ["ground-truth-missing"]


@pytest.mark.parametrize(
    ("options", "wanted", "length"),
    [
        ({"max_length": 113}, ["truncated-prompt"], 113),
        ({"max_length": 64}, ["over-length"], 100),
        ({"max_length": 64, "use_vllm": True}, ["over-length"], 115),
        ({"max_length": 113, "truncation_strategy": "delete"}, ["over-length", "row-rejected"], 115),
        ({"use_vllm": True, "vllm_max_model_len": 200}, ["answer-room-short"], 115),
        ({"use_vllm": True, "vllm_max_model_len": 115}, ["answer-room-short", "row-rejected"], 115),
    ],
)
def test_image_tokens_count_against_the_limits(options, wanted, length, folder):
    row, codes, _ = inspect(SWIFT, folder, **options)

    assert (codes, row.encoding.length) == (wanted, length)


def test_two_questions_in_a_row_are_still_a_fault(folder):
    assert "role-order" in inspect(SWIFT | {"messages": [*ASKED, {"role": "user", "content": "Now."}]}, folder)[1]


def test_a_grpo_script_gives_the_task_and_the_limits(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "rows.jsonl").write_text(json.dumps({"messages": ASKED, "images": ["a.png"]}) + "\n" + json.dumps(VERL))
    (folder / "train.sh").write_text(
        "swift rlhf --rlhf_type grpo --model Qwen/Qwen3-VL-2B-Instruct --dataset rows.jsonl "
        "--external_plugins rewards.py --max_length 113 --max_completion_length 1024"
    )
    report = vlm_inspector.audit("train.sh", trainer_python="none", workers=1).to_dict()

    assert report["task"] == "rl"
    assert {"truncated-prompt", "ground-truth-missing", "needs-conversion"} <= set(report["findings"])
    assert any("room for 1,024 tokens" in note for note in report["notes"])


def test_trl_sets_a_prompt_no_limit(folder):
    save_processor("qwen", folder / "qwen")
    options = {"model": str(folder / "qwen"), "max_length": 8}
    result = vlm_inspector.inspect([TRL], "trl", options, folder)
    encoding = result.rows[0].encoding

    assert result.recipe.vocabulary.decode(encoding.input_ids()).endswith("Find it.<|im_end|>\n<|im_start|>assistant\n")
    assert (result.findings, encoding.is_cut, encoding.room) == ([], False, 512)
    report = vlm_inspector.audit([TRL], "trl", options, folder, workers=1)
    assert (report.counts.too_long, report.to_dict()["limit"]) == (0, None)
    assert vlm_inspector.inspect([TRL | {"prompt": "Find it."}], "trl", options, folder).rows[0].rejection


def test_a_trainer_without_rl_leaves_a_prompt_unchecked(folder):
    assert vlm_inspector.inspect([SWIFT], "llamafactory", media_root=folder).rows[0].rejection.is_unchecked

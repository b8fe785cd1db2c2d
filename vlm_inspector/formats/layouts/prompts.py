"""Prompts for reinforcement learning: rows with no answer, and perhaps a ground truth for the reward."""

from typing import Any

from vlm_inspector.formats.layouts.builder import Builder
from vlm_inspector.sample import ASSISTANT, Sample, Task

TRUTH_KEYS = ("solution", "reward_model", "ground_truth", "answer")
GROUND_TRUTH, VERL_KEY, PROBLEM = "ground_truth", "reward_model", "problem"


def read_problem(row: dict[str, Any], builder: Builder) -> None:
    """EasyR1's layout. ms-swift reads it too."""
    builder.add_exchange(row.get(PROBLEM), row.get("response"), "`problem`", "`response`")
    builder.add_missing_markers()


def read_prompt(sample: Sample, row: dict[str, Any], builder: Builder) -> None:
    """The sample's style has the column `ground_truth` if any of the usual keys holds one."""
    reward = row.get(VERL_KEY)
    truths = [row.get(key) for key in TRUTH_KEYS if key != VERL_KEY]
    if any(map(_is_given, [*truths, reward.get(GROUND_TRUTH) if isinstance(reward, dict) else reward])):
        builder.columns.append(GROUND_TRUTH)
    if VERL_KEY in row:
        builder.columns.append(VERL_KEY)
    is_prompt_only = isinstance(row.get("prompt"), list) and "completion" not in row
    has_no_place_for_answer = is_prompt_only or sample.layout == PROBLEM
    expects_reward = any(key in row for key in TRUTH_KEYS if key != "answer" or sample.layout != "question-answer")
    if sample.turns[-1].role != ASSISTANT and (has_no_place_for_answer or expects_reward):
        sample.task = Task.PROMPTS


def _is_given(truth: object) -> bool:
    """0 and false are answers too."""
    if isinstance(truth, str):
        return bool(truth.strip())
    return bool(truth) if isinstance(truth, list | dict) else truth is not None and truth == truth  # not NaN

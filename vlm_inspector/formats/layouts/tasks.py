"""What a row holds beside one supervised conversation: a rejected answer, a label, tools and boxes."""

import json
from typing import Any

from vlm_inspector.formats.layouts.builder import Builder
from vlm_inspector.formats.layouts.conversations import read_turns
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.sample import ASSISTANT, Mark, Sample, Task, Turn

PREFERENCE_KEYS = ("chosen", "rejected", "rejected_response", "rejected_messages", "rejected_images")
_LABEL_KEYS = ("kto_tag", "label")
_TRUTH_KEYS = ("solution", "reward_model", "ground_truth", "answer")
TASK_KEYS = (*PREFERENCE_KEYS, *_LABEL_KEYS, *_TRUTH_KEYS, "tools", "objects")


def read_task(sample: Sample, row: dict[str, Any], tags: dict[str, str]) -> None:
    if tools := row.get("tools"):
        sample.tools = "" if tools == "[]" else tools if isinstance(tools, str) else json.dumps(tools, default=str)
    if isinstance(objects := row.get("objects"), dict):
        sample.marks = _marks(objects)
    if any(row.get(key) for key in PREFERENCE_KEYS):
        sample.task = Task.PAIRS
        prompt = sample.turns[:-1] if row.get("chosen") is None else sample.turns
        rejected = row.get("rejected") or row.get("rejected_response")
        sample.rejected = _side(row.get("rejected_messages"), tags) or prompt + _side(rejected, tags)
        sample.turns = sample.turns + _side(row.get("chosen"), tags)
    elif labels := [row[key] for key in _LABEL_KEYS if isinstance(row.get(key), bool)]:
        sample.task, sample.desirable = Task.LABELLED, labels[0]
    elif sample.turns[-1].role != ASSISTANT and any(row.get(key) is not None for key in _TRUTH_KEYS):
        sample.task = Task.PROMPTS


def _side(written: object, tags: dict[str, str]) -> list[Turn]:
    """An answer as a string, as one turn, or as a list of turns."""
    if isinstance(written, str):
        return [Turn(ASSISTANT, written)]
    builder = Builder("", tags)
    try:
        read_turns(written if isinstance(written, list) else [written], builder)
    except RowError:  # a side that is not there, or that only the trainer understands
        return []
    return builder.turns


def _marks(objects: dict[str, Any]) -> list[Mark]:
    """ms-swift's `objects`, whose `image_id` may be shorter than `bbox`."""
    boxes, images = objects.get("bbox"), objects.get("image_id")
    images = images if isinstance(images, list) else []
    return [
        Mark(tuple(box), images[number] if number < len(images) else 0)
        for number, box in enumerate(boxes if isinstance(boxes, list) else [])
        if isinstance(box, list) and all(isinstance(edge, int | float) for edge in box)
    ]

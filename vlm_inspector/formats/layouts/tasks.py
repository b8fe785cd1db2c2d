"""What a row holds beside one supervised conversation: a rejected answer, a label, tools and boxes."""

import json
from typing import Any

from vlm_inspector.formats.layouts.builder import Builder
from vlm_inspector.formats.layouts.pairs import PREFERENCE_KEYS, is_pair, read_pair
from vlm_inspector.formats.layouts.prompts import TRUTH_KEYS, read_prompt
from vlm_inspector.sample import Sample, Task

_LABEL_KEYS = ("kto_tag", "label")
TASK_KEYS = (*PREFERENCE_KEYS, *_LABEL_KEYS, *TRUTH_KEYS, "tools", "objects")


def read_task(sample: Sample, row: dict[str, Any], builder: Builder) -> None:
    if tools := row.get("tools"):
        sample.tools = tools if isinstance(tools, str) else json.dumps(tools, default=str)
    if (objects := row.get("objects")) is not None:
        sample.objects = json.dumps(objects, default=str)
    if is_pair(row):
        read_pair(sample, row, builder)
    elif labels := [key for key in _LABEL_KEYS if isinstance(row.get(key), bool)]:
        sample.task, sample.desirable = Task.LABELLED, row[labels[0]]
        builder.columns.append(labels[0])
    else:
        read_prompt(sample, row, builder)

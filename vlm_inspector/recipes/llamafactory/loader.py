"""The rows that LLaMA-Factory's loader reads, and the entry of dataset_info.json that they need."""

import json
from collections.abc import Mapping

from msgspec.structs import replace

from vlm_inspector.formats.indexes import DEFAULT_COLUMNS, DEFAULT_TAGS, TOOL_TAGS
from vlm_inspector.recipes.kit.dialect import LLAVA, Dialect
from vlm_inspector.sample import Task
from vlm_inspector.style import Form


def _entry(needs: Mapping[str, str]) -> str | None:
    """Naming any column or tag drops the defaults of the rest, so all are named."""
    known = DEFAULT_TAGS | TOOL_TAGS
    columns = {name: own for name, own in needs.items() if name not in known and name != "formatting"}
    tags = DEFAULT_TAGS | {name: own for name, own in needs.items() if name in known}
    entry: dict[str, object] = {"formatting": needs["formatting"]}
    if "chosen" in columns:
        entry["ranking"] = True
    if not columns.items() <= DEFAULT_COLUMNS.items() or ("prompt" in columns and "query" not in columns):
        entry["columns"] = columns
    if not tags.items() <= known.items():
        entry["tags"] = tags
    return f"this in its entry of dataset_info.json: {json.dumps(entry, ensure_ascii=False)[1:-1]}"


_SUPERVISED = Dialect(
    "sharegpt or alpaca rows with typed markers, and name their columns in dataset_info.json",
    layouts=(LLAVA, "minicpm", "messages", "alpaca", "swift-query", "question-answer", "prompt-completion"),
    roles=("human", "gpt", "system"),
    keys=("conversations",),
    forms=(Form.TYPED_MARKERS, Form.PAIR_ANSWERS),
    turn_keys=("from", "value"),
    template_keys=("tools",),
    tool_tasks=(Task.SUPERVISED,),
    maps_columns=True,
    maps_tags=True,
    suffixes=(".json", ".jsonl", ".csv", ".parquet", ".arrow", ".txt"),
    media_folders=2,
    explain=_entry,
)
_PAIRS = "a prompt with `chosen` and `rejected`: one turn each in a sharegpt row, or text in an alpaca row"
DIALECT = replace(_SUPERVISED, by_task=((Task.PAIRS, replace(_SUPERVISED, described=_PAIRS)),))

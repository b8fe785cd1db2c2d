"""The rows that ms-swift's loader reads, and the --columns that they need."""

import json
from collections.abc import Mapping
from shlex import quote

from msgspec.structs import replace

from vlm_inspector.recipes.kit.dialect import LLAVA, Dialect
from vlm_inspector.sample import Task
from vlm_inspector.style import Form

_KEYS = ("conversations", "conversation", "messages", "image", "images", "video", "videos", "system", "system_prompt")
_FOUND_UNAIDED = {
    *_KEYS,
    *("query", "prompt", "input", "instruction", "question", "problem", "history"),
    *("response", "answer", "output", "targets", "target", "answer_key", "answers", "solution"),
    *("text", "completion", "content"),
    *("tools", "label", "chosen", "rejected"),  # no renaming makes it read the last two
}
_OWN_NAMES = {"prompt": "query", "kto_tag": "label"}
UNREAD_KEYS = ("image_path", "img_path", "file_name", "file_names", "image_bytes", "video_path")


def _columns(needs: Mapping[str, str]) -> str | None:
    renamed = {
        own: _OWN_NAMES.get(column, column)
        for column, own in needs.items()
        if column != "formatting" and own.lower() not in _FOUND_UNAIDED
    }
    return f"--columns {quote(json.dumps(renamed, ensure_ascii=False))}" if renamed else None


_SUPERVISED = Dialect(
    "`messages` of `role` and `content`, with `images` and `videos`",
    layouts=(
        *(LLAVA, "qwen-vl", "minicpm", "messages", "swift-pairs"),
        *("swift-query", "alpaca", "question-answer", "prompt-completion", "problem"),
    ),
    roles=("human", "user", "gpt", "assistant", "bot", "system"),
    keys=_KEYS,
    forms=(
        *(Form.TYPED_MARKERS, Form.NO_MARKERS, Form.IMG_TAGS, Form.PARTS, Form.PART_MEDIA, Form.INLINE_MEDIA),
        *(Form.TURNS_AS_STRING, Form.TURN_LOSS, Form.ANSWER_LIST),
        *(Form.REJECTED_RESPONSE, Form.REJECTED_MESSAGES),
    ),
    template_keys=("tools", "chat_template_kwargs"),
    tool_tasks=(Task.SUPERVISED,),
    maps_columns=True,
    ignores_case=True,
    suffixes=(".json", ".jsonl", ".csv", ".parquet", ".arrow", ".txt"),
    media_folders=2,
    explain=_columns,
)
_PAIRS = "`messages` that end in the chosen answer, with the other under `rejected_response`"
DIALECT = replace(_SUPERVISED, by_task=((Task.PAIRS, replace(_SUPERVISED, described=_PAIRS)),))

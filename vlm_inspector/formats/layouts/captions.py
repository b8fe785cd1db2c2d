"""A picture and its text, read as the answer to a prompt that the user gives."""

from typing import Any

from vlm_inspector.formats.layouts.builder import Builder

CAPTION_KEYS = ("caption", "captions", "text", "txt")


def read_caption(row: dict[str, Any], prompt: str, builder: Builder) -> None:
    key = next((key for key in CAPTION_KEYS if row.get(key) is not None), CAPTION_KEYS[0])
    caption = row.get(key)
    if isinstance(caption, list):
        if len(caption) > 1:
            builder.remark("answers-left-out", f"only the first of the {len(caption)} captions under `{key}` was read")
        caption = caption[0] if caption else None
    builder.add_exchange(prompt, "" if caption is None else caption, "the prompt", f"`{key}`")
    if not any(builder.media.values()):
        builder.remark("placeholder-mismatch", "The caption has no picture")
    builder.add_missing_markers()
    builder.turns[0].added = ""  # the markers are part of the prompt that the user means

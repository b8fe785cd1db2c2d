"""Preference pairs, in the spellings of LLaMA-Factory, TRL and ms-swift."""

from typing import Any

from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.formats.layouts.builder import Builder, media_of
from vlm_inspector.formats.layouts.conversations import read_turns
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.sample import ASSISTANT, USER, Sample, Task, Turn
from vlm_inspector.style import Form

PREFERENCE_KEYS = ("chosen", "rejected", "rejected_response", "rejected_messages", "rejected_images")
_UNMODELLED_KEYS = ("rejected_videos", "rejected_audios", "rejected_tools", "rejected_objects")


def is_pair(row: dict[str, Any]) -> bool:
    return any(row.get(key) for key in PREFERENCE_KEYS) or row.get("rejected_response") == ""


def read_pair(sample: Sample, row: dict[str, Any], builder: Builder) -> None:
    """`builder` has read the rest of the row, and learns how the sides are written."""
    sample.task, turns = Task.PAIRS, sample.turns
    builder.columns += [key for key in PREFERENCE_KEYS if row.get(key) is not None]
    if row.get("chosen") is not None or row.get("rejected") is not None:
        chosen, rejected = (_side(row.get(key), builder) for key in ("chosen", "rejected"))
        builder.forms.add(_form(row, builder))
        if max(len(chosen), len(rejected)) > 1:
            builder.forms.add(Form.PAIR_EXCHANGES)
        sample.turns, sample.rejected = turns + chosen, turns + rejected if chosen and rejected else []
    elif row.get("rejected_response") is not None:
        builder.forms.add(Form.REJECTED_RESPONSE)
        asked = max((number for number, turn in enumerate(turns, 1) if turn.role == USER), default=0)
        rejected = _side(row["rejected_response"], builder)
        sample.rejected = turns[:asked] + rejected if rejected else []
    elif row.get("rejected_messages") is not None:
        builder.forms.add(Form.REJECTED_MESSAGES)
        sample.rejected = _side(row["rejected_messages"], builder)
    else:
        builder.forms.add(Form.REJECTED_RESPONSE)
        sample.rejected = list(turns)
    if row.get("rejected_images") is not None:
        sample.rejected_media = media_of(row["rejected_images"], "image", "rejected_images")
    if any(row.get(key) for key in _UNMODELLED_KEYS) or (sample.rejected_media and sample.indices_of("video")):
        builder.remark(NOT_CHECKED, "its rejected side differs in more than its text and images")


def _form(row: dict[str, Any], builder: Builder) -> Form:
    kinds = {type(row[key]) for key in ("chosen", "rejected") if row.get(key) is not None}
    if kinds == {list}:
        return Form.PAIR_LISTS
    has_turns = any(tag == "role_tag" for tag, _ in builder.spelled) and builder.layout != "alpaca"
    return Form.PAIR_ANSWERS if kinds == {dict if has_turns else str} else Form.PAIR_MIXED


def _side(written: object, builder: Builder) -> list[Turn]:
    """An answer as a string, as one turn, or as a list of turns."""
    if isinstance(written, str):
        return [Turn(ASSISTANT, written)]
    own = Builder("", builder.tags)
    try:
        read_turns(written if isinstance(written, list) else [written], own)
    except RowError:  # a side that is not there, or that only the trainer understands
        return []
    if any(own.media.values()) or any("<img>" in turn.text for turn in own.turns):
        builder.remark(NOT_CHECKED, "a side of the pair names files inside its own turns")
    builder.forms |= own.forms
    builder.spelled |= own.spelled
    return own.turns

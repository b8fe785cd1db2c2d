"""Markers that name their file: Qwen-VL's <img>path</img> and MiniCPM-V's <image_00>."""

import re
from collections import Counter
from typing import Any

from vlm_inspector.formats.layouts.builder import MARKERS, Builder, media_of
from vlm_inspector.sample import IMAGE_MARKER, Media, MediaKind
from vlm_inspector.style import Form

_IMG_TAG = re.compile(r"<img>([^<>]+)</img>")
_NAMES = {kind: re.compile(rf"<{kind}(?:_\d+)?>") for kind in MARKERS}


def read_img_tags(builder: Builder) -> bool:
    """Whether the turns had any."""
    if builder.media["image"]:
        return False
    for turn in builder.turns:
        if "<img>" in turn.text:
            builder.media["image"] += media_of(_IMG_TAG.findall(turn.text), "image", "<img>")
            turn.text = _IMG_TAG.sub(IMAGE_MARKER, turn.text)
    if builder.media["image"]:
        builder.forms.add(Form.IMG_TAGS)
    return bool(builder.media["image"])


def is_named(value: object) -> bool:
    return isinstance(value, dict) and str(next(iter(value), "")).startswith("<")


def read_named_markers(files: dict[str, Any], kind: MediaKind, builder: Builder) -> None:
    named: dict[str, Media] = {}
    for marker, source in files.items():
        for media in media_of([source], kind, kind):
            media.marker, media.listed = marker, len(named)
            named[marker] = media
    used: Counter[str] = Counter()
    for turn in builder.turns:
        if markers := _NAMES[kind].findall(turn.text):
            used.update(markers)
            turn.written = turn.written or turn.text
            turn.text = _NAMES[kind].sub(MARKERS[kind], turn.text)
    in_text = [marker for marker in used if marker in named]
    unused = [marker for marker in named if marker not in used]
    builder.media[kind] += [named[marker] for marker in in_text + unused]
    builder.forms.add(Form.NAMED_MARKERS)

    for markers, fault in (
        ([marker for marker in used if marker not in named], f"in the text but not in `{kind}`"),
        (unused, f"in `{kind}` but not in the text"),
        ([marker for marker in used if used[marker] > 1], "used more than once"),
    ):
        if markers:
            builder.remark("marker-names", f"{', '.join(markers[:10])}: {fault}")
    stored = [marker for marker in named if marker in used]
    if in_text != stored:
        orders = f"the text has {', '.join(in_text[:10])} but `{kind}` lists {', '.join(stored[:10])}"
        builder.remark("marker-names", f"{orders}; MiniCPM-V sends the pixels in the listed order")

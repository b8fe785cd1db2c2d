"""A Sample as the plain data that a driver takes."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from vlm_inspector.formats.layouts.builder import saved_image
from vlm_inspector.sample import TOOL_CALL, Media, Sample, Task


def request_row(sample: Sample, reads_any_row: bool, media_folders: Sequence[str]) -> dict[str, Any]:
    """As it is stored, where the config tells the trainer how to read that. Otherwise as it was understood here."""
    is_stored = isinstance(sample.raw, dict) and (sample.dataset or reads_any_row)
    if not is_stored:
        return {"dataset": None, "row": _understood(sample) | _preference(sample), "task": str(sample.task)}
    moved = {source: place for media in sample.all_media for source, place in _moved(media, media_folders)}
    return {"dataset": sample.dataset or "", "row": _plain(sample.raw, moved), "task": str(sample.task)}


def _moved(media: Media, folders: Sequence[str]) -> list[tuple[str, str]]:
    """The files that were found where the trainer, as it is run here, would not look."""
    sources = media.source if isinstance(media.source, list) else [media.source]
    places = media.location if isinstance(media.location, list) else [media.location]
    if isinstance(media.source, list) != isinstance(media.location, list):
        return []
    return [
        (source, place)
        for source, place in zip(sources, places, strict=False)
        if isinstance(source, str) and isinstance(place, str) and not source.startswith(("file:", "data:", "~"))
        if not any(os.path.normpath(os.path.join(folder, source)) == place for folder in folders)
    ]


def _plain(value: Any, moved: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        return moved.get(value, value)
    if isinstance(value, dict):
        return {key: _plain(each, moved) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, moved) for each in value]
    if value is None or isinstance(value, int | float | bytes):
        return value
    if isinstance(value, Media):
        return _file(value)
    if isinstance(value, Image.Image):
        return {"bytes": saved_image(value, "image"), "path": None}
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _understood(sample: Sample) -> dict[str, Any]:
    messages = []
    for turn in sample.turns:
        own = {name: value for name in ("loss", "loss_scale") if (value := getattr(turn, name)) is not None}
        if turn.text or not turn.calls:
            messages.append({"role": turn.role, "content": turn.text, **own})
        for call in turn.calls:
            content = f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}'
            messages.append({"role": TOOL_CALL, "content": content})
    files = {
        f"{kind}s": [_file(each) for each in sample.media if each.kind == kind] for kind in ("image", "video", "audio")
    }
    return {"messages": messages} | {name: each for name, each in (files | {"tools": sample.tools}).items() if each}


def _preference(sample: Sample) -> dict[str, Any]:
    """In ms-swift's spelling."""
    if sample.rejected:
        return {f"rejected_{key}": value for key, value in _understood(sample.rejected_side).items()}
    return {"label": sample.desirable} if sample.task is Task.LABELLED else {}


def _file(media: Media) -> Any:
    found = media.source if media.location is None else media.location
    return list(map(_content, found)) if isinstance(found, list) else _content(found)


def _content(source: Any) -> Any:
    if isinstance(source, str):
        return source
    if not isinstance(source, bytes):
        source = saved_image(Image.fromarray(source), "image")
    return {"bytes": source, "path": None}

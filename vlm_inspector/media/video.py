"""Opening one video, with the trainers' own libraries so as to fail where they fail."""

from __future__ import annotations

import os
import sys
from functools import cache, lru_cache
from importlib import import_module
from io import BytesIO
from threading import Lock
from typing import Any

from vlm_inspector import limits
from vlm_inspector.media.files import first_bytes, is_video
from vlm_inspector.media.isolation import is_guarded, isolated
from vlm_inspector.media.memory import build_of, remembered
from vlm_inspector.media.problems import MediaError, explain_unreadable
from vlm_inspector.sample import Media

_VIDEO_HEAD_BYTES = 4096
_importing = Lock()


def measure_video(media: Media, location: str | bytes, headers_only: bool = False) -> None:
    """Whatever reads the file goes through `remembered`. With `headers_only`, none of it looks for damage."""
    facts = remembered(location, f"video {headers_only} {build_of('decord')}", tuple[int, float, int, int], _probe)
    media.frame_count, media.fps, media.width, media.height = facts


def _probe(location: str | bytes) -> tuple[int, float, int, int]:
    reader = open_video(location)
    if not (fps := float(reader.get_avg_fps())) > 0:
        raise MediaError("has no frame rate")
    _, height, width, _ = reader.get_batch([]).shape  # an empty batch has the size, and decodes nothing
    return len(reader), fps, int(width), int(height)


def open_video(location: str | bytes, width: int = -1, height: int = -1) -> Any:
    """A decord reader, which scales its frames if given a size."""
    head = first_bytes(location, _VIDEO_HEAD_BYTES)
    if not is_video(head) or _may_be_manifest(head):
        raise MediaError(explain_unreadable(head, "is not a video (MP4, MOV, WebM, MKV, AVI...)"))
    if is_guarded() and (why := _why_not(location) if isinstance(location, bytes) else _tried(*_version(location))):
        raise MediaError(why)
    with _importing:
        decord = _decord()
    try:
        source = BytesIO(location) if isinstance(location, bytes) else location
        reader = decord.VideoReader(source, width=width, height=height, num_threads=1)
    except Exception as error:
        raise MediaError("cannot be opened as a video: it is cut off, damaged, or has no picture") from error
    if len(reader) > limits.VIDEO_FRAMES:
        raise MediaError(f"has {len(reader):,} frames, and the limit is {limits.VIDEO_FRAMES:,}")
    if len(reader) > limits.VIDEO_HOURS * 3600 * reader.get_avg_fps() > 0:
        raise MediaError(f"is longer than the limit of {limits.VIDEO_HOURS} hours")
    return reader


@cache
def _decord() -> Any:
    """It would load each of torch's CUDA libraries, 650 MB in every worker, although its build uses none."""
    installed = sys.modules.get("nvidia")
    sys.modules["nvidia"] = None  # type: ignore[assignment]
    try:
        return import_module("decord")
    finally:
        del sys.modules["nvidia"]
        if installed:
            sys.modules["nvidia"] = installed


def _may_be_manifest(head: bytes) -> bool:
    """FFmpeg looks for an XML playlist's tags anywhere before the first zero byte, whatever the file starts with."""
    text = head.partition(b"\0")[0].lower()
    return len(text) == _VIDEO_HEAD_BYTES or b"<mpd" in text or b"playlist" in text


def _version(path: str) -> tuple[str, int, int]:
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=4096)
def _tried(path: str, size: int, modified: int) -> str | None:
    return _why_not(path)


def _why_not(location: str | bytes) -> str | None:
    """A server opens a video only after another process has."""
    try:
        _open_and_close(location)
    except MediaError as error:
        return str(error)
    return None


@isolated
def _open_and_close(location: str | bytes) -> None:
    open_video(location).get_batch([])

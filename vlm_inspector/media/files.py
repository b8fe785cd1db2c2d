"""Opening one image or video, with the trainers' own libraries so as to fail where they fail."""

from __future__ import annotations

import os
import sys
import warnings
from functools import cache, lru_cache
from importlib import import_module
from io import BytesIO
from threading import Lock
from typing import TYPE_CHECKING, Any

from PIL import Image, UnidentifiedImageError

from vlm_inspector import limits
from vlm_inspector.media.isolation import is_guarded, isolated
from vlm_inspector.media.problems import MediaError, MediaHuge, explain_unreadable

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

# FFmpeg also opens playlists, which name other files and URLs. Only real containers get through.
_CONTAINER_STARTS = (b"\x1aE\xdf\xa3", b"RIFF", b"GIF8", b"FLV", b"OggS", b"0&\xb2u", b"\x00\x00\x01\xba", b"G@")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_VIDEO_HEAD_BYTES = 4096
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)  # a pipe must not block
_importing = Lock()

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # huge images get a finding instead


def open_image(location: Source) -> Image.Image:
    """Reads the header only."""
    if not isinstance(location, str | bytes):
        return Image.fromarray(location)
    try:
        image = Image.open(BytesIO(location) if isinstance(location, bytes) else location)
    except UnidentifiedImageError as error:
        head = first_bytes(location)
        otherwise = "is a video, not an image" if is_video(head) else "is not an image that Pillow can read"
        raise MediaError(explain_unreadable(head, otherwise)) from error
    except Image.DecompressionBombError as error:
        raise MediaHuge(f"is refused by Pillow: {error}") from error
    except Exception as error:  # Pillow's plugins raise many kinds
        raise MediaError(f"cannot be opened: {getattr(error, 'strerror', None) or error}") from error
    if image.format == "EPS":  # decoding it would run it in Ghostscript
        image.close()
        raise MediaError("is PostScript, which is code and was not run")
    return image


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


def is_video(head: bytes) -> bool:
    return head.startswith(_CONTAINER_STARTS) or head[4:8] in _MP4_BOXES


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


def first_bytes(location: str | bytes, count: int = 64) -> bytes:
    if isinstance(location, bytes):
        return location[:count]
    try:
        descriptor = os.open(location, _READ_FLAGS)
        try:
            head = os.read(descriptor, count)
            if len(head) < 64 and not os.path.isfile(location):
                raise MediaError("is not a regular file")
            return head
        finally:
            os.close(descriptor)
    except OSError as error:
        raise MediaError(f"cannot be opened: {os.strerror(error.errno or 0)}") from error

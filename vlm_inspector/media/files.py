"""Opening one image or video, with the trainers' own libraries so as to fail where they fail."""

from __future__ import annotations

import os
from io import BytesIO
from typing import TYPE_CHECKING, Any

from PIL import Image, UnidentifiedImageError

from vlm_inspector.media.problems import MediaError, explain_unreadable

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

# FFmpeg also opens playlists, which name other files and URLs. Only real containers get through.
_CONTAINER_STARTS = (b"\x1aE\xdf\xa3", b"RIFF", b"GIF8", b"FLV", b"OggS", b"0&\xb2u", b"\x00\x00\x01\xba", b"G@")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")


def open_image(location: Source) -> Image.Image:
    """Reads the header only."""
    if not isinstance(location, str | bytes):
        return Image.fromarray(location)
    try:
        return Image.open(BytesIO(location) if isinstance(location, bytes) else location)
    except UnidentifiedImageError as error:
        head = _head(location)
        otherwise = "is a video, not an image" if is_video(head) else "is not an image that Pillow can read"
        raise MediaError(explain_unreadable(head, otherwise)) from error
    except Exception as error:  # Pillow's plugins raise many kinds
        raise MediaError(f"cannot be opened: {getattr(error, 'strerror', None) or error}") from error


def open_video(location: str | bytes, width: int = -1, height: int = -1) -> Any:
    """A decord reader, which scales its frames if given a size."""
    import decord

    head = _head(location)
    if not is_video(head):
        raise MediaError(explain_unreadable(head, "is not a video (MP4, MOV, WebM, MKV, AVI...)"))
    try:
        source = BytesIO(location) if isinstance(location, bytes) else location
        return decord.VideoReader(source, width=width, height=height, num_threads=1)
    except Exception as error:
        raise MediaError("cannot be opened as a video: it is cut off, damaged, or has no picture") from error


def is_video(head: bytes) -> bool:
    return head.startswith(_CONTAINER_STARTS) or head[4:8] in _MP4_BOXES


def _head(location: str | bytes) -> bytes:
    if isinstance(location, bytes):
        return location[:64]
    try:
        with open(location, "rb") as file:
            return file.read(64)
    except OSError as error:
        raise MediaError(f"cannot be opened: {os.strerror(error.errno or 0)}") from error

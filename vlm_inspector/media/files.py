"""Opening one image, with the trainers' own libraries so as to fail where they fail."""

from __future__ import annotations

import os
import warnings
from io import BytesIO
from typing import TYPE_CHECKING

from PIL import Image, UnidentifiedImageError

from vlm_inspector.media.problems import MediaError, MediaHuge, explain_unreadable

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

# FFmpeg also opens playlists, which name other files and URLs. Only real containers get through.
_CONTAINER_STARTS = (b"\x1aE\xdf\xa3", b"RIFF", b"GIF8", b"FLV", b"OggS", b"0&\xb2u", b"\x00\x00\x01\xba", b"G@")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)  # a pipe must not block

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


def is_video(head: bytes) -> bool:
    return head.startswith(_CONTAINER_STARTS) or head[4:8] in _MP4_BOXES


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

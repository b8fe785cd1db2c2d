"""Opening one image, with the trainers' own libraries so as to fail where they fail."""

from __future__ import annotations

import os
import stat
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, FileIO
from typing import TYPE_CHECKING

from PIL import Image, ImageFile, UnidentifiedImageError

from vlm_inspector.media.problems import MediaError, MediaHuge, explain_unreadable

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

# FFmpeg also opens playlists, which name other files and URLs. Only real containers get through.
_CONTAINER_STARTS = (b"\x1aE\xdf\xa3", b"RIFF", b"GIF8", b"FLV", b"OggS", b"0&\xb2u", b"\x00\x00\x01\xba", b"G@")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_IS_HEIC = "is a HEIC photo, which a trainer's Pillow cannot open; convert it to JPEG or PNG"
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)  # a pipe must not block
_MOST_BYTES_HELD = 256 << 20
_using_pillow = threading.RLock()


@contextmanager
def pillow_settings(load_truncated: bool = False) -> Iterator[None]:
    """Pillow as a trainer has it, whatever the program around us has set. Its warnings become findings instead."""
    with _using_pillow, warnings.catch_warnings(action="ignore"):
        usual, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, load_truncated
        try:
            yield
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = usual


def open_image(location: Source) -> Image.Image:
    """Reads the header only."""
    if not isinstance(location, str | bytes):
        return Image.fromarray(location)
    try:
        with pillow_settings():
            image = Image.open(BytesIO(location) if isinstance(location, bytes) else location)
    except UnidentifiedImageError as error:
        raise MediaError(_why_unidentified(first_bytes(location))) from error
    except Image.DecompressionBombError as error:
        raise MediaHuge(f"is refused by Pillow: {error}") from error
    except Exception as error:  # Pillow's plugins raise many kinds
        raise MediaError(f"cannot be opened: {getattr(error, 'strerror', None) or error}") from error
    if image.format == "EPS":  # decoding it would run it in Ghostscript
        image.close()
        raise MediaError("is PostScript, which is code and was not run")
    if image.format == "HEIF":  # the program around us has a plugin that trainers do not load
        image.close()
        raise MediaError(_IS_HEIC)
    return image


def _why_unidentified(head: bytes) -> str:
    brand = head[8:12] if head[4:8] == b"ftyp" or head.startswith(b"RIFF") else None
    if brand in (b"WEBP", b"avif", b"avis") or head.startswith((b"\xff\xd8", b"\x89PNG", b"GIF8")):
        return "is an image whose header is damaged or cut short"
    if brand in _HEIF_BRANDS:
        return _IS_HEIC
    otherwise = "is a video, not an image" if is_video(head) else "is not an image that Pillow can read"
    return explain_unreadable(head, otherwise)


def is_video(head: bytes) -> bool:
    return head.startswith(_CONTAINER_STARTS) or head[4:8] in _MP4_BOXES


def first_bytes(location: str | bytes, count: int = 64) -> bytes:
    if isinstance(location, bytes):
        return location[:count]
    with _opened(location) as (file, _):
        return file.read(count)


def contents(location: str | bytes) -> str | bytes:
    """A file's bytes, or still its path if they are too many to hold."""
    if isinstance(location, bytes):
        return location
    with _opened(location) as (file, size):
        return file.readall() if size <= _MOST_BYTES_HELD else location


@contextmanager
def _opened(path: str) -> Iterator[tuple[FileIO, int]]:
    try:
        descriptor = os.open(path, _READ_FLAGS)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise MediaError("is a folder" if stat.S_ISDIR(status.st_mode) else "is not a regular file")
            yield FileIO(descriptor, closefd=False), status.st_size
        finally:
            os.close(descriptor)
    except OSError as error:
        raise MediaError(f"cannot be opened: {os.strerror(error.errno or 0)}") from error

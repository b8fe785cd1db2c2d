"""Pictures and videos under a key that nothing reads."""

import os
import re

from PIL import Image

from vlm_inspector.media.locate import SUFFIXES
from vlm_inspector.sample import Media, MediaKind

_LONGEST_PATH = 1000
_is_id = re.compile(r"(.*[_ -])?u?u?id|.*Id", re.ASCII).fullmatch
_names_media = re.compile(r"(image|img|pic|picture|photo|video)s?[_ -]?(path|file)?s?[_ -]?\d*", re.I).fullmatch
_SUFFIXES = {kind: tuple({suffix.lower() for suffix in SUFFIXES[kind]}) for kind in ("image", "video")}


def stray_kind(key: str, value: object, read: list[Media]) -> MediaKind | None:
    """Beside media that are read, only a key that is named for media counts: others tell where those came from."""
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, dict) and first.keys() == {"bytes", "path"}:
        first = first["bytes"] or first["path"]
    if not (kind := _kind_of(first)) or _is_id(key) or key == "ID":
        return None
    if read and not (_names_media(key) and _is_another_file(first, read)):
        return None
    return "video" if "video" in key.lower() or "frame" in key.lower() else kind


def _kind_of(value: object) -> MediaKind | None:
    if isinstance(value, bytes):
        return "image" if value.startswith((b"\xff\xd8", b"\x89PNG", b"RIFF", b"GIF8")) else None
    if not isinstance(value, str):
        return "image" if isinstance(value, Image.Image) else None
    if value.startswith("data:image/"):
        return "image"
    if len(value) > _LONGEST_PATH or "\n" in value:
        return None
    ending = value[-5:].lower()
    return "image" if ending.endswith(_SUFFIXES["image"]) else "video" if ending.endswith(_SUFFIXES["video"]) else None


def _is_another_file(value: object, read: list[Media]) -> bool:
    if not isinstance(value, str):
        return True
    paths = [media.source for media in read if isinstance(media.source, str)]
    return bool(paths) and os.path.basename(value) not in map(os.path.basename, paths)

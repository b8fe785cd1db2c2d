"""What every layout does with a row: collect its turns and media, and note how they were spelled."""

import os
import re
from collections.abc import Iterable
from io import BytesIO
from typing import Any

from PIL import Image

from vlm_inspector.formats.parsing import RowError
from vlm_inspector.media.locate import SUFFIXES
from vlm_inspector.sample import (
    ASSISTANT,
    IMAGE_MARKER,
    USER,
    VIDEO_MARKER,
    Media,
    MediaKind,
    Remark,
    Source,
    Turn,
)
from vlm_inspector.style import Form

MARKERS: dict[MediaKind, str] = {"image": IMAGE_MARKER, "video": VIDEO_MARKER}
_JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_find_markers = re.compile("<(image|video)>").findall
_is_bare_base64 = re.compile(r"(/9j/|iVBORw0KGgo|UklGR|R0lGOD)[A-Za-z0-9+/]{60}").match


def type_name(kind: type) -> str:
    return "null" if kind is type(None) else _JSON_TYPES.get(kind, kind.__name__)


def wrong_type(what: str, value: object, needed: str) -> RowError:
    if value is None:
        return RowError(f"{what} is missing or null")
    return RowError(f"{what} is of type {type_name(type(value))}, not {needed}")


def text_of(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(what, value, "a string")
    return value


def list_of(value: object, what: str) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise wrong_type(what, value, "a list")
    return list(value)


class Builder:
    __slots__ = ("columns", "exact", "forms", "layout", "media", "remarks", "spelled", "tags", "turns")

    def __init__(self, layout: str, tags: dict[str, str], exact: bool = False) -> None:
        self.exact = exact
        self.layout = layout
        self.tags = tags  # the dataset's own names for a turn's keys and roles
        self.turns: list[Turn] = []
        self.media: dict[MediaKind, list[Media]] = {"image": [], "video": [], "audio": []}
        self.columns: list[str] = []  # the standard keys that were read, beside the layout's own
        self.spelled: dict[tuple[str, str], None] = {}  # as Style.tags
        self.forms: set[Form] = set()
        self.remarks: list[Remark] = []

    def remark(self, code: str, message: str, turn: int | None = None) -> None:
        self.remarks.append(Remark(code, message, turn))

    def add_exchange(self, question: object, answer: object, question_key: str, answer_key: str) -> None:
        """An answer that is not there adds no turn."""
        self.turns.append(Turn(USER, text_of(question, question_key)))
        if answer is not None:
            self.turns.append(Turn(ASSISTANT, text_of(answer, answer_key)))

    def add_history(self, history: object) -> None:
        for pair in list_of(history or [], "`history`"):
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise RowError("`history` holds something other than a [question, answer] pair")
            self.add_exchange(pair[0], pair[1], "a question in `history`", "an answer in `history`")

    def markers_before(self, kind: MediaKind) -> int:
        return sum([turn.text.count(MARKERS[kind]) for turn in self.turns])

    def add_missing_markers(self) -> None:
        """For a layout that has no way to mark the place."""
        if not self.turns or any(_find_markers(turn.text) for turn in self.turns):
            return
        if markers := "".join(f"{marker}\n" * len(self.media[kind]) for kind, marker in MARKERS.items()):
            self.forms.add(Form.NO_MARKERS)
            self.turns[0].text, self.turns[0].added = markers + self.turns[0].text, markers

    def media_in_order(self) -> list[Media]:
        images, videos, sounds = self.media.values()
        if not images or not videos:
            return (images or videos) + sounds
        waiting = {"image": iter(images), "video": iter(videos)}
        marked = [next(waiting[kind], None) for turn in self.turns for kind in _find_markers(turn.text)]
        return [*filter(None, marked), *waiting["image"], *waiting["video"], *sounds]


def media_of(value: Any, kind: MediaKind, key: str) -> list[Media]:
    """The images or videos that one key or part holds."""
    if isinstance(value, Media):
        return [value]
    if not isinstance(value, list | tuple):
        source = _source(value, key)
        return [] if source is None else [Media(kind, _name(source, key), source)]
    if kind == "video" and value and key != "videos" and all(map(_is_picture, value)):
        return [_video_of(value, key)]
    found = []
    for number, item in enumerate(value):
        if not isinstance(item, list | tuple):
            found += media_of(item, kind, f"{key}[{number}]")
        elif kind == "video":
            found.append(_video_of(item, f"{key}[{number}]"))
        else:
            raise RowError(f"`{key}` holds a list inside a list")
    return found


def _video_of(frames: Iterable[Any], key: str) -> Media:
    sources = [source for frame in frames if (source := _source(frame, key)) is not None]
    return Media("video", f"{_name(sources[0], key)} and the frames after it" if sources else key, sources)


def _is_picture(value: object) -> bool:
    if isinstance(value, dict):
        value = value.get("path") or value.get("url") or value.get("bytes")
    if isinstance(value, str):
        return value.startswith("data:image") or value[-5:].lower().endswith(SUFFIXES["image"])
    return isinstance(value, Image.Image) or (isinstance(value, bytes) and value.startswith((b"\xff\xd8", b"\x89PNG")))


def _source(value: Any, key: str) -> "Source | None":
    if isinstance(value, dict) and (not value or value.keys() & {"bytes", "path", "url"}):
        value = value.get("bytes") or value.get("path") or value.get("url")
    if isinstance(value, str):
        return f"data:;base64,{value}" if _is_bare_base64(value) else value or None
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Image.Image):
        return saved_image(value, key)
    if getattr(value, "dtype", None) == "uint8" and value.shape[2:] == (3,) and value.size:
        return value  # type: ignore[no-any-return]
    raise wrong_type(f"`{key}`", value, "a path, a URL or bytes")


def saved_image(image: Image.Image, key: str) -> bytes:
    """A lossless file that keeps the image's mode and orientation."""
    file = BytesIO()
    try:
        if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
            image.save(file, "PNG", compress_level=0, exif=image.info.get("exif", b""))
        else:
            image.save(file, "TIFF")
    except (OSError, ValueError) as error:
        raise RowError(f"the image in `{key}` does not decode: {error}") from error
    return file.getvalue()


def _name(source: "Source", key: str) -> str:
    return source if isinstance(source, str) and len(source) < 1000 and not source.startswith("data:") else f"`{key}`"

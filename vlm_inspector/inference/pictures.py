"""Decoded pictures with their blanks painted in, and a name for each that follows the file's content."""

import hashlib
import os
import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from threading import Lock
from typing import Generic, TypeVar

from PIL import Image

from vlm_inspector.encoding import Visual
from vlm_inspector.errors import InspectorError
from vlm_inspector.inference.engine import Request
from vlm_inspector.inference.results import Blank
from vlm_inspector.media import decode_frames, decode_image
from vlm_inspector.sample import Media

GREY = (128, 128, 128)
T = TypeVar("T")


def decoded(media: Media, frames: Sequence[int] = ()) -> Iterator[Image.Image]:
    return decode_frames(media, frames) if frames else iter([decode_image(media)])


def painted(picture: Image.Image, blanks: Iterable[Blank]) -> Image.Image:
    """The picture in RGB, grey where the blanks lie. It may be changed in place."""
    picture = picture if picture.mode == "RGB" else picture.convert("RGB")
    for blank in blanks:
        left, top, right, bottom = (
            round(share * side) for share, side in zip(blank.box, picture.size * 2, strict=True)
        )
        picture.paste(GREY, (left, top, right, bottom))
    return picture


def fingerprint(request: Request, visual: Visual) -> bytes:
    """Equal only where the encoder gets the same pixels."""
    media, blanks = request.media[visual.media], request.blanks_of(visual)
    sources = media.location if isinstance(media.location, list) else [media.location]
    contents = [_file_state(source) if isinstance(source, str) else source for source in sources]
    shape = repr((visual.grids, visual.frames, [(blank.box, blank.frame) for blank in blanks]))
    return hashlib.sha256(pickle.dumps(contents) + shape.encode()).digest()


def _file_state(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError as error:
        raise InspectorError(f"{path} cannot be opened: {error.strerror}.") from error
    return repr((os.path.abspath(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


class Recent(Generic[T]):
    """The values used last, up to a total weight. The newest is always kept."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[bytes, tuple[T, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: bytes, weight: int, make: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._entries:
                self._entries[key] = make(), weight
            self._entries.move_to_end(key)
            while len(self._entries) > 1 and sum(each for _, each in self._entries.values()) > self._capacity:
                self._entries.popitem(last=False)
            return self._entries[key][0]

    def forget(self, key: bytes) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

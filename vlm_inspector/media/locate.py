"""From a source as a row spells it to a file or its bytes."""

import binascii
import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias
from urllib.parse import unquote, unquote_to_bytes

from vlm_inspector.media.problems import MediaError, MediaMissing
from vlm_inspector.sample import MediaKind

Pathname: TypeAlias = str | os.PathLike[str]

SUFFIXES = {
    "image": (".jpg", ".png", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".JPG", ".PNG", ".JPEG"),
    "video": (".mp4", ".webm", ".mkv", ".mov", ".avi", ".MP4", ".MOV"),
}
_REMEMBERED_FOLDERS = 20_000
_is_absolute = re.compile(r"/|[A-Za-z]:/").match


class Locator:
    """Looks in each folder in turn: for the path itself, then under `images/` or `videos/`.

    `files` gives uploads by name, and comes first. With `allowed`, any other path must lie in one of those
    folders, and one that does not is treated as if it did not exist.
    """

    def __init__(
        self,
        folders: Iterable[Pathname] = (),
        files: Mapping[str, Pathname] | None = None,
        allowed: Iterable[Pathname] | None = None,
    ) -> None:
        self.allowed = None if allowed is None else [os.path.abspath(folder) for folder in allowed]
        self._real = tuple(os.path.join(os.path.realpath(folder), "") for folder in self.allowed or ())
        self._spelled = tuple(os.path.join(folder, "") for folder in self.allowed or ())
        self.files = {name.replace("\\", "/"): os.fspath(path) for name, path in (files or {}).items()}
        self.folders = [folder for folder in dict.fromkeys(map(os.path.abspath, folders)) if self.permits(folder)]
        if not self.folders and allowed is None:
            self.folders = [os.getcwd()]
        self._places: dict[tuple[str, str], list[str]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Locator, (self.folders, self.files, self.allowed)

    def permits(self, path: str) -> bool:
        if self.allowed is None or path in self.files.values():
            return True
        # A path that leaves and comes back would tell whether the folders on its way exist.
        if ".." in path.split(os.sep) or not os.path.join(path, "").startswith(self._spelled + self._real):
            return False
        try:
            return os.path.join(os.path.realpath(path), "").startswith(self._real)
        except ValueError:
            return False

    def find(self, source: str, kind: MediaKind) -> tuple[str | bytes, str | None]:
        """The file that is used, and another that the name fits, if any."""
        if source.startswith("data:"):
            return _decode_data_url(source), None
        if source.startswith("file://"):
            source = unquote(source.removeprefix("file://").removeprefix("localhost"))
        elif "://" in source:
            raise MediaMissing("is remote and was not downloaded")
        path = source.replace("\\", "/")
        parent, slash, name = path.rpartition("/")
        if self.files and (upload := self.files.get(path) or self.files.get(name)):
            return upload, None
        places = self._places_of(parent + slash, kind)
        found = self._existing([place + name for place in places])
        if not found:
            raise MediaMissing(self._not_found(path, name, places, kind))
        return found[0], next((other for other in found[1:] if not os.path.samefile(found[0], other)), None)

    def _places_of(self, parent: str, kind: MediaKind) -> list[str]:
        """The existing folders that `parent` may mean, which many rows share."""
        places = self._places.get((parent, kind))
        if places is None:
            if len(self._places) > _REMEMBERED_FOLDERS:
                self._places.clear()
            tried = [os.path.join(folder, under, parent) for folder in self.folders for under in ("", f"{kind}s")]
            if self.allowed is not None:
                tried = [os.path.join(os.path.normpath(place), "") for place in [*tried, parent]]
            places = self._places[parent, kind] = self._existing(list(dict.fromkeys(tried)))
        return places

    def _existing(self, paths: list[str]) -> list[str]:
        try:
            return [path for path in paths if os.access(path, os.F_OK) and self.permits(path)]
        except ValueError:  # a null character or a lone surrogate
            return []

    def _not_found(self, path: str, name: str, places: list[str], kind: MediaKind) -> str:
        stem, suffixes = posixpath.splitext(name)[0], SUFFIXES[kind]
        twins = self._existing([place + stem + suffix for place in places for suffix in suffixes])
        twins += [stem + suffix for suffix in suffixes if stem + suffix in self.files]
        hint = f", but {twins[0]} exists" if twins else ""
        if self.allowed is not None or self.files:
            return f"was not found among the uploaded files{hint}"
        if twins:
            return f"was not found{hint}"
        if _is_absolute(path):
            return "was not found; an absolute path may come from another machine"
        if places and path != name:  # the row's own folder exists, so the media folder is likely right
            return f"was not found in {os.path.normpath(places[0])}"
        return f"was not found in {self.folders[0]}; set the media folder (--media-root)"


def _decode_data_url(url: str) -> bytes:
    header, _, payload = url.partition(",")
    if not header.endswith(";base64"):
        return unquote_to_bytes(payload.encode(errors="replace"))
    try:
        return binascii.a2b_base64("".join(payload.split()), strict_mode=True)
    except ValueError as error:
        raise MediaError(f"is a data URL with bad base64 ({error})") from error

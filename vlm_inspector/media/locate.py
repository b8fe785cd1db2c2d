"""From a source as a row spells it to a file or its bytes."""

import binascii
import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import TypeAlias
from unicodedata import normalize
from urllib.parse import unquote, unquote_to_bytes

from msgspec import Struct

from vlm_inspector.media.problems import MediaError, MediaMissing, MediaNotChecked
from vlm_inspector.sample import MediaKind, Remark

Pathname: TypeAlias = str | os.PathLike[str]

SUFFIXES = {
    "image": (".jpg", ".png", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".JPG", ".PNG", ".JPEG"),
    "video": (".mp4", ".webm", ".mkv", ".mov", ".avi", ".MP4", ".MOV"),
}
_REMEMBERED_FOLDERS = 20_000
_is_absolute = re.compile(r"/|[A-Za-z]:/").match


class Found(Struct, gc=False):
    location: str | bytes
    folder: str | None = None  # what to call the folder that a relative path was taken to start at
    remark: Remark | None = None


class Locator:
    """Looks in each folder in turn: for the path itself, then under `images/` or `videos/`.

    `files` gives uploads by name, and comes first. With `allowed`, any other path must lie in one of those
    folders, and one that does not is treated as if it did not exist. `trainer_folders` are where a config has its
    trainer look; a file is then found only there and only as it is spelled, and the wider search explains a miss.
    `titles` has what to call a folder whose path means nothing to the user.
    """

    def __init__(
        self,
        folders: Iterable[Pathname] = (),
        files: Mapping[str, Pathname] | None = None,
        allowed: Iterable[Pathname] | None = None,
        trainer_folders: Sequence[str] = (),
        titles: Mapping[str, str] | None = None,
    ) -> None:
        self.allowed = None if allowed is None else [os.path.abspath(folder) for folder in allowed]
        self._real = tuple(os.path.join(os.path.realpath(folder), "") for folder in self.allowed or ())
        self._spelled = tuple(os.path.join(folder, "") for folder in self.allowed or ())
        self.files = {name.replace("\\", "/"): os.fspath(path) for name, path in (files or {}).items()}
        self.folders = [folder for folder in dict.fromkeys(map(os.path.abspath, folders)) if self.permits(folder)]
        if not self.folders and allowed is None:
            self.folders = [os.getcwd()]
        self.trainer_folders, self._titles = list(dict.fromkeys(trainer_folders)), dict(titles or {})
        self._places: dict[tuple[str, str], dict[str, str | None]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Locator, (self.folders, self.files, self.allowed, self.trainer_folders, self._titles)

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

    def find(self, source: str, kind: MediaKind) -> Found:
        if source.startswith("data:"):
            return Found(_decode_data_url(source))
        if source.startswith("file://"):
            source = unquote(source.removeprefix("file://").removeprefix("localhost"))
        elif "://" in source:
            raise MediaNotChecked("is remote and was not downloaded")
        path = source.replace("\\", "/")
        if self.files and (upload := self.files.get(path) or self.files.get(path.rpartition("/")[2])):
            return Found(upload)
        written = path if os.sep == "\\" else source
        if self.trainer_folders:
            return self._as_trainer(written, path, kind)
        if found := self._search(written, kind) or self._repaired(path, kind):
            return found
        raise MediaMissing(self._not_found(path, kind))

    def _as_trainer(self, written: str, path: str, kind: MediaKind) -> Found:
        for folder in self.trainer_folders:
            if found := self._existing([self._joined(folder, written)]):
                return Found(found[0])
        looked = " or ".join(self._titles.get(folder, folder) for folder in self.trainer_folders)
        missed = "was not found" if _is_absolute(path) else f"was not found in {looked}, where the trainer looks"
        if not (elsewhere := self._search(written, kind) or self._repaired(path, kind)):
            raise MediaMissing(missed + self._twin(path, kind))
        location = str(elsewhere.location)
        if not _is_absolute(path):
            starts = [folder for folder in self.trainer_folders if location.startswith(os.path.join(folder, ""))]
            location = os.path.relpath(location, (starts or self.trainer_folders)[0])
        raise MediaMissing(f"{missed}; the path that works is {location}")

    def _search(self, path: str, kind: MediaKind) -> Found | None:
        parent, slash, name = path.rpartition("/")
        places = self._places_of(parent + slash, kind)
        if not (files := self._existing([place + name for place in places])):
            return None
        found = Found(files[0], places[files[0].removesuffix(name)])
        for other in files[1:]:
            if not os.path.samefile(files[0], other):
                found.remark = Remark("media-ambiguous", f"{path} was read from {files[0]}, but {other} fits too")
                break
        return found

    def _repaired(self, path: str, kind: MediaKind) -> Found | None:
        """Windows writes backslashes, and macOS stores an accent apart from its letter."""
        parent, slash, name = path.rpartition("/")
        for parts in product(_unicode_forms(parent + slash), _unicode_forms(name)):
            if found := self._search(working := "".join(parts), kind):
                why = "has backslashes" if working == path else "is in another Unicode form than its file's name"
                spelled = working if working == path else f"{working} ({working!a})"
                found.remark = Remark("path-repaired", f"The path {why}; the path that works is {spelled}")
                return found
        return None

    def _places_of(self, parent: str, kind: MediaKind) -> dict[str, str | None]:
        """The existing folders that `parent` may mean, which many rows share, each with where it starts."""
        places = self._places.get((parent, kind))
        if places is None:
            if len(self._places) > _REMEMBERED_FOLDERS:
                self._places.clear()
            tried: dict[str, str | None] = {}
            if _is_absolute(parent):
                tried[os.path.join(self._joined("", parent), "")] = None
            else:
                for folder, under in product(self.folders, ("", f"{kind}s")):
                    place = os.path.join(self._joined(os.path.join(folder, under), parent), "")
                    tried.setdefault(place, os.path.normpath(os.path.join(self._titles.get(folder, folder), under)))
            places = self._places[parent, kind] = {place: tried[place] for place in self._existing(list(tried))}
        return places

    def _joined(self, folder: str, path: str) -> str:
        joined = os.path.join(folder, path)
        return joined if self.allowed is None else os.path.normpath(joined)

    def _existing(self, paths: list[str]) -> list[str]:
        try:
            return [path for path in paths if os.access(path, os.F_OK) and self.permits(path)]
        except ValueError:  # a null character or a lone surrogate
            return []

    def _twin(self, path: str, kind: MediaKind) -> str:
        """A clause that names a file of the same stem, if there is one."""
        parent, slash, name = path.rpartition("/")
        names = [posixpath.splitext(name)[0] + suffix for suffix in SUFFIXES[kind]]
        twins = self._existing([place + name for place in self._places_of(parent + slash, kind) for name in names])
        twins += [name for name in names if name in self.files]
        return f", but {twins[0]} exists" if twins else ""

    def _not_found(self, path: str, kind: MediaKind) -> str:
        twin = self._twin(path, kind)
        if self.allowed is not None or self.files:
            return f"was not found among the uploaded files{twin}"
        if twin:
            return f"was not found{twin}"
        if _is_absolute(path):
            return "was not found; an absolute path may come from another machine"
        parent, slash, _ = path.rpartition("/")
        if parent and (places := self._places_of(parent + slash, kind)):  # so the media folder is likely right
            return f"was not found in {os.path.normpath(next(iter(places)))}"
        return f"was not found in {self.folders[0]}; set the media folder (--media-root)"


def _unicode_forms(text: str) -> list[str]:
    return list(dict.fromkeys([text, normalize("NFC", text), normalize("NFD", text)]))


def _decode_data_url(url: str) -> bytes:
    header, _, payload = url.partition(",")
    if not header.endswith(";base64"):
        return unquote_to_bytes(payload.encode(errors="replace"))
    try:
        return binascii.a2b_base64("".join(payload.split()), strict_mode=True)
    except ValueError as error:
        raise MediaError(f"is a data URL with bad base64 ({error})") from error

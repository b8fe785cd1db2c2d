"""What a visitor dropped, as one folder. A later drop adds to the earlier ones, and replaces only its namesakes."""

import os
import re
import shutil
from collections import defaultdict
from pathlib import Path, PurePosixPath

from msgspec import Struct

from vlm_inspector.checks.words import listed
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.unpack import Scratch, names_in_zip, unpack_zip
from vlm_inspector.inputs import has_config_name
from vlm_inspector.recipes.kit.settings import MOST_BYTES, SCRIPT_SUFFIXES
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.uploads import has_expired

MOST_ZIPS = 8
DOWNLOAD_MARK = ".vlm-inspector-download"  # in a zip of clean rows. It names their media folder

_is_for_a_trainer = re.compile(
    rb'\bmodel(_name_or_path)?"?\s*:|\b(swift|megatron)\s+(sft|rlhf|pt)\b|\b(llamafactory-cli|lmf)\s+train\b'
).search


class Upload(Struct, frozen=True):
    name: str  # with its folders, if a folder was dropped
    path: str
    drop: int = 0  # counts up, and is the same for files that came together

    @property
    def is_zip(self) -> bool:
        return self.name.lower().endswith(".zip")


class Folder:
    """Uploads side by side under their own names, with each zip unpacked among them."""

    def __init__(self, uploads: list[Upload], policy: Policy) -> None:
        self.uploads, self.scratch = uploads, Scratch()
        self.path, self._name = self.scratch.path, os.path.basename(self.scratch.path)
        self.notes: list[str] = []  # on what took the place of what
        self.unused: list[str] = []  # the paths of uploads that later ones have put out of use
        self.media_root = ""
        self._origins: dict[Path, Upload] = {}
        self._namesakes: defaultdict[str, list[Path]] = defaultdict(list)
        self._loose: dict[str, Path] = {}
        self._replaced: defaultdict[Upload, list[Path]] = defaultdict(list)
        if sum(upload.is_zip for upload in uploads) > MOST_ZIPS:
            raise InspectorError(f"An audit takes at most {MOST_ZIPS} zip files.")
        self._fill({upload: _stored(upload, policy) for upload in sorted(uploads, key=lambda each: each.drop)})
        self.configs = self._newest_configs()
        # A row finds these by their bare name, unless it might mean another file of that name.
        self.loose = {name: str(path) for name, path in self._loose.items() if self._namesakes[name] == [path]}

    def shorten(self, text: str) -> str:
        """Without this folder's path, which means nothing to the visitor."""
        if self._name not in text:
            return text
        text = text.replace(self.path + os.sep, "").replace(self.path, self._name).replace(self._name + os.sep, "")
        return re.sub(f"^{self._name}", "The upload", text).replace(self._name, "the upload")

    def dropped_singly(self) -> list[str]:
        """The files that were chosen one by one, and not as part of a folder or a zip."""
        return [str(path) for path, upload in self._origins.items() if path.name == upload.name]

    def _fill(self, stored: dict[Upload, Path]) -> None:
        downloads = [upload for upload, path in stored.items() if upload.is_zip and _is_download(path)]
        if downloads and (earlier := [upload for upload in stored if upload.drop < downloads[-1].drop]):
            self._leave_out(
                earlier, f"{downloads[-1].name} holds clean rows, so it is audited without the earlier files."
            )
            stored = {upload: path for upload, path in stored.items() if upload not in earlier}
        if gone := [upload.name for upload, path in stored.items() if not path.is_file()]:
            it, is_ = ("it", "is") if len(gone) == 1 else ("them", "are")
            raise InspectorError(f"{listed(gone)} {is_} no longer on the server. Drop {it} again.")
        for upload, path in stored.items():
            if upload.is_zip:
                self._unpack(upload, path, upload in downloads)
            else:
                self._add(upload, self._place_of(upload), path, is_loose="/" not in upload.name)
        self.notes += [f"{new.name} takes the place of {self._named(old)}." for new, old in self._replaced.items()]

    def _leave_out(self, uploads: list[Upload], why: str) -> None:
        self.unused += [upload.path for upload in uploads]
        self.notes.append(why)

    def _place_of(self, upload: Upload) -> str:
        """A loose file is a corrected copy of the one earlier file that has its name."""
        earlier = [path for path in self._namesakes.get(upload.name, []) if self._origins[path].drop < upload.drop]
        if len(earlier) > 1 and Path(self.path, upload.name) not in earlier:
            why = f"it could be any of {self._named(earlier)}. To replace one, drop it in its folder"
            self.notes.append(f"{upload.name} replaces no file, since {why}.")
        return str(earlier[0]) if len(earlier) == 1 else upload.name

    def _unpack(self, upload: Upload, path: Path, is_download: bool) -> None:
        unpacked = Scratch()  # apart, since writing over a linked file would change the upload itself
        try:
            unpack_zip(str(path), upload.name, unpacked)
        except InspectorError as error:
            why = str(error).replace(unpacked.path + os.sep, "")
            if all(other.drop <= upload.drop for other in self.uploads):
                raise InspectorError(why) from None
            return self._leave_out([upload], f"{why} It is left out.")
        if is_download and (mark := Path(unpacked.path, DOWNLOAD_MARK)).is_file():
            with mark.open("rb") as written:
                self.media_root = os.fsdecode(written.read(4096))
            mark.unlink()
        for file in sorted(Path(unpacked.path).rglob("*")):
            if file.is_file():
                name = f"{PurePosixPath(upload.name).parent}/{file.relative_to(unpacked.path).as_posix()}"
                self._add(upload, name, file, is_loose=is_download)
        return None

    def _add(self, upload: Upload, name: str, file: Path, is_loose: bool) -> None:
        target = Path(os.path.abspath(Path(self.path, name)))
        if "\0" in name or Path(self.path) not in target.parents:
            raise InspectorError(f"{name!r} is not a name that a file can have.")
        earlier = self._origins.get(target)
        try:
            if earlier and earlier.drop < upload.drop:
                self._remove(target)
                self._replaced[upload].append(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                raise InspectorError(f"Two of the files are named {self._named([target])}. Remove one.")
            _link_or_copy(file, target)
        except OSError as error:
            raise InspectorError(f"{self.shorten(name)} cannot be stored: {error.strerror}.") from None
        self._origins[target] = upload
        self._namesakes[target.name].append(target)
        if is_loose and target.parent == Path(self.path):
            self._loose[target.name] = target

    def _remove(self, path: Path) -> None:
        path.unlink()
        self._namesakes[path.name].remove(path)
        if not (upload := self._origins.pop(path)).is_zip:
            self.unused += [upload.path] * ("/" not in upload.name)  # one in a folder still gives its copy a place

    def _newest_configs(self) -> list[str]:
        configs = [path for path in self._origins if has_config_name(path.name) and self._is_config(path)]
        configs = [path for path in configs if not _is_started_by_another(path, configs)]
        last = max((self._origins[path].drop for path in configs), default=0)
        newest = [path for path in configs if self._origins[path].drop == last]
        if older := [path for path in configs if path not in newest]:
            self.notes.append(f"{self._named(newest)} takes the place of {self._named(older)}.")
            for path in older:
                self._remove(path)
        return [str(path) for path in newest]

    def _is_config(self, path: Path) -> bool:
        if len(self.uploads) == 1 and not self.uploads[0].is_zip:
            return True
        with path.open("rb") as config:
            return bool(_is_for_a_trainer(config.read(MOST_BYTES)))

    def _named(self, paths: list[Path]) -> str:
        return listed([path.relative_to(self.path).as_posix() for path in paths])


def _stored(upload: Upload, policy: Policy) -> Path:
    """An upload from before a restart is gone, not forbidden, so it gets a path at which no file is."""
    return Path(os.devnull) if has_expired(upload.path) else policy.path(upload.path)


def _is_download(path: Path) -> bool:
    return DOWNLOAD_MARK in (names_in_zip(str(path)) or [])


def _is_started_by_another(config: Path, configs: list[Path]) -> bool:
    """A script and the YAML that it names are one config."""
    scripts = [path for path in configs if path.suffix.lower() in SCRIPT_SUFFIXES]
    if len(scripts) != 1 or scripts[0] == config:
        return False
    with scripts[0].open("rb") as script:
        return os.fsencode(config.name) in script.read(MOST_BYTES)


def _link_or_copy(file: Path, target: Path) -> None:
    try:
        os.link(file, target)
    except OSError:  # another file system
        shutil.copyfile(file, target)

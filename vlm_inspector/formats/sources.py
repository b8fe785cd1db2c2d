"""From what the user names (a file, folder, glob, zip, index or Hub id) to the files that hold rows."""

import glob
import os

from msgspec import Struct, structs

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import hub
from vlm_inspector.formats.containers import HEAD_BYTES, open_container
from vlm_inspector.formats.containers.base import Container, NotDataError
from vlm_inspector.formats.containers.frames import open_frame, refuse_other_object, whole_object
from vlm_inspector.formats.containers.tar import Tar
from vlm_inspector.formats.folders import PACKED, READABLE, Listing, is_data_name, why_unread
from vlm_inspector.formats.indexes import Entry, Index, Selection, read_field_map, read_index
from vlm_inspector.formats.layouts import Reading
from vlm_inspector.formats.unpack import COMPRESSED, Scratch, decompress, names_in_zip, unpack_zip
from vlm_inspector.media import Locator
from vlm_inspector.media.headers import numeric_order
from vlm_inspector.media.locate import Found, Pathname
from vlm_inspector.media.problems import MediaError
from vlm_inspector.outputs.record import earlier_outputs
from vlm_inspector.sample import Remark


class Shard(Struct):
    """One file of a dataset, and all that is needed to read it."""

    name: str | None
    container: Container
    reading: Reading
    locator: Locator
    entry: Entry | None = None
    scratch: Scratch | None = None  # holds its media
    path: str = ""  # the file itself, which the container may read from an unpacked copy


class Sources:
    def __init__(self, given: Locator, media_root: str | None, reading: Reading, container: str | None) -> None:
        self.parts: list[Shard] = []
        self.paths: list[str] = []
        self.unread_paths: list[str] = []
        self.remarks: list[Remark] = []
        self.indexes: dict[str, Index] = {}
        self.read_as: Entry | None = None  # how a config has files read that it does not list
        self._given = given
        self._media_root, self._reading, self._container = media_root, reading, container
        self._added: set[str] = set()
        self._locators: dict[tuple[str, int, str | None], Locator] = {}
        self._scratches: list[Scratch] = []
        self._zip: tuple[Scratch, str] | None = None

    def add(self, source: str) -> None:
        path, confined = os.path.abspath(source), self._given.allowed is not None
        if not confined:
            path = os.path.abspath(os.path.expanduser(source))
        if self._exists(path):
            self._add_path(path)
        elif "://" in source and not source.startswith("hf://"):
            raise InspectorError(f"{source} is remote and was not downloaded.")
        elif matches := self._matches(path):
            self._add_matches(matches, path, source)
        elif not confined and hub.is_hub_id(source) and not source.lower().endswith((*READABLE, *PACKED, ".zip")):
            self._add_files(hub.download(source), [], source)
        else:
            raise InspectorError(f"{source} was not found{' among the files that may be opened' * confined}.")

    def add_selection(self, selection: Selection) -> None:
        self.remarks += selection.remarks
        failures = []
        for entry in selection.entries:
            try:
                self._add_path(self._listed(entry.file, os.path.dirname(entry.file)), entry)
            except InspectorError as error:
                failures.append(error)
                self.remarks.append(_skipped(entry, error))
        if failures and not self.parts:
            raise failures[0]

    def _exists(self, path: str) -> bool:
        return self._given.permits(path) and os.path.exists(path)

    def _matches(self, pattern: str) -> list[str]:
        if not glob.has_magic(pattern) or "\0" in pattern or not self._given.permits(pattern):
            return []
        found = glob.glob(pattern, recursive=self._given.allowed is None)
        return [path.rstrip(os.sep) for path in found if self._given.permits(os.path.dirname(path))]

    def _add_matches(self, matches: list[str], pattern: str, name: str) -> None:
        """If none looks like data, the user knows better."""
        listing = Listing(matches, self._given, self._name)
        files = listing.files or [path for path in matches if self._exists(path) and os.path.isfile(path)]
        while glob.has_magic(pattern := os.path.dirname(pattern)):  # glob passes over these in silence
            closed = [path for path in self._matches(pattern) if self._is_closed(path)]
            listing.unread += Listing(closed, self._given, self._name).unread
        self._add_files(files, listing.unread, name)

    def _is_closed(self, path: str) -> bool:
        return not self._exists(path) or (os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK))

    def _add_path(self, path: str, entry: Entry | None = None, base: str | None = None) -> None:
        if os.path.isdir(path):
            self._add_folder(path, self._name(path), entry, base)
        else:
            self._add_file(path, entry, base)

    def _add_folder(self, folder: str, name: str, entry: Entry | None = None, base: str | None = None) -> None:
        listing = Listing([folder], self._given, self._name)
        self._add_files(listing.files, listing.unread, name, entry, base)

    def _add_files(
        self, paths: list[str], unread: list[str], name: str, entry: Entry | None = None, base: str | None = None
    ) -> None:
        """An index among them speaks for the files that it lists. A file that plainly holds no rows is passed over."""
        before, others = len(self.parts), []
        paths = paths if entry else self._without_outputs(paths)  # a trainer reads all of an entry's folder
        for path in sorted(paths, key=lambda path: (not self._is_index(path), numeric_order(path))):
            try:
                if (entry or path not in self._added) and not _is_zip_of_media(path):
                    self._add_file(path, entry, base)
            except NotDataError as error:
                others.append(str(error))
            except InspectorError as error:
                unread.append(str(error))
                self.unread_paths.append(path)
        if len(self.parts) == before:
            refusal = InspectorError if unread else NotDataError
            raise refusal(f"{name} holds no dataset. {' '.join((unread or others)[:3])}".strip())
        self.remarks += [Remark("entry-skipped", why) for why in unread]

    def _without_outputs(self, paths: list[str]) -> list[str]:
        outputs = set(earlier_outputs(paths))
        if outputs:
            names = ", ".join(map(self._name, sorted(outputs)[:5]))
            names += f" and {len(outputs) - 5:,} more" if len(outputs) > 5 else ""
            self.remarks.append(Remark("output-passed-over", f"VLM Inspector's own outputs were not read: {names}"))
        return [path for path in paths if path not in outputs]

    def _is_index(self, path: str) -> bool:
        try:
            return path.endswith(".json") and read_index(self._head(path)) is not None
        except InspectorError:
            return False

    def _add_file(self, path: str, entry: Entry | None, base: str | None) -> None:
        name, stored, head = self._name(path), path, self._head(path)
        if (why := why_unread(path)) and not head.startswith((b"{", b"[")):
            raise InspectorError(f"{name} {why}.")
        if head.startswith(b"PK\x03\x04"):
            return self._add_zip(path)
        if head.startswith(COMPRESSED):
            self._scratches.append(Scratch())
            stored = decompress(path, name, head, self._scratches[-1])
            head = self._head(stored)
        reading = self._reading
        if (configured := entry or self.read_as) and configured.reading:
            reading = structs.replace(
                configured.reading, columns=configured.reading.columns | reading.columns, prompt=reading.prompt
            )
        whole = whole_object(stored, name, head)
        container: Container | None = open_frame(stored, whole, reading) if whole else None
        if not container:
            if whole and not entry and (index := read_index(head)):
                return self._add_index(path, index)
            if whole is not None and not reading.layout:
                refuse_other_object(name, whole, reading)
            container = open_container(stored, name, head, reading, self._container)
        if isinstance(container, Tar):
            container.field_map = read_field_map(path, self._given, self.remarks)
        self.paths.append(path)
        self._added.add(path)
        place = os.path.dirname(path), id(entry), base  # the shards of a folder share what their locator remembers
        locator = self._locators[place] = self._locators.get(place) or self._locator(place[0], entry, base)
        self.parts.append(Shard(name, container, reading, locator, entry, self._zip[0] if self._zip else None, path))
        return None

    def _add_zip(self, path: str) -> None:
        name, given = self._name(path), self._given
        if self._zip:
            raise InspectorError(f"{name} is a zip inside a zip.")
        scratch = Scratch()
        unpack_zip(path, name, scratch)
        self.paths.append(path)
        self._zip = scratch, path
        if given.allowed is not None:
            self._given = Locator((), given.files, [*given.allowed, scratch.path])
        try:
            self._add_folder(scratch.path, name)
        finally:
            self._zip, self._given = None, given

    def _add_index(self, path: str, index: Index) -> None:
        before, folder = len(self.parts), os.path.dirname(path)
        remarks = list(index.remarks)
        for entry in index.entries:
            try:
                self._add_path(self._listed(entry.file, folder), entry, folder)
            except InspectorError as error:
                remarks.append(_skipped(entry, error))
        if len(self.parts) == before:
            causes = " ".join(remark.message.rstrip(".") + "." for remark in remarks[:3])
            raise InspectorError(f"{self._name(path)} lists no file that can be read. {causes}")
        self.remarks += remarks
        self.paths.append(path)
        self.indexes[path] = index

    def _listed(self, file: str, folder: str) -> str:
        """A listed file is looked for as media are, but beside its index first."""
        search = Locator([folder, *self._locator(folder).folders], self._given.files, self._given.allowed)
        try:
            found = search.find(file, "image")
        except MediaError:
            found = Found(b"")
        if isinstance(found.location, bytes):
            raise InspectorError(f"{file} was not found.")
        if found.remark and found.remark.code == "path-repaired":
            self.remarks.append(found.remark)
        return os.path.abspath(found.location)

    def _locator(self, folder: str, entry: Entry | None = None, base: str | None = None) -> Locator:
        entry = entry or self.read_as
        root = entry.root if entry else None
        homes = [home for start in filter(None, (base, folder)) for home in self._with_parents(start)]
        first = [self._media_root] if self._media_root else []
        if self._given.allowed is None:
            first += filter(None, [os.environ.get("ROOT_IMAGE_DIR")])
            homes.append(os.getcwd())
        roots = [os.path.join(home, root.replace("\\", "/")) for home in first + homes] if root else []
        trainers = entry.trainer_folders if entry else ()
        if trainers and self._media_root:
            trainers = (self._media_root, *trainers)
        folders = [*trainers, *first, *filter(os.path.isdir, roots), *homes]
        is_shown = self._given.allowed is None and not self._zip
        titles = {} if is_shown else {each: self._name(os.path.join(each, "")) or "." for each in folders}
        return Locator(folders, self._given.files, self._given.allowed, trainers, titles)

    def _with_parents(self, folder: str) -> list[str]:
        folders = [folder, os.path.dirname(folder), os.path.dirname(os.path.dirname(folder))]
        if not self._zip:
            return folders
        inside = self._zip[0].path
        return [*(each for each in folders if each.startswith(inside)), inside, os.path.dirname(self._zip[1])]

    def _name(self, path: str) -> str:
        if self._zip and path.startswith(self._zip[0].path):
            path = self._zip[1] + path.removeprefix(self._zip[0].path)
        for folder in [os.getcwd()] if self._given.allowed is None else self._given.allowed:
            if path.startswith(os.path.join(folder, "")):
                return os.path.relpath(path, folder)
        return path if self._given.allowed is None else os.path.basename(path)

    def _head(self, path: str) -> bytes:
        if not os.path.isfile(path):
            raise InspectorError(f"{self._name(path)} is not a regular file.")
        try:
            with open(path, "rb") as file:
                return file.read(HEAD_BYTES)
        except OSError as error:
            raise InspectorError(f"{self._name(path)} cannot be opened: {error.strerror}.") from error


def _skipped(entry: Entry, error: InspectorError) -> Remark:
    return Remark("entry-skipped", f"{entry.name!r} was not read: {error}")


def _is_zip_of_media(path: str) -> bool:
    names = names_in_zip(path) if path.lower().endswith(".zip") and os.path.isfile(path) else None
    return names is not None and not any(map(is_data_name, names))


def checked_media_root(media_root: Pathname | None, given: Locator) -> str | None:
    if not media_root:
        return None
    folder = os.path.abspath(media_root if given.allowed is not None else os.path.expanduser(media_root))
    if not (given.permits(folder) and os.path.isdir(folder)):
        raise InspectorError(f"The media folder {os.fspath(media_root)} was not found.")
    return folder

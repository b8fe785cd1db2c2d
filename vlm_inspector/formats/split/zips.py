"""Zips that open as their source did: the rows in their old places, among their media."""

import os
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.dataset import Dataset
from vlm_inspector.formats.media_files import media_files
from vlm_inspector.formats.split.indexes import rewritten
from vlm_inspector.formats.split.rows import DataFile, RowSet, common_folder, data_files, sides
from vlm_inspector.outputs.record import RECORD_NAME, Role, Written, earlier_outputs, hash_of


class _Zip:
    def __init__(self, archive: zipfile.ZipFile, draft: Path) -> None:
        self._archive, self._draft = archive, draft
        self.written: dict[str, Written] = {}

    @contextmanager
    def open(self, name: str, role: Role) -> Iterator[BinaryIO]:
        if name in self.written:
            raise InspectorError(f"Two files of the zip would be named {name}. Rename the dataset's.")
        with self._draft.open("wb") as file:
            yield file
        self._archive.write(self._draft, name, zipfile.ZIP_DEFLATED, compresslevel=1)
        self.written[name] = Written(name, hash_of(self._draft), role)

    def copy(self, paths: Sequence[str], root: str) -> None:
        """Not compressed, since media are already."""
        for path in paths:
            if (name := _name_in(root, path)) not in self.written:
                self._archive.write(path, name)


@contextmanager
def _zipping(file: BinaryIO) -> Iterator[_Zip]:
    try:
        with (
            TemporaryDirectory(prefix="vlm-inspector-") as folder,
            zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
        ):
            yield _Zip(archive, Path(folder, "member"))
    except UnicodeEncodeError as error:
        raise InspectorError(f"A zip cannot hold {error.object}, whose name is not UTF-8.") from None


def is_within(folder: str, path: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def write_zip(file: BinaryIO, side: RowSet, dataset: Dataset, root: str, files: Sequence[DataFile]) -> None:
    """One side of the zip that was unpacked into `root`. Removed rows take only their own media."""
    others = _other_files(root, dataset, files)
    if side.is_removed:
        named = _media_of_removed(files, side)
        others = [path for path in others if path in named or os.path.dirname(path) in named or ".nv-meta" in path]
    with _zipping(file) as archive:
        for each in files:
            with archive.open(_name_in(root, each.path), "clean") as member:
                each.write(member, side, each.name)
        for path, index in dataset.sources.indexes.items():
            if is_within(root, path):
                with archive.open(_name_in(root, path), "clean") as member:
                    member.write(rewritten(path, index, files, side))
        archive.copy(others, root)


def write_download(
    file: BinaryIO, dataset: Dataset, removed: Collection[int], reasons: Path, notes: Mapping[str, bytes] | None = None
) -> None:
    """Both sides and the reasons in one zip, whose record has the next audit read only the clean rows.

    Media that were uploaded or zipped come along. `notes` are further members, by name.
    """
    files, indexes = data_files(dataset, ()), dataset.sources.indexes
    scratch = files[0].parts[0].scratch
    is_bundle = scratch is not None and all(is_within(scratch.path, each.path) for each in files)
    root = scratch.path if scratch and is_bundle else common_folder(each.path for each in files)
    kept, dropped = sides(removed)
    with _zipping(file) as archive:
        for each in files:
            names = _name_in(root, each.path), f"clean.removed/{_name_in(root, each.path)}"
            if len(files) == 1 and not each.parts[0].entry:
                names = f"{names[0].removesuffix(each.name)}clean{each.suffix}", f"clean.removed{each.suffix}"
            with archive.open(names[0], "clean") as member:
                each.write(member, kept, names[0])
            with archive.open(names[1], "removed") as member:
                each.write(member, dropped, names[1])
        for path, index in indexes.items():
            stays = is_bundle and is_within(root, path)
            place = None if stays else lambda each: _name_in(root, each.path)
            with archive.open(_name_in(root, path) if stays else os.path.basename(path), "clean") as member:
                member.write(rewritten(path, index, files, kept, place, whole_roots=not stays))
        with archive.open("clean.reasons.jsonl", "report") as member, reasons.open("rb") as lines:
            member.writelines(lines)
        for name, content in (notes or {}).items():
            with archive.open(name, "report") as member:
                member.write(content)
        archive.copy(_other_files(root, dataset, files) if is_bundle else [], root)
        with archive.open(RECORD_NAME, "report") as member:
            member.writelines(each.line() for each in archive.written.values())


def _other_files(root: str, dataset: Dataset, files: Sequence[DataFile]) -> list[str]:
    paths = sorted(
        os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names if name != RECORD_NAME
    )
    left_out = {*(each.path for each in files), *dataset.sources.indexes, *earlier_outputs(paths)}
    return [path for path in paths if path not in left_out]


def _media_of_removed(files: Sequence[DataFile], side: RowSet) -> set[str]:
    named: set[str] = set()
    for each in files:
        for _, chunk, rows in each.removed_in_chunks(side):
            samples = list(chunk.samples(measured=False))
            named.update(media_files((samples[row] for row in rows), chunk.part.locator))
    return named


def _name_in(root: str, path: str) -> str:
    return Path(path).relative_to(root).as_posix()

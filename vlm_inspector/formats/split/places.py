"""Where the kept and the removed rows go. Files stay apart, under their own names."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.dataset import Dataset
from vlm_inspector.formats.indexes import Index
from vlm_inspector.formats.split.indexes import indexes_of_config, rewritten
from vlm_inspector.formats.split.rows import DataFile, RowSet, common_folder, data_files, format_named, sides, suffix_of
from vlm_inspector.formats.split.zips import is_within, write_zip
from vlm_inspector.formats.unpack import Scratch
from vlm_inspector.outputs import Writer

_FORMATS = (".json", ".jsonl", ".csv", ".tsv", ".parquet", ".arrow", ".tar", ".zip")


class _Output(NamedTuple):
    kept: Path
    removed: Path
    source: str
    write: Callable[[BinaryIO, RowSet], object]


class Split:
    """For clean.jsonl: one file becomes it and clean.removed.jsonl, and several go into clean/ and clean.removed/.

    A name that cannot be met is refused here, before any row is checked.
    """

    def __init__(self, dataset: Dataset, path: Path, ignore: Collection[str] = ()) -> None:
        self._dataset, self._files = dataset, data_files(dataset, ignore)
        self._path = path = path if path.name not in ("", "..") else path.resolve()
        if not (path.name and self._files):
            raise InspectorError(f"No clean rows can be written to {path}.")
        suffix = "" if os.path.isdir(path) else suffix_of(path.name)
        stem = path.name.removesuffix(suffix)
        self._removed_path = path.with_name(f"{stem}.removed{suffix}")
        self._folders = path.with_name(stem), path.with_name(f"{stem}.removed")
        self.reasons = path.with_name(f"{stem}.reasons.jsonl")
        self._zips: dict[Scratch, list[DataFile]] = defaultdict(list)
        self._loose: list[DataFile] = []
        for file in self._files:
            scratch = file.parts[0].scratch
            (self._zips[scratch] if scratch and is_within(scratch.path, file.path) else self._loose).append(file)
        self.folder: Path | None = None  # of the kept rows, if they have one
        self._outputs = self._plan(suffix)
        self.rows_unread = sum(file.rows_unread for file in self._files)

    @property
    def paths(self) -> list[Path]:
        return [each.kept for each in self._outputs] + [each.removed for each in self._outputs]

    @property
    def leaves_media_behind(self) -> bool:
        """Whether a relative path in a row now starts elsewhere."""
        return any(
            Path(each.source).resolve().parent != each.kept.resolve().parent
            for each in self._outputs
            if each.source and format_named(each.kept.name) not in (".zip", ".tar")
        )

    def other_data(self) -> list[Path]:
        """Files of rows in the kept rows' folder that are none of this split's, such as an earlier run's."""
        own = set(self.paths)
        found = self.folder.rglob("*") if self.folder else ()
        return sorted(path for path in found if format_named(path.name) in _FORMATS and path not in own)

    def write(self, writer: Writer, removed: Collection[int]) -> None:
        kept, dropped = sides(removed)
        for output in self._outputs:
            with writer.open(output.kept, "clean", output.source or None, self._path.parent) as file:
                output.write(file, kept)
            with writer.open(output.removed, "removed", None, self._path.parent) as file:
                output.write(file, dropped)

    def _plan(self, suffix: str) -> list[_Output]:
        path, first = self._path, self._files[0]
        indexes = {
            place: index
            for place, index in self._dataset.sources.indexes.items()
            if not any(is_within(scratch.path, place) for scratch in self._zips)
        }
        if suffix.lower() == ".zip" and len(self._zips) == 1 and not self._loose:
            return [self._zip(next(iter(self._zips)), path, self._removed_path)]
        if suffix and len(self._files) == 1 and not self._dataset.sources.indexes:
            self._check_format(first)
            return [_Output(path, self._removed_path, first.path, partial(first.write, name=path.name, converted=True))]
        if suffix and self._zips:
            raise InspectorError(f"The clean rows of a zip cannot be {path.name}. Name a .zip, or a folder.")
        if suffix and not (indexes and suffix.lower() == ".json"):
            for file in self._loose:
                self._check_format(file)
        return self._in_folders(indexes or indexes_of_config(self._dataset))

    def _check_format(self, file: DataFile) -> None:
        wanted = format_named(self._path.name)
        if wanted not in file.formats and (wanted in _FORMATS or wanted != format_named(file.name)):
            raise InspectorError(
                f"Rows are copied unchanged, so those of {file.name} cannot be {self._path.name}. "
                f"End the name in {' or '.join(file.formats)}, or name a folder."
            )

    def _in_folders(self, indexes: dict[str, Index]) -> list[_Output]:
        self.folder = self._folders[0]
        for folder in self._folders:
            if os.path.lexists(folder) and not os.path.isdir(folder):
                raise InspectorError(f"The dataset's files would go into {folder}/, but that is a file.")
        root = common_folder([*(file.path for file in self._loose), *(scratch.origin for scratch in self._zips)])
        names = {file: os.path.relpath(file.path, root) if file.path else file.name for file in self._loose}
        outputs = [
            _Output(*self._both(name), file.path, partial(file.write, name=name)) for file, name in names.items()
        ]
        outputs += [self._zip(each, *self._both(os.path.relpath(each.origin, root))) for each in self._zips]
        for path, index in indexes.items():
            places = self._both(os.path.relpath(path, common_folder(indexes)))
            # LLaMA-Factory finds its index only by its name.
            may_take_name = index.file_key == "annotation" or self._path.name == os.path.basename(path)
            if len(indexes) == 1 and self._path.suffix.lower() == ".json" and may_take_name:
                places = self._path, self._removed_path
            outputs.append(_Output(*places, path, partial(self._write_index, path, index, names, places)))
        return outputs

    def _both(self, name: str) -> tuple[Path, Path]:
        return self._folders[0] / name, self._folders[1] / name

    def _zip(self, scratch: Scratch, kept: Path, removed: Path) -> _Output:
        write = partial(write_zip, dataset=self._dataset, root=scratch.path, files=self._zips[scratch])
        return _Output(kept, removed, scratch.origin, write)

    def _write_index(
        self,
        path: str,
        index: Index,
        names: dict[DataFile, str],
        places: tuple[Path, Path],
        file: BinaryIO,
        side: RowSet,
    ) -> None:
        def place(each: DataFile) -> str:
            """InternVL's paths start at the trainer's working folder, and LLaMA-Factory's at the index."""
            whole = os.path.abspath(self._folders[side.is_removed] / names[each])
            return whole if index.file_key == "annotation" else os.path.relpath(whole, places[side.is_removed].parent)

        file.write(rewritten(path, index, self._loose, side, place, whole_roots=True))

"""A config file's values, and the files that they name."""

import glob
import json
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from vlm_inspector.errors import InspectorError, require
from vlm_inspector.formats.indexes import Entry, Selection
from vlm_inspector.media import Locator
from vlm_inspector.sample import Remark

MOST_BYTES = 1_000_000
SCRIPT_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch")
_GIVE = "Give the trainer's YAML, its args.json, or the .sh script that starts it."


class NotModelled(InspectorError):
    """The config may be sound, but no built-in recipe does what it asks for."""


class NoLocalDataset(InspectorError):
    """The config's rows are remote, or it names none."""


def one_for_two(first: str, second: str) -> str:
    return (
        f"{first} and {second} are different paths, but there is one {os.path.basename(second)}, so the other is "
        "missing. Give each in its own folder."
    )


class Config:
    """The recipe and its options serve even where the datasets are not at hand, so those fail only when asked for."""

    def __init__(
        self,
        settings: "Settings",
        recipe: str,
        options: dict[str, object],
        select: Callable[[], Selection],
        usual: Entry,
    ) -> None:
        self.recipe, self.options, self._usual = recipe, options, usual
        self.notes = settings.notes  # what was assumed or left out, to be shown to the user
        self.files = settings.files
        self.remarks: list[Remark] = []  # about the run as a whole
        self._datasets: Selection | InspectorError
        try:
            self._datasets = select()
        except InspectorError as error:
            self._datasets = error

    @property
    def datasets(self) -> Selection:
        """A source for `open_dataset`."""
        if isinstance(self._datasets, InspectorError):
            raise self._datasets
        return self._datasets

    def entry_for(self, source: object) -> Entry:
        """How the trainer would read a dataset that is named in place of the config's."""
        entries = self._datasets.entries if isinstance(self._datasets, Selection) else []
        path = os.path.realpath(source) if isinstance(source, str | os.PathLike) else None
        return next((entry for entry in entries if os.path.realpath(entry.file) == path), self._usual)


class Settings:
    def __init__(
        self,
        path: str | os.PathLike[str],
        allowed: Sequence[str | os.PathLike[str]] | None,
        uploaded: Path | None = None,
    ) -> None:
        """`uploaded` is the folder of the upload that the config came in."""
        self._asked: dict[Path, tuple[str, bool]] = {}  # the name that led to each file, and whether it was exact
        self._uploaded, self._repairs = uploaded, list[Remark]()
        self.path, self.allowed = Path(os.path.abspath(os.path.expanduser(path))), allowed
        self.notes: list[str] = []
        self.files: list[str] = []  # those that were read
        self._permits = Locator(allowed=allowed).permits
        if not (self._is_allowed(self.path) and os.path.isfile(self.path)):
            raise InspectorError(f"The config {path} is not a file{self._where}. Check its path.")
        self.outer_environment = dict(os.environ) if allowed is None else {}
        # What only a script tells: "swift sft", "megatron rlhf" or the like; what it exports; where it changes to.
        self.command: str | None = None
        self.environment: dict[str, str] = {}
        self.working_folder: Path | None = None
        self.values = self._script_values() if self._is_script() else self.mapping_in(self.path)

    def not_modelled(self, what: str) -> NotModelled:
        where = "" if self.allowed is None else " on your own machine"
        remedy = f"To have the trainer itself encode the rows, run{where} with --trainer-python PATH (its Python)."
        return NotModelled(f"{self.path.name}: {what} {remedy}")

    def error(self, message: str) -> InspectorError:
        return InspectorError(f"{self.path.name}: {message}")

    def plain(self, key: str, value: object) -> object:
        if isinstance(value, list | dict | set):
            raise self.error(f"{key} must be one value, not {reprlib.repr(value)}.")
        return value

    def text(self, key: str) -> str | None:
        value = self.plain(key, self.values.get(key))
        return None if value is None else str(value)

    def texts(self, key: str) -> list[str]:
        """A setting that holds one value or a list."""
        value = self.values.get(key)
        return [str(self.plain(key, each)) for each in (value if isinstance(value, list) else [value]) if each]

    def given(self, names: Iterable[str]) -> dict[str, object]:
        return {name: self.plain(name, self.values[name]) for name in names if self.values.get(name) is not None}

    def whole_number(self, key: str) -> int | None:
        text = self.text(key)
        if text is not None and not (text.isdecimal() and len(text) < 20):
            raise self.error(f"{key} must be a whole number, not {text!r}.")
        return None if text is None else int(text)

    def refuse(self, harmless: Mapping[str, Sequence[object]], values: Mapping[str, object] | None = None) -> None:
        """Name every setting of these that is set to anything but its harmless values."""
        values = self.values if values is None else values
        named = [
            f"{key}: {reprlib.repr(value)}"
            for key, choices in harmless.items()
            if (value := values.get(key)) not in (None, "", [], {}) and _spelled(value) not in map(_spelled, choices)
        ]
        if named:
            raise self.not_modelled(f"The recipe does not model {'; '.join(named)}.")

    def find(self, name: str, folder: Path | None = None) -> Path | None:
        """A relative path starts where the trainer runs: in `folder`, or where the script goes; failing those, here,
        in the config's folder, or in one above that.
        """
        start = self._start_of(name, folder)
        return start and _joined(start, name)

    def files_matching(self, pattern: str, folder: Path | None) -> list[str]:
        """As a shell expands it, where only the last part is a pattern."""
        parent, last = os.path.split(pattern)
        for start in self._starts(folder):
            if self._is_allowed(place := _joined(start, parent)) and (names := glob.glob(last, root_dir=place)):
                return [os.path.join(parent, name) for name in sorted(names)]
        return []

    def working_folders(self, name: str | None) -> list[Path]:
        """Where the trainer may run, to judge by a path of the config. A relative one that is found settles it."""
        is_relative = name and not os.path.isabs(os.path.expanduser(name))
        start = self.working_folder or (self._start_of(name, None) if name and is_relative else None)
        return [start] if start else [*self._here, self.path.parent]

    def media_folders(self, media_dir: str | None, anchor: str | None) -> tuple[str, ...]:
        """Both trainers look in their media folder and in their working folder."""
        working = self.working_folders(anchor)
        named = [_joined(start, media_dir) for start in working] if media_dir else []
        return tuple(map(str, [*named, *working]))

    def require(self, key: str, name: str, folder: Path | None = None) -> Path:
        """Also tries beside the config, as when files are copied from another machine. An upload's files come first."""
        exact = self.find(name, folder)
        is_settled = exact and (not self._uploaded or exact.is_relative_to(self._uploaded))
        if not (path := exact if is_settled else self._beside(name) or exact):
            if self._uploaded:
                raise self.error(f"{key} needs {name}, which is not among the uploaded files. Add it to the upload.")
            start = folder or self.working_folder or "the config's folder or one above"
            remedy = "Correct the path, or start where the trainer does."
            raise self.error(f"{key} needs {name}, which was not found{self._where} from {start}. {remedy}")
        first, was_exact = self._asked.setdefault(path, (name, path == exact))
        if os.path.normpath(first) != os.path.normpath(name) and not (was_exact and path == exact):
            raise self.error(one_for_two(first, name))
        if self._uploaded and not is_settled:  # a browser does not tell where its files were
            used = "this machine's copy is used" if path == exact else f"the uploaded {path} is used"
            self.notes.append(f"For {name}, {used}.")
        elif not is_settled:
            used = f"{name} was not found, so the {path.name} beside the config is used."
            self._repairs.append(Remark("path-repaired", f"{used} The path that works is {path}"))
        return path

    def _beside(self, name: str) -> Path | None:
        """The bare name or, in an upload, the longest end of the path."""
        parts = [part for part in Path(os.path.normpath(name)).parts if part not in (os.sep, os.pardir)]
        ends = [parts[at:] for at in range(len(parts))]
        starts = self._parents if self._uploaded else [self.path.parent]
        paths = [start.joinpath(*end) for end in (ends if self._uploaded else ends[-1:]) for start in starts]
        return next((path for path in paths if self.find(str(path))), None)

    def selection(self, entries: list[Entry], remote: Sequence[str]) -> Selection:
        if not entries:
            fault = f"It names no local dataset, only {', '.join(remote)}." if remote else "It names no dataset."
            name = self.path.name
            raise NoLocalDataset(f"{name}: {fault} Name a local file of rows too: audit ROWS --config {name}")
        skipped = [
            Remark("entry-skipped", f"{name!r} is not a local dataset, and was not downloaded") for name in remote
        ]
        return Selection(entries, self._repairs + skipped)

    def wholly_allowed(self, folder: Path) -> Path:
        """For a folder that others will read: none of its links may lead out."""
        if self.allowed is not None and not all(map(self._is_allowed, [*folder.glob("*"), *folder.glob("llm/*")])):
            raise self.error(f"{folder} holds a link that leads out of the allowed folders. Copy the file in.")
        return folder

    def content_of(self, path: Path) -> bytes:
        self.files.append(str(path))
        try:
            if path.stat().st_size > MOST_BYTES or not path.is_file():
                raise InspectorError(
                    f"{path.name} is not a config: it is no file of at most {MOST_BYTES:,} bytes. {_GIVE}"
                )
            return path.read_bytes()
        except OSError as error:
            raise InspectorError(f"{path.name} cannot be read: {error.strerror}.") from None

    def mapping_in(self, path: Path) -> dict[str, Any]:
        content = self.content_of(path)
        try:
            values = json.loads(content) if path.suffix.lower() == ".json" else yaml.safe_load(content)
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            raise InspectorError(f"{path.name} cannot be read: {' '.join(str(error).split())}") from None
        if not isinstance(values, dict):
            raise InspectorError(f"{path.name} is not a config: it holds no keys with values. {_GIVE}")
        return values

    def _is_script(self) -> bool:
        suffix = self.path.suffix.lower()
        return suffix in SCRIPT_SUFFIXES or (not suffix and self.content_of(self.path).startswith(b"#!"))

    def _script_values(self) -> dict[str, Any]:
        require("tree_sitter_bash", "Reading a script", "tree-sitter tree-sitter-bash")
        from vlm_inspector.recipes.kit.scripts.training import training_in

        training = training_in(self)
        self.command, self.environment, self.working_folder = training.command, training.environment, training.folder
        for name in training.unset:
            self.outer_environment.pop(name, None)
        return training.values

    @property
    def _here(self) -> list[Path]:
        return [Path.cwd()] if self.allowed is None and not self._uploaded else []

    @property
    def _parents(self) -> list[Path]:
        return [each for each in self.path.parents if not self._uploaded or each.is_relative_to(self._uploaded)]

    def _starts(self, folder: Path | None) -> list[Path]:
        return [known] if (known := folder or self.working_folder) else [*self._here, *self._parents]

    def _start_of(self, name: str, folder: Path | None) -> Path | None:
        for start in self._starts(folder):
            if self._is_allowed(path := _joined(start, name)) and os.path.exists(path):
                return start
        return None

    @property
    def _where(self) -> str:
        return "" if self.allowed is None else " within the allowed folders"

    def _is_allowed(self, path: Path) -> bool:
        return self._permits(str(path))


def _joined(start: Path, name: str) -> Path:
    return Path(os.path.normpath(start / os.path.expanduser(name)))


def _spelled(value: object) -> str:
    """Trainers take true and "True" alike."""
    return reprlib.repr(value).strip("'").lower()

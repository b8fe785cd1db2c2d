"""From what a visitor dropped or typed to a dataset, and to the recipe that a trainer's config sets."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import OPENING_RECIPE
from vlm_inspector.formats import Dataset
from vlm_inspector.formats.unpack import Scratch, unpack_zip
from vlm_inspector.inputs import has_config_name, open_data, open_inputs, told_apart
from vlm_inspector.recipes import recipe_class
from vlm_inspector.recipes.kit.settings import MOST_BYTES, SCRIPT_SUFFIXES
from vlm_inspector.recipes.options import describe
from vlm_inspector.ui.namesakes import check_one_path_each
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.compare.tab import RecipeChoice

MOST_UPLOADS, MOST_ZIPS = 5_000, 8

_is_for_a_trainer = re.compile(
    rb'\bmodel(_name_or_path)?"?\s*:|\b(swift|megatron)\s+(sft|rlhf|pt)\b|\b(llamafactory-cli|lmf)\s+train\b'
).search


class Upload(Struct, frozen=True):
    name: str  # with its folders, if a folder was dropped
    path: str


class Source(Struct):
    """Uploads, or else paths on the server."""

    uploads: Annotated[list[Upload], Meta(max_length=MOST_UPLOADS)] = []
    path: str = ""  # of a dataset, or of a config
    config: str = ""
    media_root: str = ""
    format: str = ""
    columns: dict[str, str] = {}


def choice_of(recipe: str, options: Mapping[str, object]) -> RecipeChoice:
    """Without the options that are at their defaults, as the header holds them."""
    usual = describe(recipe_class(recipe).options_type)
    return RecipeChoice(recipe, {name: value for name, value in options.items() if value != usual[name].default})


def opening(
    file: str | None, config: Path | None, media_root: Path | None, recipe: str | None, options: Mapping[str, object]
) -> tuple[Source, str, dict[str, Any]]:
    """What the command line names, and its recipe and options. A mistake is reported before the app starts."""
    chosen = recipe if config or has_config_name(file or "") else recipe or OPENING_RECIPE
    _, loaded, _ = open_inputs(file, chosen, options, media_root, config=config, trainer_python="none")
    source = Source(path=file or "", config=str(config or ""), media_root=str(media_root or ""))
    return source, loaded.name, choice_of(loaded.name, asdict(loaded.options)).options


class Folder:
    """Uploads side by side under their own names, with each zip unpacked among them."""

    def __init__(self, uploads: list[Upload], policy: Policy) -> None:
        self.uploads, self.scratch = uploads, Scratch()
        self.path, self._name = self.scratch.path, os.path.basename(self.scratch.path)
        self.loose: dict[str, str] = {}  # files that came with no folder, which a row finds by their bare name
        self.configs: list[str] = []
        self._in_folders: set[str] = set()
        zips = [upload for upload in uploads if upload.name.lower().endswith(".zip")]
        if len(zips) > MOST_ZIPS:
            raise InspectorError(f"An audit takes at most {MOST_ZIPS} zip files.")
        for upload in uploads:
            path = policy.path(upload.path)
            if not path.is_file():
                raise InspectorError(f"{upload.name} is no longer on the server. Upload it again.")
            if upload in zips:
                self._unpack(upload.name, path)
            elif "/" in upload.name:
                self._add(upload.name, path)
            else:
                self.loose[upload.name] = self._add(upload.name, path)
        self.configs = [path for path in self.configs if not self._is_started_by_another(path)]
        for name in self._in_folders:  # a row that names that file must not get the loose one
            self.loose.pop(name, None)

    def shorten(self, text: str) -> str:
        return text.replace(self.path + os.sep, "").replace(self.path, "The upload").replace(self._name, "The upload")

    def _is_started_by_another(self, config: str) -> bool:
        """A script and the YAML that it names are one config."""
        scripts = [Path(path) for path in self.configs if path.lower().endswith(SCRIPT_SUFFIXES)]
        if len(scripts) != 1 or str(scripts[0]) == config:
            return False
        with scripts[0].open("rb") as script:
            return os.fsencode(os.path.basename(config)) in script.read(MOST_BYTES)

    def _unpack(self, name: str, path: Path) -> None:
        unpacked = Scratch()  # apart, since writing over a linked file would change the upload itself
        unpack_zip(str(path), name, unpacked)
        for file in Path(unpacked.path).rglob("*"):
            if file.is_file():
                self._add(f"{PurePosixPath(name).parent}/{file.relative_to(unpacked.path).as_posix()}", file)

    def _add(self, name: str, file: Path) -> str:
        target = Path(os.path.abspath(Path(self.path, name)))
        if "\0" in name or Path(self.path) not in target.parents:
            raise InspectorError(f"{name!r} is not a name that a file can have.")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                raise InspectorError(f"Two of the files are named {self.shorten(str(target))}. Remove one.")
            link_or_copy(file, target)
        except OSError as error:
            raise InspectorError(f"{name} cannot be stored: {error.strerror}.") from None
        if target.parent != Path(self.path):
            self._in_folders.add(target.name)
        if has_config_name(name):
            with target.open("rb") as config:
                if [name] == [upload.name for upload in self.uploads[:2]] or _is_for_a_trainer(config.read(MOST_BYTES)):
                    self.configs.append(str(target))
        return str(target)


def link_or_copy(file: Path, target: Path) -> None:
    try:
        os.link(file, target)
    except OSError:  # another file system
        shutil.copyfile(file, target)


class Files:
    def __init__(self, source: Source, policy: Policy, folder: Folder | None = None) -> None:
        self._source = source
        self.folder = folder or Folder(source.uploads, policy)
        named = [path for path in (source.path, source.config) if path]
        if not (named or source.uploads):
            raise InspectorError("Choose a dataset first.")
        for path in named:
            policy.path(path)
        allowed = policy.allowed(named)
        self._allowed = None if allowed is None else [Path(self.folder.path), *allowed]
        configs = sorted(filter(None, [source.config, *self.folder.configs]))
        if len(configs) > 1:
            raise InspectorError(f"There is more than one config: {', '.join(configs[:5])}. Keep one.")
        config, uploaded = next(iter(configs), None), bool(self.folder.configs)
        self._rows, self.config = told_apart(source.path or None, config, self._allowed, uploaded)

    def dataset(self) -> Dataset:
        source, folder = self._source, self.folder
        uploaded_root = os.path.join(folder.path, source.media_root)
        dataset = open_data(
            self._rows or (None if self.config else folder.path),
            self.config,
            uploaded_root if source.media_root and source.uploads and self._has(uploaded_root) else source.media_root,
            format=source.format or None,
            columns=source.columns,
            allowed=self._allowed,
            files=folder.loose,
        )
        for part in dataset.sources.parts:
            part.name = part.name and folder.shorten(part.name)
            if source.uploads:
                part.scratch = folder.scratch  # Inspect then takes a copy of a row's media
        if set(folder.loose.values()) - {*dataset.paths, *folder.configs}:
            samples = (sample for chunk in dataset.chunks() for sample in chunk.samples(measured=False))
            check_one_path_each(samples, folder.loose)
        return dataset

    def _has(self, folder: str) -> bool:
        return os.path.abspath(folder).startswith(self.folder.path + os.sep) and os.path.isdir(folder)

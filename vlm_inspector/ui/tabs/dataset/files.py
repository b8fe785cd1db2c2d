"""From what a visitor dropped or typed to a dataset, and to the recipe that a trainer's config sets."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict

from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import OPENING_RECIPE
from vlm_inspector.findings import ENTRY_SKIPPED
from vlm_inspector.formats import Dataset, open_dataset
from vlm_inspector.formats.containers.base import NotDataError
from vlm_inspector.formats.folders import is_data_name
from vlm_inspector.formats.sources import checked_media_root
from vlm_inspector.inputs import has_config_name, open_data, open_inputs, told_apart
from vlm_inspector.media import Locator
from vlm_inspector.recipes import recipe_class
from vlm_inspector.recipes.kit.settings import NoLocalDataset, one_for_two
from vlm_inspector.recipes.options import describe
from vlm_inspector.sample import Remark
from vlm_inspector.ui.namesakes import check_one_path_each
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.compare.tab import RecipeChoice
from vlm_inspector.ui.tabs.dataset.folder import Folder, Upload

MOST_UPLOADS = 5_000


class Source(Struct):
    """Uploads, or else paths on the server."""

    uploads: Annotated[list[Upload], Meta(max_length=MOST_UPLOADS)] = []
    path: str = ""  # of a dataset, or of a config
    config: str = ""
    media_root: str = ""
    format: str = ""
    columns: dict[str, str] = {}
    prompt: str = ""  # that captions answer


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
        self._config_path = next(iter(configs), "")
        uploaded = Path(self.folder.path) if self.folder.configs else None
        self._rows, self.config = told_apart(source.path or None, self._config_path, self._allowed, uploaded)

    def dataset(self) -> Dataset:
        source, folder = self._source, self.folder
        dataset = open_data(
            self._rows or (None if self._config_names_rows() else folder.path),
            self.config,
            self._media_root(),
            format=source.format or None,
            columns=source.columns,
            prompt=source.prompt,
            allowed=self._allowed,
            files=folder.loose,
        )
        for part in dataset.sources.parts:
            part.name = part.name and folder.shorten(part.name)
            if source.uploads:
                part.scratch = folder.scratch  # Inspect then takes a copy of a row's media
        self._check_one_entry_each(dataset)
        dataset.remarks += self._passed_over(dataset)
        if set(folder.loose.values()) - {*dataset.paths, *folder.configs}:
            samples = (sample for chunk in dataset.chunks() for sample in chunk.samples(measured=False))
            check_one_path_each(samples, folder.loose)
        return dataset

    def _config_names_rows(self) -> bool:
        try:
            return bool(self.config and self.config.datasets)
        except NoLocalDataset:
            if not any(map(is_data_name, self.folder.dropped_singly())):
                raise
            return False

    def _media_root(self) -> str | None:
        """As it was typed, or else as a download of clean rows tells it. One among the uploads comes first."""
        typed, folder = self._source.media_root, self.folder
        inside = os.path.abspath(os.path.join(folder.path, typed or folder.media_root))
        if inside.startswith(folder.path + os.sep) and os.path.isdir(inside):
            return inside
        with suppress(InspectorError):  # the download may be from another machine
            return typed or checked_media_root(folder.media_root, Locator(allowed=self._allowed))
        return None

    def _check_one_entry_each(self, dataset: Dataset) -> None:
        """An index finds a loose file by its bare name, which may then stand for one path only."""
        takers: dict[str, str] = {}
        for part in dataset.sources.parts:
            if part.entry and part.path in self.folder.loose.values():
                named = os.path.normpath(part.entry.file)
                if (first := takers.setdefault(part.path, named)) != named:
                    raise InspectorError(one_for_two(first, named))

    def _passed_over(self, dataset: Dataset) -> list[Remark]:
        """Whoever drops a file of rows means it to be audited, whatever the config names."""
        if not self.config:
            return []
        read = {*dataset.paths, *dataset.config_files, *dataset.sources.unread_paths}
        unread = [path for path in self.folder.dropped_singly() if path not in read and self._holds_rows(path)]
        why = f"{os.path.basename(self._config_path)} does not name it. To audit it alone, remove the other files"
        return [Remark(ENTRY_SKIPPED, f"{path} was not read, since {why}") for path in unread]

    def _holds_rows(self, path: str) -> bool:
        """DeepSpeed's settings do not, but a broken file of rows may."""
        try:
            return is_data_name(path) and open_dataset(path, allowed=[self.folder.path]) is not None
        except InspectorError as error:
            return not isinstance(error, NotDataError)

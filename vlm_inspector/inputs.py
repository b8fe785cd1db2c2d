"""What to audit: a dataset and a recipe, named directly or by a trainer's config."""

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import Any

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import Dataset, Rows, open_dataset
from vlm_inspector.media.locate import Pathname
from vlm_inspector.recipes import Recipe, load_recipe, recipe_names


def open_inputs(
    source: Rows | None,
    recipe: str | None,
    options: Mapping[str, object] | None = None,
    media_root: Pathname | None = None,
    *,
    config: Pathname | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    allowed: Sequence[Pathname] | None = None,
) -> tuple[Dataset, Recipe[Any], list[str]]:
    """The dataset, the recipe, and notes on the config. A source and options that are given win over the config's."""
    notes: list[str] = []
    read_as, config_files = None, []
    if recipe is None and not config and isinstance(source, str | PathLike):
        from vlm_inspector.configs import has_config_name

        if not has_config_name(fspath(source)):
            raise InspectorError(f"Name a recipe (--recipe): {', '.join(recipe_names())}.")
        source, config = None, source
    if config:
        from vlm_inspector.configs import read_config

        read = read_config(config, allowed)
        if recipe not in (None, read.recipe):
            raise InspectorError(f"The config is for {read.recipe}, not {recipe}. Leave the recipe out.")
        config_files = read.files
        read_as = None if source is None else read.entry_for(source)
        source = read.datasets if source is None else source
        recipe, options, notes = read.recipe, {**read.options, **(options or {})}, read.notes
    if source is None or recipe is None:
        raise InspectorError("Name a dataset and a recipe (--recipe), or a trainer's config (--config).")
    loaded = load_recipe(recipe, options)
    dataset = open_dataset(source, media_root, format=format, columns=columns, allowed=allowed, read_as=read_as)
    dataset.config_files += config_files
    return dataset, loaded, notes

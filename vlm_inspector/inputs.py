"""What to audit: a dataset and a recipe, named directly or by a trainer's config."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import Dataset, Rows, open_dataset
from vlm_inspector.media.locate import Pathname
from vlm_inspector.recipes import Recipe, load_recipe, recipe_names

if TYPE_CHECKING:  # it loads YAML, which most runs do not need
    from vlm_inspector.configs import Config

has_config_name = re.compile(r"(\.(ya?ml|sh|bash|slurm|sbatch)|(^|[\\/])args\.json)$", re.IGNORECASE).search


def open_inputs(
    source: Rows | None,
    recipe: str | None,
    options: Mapping[str, object] | None = None,
    media_root: Pathname | None = None,
    *,
    config: Pathname | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    prompt: str | None = None,
    trainer_python: Pathname | None = None,
    trust_remote_code: bool = False,
    compares: bool = False,
) -> tuple[Dataset, Recipe[Any], list[str]]:
    """The dataset, the recipe, and notes on the config. A source and options that are given win over the config's.

    A config may start its trainer, so this is only for what the program's own user gave. `compares` is for an audit.
    """
    source, config = _sorted_out(source, config)
    read = None
    if config:
        from vlm_inspector.configs import open_config

        read, loaded = open_config(config, options or {}, trainer_python, trust_remote_code, compares)
        if recipe not in (None, read.recipe):
            raise InspectorError(f"The config is for {read.recipe}, not {recipe}. Leave the recipe out.")
    elif trainer_python is not None and fspath(trainer_python).lower() != "none":
        raise InspectorError("--trainer-python needs the trainer's config (--config).")
    elif source is None or (recipe is None and not isinstance(source, str | PathLike)):
        raise InspectorError("Name a dataset and a recipe (--recipe), or a trainer's config (--config).")
    elif recipe is None:
        raise InspectorError(f"Name a recipe (--recipe): {', '.join(recipe_names())}.")
    else:
        loaded = load_recipe(recipe, options)
    dataset = open_data(source, read, media_root, format=format, columns=columns, prompt=prompt)
    return dataset, loaded, read.notes if read else []


def told_apart(
    source: Rows | None,
    config: Pathname | None,
    allowed: Sequence[Pathname] | None = None,
    uploaded: Path | None = None,
) -> tuple[Rows | None, "Config | None"]:
    """The rows and the config, which may have been given in their place."""
    source, config = _sorted_out(source, config)
    if not config:
        return source, None
    from vlm_inspector.configs import read_config

    return source, read_config(config, allowed, uploaded)


def open_data(source: Rows | None, config: "Config | None", media_root: Pathname | None, **reading: Any) -> Dataset:
    """The rows as the config has its trainer read them, or else the config's own. `reading` is `open_dataset`'s."""
    if _is_config(source):
        raise InspectorError(f"{source} is not a dataset. If it is a trainer's config, give it to inspect or audit.")
    if config is None:
        return open_dataset("" if source is None else source, media_root, **reading)
    read_as = None if source is None else config.entry_for(source)
    dataset = open_dataset(config.datasets if source is None else source, media_root, read_as=read_as, **reading)
    dataset.config_files += config.files
    dataset.remarks += config.remarks
    return dataset


def _sorted_out(source: Rows | None, config: Pathname | None) -> tuple[Rows | None, Pathname | None]:
    if not _is_config(source):
        return source, config
    if config:
        raise InspectorError(f"There is more than one config: {fspath(config)}, {fspath(source)}. Keep one.")
    return None, source


def _is_config(source: Rows | None) -> TypeGuard[Pathname]:
    return isinstance(source, str | PathLike) and bool(has_config_name(fspath(source)))

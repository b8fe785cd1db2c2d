"""A trainer's own config file, as a recipe, its options and the datasets."""

from collections.abc import Sequence
from os import PathLike

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes import load_recipe, recipe_class
from vlm_inspector.recipes.kit.settings import Config, Settings
from vlm_inspector.recipes.llamafactory import config as llamafactory
from vlm_inspector.recipes.ms_swift import config as ms_swift
from vlm_inspector.recipes.options import describe

__all__ = ["Config", "read_config"]


def read_config(
    path: str | PathLike[str], allowed: Sequence[str | PathLike[str]] | None = None, uploaded: bool = False
) -> Config:
    """Read a LLaMA-Factory YAML, or an ms-swift args.json or YAML.

    With `allowed`, nothing outside those folders is opened, and this process's environment is not consulted. The
    files that an `uploaded` config names may lie beside it.
    """
    settings = Settings(path, allowed, uploaded)
    if "model_name_or_path" in settings.values:
        config = llamafactory.read(settings)
    elif "model" in settings.values:
        config = ms_swift.read(settings)
    else:
        raise settings.error("It has neither LLaMA-Factory's model_name_or_path nor ms-swift's model.")
    try:
        load_recipe(config.recipe, config.options)
    except InspectorError as error:
        name, _, rest = str(error).partition(" ")
        info = describe(recipe_class(config.recipe).options_type).get(name)
        raise settings.error(f"{(info and info.trainer_name) or name} {rest}") from None
    return config

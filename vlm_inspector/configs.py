"""A trainer's own config file, as a recipe, its options and the datasets."""

from collections.abc import Mapping, Sequence
from copy import copy
from os import PathLike
from typing import Any, TypeAlias

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes import Recipe, load_recipe, recipe_class
from vlm_inspector.recipes.kit.settings import Config, NotModelled, Settings
from vlm_inspector.recipes.live.interpreter import find_interpreter
from vlm_inspector.recipes.live.trainers import TRAINERS
from vlm_inspector.recipes.llamafactory import config as llamafactory
from vlm_inspector.recipes.ms_swift import config as ms_swift
from vlm_inspector.recipes.options import describe

__all__ = ["Config", "open_config", "read_config"]

Pathname: TypeAlias = str | PathLike[str]


def read_config(path: Pathname, allowed: Sequence[Pathname] | None = None, uploaded: bool = False) -> Config:
    """Read a LLaMA-Factory YAML, an ms-swift args.json or YAML, or a script, for a built-in recipe. It runs nothing.

    With `allowed`, nothing outside those folders is opened, and this process's environment is not consulted. The
    files that an `uploaded` config names may lie beside it.
    """
    return _for_built_in(Settings(path, allowed, uploaded))


def open_config(
    path: Pathname, options: Mapping[str, object], trainer_python: Pathname | None, trusts: bool, compares: bool
) -> tuple[Config, Recipe[Any]]:
    """The config and its recipe: the trainer itself, a built-in one, or one that `compares` will hold to the trainer.

    It may start the trainer's interpreter, so pass only what the program's own user gave.
    """
    settings = Settings(path, None)
    trainer = _trainer_of(settings)
    if not (interpreter := find_interpreter(TRAINERS[trainer], trainer_python)):
        config = _for_built_in(settings)
        recipe = load_recipe(trainer, {**config.options, **options})
        config.notes += _assumed(settings, recipe)
        return config, recipe

    from vlm_inspector.recipes.live import config as live
    from vlm_inspector.recipes.live.at_hand import AtHand

    fitting = _fitting(settings, options)
    if fitting and not (compares or interpreter.is_named) and fitting[1].trainer.endswith(f" {interpreter.version}"):
        return fitting
    own = live.TrainersSettings(path, None)
    config = live.read(own, trainer)
    at_hand = AtHand(live.launch_of(own, trainer, interpreter, trusts), options)
    if fitting and compares:
        config, recipe = fitting[0], copy(fitting[1])
        recipe.trainer_at_hand = at_hand
        return config, recipe
    try:
        return config, at_hand.recipe()
    except InspectorError as error:
        if not fitting or interpreter.is_named:
            raise
        fitting[0].notes.append(f"{error} So {fitting[1].trainer} is assumed.")
        return fitting


def _trainer_of(settings: Settings) -> str:
    if "model_name_or_path" in settings.values:
        return "llamafactory"
    if "model" in settings.values:
        return "ms-swift"
    raise settings.error("It has neither LLaMA-Factory's model_name_or_path nor ms-swift's model.")


def _for_built_in(settings: Settings) -> Config:
    config = (llamafactory if _trainer_of(settings) == "llamafactory" else ms_swift).read(settings)
    try:
        load_recipe(config.recipe, config.options)
    except InspectorError as error:
        name, _, rest = str(error).partition(" ")
        info = describe(recipe_class(config.recipe).options_type).get(name)
        raise settings.error(f"{(info and info.trainer_name) or name} {rest}") from None
    return config


def _fitting(settings: Settings, options: Mapping[str, object]) -> tuple[Config, Recipe[Any]] | None:
    try:
        config = _for_built_in(settings)
        recipe = load_recipe(config.recipe, {**config.options, **options})
    except InspectorError:
        return None
    try:
        _ = config.datasets
    except InspectorError as error:  # any other is raised when the datasets are asked for
        return None if isinstance(error, NotModelled) else (config, recipe)
    return config, recipe


def _assumed(settings: Settings, recipe: Recipe[Any]) -> list[str]:
    remedy = "To hold the result to your own, add --trainer-python PATH (its Python)."
    return [f"{recipe.trainer} is assumed. {remedy}"]

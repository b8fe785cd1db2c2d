"""A trainer's own config file, as a recipe, its options and the datasets."""

from collections.abc import Mapping, Sequence
from copy import copy
from os import PathLike
from os.path import realpath
from pathlib import Path
from typing import Any, TypeAlias

from msgspec.structs import asdict

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes import Recipe, load_recipe, own, recipe_class
from vlm_inspector.recipes.kit.settings import Config, NotModelled, Settings
from vlm_inspector.recipes.live.interpreter import Interpreter, find_interpreter
from vlm_inspector.recipes.live.trainers import TRAINERS
from vlm_inspector.recipes.llamafactory import config as llamafactory
from vlm_inspector.recipes.ms_swift import config as ms_swift
from vlm_inspector.recipes.options import describe
from vlm_inspector.sample import Remark

__all__ = ["Config", "keep_warm", "open_config", "read_config"]

Pathname: TypeAlias = str | PathLike[str]
_warm: dict[str, Config] = {}


def read_config(path: Pathname, allowed: Sequence[Pathname] | None = None, uploaded: Path | None = None) -> Config:
    """Read a LLaMA-Factory YAML, an ms-swift args.json or YAML, or a script, for a built-in recipe. It runs nothing.

    With `allowed`, nothing outside those folders is opened, and this process's environment is not consulted. The
    files that a config names are first looked for in the `uploaded` folder that it came in.
    """
    if allowed is None and not uploaded and (warm := _warm.get(realpath(path))):
        return warm
    settings = Settings(path, allowed, uploaded)
    config = _for_built_in(settings)
    config.remarks += _other_version(settings, recipe_class(config.recipe).trainer)
    return config


def open_config(
    path: Pathname, options: Mapping[str, object], trainer_python: Pathname | None, trusts: bool, compares: bool
) -> tuple[Config, Recipe[Any]]:
    """The config and its recipe: the trainer itself, a built-in one, or one that `compares` will hold to the trainer.

    It may start the trainer's interpreter, so pass only what the program's own user gave.
    """
    if warm := _warm.get(realpath(path)):
        return warm, load_recipe(warm.recipe, {**warm.options, **options})
    settings = Settings(path, None)
    if interpreter := find_interpreter(TRAINERS[_trainer_of(settings)], trainer_python):
        config, recipe = _with_trainer(settings, options, interpreter, trusts, compares)
    else:
        config = _for_built_in(settings)
        recipe = load_recipe(config.recipe, {**config.options, **options})
        config.notes.append(f"{recipe.trainer} is assumed. To ask your own, add --trainer-python PATH (its Python).")
    config.remarks += _other_version(
        settings, (recipe.trainer_at_hand and recipe.trainer_at_hand.launch.title) or recipe.trainer
    )
    return config, recipe


def keep_warm(path: Pathname, trainer_python: Pathname | None, trusts: bool) -> None:
    """If this config calls for its trainer, it gets a recipe of its own, by name, while this process runs."""
    config, recipe = open_config(path, {}, trainer_python, trusts, compares=False)
    if recipe.is_live:
        kind = type(recipe)
        kind.name, kind.trainer = f"{recipe.name}-live", f"{recipe.trainer}, live"
        own.add(kind)
        config.recipe, config.options = kind.name, asdict(recipe.options)
        _warm[realpath(path)] = config


def _with_trainer(
    settings: Settings, options: Mapping[str, object], interpreter: Interpreter, trusts: bool, compares: bool
) -> tuple[Config, Recipe[Any]]:
    from vlm_inspector.recipes.live import config as live
    from vlm_inspector.recipes.live.at_hand import AtHand

    trainer, fitting = _trainer_of(settings), _fitting(settings, options)
    if fitting and not (compares or interpreter.is_named) and fitting[1].trainer.endswith(f" {interpreter.version}"):
        return fitting
    as_it_is = live.TrainersSettings(settings.path, None)
    config = live.read(as_it_is, trainer)
    at_hand = AtHand(live.launch_of(as_it_is, trainer, interpreter, trusts), options)
    if fitting and compares:
        config, recipe = fitting[0], copy(fitting[1])
        recipe.trainer_at_hand = at_hand
        return config, recipe
    try:
        live_recipe = at_hand.recipe()
        # A built-in recipe may know a task that a live one does not.
        return fitting if fitting and live_recipe.line.opened.description.task != "sft" else (config, live_recipe)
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
    raise settings.error(
        "It has neither LLaMA-Factory's model_name_or_path nor ms-swift's model. For any other trainer, run "
        "`vlm-inspector preflight -- YOUR COMMAND`."
    )


def _for_built_in(settings: Settings) -> Config:
    config = llamafactory.read(settings) if _trainer_of(settings) == "llamafactory" else ms_swift.read(settings)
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


def _other_version(settings: Settings, trainer: str) -> list[Remark]:
    """ms-swift records its version in args.json. LLaMA-Factory records none."""
    recorded = settings.text("swift_version")
    if not recorded or trainer.endswith(f" {recorded}"):
        return []
    return [Remark("version-differs", f"The config records ms-swift {recorded}, and these results are for {trainer}")]

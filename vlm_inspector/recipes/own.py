"""Users' own recipes, from a file or from a package's entry point."""

import inspect
import sys
import traceback
from collections.abc import Container
from functools import cache
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.base import Recipe

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "vlm_inspector.recipes"
_REQUIRED = ("name", "model", "trainer", "options_type", "control_tokens")

_from_files: dict[str, tuple[type[Recipe[Any]], Path | None]] = {}


def names() -> list[str]:
    return [*_from_files, *_entry_points()]


def find(name: str) -> type[Recipe[Any]] | None:
    if name in _from_files:
        return _from_files[name][0]
    if entry_point := _entry_points().get(name):
        try:
            loaded = entry_point.load()
        except Exception as error:
            raise InspectorError(f"The recipe {name} ({entry_point.value}) does not load: {error!r}") from error
        return _checked(loaded, entry_point.value)
    return None


def file_of(name: str) -> Path | None:
    """The file that another process must add to have this recipe."""
    return _from_files[name][1] if name in _from_files else None


def add(recipe: type[Recipe[Any]]) -> None:
    """For this process alone."""
    _from_files[recipe.name] = recipe, None


def add_file(file: str, taken: Container[str]) -> str:
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InspectorError(f"The recipe file {file} does not exist.")
    module = _run(path, path.read_bytes())
    defined = [
        value
        for value in vars(module).values()
        if inspect.isclass(value) and issubclass(value, Recipe) and value.__module__ == module.__name__
    ]
    named = [recipe for recipe in defined if "name" in vars(recipe)]
    if len(named) != 1:
        raise InspectorError(f"{file} must define one subclass of Recipe with a `name`, and defines {len(named)}.")
    recipe = _checked(named[0], file)
    if recipe.name in taken:
        raise InspectorError(f"The recipe in {file} is named {recipe.name!r}, as a built-in one is. Rename it.")
    _from_files[recipe.name] = recipe, path
    return recipe.name


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    """Once for each content, so that an edit takes effect in a notebook."""
    spec = spec_from_file_location(f"vlm_inspector_recipe_{sha256(source).hexdigest()[:12]}", path)
    assert spec is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InspectorError(f"{where}: {type(error).__name__}: {error}") from error
    return module


def _checked(recipe: object, where: str) -> type[Recipe[Any]]:
    if not (inspect.isclass(recipe) and issubclass(recipe, Recipe)):
        raise InspectorError(f"{where} is not a subclass of Recipe.")
    if missing := [*(name for name in _REQUIRED if not hasattr(recipe, name)), *sorted(recipe.__abstractmethods__)]:
        raise InspectorError(f"The recipe in {where} lacks {', '.join(missing)}.")
    return recipe


@cache
def _entry_points() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {entry_point.name: entry_point for entry_point in entry_points(group=ENTRY_POINT_GROUP)}

"""One file or folder a trainer. A recipe is faithful to it, bugs included."""

from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from os import PathLike, fspath
from typing import Any

from vlm_inspector.errors import unknown_name
from vlm_inspector.recipes import own
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.options import Options, parse_options

__all__ = ["Recipe", "load_recipe", "recipe_class", "recipe_names", "trusted_name"]

# Named, not imported, so that a command loads only the one it needs.
RECIPES = {
    "minicpm-v": "minicpm:MiniCpmV",
    "minicpm-llama3-v": "minicpm:MiniCpmLlama3V",
    "minicpm-v-2": "minicpm:MiniCpmV2",
    "qwen2-vl": "nemo.qwen2_vl:Qwen2Vl",
    "llava-next": "nemo.llava_next:LlavaNext",
    "internvl": "xtuner:InternVl",
    "nvila": "vila:Nvila",
    "nvila-lite": "vila:NvilaLite",
    "llamafactory": "llamafactory:LlamaFactory",
    "ms-swift": "ms_swift:MsSwift",
    "trl": "trl:Trl",
}


def recipe_names() -> list[str]:
    return list(dict.fromkeys([*RECIPES, *own.names()]))


def recipe_class(name: str) -> type[Recipe[Any]]:
    """By name only: a name that came from a page or a request can never run a file."""
    if name in RECIPES:
        module, _, attribute = RECIPES[name].partition(":")
        return getattr(import_module(f"{__name__}.{module}"), attribute)  # type: ignore[no-any-return]
    if found := own.find(name):
        return found
    raise unknown_name("recipe", name, recipe_names())


def trusted_name(name_or_file: str | PathLike[str]) -> str:
    """The recipe's name. A `.py` file is run to get it, so pass only what the program's own user gave."""
    text = fspath(name_or_file)
    return own.add_file(text, taken=RECIPES) if text.endswith(".py") else text


def load_recipe(name: str, options: Mapping[str, object] | None = None) -> Recipe[Any]:
    """A recipe with checked options, which may be given as strings."""
    kind = recipe_class(name)
    return _instance(kind, parse_options(kind.options_type, options or {}, name))


@lru_cache(maxsize=64)
def _instance(kind: type[Recipe[Any]], options: Options) -> Recipe[Any]:
    return kind(options)

"""One file a model family. A module here that sets `FAMILY` is offered by every trainer that holds a family."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pkgutil import iter_modules

from vlm_inspector.families.qwen_vl import Family

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
_FOUND: dict[str, Family] = {each.FAMILY.name: each.FAMILY for each in _MODULES if hasattr(each, "FAMILY")}
FAMILIES = {name: _FOUND[name] for name in sorted(_FOUND, reverse=True)}  # the newest first


def meant_by(names: Callable[[Family], Iterable[str]]) -> dict[str, str]:
    """The family that each of a trainer's names means on its own: the newest that is not just retrained."""
    likeliest_first = sorted(FAMILIES.values(), key=lambda family: family.retrained)
    return {name: family.name for family in reversed(likeliest_first) for name in names(family)}

"""One file a model family. A module here that sets `FAMILY` is offered by every trainer that holds a family."""

from importlib import import_module
from pkgutil import iter_modules

from vlm_inspector.families.qwen_vl import Family

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
# Newest first: where several share a trainer's template, the template alone means the first.
FAMILIES: dict[str, Family] = {each.FAMILY.name: each.FAMILY for each in _MODULES[::-1] if hasattr(each, "FAMILY")}

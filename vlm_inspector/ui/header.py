"""The bar above the tabs: the recipe and its options, which every tab shares."""

from typing import Any

from vlm_inspector.recipes import recipe_class, recipe_names
from vlm_inspector.recipes.options import describe
from vlm_inspector.ui.views import mount

_SHOWN = ("name", "kind", "default", "meaning", "trainer_name", "nullable", "choices", "accepts", "checkpoint")


def build() -> None:
    mount("static/header.js")


def catalogue() -> list[dict[str, Any]]:
    """`vi.app.recipes`."""
    kinds = {name: recipe_class(name) for name in recipe_names()}
    return [
        {
            "name": name,
            "model": kind.model,
            "trainer": kind.trainer,
            "options": [{key: getattr(info, key) for key in _SHOWN} for info in describe(kind.options_type).values()],
        }
        for name, kind in kinds.items()
    ]

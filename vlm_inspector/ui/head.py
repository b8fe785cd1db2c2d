"""What the page's head holds: its style, what it starts from, and its script."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from vlm_inspector import limits
from vlm_inspector.examples import EXAMPLES
from vlm_inspector.families import FAMILIES
from vlm_inspector.recipes import recipe_class, recipe_names
from vlm_inspector.recipes.kit.family import FamilyOptions
from vlm_inspector.recipes.options import describe
from vlm_inspector.render.html import script_literal, viewer_style
from vlm_inspector.render.modules import joined
from vlm_inspector.render.report_html import report_style
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import Current, EditorSample
from vlm_inspector.ui.tabs.compare.tab import MOST_COLUMNS

STATIC = Path(__file__).parent / "static"


class OptionEntry(Struct):
    """The part of an OptionInfo that the page shows."""

    name: str
    kind: str
    default: Any
    meaning: str
    trainer_name: str | None
    nullable: bool
    choices: tuple[str, ...]
    accepts: str
    checkpoint: bool


class RecipeEntry(Struct):
    name: str
    model: str
    trainer: str
    options: list[OptionEntry]
    families: dict[str, str]  # the title of each value of the option `model`, where the recipe holds a family
    checkpoint_options: tuple[str, ...]  # these are unset when another family is chosen


class ExampleEntry(Struct):
    title: str
    recipe: str | None
    fault: str | None
    draft: EditorSample


class PageStart(Struct):
    recipes: list[RecipeEntry]
    state: Current
    tab: str
    examples: dict[str, ExampleEntry]
    checkpoints: list[str]
    upload_bytes: int
    most_columns: int = MOST_COLUMNS


def head(opening: Current, tab: str, policy: Policy) -> str:
    """The modules are joined into the page, so that its first paint waits for no further request."""
    of_report = f"#vi-dataset {{ {report_style()} }}"  # some of its class names mean other things elsewhere
    own = [path.read_text(encoding="utf-8") for path in sorted(STATIC.parent.rglob("*.css"))]
    style = "\n".join([viewer_style(), of_report, *own])
    examples = {
        name: ExampleEntry(each.title, each.recipe, each.fault, EditorSample.of(each.sample()))
        for name, each in EXAMPLES.items()
    }
    recipes = [_recipe_entry(name) for name in recipe_names()]
    start = PageStart(recipes, opening, tab, examples, list(policy.checkpoints), limits.UPLOAD_BYTES)
    return (
        f'<style>{style}</style><script type="application/json" id="vi-start">{script_literal(start)}</script>'
        f"<script>window.vi ??= {joined(STATIC / 'main.js')};</script>"
    )


def _recipe_entry(name: str) -> RecipeEntry:
    kind = recipe_class(name)
    options = msgspec.convert([*describe(kind.options_type).values()], list[OptionEntry], from_attributes=True)
    if not issubclass(kind.options_type, FamilyOptions):
        return RecipeEntry(name, kind.model, kind.trainer, options, {}, ())
    families = {family.name: family.title for family in FAMILIES.values()}
    # What the trainer has no setting for, it takes from the checkpoint.
    of_checkpoint = tuple(each.name for each in options if each.trainer_name in (None, "template"))
    return RecipeEntry(name, kind.model, kind.trainer, options, families, of_checkpoint)

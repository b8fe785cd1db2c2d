"""One sample under several recipes, or under one recipe with several sets of options."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from vlm_inspector.comparing.diff import Hunk, diff_encodings
from vlm_inspector.encoding import Encoding
from vlm_inspector.errors import InspectorError
from vlm_inspector.pipeline import SCHEMA, Inspection, Row
from vlm_inspector.recipes import Recipe, load_recipe, recipe_names
from vlm_inspector.recipes.options import changed_options
from vlm_inspector.sample import Sample


class Column(Struct):
    label: str
    recipe: Recipe[Any]
    inspection: Inspection  # of the one row

    @property
    def row(self) -> Row:
        return self.inspection.rows[0]

    @property
    def encoding(self) -> Encoding | None:
        """None if the row is rejected."""
        return None if self.row.rejection else self.row.encoding


class Comparison:
    def __init__(self, sample: Sample, recipes: Sequence[Recipe[Any]] = ()) -> None:
        self.sample = sample
        self.columns: list[Column] = []
        for recipe in recipes:
            self.add(recipe)

    def add(self, recipe: Recipe[Any]) -> None:
        self.columns.append(Column(label_of(recipe), recipe, Inspection([self.sample], recipe, remedies=False)))

    def diff(self, left: int = 0, right: int = 1) -> list[Hunk]:
        """The aligned tokens of two columns."""
        first, second = self.columns[left], self.columns[right]
        if not (first.encoding and second.encoding):
            raise InspectorError(f"{(second if first.encoding else first).label} rejects the row, so it has no tokens.")
        vocabularies = first.recipe.vocabulary, second.recipe.vocabulary
        if not _share_ids(first.recipe, second.recipe):
            raise InspectorError(f"{first.label} and {second.label} have different vocabularies.")
        return diff_encodings(first.encoding, second.encoding, vocabularies)

    def to_dict(self) -> dict[str, Any]:
        return {"schema": SCHEMA, "columns": [_described(column) for column in self.columns]}


def ready_recipes() -> list[Recipe[Any]]:
    """Every recipe that works with its defaults. The others need a checkpoint to be named."""
    return [recipe for recipe in map(load_recipe, recipe_names()) if _is_ready(recipe)]


def label_of(recipe: Recipe[Any]) -> str:
    """Its name, and the options that differ from its defaults."""
    name = f"{recipe.name.removesuffix('-live')}-live" if recipe.is_live else recipe.name
    return " ".join([name, *changed_options(recipe.options)])


def _share_ids(first: Recipe[Any], second: Recipe[Any]) -> bool:
    """A live recipe's tokenizer is named after its checkpoint, so its ids must tell."""
    if not (first.is_live or second.is_live):
        return first.vocabulary.name == second.vocabulary.name
    return all(first.vocabulary.piece(token) == second.vocabulary.piece(token) for token in range(0, 30_000, 997))


def _is_ready(recipe: Recipe[Any]) -> bool:
    try:
        return bool(recipe.vocabulary)
    except InspectorError:
        return False


def _described(column: Column) -> dict[str, Any]:
    recipe, row, encoding = column.recipe, column.row, column.encoding
    described: dict[str, Any] = {
        "recipe": recipe.name,
        "trainer": recipe.trainer,
        "options": msgspec.to_builtins(recipe.options),
        "outcome": row.rejection.outcome if row.rejection else "encoded",
        "findings": msgspec.to_builtins(row.findings),
        "recipe_findings": msgspec.to_builtins(column.inspection.recipe_findings),
    }
    if row.rejection:
        described["why"] = row.rejection.explanation
    elif encoding:
        tokens = {"total": encoding.length, "visual": encoding.visual_count, "labelled": encoding.trained_count}
        described |= {"tokens": tokens, "views": encoding.view_sizes()}
    return described

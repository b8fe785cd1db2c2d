"""The public functions."""

from collections.abc import Mapping
from os import PathLike

from vlm_inspector.formats import Rows, read_samples
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe, trusted_name


def inspect(
    rows_or_path: Rows,
    recipe: str | PathLike[str],
    *,
    options: Mapping[str, object] | None = None,
    media_root: str | PathLike[str] | None = None,
    collate: bool = False,
) -> Inspection:
    """What the recipe's trainer makes of each row and, with `collate`, of all of them as one batch."""
    loaded = load_recipe(trusted_name(recipe), options)
    return Inspection(read_samples(rows_or_path, media_root), loaded, collate)

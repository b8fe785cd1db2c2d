"""Keys that a config's trainer does not have. `keys.txt` beside its recipe lists those of that version."""

from collections.abc import Collection
from difflib import get_close_matches
from inspect import getfile
from pathlib import Path

from vlm_inspector.recipes import recipe_class
from vlm_inspector.recipes.kit.settings import Settings

MOST_NAMED = 20
LIKENESS = 0.85


def name_unknown_keys(settings: Settings, recipe: str, decisive: Collection[str]) -> None:
    """A misspelling of a key that decides tokens or rows is an error. Any other may be a newer version's."""
    known = {*Path(getfile(recipe_class(recipe))).with_name("keys.txt").read_text().split(), *decisive}
    unknown = [str(key)[:80] for key, value in settings.values.items() if key not in known and value is not None]
    trainer = recipe_class(recipe).trainer
    for key in unknown[:MOST_NAMED]:
        nearest = get_close_matches(key.lower(), known, 1, LIKENESS)
        if nearest and nearest[0] in decisive:
            raise settings.error(f"{trainer} has no setting {key}. Did you mean {nearest[0]}?")
    if unknown and not (settings.command or "").startswith("megatron"):  # which has hundreds of its own
        more = f" and {len(unknown) - MOST_NAMED:,} more" if len(unknown) > MOST_NAMED else ""
        settings.notes.append(
            f"{trainer} has no setting {', '.join(unknown[:MOST_NAMED])}{more}, and stops at a key that it does not "
            "know. If your version has it, and it changes tokens or labels, these results do not show that."
        )

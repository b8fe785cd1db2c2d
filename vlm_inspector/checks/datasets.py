"""Files and datasets"""

from functools import lru_cache

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, declared
from vlm_inspector.checks.subjects import ROWS, Conversation
from vlm_inspector.checks.words import listed
from vlm_inspector.recipes.base import Traits
from vlm_inspector.recipes.kit.dialect import LLAVA, Dialect

_FORMS = {
    "content:parts": "content that is a list of parts",
    "turns:string": "turns that are stored as a JSON string",
    "marker:named": "named markers",
}


@declared(ERROR)
def unreadable_row() -> None:
    """The row has bad JSON or UTF-8, no turns, text that is not a string, or a lone surrogate.

    Fix: Repair the named line and field.

    Seen: `JSONDecodeError`, `UnicodeDecodeError`, `Dropped invalid example`, `TextInputSequence must be str`
    """


@ROWS.check(WARNING, once=True)
def needs_conversion(row: Conversation) -> list[Hit] | None:
    """The row can be read here, but the trainer would not read its layout, a role's spelling or a key. It drops such
    rows or ignores those fields. Each cause is reported once.

    Fix: Rewrite the rows as the trainer reads them.

    Seen: `Invalid role tag`
    """
    sample, dialect = row.sample, row.recipe.dialect
    return _misread(dialect, sample.layout, sample.spellings) if dialect and sample.layout else None


@declared(NOTE, once=True)
def mixed_column_types() -> None:
    """A key changes its JSON type between rows. Loaders that build Arrow tables fail on it.

    Fix: Give each key one type.

    Seen: `JSON parse error: Column(`
    """


@declared(NOTE, once=True)
def mixed_modality() -> None:
    """The dataset mixes text-only, image or video rows. On several GPUs, a rank whose batch skips the vision tower can
    hang the others. It is not reported for a trainer that feeds a dummy image itself.

    Fix: Feed a dummy image with text-only rows, or freeze the vision tower.

    Seen: `Watchdog caught collective operation timeout`, `Invalidate trace cache`
    """


@declared(WARNING)
def duplicate_row() -> None:
    """The row has the same turns and media references as an earlier one. Ids are ignored.

    Fix: Keep the first.
    """


def converted_from_llava(recipe: Traits) -> Hit | None:
    """Every trainer's users start from LLaVA rows, so the need to convert those is told of the recipe, not of a row."""
    dialect = recipe.dialect
    return _other_layout(dialect, LLAVA) if dialect and LLAVA not in dialect.layouts else None


@lru_cache(maxsize=256)
def _misread(dialect: Dialect, layout: str, spellings: frozenset[str]) -> list[Hit]:
    if layout not in dialect.layouts:
        return [] if layout == LLAVA else [_other_layout(dialect, layout)]
    hits = []
    for spelling in sorted(spellings):
        what, _, name = spelling.partition(":")
        if what not in ("role", "key") and spelling not in dialect.forms:
            form = _FORMS.get(spelling, f"the {what} {name}")
            hits.append(Hit(f"The trainer does not read {form}.", f"Convert the rows to {dialect.described}."))
        elif (wanted := dialect.instead_of(what, name)) is not None:
            fix = f"Write {listed(map(repr, wanted), 'or')} instead." if wanted else "Move its text into a turn."
            hits.append(Hit(f"The trainer does not read the {what} {name!r}.", fix))
    return hits


def _other_layout(dialect: Dialect, layout: str) -> Hit:
    message = f"The trainer does not read the {layout} layout. The rows are shown as they would be once converted."
    return Hit(message, f"Convert the rows to {dialect.described}.")

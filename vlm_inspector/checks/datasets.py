"""Files and datasets"""

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, declared
from vlm_inspector.checks.subjects import ROWS, Conversation
from vlm_inspector.recipes.base import Traits
from vlm_inspector.recipes.kit.dialect import LLAVA, misreadings


@declared(ERROR)
def unreadable_row() -> None:
    """The row has bad JSON or UTF-8, no turns, text that is not a string, or a lone surrogate.

    Fix: Repair the named line and field.

    Seen: `JSONDecodeError`, `UnicodeDecodeError`, `Dropped invalid example`, `TextInputSequence must be str`,
    `JSON parse error`, `surrogates not allowed`
    """


@ROWS.check(ERROR, once=True)
def needs_conversion(row: Conversation) -> list[Hit] | None:
    """The row can be read here, but the trainer would not read its layout, a role's spelling or a key. It stops, drops
    such rows or ignores those fields. Each cause is named once, and an audit counts every row that has it.

    Fix: Rewrite the rows as the trainer reads them.

    Seen: `Invalid role tag`, `KeyError: 'from'`, `KeyError: 'conversations'`, `KeyError: 'messages'`,
    `KeyError: 'instruction'`, `KeyError: 'role'`, `KeyError: 'value'`, `KeyError: 'content'`
    """
    sample, dialect = row.sample, row.recipe.dialect
    if not (dialect and sample.layout):
        return None
    return [
        Hit(each.message, each.fix) for each in misreadings(dialect.of_task(sample.task), sample.layout, sample.style)
    ]


@declared(NOTE, once=True)
def mixed_column_types() -> None:
    """A key changes its JSON type between rows. Loaders that build Arrow tables fail on it.

    Fix: Give each key one type.

    Seen: `JSON parse error: Column(`, `cannot mix list and non-list`, `Couldn't cast array of type`,
    `The features can't be aligned`, `must have the same columns`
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
    if not dialect or LLAVA in dialect.layouts:
        return None
    misreading = dialect.other_layout(LLAVA)
    return Hit(misreading.message, misreading.fix)

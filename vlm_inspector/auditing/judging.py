"""Holds a built-in recipe to the user's own trainer, on varied rows of a dataset that it has audited."""

from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
from msgspec import Struct

from vlm_inspector.auditing.ledger import Ledger
from vlm_inspector.auditing.table import Table
from vlm_inspector.checks.words import counted
from vlm_inspector.encoding import Encoding, Fate, Rejection, shared_length
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import Dataset
from vlm_inspector.pipeline import encode
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.live.at_hand import AtHand
from vlm_inspector.sample import Remark

ROWS = 64
Outcome = tuple[Encoding | None, Rejection | None]


class Ruling(Struct):
    note: str = ""
    trainer: Recipe[Any] | None = None  # to be used in the recipe's place
    remarks: list[Remark] = []


def judge(
    recipe: Recipe[Any], at_hand: AtHand, dataset: Dataset, ledger: Ledger, headers_only: bool, seconds: float
) -> Ruling:
    try:
        trainer = at_hand.recipe()
    except InspectorError as error:
        if at_hand.launch.interpreter.is_named:
            raise
        return Ruling(f"{error} So {recipe.trainer} is assumed.")
    trainer.line.seconds, agreed = seconds, 0
    for row in _varied(ledger):
        sample = dataset.sample(row, headers_only)
        ours, theirs = encode(sample, recipe), encode(trainer.measured(sample), trainer)
        if not _is_judged(theirs):
            continue
        if not _is_judged(ours):
            return Ruling(f"The built-in recipe cannot judge row {row}, so your {trainer.trainer} is used.", trainer)
        if difference := _difference(ours, theirs, trainer):
            message = (
                f"The built-in recipe copies {recipe.trainer}, and your {trainer.trainer} differs on row {row}: "
                f"{difference}. Every row was then encoded by your trainer."
            )
            return Ruling("", trainer, [Remark("recipe-differs", message)])
        agreed += 1
    if not agreed:
        return Ruling(f"No row could be compared with your {trainer.trainer}, so {recipe.trainer} is assumed.")
    return Ruling(f"The built-in recipe agrees with your {trainer.trainer} on {counted(agreed, 'row')}.")


def _varied(ledger: Ledger) -> list[int]:
    """Those with each finding first, and then rows spread over the lengths, the visual tokens and the file."""
    table = Table(ledger)
    if len(table) <= ROWS:
        return list(range(len(table)))
    found = [int(row) for code in ledger.examples for row in np.flatnonzero(table.having(code))[:2]]
    orders = [np.argsort(table[column], kind="stable") for column in ("full_length", "placeholders", "answers")]
    spreads = [order[np.linspace(0, len(order) - 1, ROWS // 4).astype(int)].tolist() for order in orders]
    mixed = (row for rows in zip_longest(*map(reversed, spreads)) for row in rows)
    evenly = np.linspace(0, len(table) - 1, ROWS).astype(int).tolist()
    return list(islice(dict.fromkeys(chain(found, mixed, evenly)), ROWS))


def _is_judged(outcome: Outcome) -> bool:
    return not outcome[1] or outcome[1].fate not in (Fate.UNREAD, Fate.UNKNOWN)


def _difference(ours: Outcome, theirs: Outcome, trainer: Recipe[Any]) -> str | None:
    (mine, my_rejection), (other, rejection) = ours, theirs
    if rejection:
        return (
            None if my_rejection and my_rejection.fate is rejection.fate else f"it {rejection.fate} ({rejection.why})"
        )
    if my_rejection:
        return f"it takes the row, of which the recipe says that {my_rejection.why}"
    assert mine and other
    if len(mine.sides) != len(other.sides):
        return "only one of them takes it for a pair"
    found = (_token_difference(*sides, trainer) for sides in zip(mine.sides, other.sides, strict=True))
    return next(("on the rejected side, " * number + each for number, each in enumerate(found) if each), None)


def _token_difference(mine: Encoding, other: Encoding, trainer: Recipe[Any]) -> str | None:
    for name, own, wanted in (("id", mine.input_ids(), other.input_ids()), ("label", mine.labels(), other.labels())):
        if own != wanted:
            at = shared_length(own, wanted)
            text = trainer.vocabulary.decode(other.input_ids()[at : at + 4])
            lengths = f"it makes {len(wanted):,} tokens, not {len(own):,}, and " * (len(own) != len(wanted))
            return f"{lengths}the first {name} that differs is at position {at:,} ({text!r})"
    return None

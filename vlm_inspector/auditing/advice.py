"""What other settings would give. Every number is what an audit under that setting reports."""

from collections import Counter
from operator import add
from typing import Any

import numpy as np

from vlm_inspector import limits
from vlm_inspector.auditing.counts import Counts
from vlm_inspector.auditing.payload import BudgetAdvice, LengthAdvice, PaddingWaste, TokenCounts, Totals
from vlm_inspector.auditing.table import Numbers, Table
from vlm_inspector.auditing.trials import Difference, accepted_length, budget_trials
from vlm_inspector.checks.words import trainer_name
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.options import describe

PERCENTS = (95, 99, 100)


def length_advice(recipe: Recipe[Any], table: Table) -> list[LengthAdvice]:
    """For each share, the least max_length that leaves that share of the answers, and of the rows, uncut."""
    known = table["needed"] > 0
    if "max_length" not in describe(recipe.options_type) or not known.any():
        return []
    order = np.argsort(table["needed"][known])
    needed, answers = table["needed"][known][order], np.cumsum(table["answers"][known][order])
    advice: list[LengthAdvice] = []
    for percent in PERCENTS:
        last = max(_share(len(needed), percent) - 1, int(np.searchsorted(answers, _share(answers[-1], percent))))
        length = accepted_length(recipe, min(int(needed[last]), limits.ROW_TOKENS))
        fitting = int(np.searchsorted(needed, length, side="right"))
        advice.append(
            {
                "percent": percent,
                "options": {"max_length": length},
                "trainer_name": trainer_name(recipe, "max_length"),
                "too_long": len(needed) - fitting,
            }
        )
    return advice


def budget_advice(
    recipe: Recipe[Any], now: Counts, differences: list[Difference], boxes_moved: Counter[int]
) -> list[BudgetAdvice]:
    """The totals under other tile, pixel and frame settings, for each option that changes anything."""
    trials = list(zip(budget_trials(recipe), differences, strict=False))
    effective = {name for (name, _, _), difference in trials if any(difference)}
    return [
        {
            "options": {name: value},
            "trainer_name": trainer_name(recipe, name),
            "boxes_moved": boxes_moved[number],
            **described(Counts(*map(add, now, difference))),
        }
        for number, ((name, value, _), difference) in enumerate(trials)
        if name in effective
    ]


def described(counts: Counts) -> Totals:
    tokens: TokenCounts = {"total": counts.total, "visual": counts.visual, "labelled": counts.labelled}
    return {"tokens": tokens, "cut": counts.cut, "rejected": counts.rejected, "too_long": counts.too_long}


def padding_waste(lengths: Numbers, batch_size: int) -> PaddingWaste:
    """The share of positions that are padding when each batch is padded to its longest row."""

    def waste(ordered: Numbers) -> float:
        if not ordered.any():
            return 0.0
        starts = np.arange(0, len(ordered), batch_size)
        padded = np.maximum.reduceat(ordered, starts) * np.diff(starts, append=len(ordered))
        return float(1 - ordered.sum() / padded.sum())

    shuffled = np.random.default_rng(0).permutation(lengths)
    return {
        "batch_size": batch_size,
        "shuffled": waste(shuffled),
        "in_order": waste(lengths),
        "by_length": waste(np.sort(lengths)),
    }


def _share(count: int, percent: int) -> int:
    return -(-int(count) * percent // 100)

"""Sets each row of someone's own batch against what a recipe makes of the same row."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.checks.words import counted
from vlm_inspector.comparing.diff import Hunk, Item, diff_encodings
from vlm_inspector.encoding import Batch, Encoding, Placement, Shift
from vlm_inspector.errors import InspectorError
from vlm_inspector.pipeline import Inspection, encode
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import SYSTEM, Sample

CANDIDATES = 2_000  # a row whose text the trainer changed or cut is looked for among this many
COMPARED_CHARACTERS = 2_000
LEAST_LIKENESS = 60  # percent

_NOT_WORDS = re.compile(r"<[^<>]{1,40}>|\s+")


class RowDiff(Struct):
    row: int  # in the batch
    dataset_row: int | None  # None if it is not there
    notes: list[str]
    hunks: list[Hunk] | None  # None where the recipe has nothing to set against it


def diff_rows(own: Inspection, numbers: list[int], recipe: Recipe[Any], samples: Iterable[Sample]) -> list[RowDiff]:
    """A loader shuffles, so each of these rows is found among the samples by its text."""
    diffs = []
    padding = own.batch.trained_padding([row.encoding for row in own.rows if row.encoding]) if own.batch else []
    for number, (sample, is_same) in _paired({at: _words(own.rows[at].sample) for at in numbers}, samples).items():
        if sample is None:
            diffs.append(RowDiff(number, None, ["None of your rows has a text like this row's."], None))
            continue
        ours, (theirs, rejection) = own.rows[number].encoding, encode(sample, recipe)
        notes = [] if is_same else ["No row has exactly this text, so this is the nearest one."]
        hunks = None
        if rejection:
            notes.append(f"{recipe.name} makes nothing of this row. {rejection.explanation}")
        elif ours and theirs:
            if (ours.shift is Shift.NONE) != (theirs.shift is Shift.NONE):
                shifter = recipe.name if ours.shift is Shift.NONE else "your batch"
                notes.append(f"Only {shifter} shifts its labels; the diff undoes that. The loss must shift just once.")
            hunks = diff_encodings(_named_like(ours, theirs), theirs, (own.recipe.vocabulary, recipe.vocabulary))
            if own.batch and padding[number]:
                notes.append(f"Your batch also trains on {counted(len(padding[number]), 'padding position')} here.")
                hunks = _with_padding(hunks, own.batch, own.batch.placements[number], padding[number])
        diffs.append(RowDiff(number, sample.origin.index if sample.origin else 0, notes, hunks))
    return diffs


def _with_padding(hunks: list[Hunk], batch: Batch, place: Placement, columns: list[int]) -> list[Hunk]:
    """The trained padding on either side of a row, numbered from the row's start as its tokens are."""
    ids, labels = batch.ids[place.line], (batch.labels or batch.ids)[place.line]
    before, after = Hunk("labels", [], []), Hunk("labels", [], [])
    for (is_before, token, label), group in groupby(columns, lambda at: (at < place.start, ids[at], labels[at])):
        alike = list(group)
        item = Item(alike[0] - place.start, token, len(alike), True, None if label == token else label)
        (before if is_before else after).left.append(item)
    return [hunk for hunk in (before, *hunks, after) if hunk.left or hunk.right]


def _words(sample: Sample) -> str:
    return _NOT_WORDS.sub("", "".join(turn.text for turn in sample.turns if turn.role != SYSTEM))


def _paired(wanted: dict[int, str], samples: Iterable[Sample]) -> dict[int, tuple[Sample | None, bool]]:
    from rapidfuzz.fuzz import ratio

    waiting: dict[str, list[int]] = {}
    for number, words in wanted.items():
        waiting.setdefault(words, []).append(number)
    found: dict[int, Sample] = {}
    candidates: list[tuple[str, Sample]] = []
    for sample in samples:
        words = _words(sample)
        if waiting.get(words):
            found[waiting[words].pop(0)] = sample
        if len(candidates) < CANDIDATES:
            candidates.append((words, sample))
        if len(found) == len(wanted):
            break
    if not candidates:
        raise InspectorError("There is no row to compare the batch with.")

    def nearest(number: int) -> tuple[Sample | None, bool]:
        words = wanted[number][:COMPARED_CHARACTERS]
        scores = [(ratio(words, other[: len(words)]), at == number, -at) for at, (other, _) in enumerate(candidates)]
        likeness, _, place = max(scores)
        other, sample = candidates[-place]
        return sample if likeness >= LEAST_LIKENESS or len(candidates) == 1 else None, other == wanted[number]

    return {number: (found[number], True) if number in found else nearest(number) for number in wanted}


def _named_like(ours: Encoding, theirs: Encoding) -> Encoding:
    """A collator may give placeholders a negative id, where the recipe's row still has the tokenizer's."""
    tokens = list(ours.tokens)
    for own, other in zip(ours.runs, theirs.runs, strict=False):
        if tokens[own.index] < 0:
            tokens[own.index] = theirs.tokens[other.index]
    return replace(ours, tokens=tokens)

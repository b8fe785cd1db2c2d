"""Other settings, tried on each row as it passes: what they would cost, and which rows they would save."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from operator import sub
from typing import Any, TypeAlias

from vlm_inspector import limits
from vlm_inspector.audit.counts import Counts, counts_of
from vlm_inspector.checks import check_recipe, length
from vlm_inspector.checks.remedies import Change, Remedies
from vlm_inspector.encoding import Encoding, overlap
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.pipeline import Row, encode, inspect_sample
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.options import describe
from vlm_inspector.sample import Sample

FACTORS = (0.25, 0.5, 2)
REMEMBERED_SHAPES = 100_000
VIDEO_WORDS = ("video", "frame")  # an option that is named so leaves images alone
ROUNDING = 1024  # how far above a length to look for one that the trainer accepts

Difference: TypeAlias = tuple[int, ...]  # of two Counts
NO_DIFFERENCE: Difference = Counts()


def budget_trials(recipe: Recipe[Any]) -> list[tuple[str, int, Recipe[Any]]]:
    """The recipe under lower and higher values of each tile, pixel and frame option."""
    trials = []
    for name, info in describe(recipe.options_type).items():
        if info.budget and (now := getattr(recipe.options, name)):
            for value in sorted({max(1, int(now * factor)) for factor in FACTORS} - {now}):
                if other := runnable(recipe, {name: value}):
                    trials.append((name, value, other))
    return trials


def runnable(recipe: Recipe[Any], change: Change) -> Recipe[Any] | None:
    """The changed recipe, unless its trainer refuses the change."""
    with suppress(InspectorError):
        other = recipe.changed(change)
        if _errors(check_recipe(other)) <= _errors(check_recipe(recipe)):
            return other
    return None


def accepted_length(recipe: Recipe[Any], least: int) -> int:
    """Some trainers want max_length to be a multiple of something."""
    lengths = range(least, min(least + ROUNDING, limits.ROW_TOKENS + 1))
    return next((each for each in lengths if runnable(recipe, {"max_length": each})), least)


class Budget:
    """Exact totals under each of `budget_trials`.

    While a row fits the limit, a setting changes its counts by an amount that depends on its media alone. So one row
    is encoded again for each combination of media sizes, and so is every row that reaches the limit.
    """

    def __init__(self, recipe: Recipe[Any]) -> None:
        self._limit = recipe.length_limit
        self._trials = [(other, any(word in name for word in VIDEO_WORDS)) for name, _, other in budget_trials(recipe)]
        self._known: dict[Hashable, tuple[int, list[Difference]]] = {}  # the most growth, and each difference

    def differences(self, sample: Sample, encoding: Encoding | None, counts: Counts) -> list[Difference]:
        if encoding is None or counts.rejected or counts.too_long:
            return self._tried(sample, counts)
        room = self._limit - encoding.full_length if self._limit else limits.ROW_TOKENS
        shape = _shape(sample, encoding)
        if (known := self._known.get(shape)) and known[0] < room:
            return known[1]
        differences = self._tried(sample, counts)
        changes = [Counts(*each) for each in differences]
        if len(self._known) < REMEMBERED_SHAPES and not any(each.rejected or each.too_long for each in changes):
            self._known[shape] = max([0, *(each.total for each in changes)]), differences
        return differences

    def _tried(self, sample: Sample, counts: Counts) -> list[Difference]:
        has_video = any(media.kind == "video" for media in sample.media)
        return [
            tuple(map(sub, counts_of(*encode(sample, other), self._limit), counts))
            if has_video or not for_video
            else NO_DIFFERENCE
            for other, for_video in self._trials
        ]


def _shape(sample: Sample, encoding: Encoding) -> Hashable:
    """Everything about a row's media that decides what they cost."""
    shape: list[Hashable] = [
        (each.kind, each.width, each.height, each.frame_count, each.fps, each.orientation, each.converted)
        for each in sample.media
    ]
    for run in encoding.runs:
        shape.append((run.media, run.count, not overlap([(run.start, run.stop)], encoding.trained)))
    return tuple(shape), len(encoding.visuals), *[type(each.location) for each in sample.media]


class Rescue:
    """Finds a setting under which a row with errors has none."""

    def __init__(self, recipe: Recipe[Any], ignore: frozenset[str]) -> None:
        self._recipe, self._ignore = recipe, ignore
        self._remedies = Remedies(recipe, lambda _: ([], None))
        self._changed: dict[Hashable, Recipe[Any] | None] = {}
        has_limit = "max_length" in describe(recipe.options_type)
        self._roomy: Change = {"max_length": limits.ROW_TOKENS // ROUNDING * ROUNDING} if has_limit else {}

    def setting(self, row: Row, too_long: bool) -> Change | None:
        if row.sample.unreadable or any(media.problem for media in row.sample.media):
            return None
        for change in self._candidates(row, too_long):
            key = tuple(change.items())
            if key not in self._changed:
                self._changed[key] = runnable(self._recipe, change)
            if other := self._changed[key]:
                again = inspect_sample(row.sample, other, ignore=self._ignore)
                if again.encoding and not again.rejection and not _errors(again.findings):
                    if change is self._roomy:
                        return {"max_length": length.needed_length(again.encoding, other)}
                    return change
        return None

    def _candidates(self, row: Row, too_long: bool) -> Iterator[Change]:
        if too_long and self._roomy:
            yield self._roomy
        for finding in row.findings:
            if not finding.caused_by and finding.code not in length.CODES:
                yield from self._remedies._candidates(finding, row.sample)


def _errors(findings: list[Finding]) -> set[tuple[str, str]]:
    return {(finding.code, finding.message) for finding in findings if finding.severity is Severity.ERROR}

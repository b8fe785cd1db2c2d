"""Other settings, tried on each row as it passes: what they would cost, and which rows they would save."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from operator import sub
from typing import Any, TypeAlias

from vlm_inspector import limits
from vlm_inspector.auditing.counts import Counts, counts_of
from vlm_inspector.checks import check_recipe, length
from vlm_inspector.checks.remedies import Change, candidates
from vlm_inspector.encoding import Encoding, Rejection, overlap
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.pipeline import Row, encode, inspect_sample
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.options import describe
from vlm_inspector.sample import Media, Sample

FACTORS = (0.25, 0.5, 2)
REMEMBERED = 50_000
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


def resizing(differences: list[Difference]) -> list[int]:
    """The numbers of the trials that keep a row, but give its pictures another size."""
    changes = (Counts(*difference) for difference in differences)
    return [number for number, change in enumerate(changes) if change.visual and not change.rejected]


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
    is encoded again for each such change of media, and so is every row that reaches the limit.
    """

    def __init__(self, recipe: Recipe[Any]) -> None:
        self._recipe, self._limit = recipe, recipe.length_limit
        self._trials = [(other, any(word in name for word in VIDEO_WORDS)) for name, _, other in budget_trials(recipe)]
        self._by_sizes: dict[Hashable, tuple[int, list[Difference]]] = {}  # the most growth, and each difference
        self._by_change: dict[Hashable, Difference] = {}

    def differences(self, sample: Sample, encoding: Encoding | None, counts: Counts) -> list[Difference]:
        if not self._trials:
            return []
        if encoding is None or counts.rejected or counts.too_long or sample.rejected_media or encoding.marks:
            return [difference for difference, _ in self._tried(sample, counts, None, 0)]
        room = self._limit - encoding.longest if self._limit else limits.ROW_TOKENS
        placing = _placing(encoding)
        sizes = placing, *map(_size, sample.media)
        if (known := self._by_sizes.get(sizes)) and known[0] < room:
            return known[1]
        tried = list(self._tried(sample, counts, placing, room))
        differences = [difference for difference, _ in tried]
        if len(self._by_sizes) < REMEMBERED and all(is_general for _, is_general in tried):
            self._by_sizes[sizes] = max(difference[0] for difference in differences), differences
        return differences

    def _tried(self, sample: Sample, counts: Counts, placing: Hashable, room: int) -> Iterator[tuple[Difference, bool]]:
        """Each difference, and whether it holds for every row with such media that has room for it."""
        has_video = any(media.kind == "video" for media in sample.media)
        now = _cost(sample, self._recipe)
        for number, (other, for_video) in enumerate(self._trials):
            then = now if for_video and not has_video else _cost(sample, other)
            if (for_video and not has_video) or (now and now == then):
                yield NO_DIFFERENCE, True
                continue
            change = number, placing, (now, then) if now and then else tuple(map(_size, sample.media))
            if placing and (known := self._by_change.get(change)) and known[0] < room:
                yield known, True
                continue
            again = counts_of(*encode(sample, other), self._limit)
            difference, is_general = tuple(map(sub, again, counts)), not (again.rejected or again.too_long)
            if placing and is_general and len(self._by_change) < REMEMBERED:
                self._by_change[change] = difference
            yield difference, is_general


def _size(media: Media) -> Hashable:
    facts = media.width, media.height, media.orientation, media.converted
    if media.kind == "image":
        return facts
    stated = media.stated_frames, media.stated_seconds
    return facts, media.frame_count, media.fps, stated, isinstance(media.location, list)


def _placing(encoding: Encoding) -> Hashable:
    """Which files have placeholders, how many, and whether they are trained."""
    first = encoding.trained[0][0] if encoding.trained else encoding.full_length
    return (
        len(encoding.visuals),
        encoding.rejected and _placing(encoding.rejected),
        *[
            (
                run.media,
                run.count,
                run.start + run.count > first and bool(overlap([(run.start, run.stop)], encoding.trained)),
            )
            for run in encoding.runs
        ],
    )


def _cost(sample: Sample, recipe: Recipe[Any]) -> Hashable:
    """All that decides the tokens of a row's images. None if the recipe does not tell."""
    costs = []
    for index, media in enumerate(sample.media):
        try:
            visual = None if media.problem or media.kind != "image" else recipe.image_visual(index, media)
        except Rejection:
            return None
        if not visual:
            return None
        costs.append((visual.features, *[(grid.columns, grid.rows) for grid in visual.grids]))
    return tuple(costs)


class Rescue:
    """Finds a setting under which a row with errors has none."""

    def __init__(self, recipe: Recipe[Any], ignore: frozenset[str]) -> None:
        self._recipe, self._ignore = recipe, ignore
        self._changed: dict[Hashable, Recipe[Any] | None] = {}
        has_limit = "max_length" in describe(recipe.options_type)
        self._roomy: Change = {"max_length": limits.ROW_TOKENS // ROUNDING * ROUNDING} if has_limit else {}

    def setting(self, row: Row, too_long: bool) -> Change | None:
        if row.sample.unreadable or any(media.problem for media in row.sample.all_media):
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
                yield from candidates(self._recipe, finding, row.sample)


def _errors(findings: list[Finding]) -> set[tuple[str, str]]:
    return {(finding.code, finding.message) for finding in findings if finding.severity is Severity.ERROR}

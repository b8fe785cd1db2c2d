"""One piece of a dataset through the pipeline. This is all that a worker does, here or on Ray."""

import struct
from array import array
from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from vlm_inspector.auditing.counts import answers_lost, counts_of
from vlm_inspector.auditing.trials import Budget, Difference, Rescue, resizing
from vlm_inspector.checks.agreement import needs_of
from vlm_inspector.checks.length import needed_length
from vlm_inspector.checks.remedies import Change
from vlm_inspector.checks.tasks import TaskCounts
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.formats import Chunk
from vlm_inspector.grounding.evidence import Sighting, sightings_of
from vlm_inspector.media.memory import save_memory
from vlm_inspector.pipeline import Row, inspect_sample
from vlm_inspector.readback.thoughts import trained_thoughts
from vlm_inspector.recipes import Recipe, load_recipe, trusted_name
from vlm_inspector.sample import ASSISTANT, Origin, Remark, Sample
from vlm_inspector.style import Names

OUTCOMES = ("encoded", "cut", "rejected", "unchecked")
REJECTED, UNCHECKED = OUTCOMES.index("rejected"), OUTCOMES.index("unchecked")
# One record a row. `length` and `visual` are what the model gets; `placeholders` and `features` count in a rejected
# row too; `needed` is the max_length that keeps the whole row.
COLUMNS = ("length", "visual", "trained", "full_length", "needed", "placeholders", "features", "answers", "outcome")
record_of = struct.Struct(f"<{len(COLUMNS)}q").pack
_pack = msgspec.msgpack.Encoder(enc_hook=lambda pixels: (pixels.shape, xxh3_64_intdigest(pixels.tobytes()))).encode


Result = TypeVar("Result")


class Job(Struct, frozen=True):
    """What every worker is told."""

    recipe: str  # its name, or the user's file
    options: dict[str, object]
    deep: bool
    ignore: frozenset[str]
    advice: bool
    timeout: float  # seconds for one row
    headers_only: bool = False
    live: Any = None  # the `Opened` config, if the trainer itself encodes the rows

    def load(self) -> Recipe[Any]:
        if self.live:
            from vlm_inspector.recipes.live.recipe import live_recipe

            recipe = live_recipe(self.live).changed(self.options)
            recipe.line.seconds = self.timeout
            return recipe
        return load_recipe(trusted_name(self.recipe), self.options)


class Piece(Struct, frozen=True):
    chunk: Chunk
    start: int
    stop: int
    failure: str | None = None  # how this one row ended an earlier worker


class Tally(Struct):
    """Rows are numbered from 0 within the piece."""

    records: bytearray = msgspec.field(default_factory=bytearray)
    origins: list[Origin] = []
    fingerprints: list[int | None] = []
    findings: dict[int, list[Finding]] = {}
    saved_by: dict[int, Change] = {}
    # The first row with each combination of layout, kinds of media and column types.
    sorts: dict[tuple[str, frozenset[str], tuple[tuple[str, str], ...]], int] = {}
    needs: dict[Names, list[int]] = {}  # the rows that need each mapping and media folder
    pictures: "array[int]" = msgspec.field(default_factory=lambda: array("q"))  # width, height and views of each
    too_long: int = 0
    answers_lost: int = 0
    answer_tokens_lost: int = 0
    thoughts: int = 0  # trained tokens in think blocks
    budget: list[Difference] = []
    boxes_moved: Counter[int] = msgspec.field(default_factory=Counter)  # rows, by the number of the budget trial
    sightings: dict[str | None, list[Sighting]] = {}  # of boxes and points, by file
    tasks: TaskCounts = msgspec.field(default_factory=TaskCounts)


class Auditor:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._recipe = recipe = job.load()
        self._limit = recipe.length_limit
        self._budget = Budget(recipe) if job.advice else None
        self._rescue = Rescue(recipe, job.ignore)
        _ = recipe.vocabulary, recipe.remarks()  # loading may be slow, and must not count against a row

    def tally(self, piece: Piece, starting: Callable[[int, Sample], None] = lambda number, sample: None) -> Tally:
        """`starting` is told of each row before any step that may open its files.

        Each step takes all rows before the next begins, which keeps its code and tables in the processor's cache.
        """
        samples = list(piece.chunk.samples(piece.start, piece.stop, measured=False))
        if piece.failure:
            samples = [_blamed(sample, piece.failure) for sample in samples]
        else:
            _for_each(samples, partial(piece.chunk.measure, headers_only=self._job.headers_only), starting)
        rows = _for_each(samples, self._inspect, starting)
        save_memory()  # a worker is killed, not ended
        tally = Tally()
        differences: list[list[Difference]] = []
        for number, row in enumerate(rows):
            starting(number, row.sample)
            self._add(tally, number, row, differences)
        tally.budget = [tuple(map(sum, zip(*trial, strict=True))) for trial in zip(*differences, strict=True)]
        return tally

    def _inspect(self, sample: Sample) -> Row:
        return inspect_sample(sample, self._recipe, deep=self._job.deep, ignore=self._job.ignore)

    def _add(self, tally: Tally, number: int, row: Row, differences: list[list[Difference]]) -> None:
        sample, encoding = row.sample, row.encoding
        counts = counts_of(encoding, row.rejection, self._limit)
        length, visual, trained, cut, rejected, too_long = counts
        full_length = needed = placeholders = features = answers = 0
        if encoding:
            full_length, needed = encoding.full_length, needed_length(encoding, self._recipe)
            placeholders = encoding.visual_count if rejected else visual
            answers = [turn.role for turn in sample.turns].count(ASSISTANT)
            for each in encoding.visuals:
                features += each.features
                if each.kind == "image" and each.grids:
                    tally.pictures.extend((sample.media[each.media].width, sample.media[each.media].height, each.views))
            if other := encoding.rejected:
                full_length, answers = encoding.longest, answers + 1
                placeholders += other.visual_count if rejected else 0
                features += sum([each.features for each in other.visuals])
            if trained:
                tally.thoughts += trained_thoughts(sample, encoding, self._recipe.vocabulary)
            if too_long:
                turns, tokens = answers_lost(sample, encoding)
                tally.too_long += 1
                tally.answers_lost += turns
                tally.answer_tokens_lost += tokens
        outcome = OUTCOMES.index(row.rejection.outcome) if row.rejection else cut
        tally.records += record_of(
            length, visual, trained, full_length, needed, placeholders, features, answers, outcome
        )
        tally.origins.append(sample.origin or Origin())
        tally.fingerprints.append(None if sample.unreadable else _fingerprint(sample))
        if not row.rejection or row.is_judged:
            tally.tasks.add(sample, encoding)
        if not sample.unreadable:
            kinds = frozenset([media.kind for media in sample.media])
            tally.sorts.setdefault((sample.layout, kinds, sample.column_types), number)
            tally.needs.setdefault(needs_of(sample, self._recipe.dialect), []).append(number)
            if self._budget and sample.media and outcome != UNCHECKED:
                differences.append(self._budget.differences(sample, encoding, counts))
                if row.grounding and row.grounding.follows_size and not rejected:
                    tally.boxes_moved.update(resizing(differences[-1]))
        if row.grounding:
            tally.sightings.setdefault(tally.origins[-1].file, []).extend(sightings_of(row.grounding))
        if row.findings:
            tally.findings[number] = row.findings
            if has_error(row.findings) and (change := self._rescue.setting(row, bool(too_long))):
                tally.saved_by[number] = change


def has_error(findings: list[Finding]) -> bool:
    return any(finding.severity is Severity.ERROR for finding in findings)


def _for_each(
    samples: list[Sample], step: Callable[[Sample], Result], starting: Callable[[int, Sample], None]
) -> list[Result]:
    results = []
    for number, sample in enumerate(samples):
        starting(number, sample)
        try:
            results.append(step(sample))
        except InspectorError:
            raise
        except Exception as error:  # a decoder or a user's recipe may raise anything
            sample.media, sample.unreadable = [], f"inspecting it raised {error!r}"
            results.append(step(sample))
    return results


def _blamed(sample: Sample, failure: str) -> Sample:
    if not sample.media:
        return replace(sample, unreadable=f"it {failure} the worker")
    others = ", or another file of the row," * (len(sample.media) > 1)
    for media in sample.media:
        media.problem = Remark("media-corrupt", f"{media.name}{others} {failure} the decoder")
    return sample


def _fingerprint(sample: Sample) -> int:
    """Of the turns and the media references."""
    references = [(media.marker, _reference(media.location, media.source)) for media in sample.all_media]
    return xxh3_64_intdigest(
        _pack((sample.turns, references, sample.rejected, sample.desirable, sample.tools, sample.objects))
    )


def _reference(location: Any, source: Any) -> Hashable:
    found = source if location is None else location
    if isinstance(found, list):
        return tuple(_reference(frame, None) for frame in found)
    return found.encode(errors="surrogatepass") if isinstance(found, str) else found

"""Encode, collate, check: the one way through, for the page, the command line, the audit and inference."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector import checks, limits
from vlm_inspector.checks.agreement import Agreement, needs_of
from vlm_inspector.checks.pairs import SIDES
from vlm_inspector.checks.pixels import decoded, filled_in
from vlm_inspector.checks.remedies import Outcome, Remedies
from vlm_inspector.checks.tasks import TaskCounts
from vlm_inspector.encoding import ADDED_TURN, Batch, Encoding, Fate, Rejection
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import NOT_CHECKED, Finding
from vlm_inspector.grounding.evidence import FrameEvidence, sightings_of
from vlm_inspector.grounding.placing import Grounding
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.base import Traits
from vlm_inspector.recipes.kit.pairs import PREFERENCE_TASKS
from vlm_inspector.recipes.kit.tasks import under_task, unmodelled_task
from vlm_inspector.sample import Remark, Sample, Task

SCHEMA = 1


class Row(Struct):
    """A sample and its fate in one trainer."""

    sample: Sample
    encoding: Encoding | None  # a rejected row has one too if the trainer got that far
    rejection: Rejection | None
    findings: list[Finding]
    grounding: Grounding | None = None

    def to_dict(self) -> dict[str, Any]:
        sample, encoding = self.sample, self.encoding
        described: dict[str, Any] = {
            "turns": [{"role": turn.role, "text": turn.text} for turn in sample.turns],
            "media": [{"kind": media.kind, "width": media.width, "height": media.height} for media in sample.media],
        }
        if sample.origin:
            described["origin"] = msgspec.to_builtins(sample.origin)
        if sample.task is not Task.SUPERVISED:
            described["task"] = str(sample.task)
        if sample.task is Task.LABELLED:
            described["desirable"] = sample.desirable
        if self.rejection:
            described |= {"outcome": self.rejection.outcome, "why": self.rejection.explanation}
        elif encoding and encoding.rejected:
            sides = dict(zip(SIDES, map(_tensors, encoding.sides), strict=True))
            described |= {"outcome": "encoded", "sides": sides}
        elif encoding:
            described |= {"outcome": "encoded", **_tensors(encoding)}
        if encoding and encoding.room is not None:
            described["room"] = encoding.room
        described["boxes"] = self.grounding.described() if self.grounding else []
        return described | {"findings": msgspec.to_builtins(self.findings)}

    @property
    def is_judged(self) -> bool:
        return not (self.rejection and self.rejection.fate is Fate.UNREAD)


def _tensors(encoding: Encoding) -> dict[str, Any]:
    return {
        "input_ids": encoding.input_ids(),
        "labels": encoding.labels(),
        "views": encoding.view_sizes(),
        "frames": [list(visual.frames) for visual in encoding.visuals if visual.kind == "video"],
    }


class Inspection:
    """Some rows under one recipe and, if asked for, their batch.

    `deep` decodes the pixels, `remedies` tries the options that may remove a finding, and `ignore` leaves codes out.
    `remarks` are the reader's, about the whole dataset. `headers_only` says that the samples were measured so.
    """

    def _begin(self, traits: Traits, collated: bool) -> None:
        """An inspection of no rows. Someone's own batch starts here too, with no recipe behind it."""
        self.recipe, self.collated = traits, collated
        self.deep = self.headers_only = False
        self.rows: list[Row] = []
        self.task: Task | None = None  # that the rows were taken for, if it is one
        self.batch: Batch | None = None
        self.recipe_findings: list[Finding] = []
        self.dataset_findings: list[Finding] = []
        self.batch_findings: list[Finding] = []

    def __init__(
        self,
        samples: Iterable[Sample],
        recipe: Recipe[Any],
        collate: bool = False,
        *,
        deep: bool = False,
        headers_only: bool = False,
        remedies: bool = True,
        ignore: Iterable[str] = (),
        remarks: Iterable[Remark] = (),
    ) -> None:
        check_depth(deep, headers_only)
        self._begin(recipe, collate)
        self.deep, self.headers_only = deep, headers_only
        self._ignore = checks.known_codes(ignore, [remark.code for remark in recipe.remarks()])
        self.rows = [
            inspect_sample(each, recipe, deep=deep, remedies=remedies, ignore=self._ignore) for each in samples
        ]
        tasks = TaskCounts()
        for row in self.rows:
            if row.is_judged:
                tasks.add(row.sample, row.encoding)
        self.task = tasks.taken(recipe.options)
        self.assumed = tasks.notes(recipe.options) + self._agree(recipe)
        self._say_once()
        layouts = {row.sample.layout for row in self.rows}
        self.recipe_findings = recipe_findings(recipe.for_task(self.task), layouts, self._ignore)
        self.dataset_findings = dataset_findings([*remarks, *self._frame_remarks()], self._ignore)
        if collate:
            self._collate(recipe)

    @property
    def findings(self) -> list[Finding]:
        """All of them: the recipe's, the dataset's, the rows' and the batch's."""
        of_rows = [finding for row in self.rows for finding in row.findings]
        return [*self.recipe_findings, *self.dataset_findings, *of_rows, *self.batch_findings]

    def _agree(self, recipe: Recipe[Any]) -> list[str]:
        agreement = Agreement(recipe.dialect)
        for row in self.rows:
            file = row.sample.origin.file if row.sample.origin else None
            if found := agreement.add(file, needs_of(row.sample, recipe.dialect)):
                row.findings = checks.ordered(found, self._ignore) + row.findings
        return agreement.notes()

    def _frame_remarks(self) -> list[Remark]:
        evidence = FrameEvidence()
        for row in self.rows:
            if row.grounding:
                evidence.add(row.sample.origin.file if row.sample.origin else None, sightings_of(row.grounding))
        return evidence.remarks(self.recipe.wanted_frame)

    def _say_once(self) -> None:
        said: set[tuple[str, str]] = set()
        for row in self.rows:
            row.findings = [each for each in row.findings if (each.code, each.message) not in said]
            said |= {(each.code, each.message) for each in row.findings if checks.is_said_once(each.code)}

    def _collate(self, recipe: Recipe[Any]) -> None:
        kept = {index: row.encoding for index, row in enumerate(self.rows) if row.encoding and not row.rejection}
        if not kept:
            return
        encodings = list(kept.values())
        try:
            if any(self.rows[index].sample.task in PREFERENCE_TASKS for index in kept):
                raise Rejection(Fate.UNKNOWN, "the collators of preference training are not modelled", NOT_CHECKED)
            if any(encoding.room is not None for encoding in encodings):
                raise Rejection(Fate.UNKNOWN, "a batch for RL is made only after the rollouts", NOT_CHECKED)
            self.batch = recipe.collate([self.rows[index].sample for index in kept], encodings)
        except Rejection as rejection:
            code, message = "batch-rejected", rejection.explanation
            if rejection.is_unchecked:
                code, message = NOT_CHECKED, f"The batch was not checked: {rejection.why}."
            found = [checks.CHECKS[code].finding(checks.Hit(message, rows=list(kept)))]
        else:
            self.batch.rows = list(kept)
            found = checks.check_batch(self.batch, encodings, recipe.pools_features)
        self.batch_findings = checks.ordered(found, self._ignore)

    def to_dict(self) -> dict[str, Any]:
        described = {
            "schema": SCHEMA,
            "recipe": self.recipe.name,
            "trainer": self.recipe.trainer,
            "live": self.recipe.is_live,
            "options": msgspec.to_builtins(self.recipe.options),
            "task": self.task and str(self.task),
            "deep": self.deep,
            "headers_only": self.headers_only,
            "recipe_findings": msgspec.to_builtins(self.recipe_findings),
            "dataset_findings": msgspec.to_builtins(self.dataset_findings),
            "rows": [row.to_dict() for row in self.rows],
        }
        if self.collated:
            described["batch"] = self.batch.tensors if self.batch else None
        return described | {"batch_findings": msgspec.to_builtins(self.batch_findings)}


def check_depth(deep: bool, headers_only: bool) -> None:
    if deep and headers_only:
        raise InspectorError("--deep decodes every picture and --headers-only reads none. Choose one of them.")


def inspect_sample(
    sample: Sample,
    recipe: Recipe[Any],
    *,
    deep: bool = False,
    remedies: bool = False,
    ignore: frozenset[str] = frozenset(),
) -> Row:
    sample = recipe.measured(under_task(sample, recipe.options))
    if recipe.loads_broken_images:
        sample = filled_in(sample)
    encoding, rejection = encode(sample, recipe)
    if deep:
        sample = decoded(sample, encoding, recipe)
        if sample.rejected_media:
            other = decoded(sample.rejected_side, None, recipe)
            lost = [replace(remark, media=None) for remark in other.remarks]
            sample = replace(sample, rejected_media=other.media, remarks=sample.remarks + lost)
        if any(media.problem for media in sample.all_media):
            encoding, rejection = encode(sample, recipe)
    grounding = None if rejection and rejection.fate is Fate.UNREAD else recipe.grounding(sample, encoding)
    findings = checks.checker_for(recipe.for_task(sample.task), deep, ignore).check(
        sample, encoding, rejection, grounding
    )
    if remedies and findings:

        def attempt(other: Recipe[Any]) -> Outcome:
            made, refused = encode(sample, other)
            found = checks.Checker(other, deep, frozenset()).check(
                sample, made, refused, grounding and other.grounding(sample, made)
            )
            return found + checks.check_recipe(other), made

        Remedies(recipe, attempt).add(findings, sample, encoding)
        if grounding and grounding.follows_size:
            _tell_of_moved_boxes(findings, grounding, recipe)
    return Row(sample, encoding, rejection, findings, grounding)


def _tell_of_moved_boxes(findings: list[Finding], grounding: Grounding, recipe: Recipe[Any]) -> None:
    sample = grounding.sample
    for finding in findings:
        others = map(recipe.changed, finding.remedies)
        if any(grounding.is_moved_in(other.grounding(sample, encode(sample, other)[0])) for other in others):
            finding.fix += " Resizing the picture moves the frame of this row's boxes, so rescale them to match."


def recipe_findings(
    recipe: Recipe[Any], layouts: Collection[str] = (), ignore: frozenset[str] = frozenset()
) -> list[Finding]:
    """What the trainer does to every row. `layouts` are those of the rows that were read."""

    def attempt(other: Recipe[Any]) -> Outcome:
        return checks.check_recipe(other, layouts), None

    found = [finding for finding in attempt(recipe)[0] if finding.code not in ignore]
    Remedies(recipe, attempt).add(found)
    return found


def dataset_findings(remarks: Iterable[Remark], ignore: frozenset[str]) -> list[Finding]:
    return checks.ordered([checks.finding_of(remark) for remark in remarks], ignore)


def encode(sample: Sample, recipe: Recipe[Any]) -> tuple[Encoding | None, Rejection | None]:
    try:
        if why := sample.unreadable or past_limit(sample):
            raise Rejection(Fate.UNREAD, why, "unreadable-row")
        if not sample.turns:
            raise Rejection(Fate.UNREAD, "it has no turns", "unreadable-row")
        sample = under_task(sample, recipe.options)
        _refuse_unjudged(sample, recipe)
        _ = recipe.ids  # a tokenizer that lacks a control token fails every row
        sample = recipe.measured(sample)
        misses_system = recipe.dialect and recipe.dialect.misses_system(sample)
        encoding = _without_first_turn(sample, recipe) if misses_system else recipe.encode(sample)
        if encoding.longest > limits.ROW_TOKENS:
            why = f"it makes {encoding.longest:,} tokens, and the limit is {limits.ROW_TOKENS:,}"
            raise Rejection(Fate.UNREAD, why, "over-length")
    except Rejection as rejection:
        return rejection.encoding, rejection.with_traceback(None)
    return encoding, None


def _refuse_unjudged(sample: Sample, recipe: Recipe[Any]) -> None:
    if why := unmodelled_task(sample, recipe.options) or recipe.unmodelled(sample):
        raise Rejection(Fate.UNREAD, why, NOT_CHECKED)
    for remark in sample.remarks:
        if remark.code == NOT_CHECKED:
            raise Rejection(Fate.UNREAD, remark.message, NOT_CHECKED)
    if sample.rejected and sample.style.has("rejected_images") and not _has_rejected_files(sample):
        raise Rejection(Fate.UNREAD, "its `rejected_images` were not opened", NOT_CHECKED)
    for media in sample.all_media:
        if media.problem and media.problem.code == NOT_CHECKED:
            raise Rejection(Fate.UNKNOWN, media.problem.message, NOT_CHECKED)


def _has_rejected_files(sample: Sample) -> bool:
    return sample.rejected_media is not None and all(each.width or each.problem for each in sample.rejected_media)


def _without_first_turn(sample: Sample, recipe: Recipe[Any]) -> Encoding:
    """Its turns are numbered as in the whole sample."""

    def renumber(encoding: Encoding) -> Encoding:
        for span in encoding.spans:
            span.turn += span.turn != ADDED_TURN
        encoding.remarks = [
            each if each.turn is None else replace(each, turn=each.turn + 1) for each in encoding.remarks
        ]
        encoding.rejected = encoding.rejected and renumber(encoding.rejected)
        return encoding

    try:
        return renumber(recipe.encode(replace(sample, turns=sample.turns[1:], rejected=sample.rejected[1:])))
    except Rejection as rejection:
        rejection.turn = None if rejection.turn is None else rejection.turn + 1
        rejection.encoding = rejection.encoding and renumber(rejection.encoding)
        raise


def past_limit(sample: Sample) -> str | None:
    sizes = (
        (len(sample.turns), limits.ROW_TURNS, "turns"),
        (len(sample.media), limits.ROW_MEDIA, "images and videos"),
        (sum([len(turn.text) for turn in sample.turns]), limits.ROW_CHARACTERS, "characters"),
    )
    for size, limit, unit in sizes:
        if size > limit:
            return f"it has {size:,} {unit}, and the limit is {limit:,}"
    return past_limit(sample.rejected_side) if sample.rejected else None

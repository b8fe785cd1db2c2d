"""Adds tallies up in the dataset's order, and finds the faults that no single row shows."""

from array import array
from collections import Counter
from collections.abc import Callable
from operator import add

from msgspec import Struct

from vlm_inspector import checks
from vlm_inspector.auditing.tally import Tally
from vlm_inspector.auditing.trials import Difference
from vlm_inspector.checks.agreement import Agreement
from vlm_inspector.checks.remedies import Change
from vlm_inspector.checks.tasks import TaskCounts
from vlm_inspector.checks.words import listed
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.grounding.evidence import FrameEvidence
from vlm_inspector.recipes.kit.dialect import Dialect
from vlm_inspector.sample import Origin

EXAMPLES = 5


class Instance(Struct):
    origin: Origin
    finding: Finding


class Ledger:
    """`on_row` is told of each row that has findings, with the setting that would save it if there is one."""

    def __init__(
        self,
        ignore: frozenset[str],
        dialect: Dialect | None,
        on_row: Callable[[Origin, list[Finding], Change | None], None],
    ) -> None:
        self._ignore, self._on_row = ignore, on_row
        self.rows = self.too_long = self.answers_lost = self.answer_tokens_lost = self.thoughts = 0
        self.records = bytearray()
        self.pictures = array("q")
        self.budget: list[Difference] = []
        self.layouts: set[str] = set()
        self.examples: dict[str, list[Instance]] = {}
        self.code_sets: dict[frozenset[str], int] = {frozenset(): 0}  # numbered as they appear
        self.row_codes = array("I")  # the number of each row's set
        self.saved: Counter[tuple[tuple[str, object], ...]] = Counter()  # rows, by the setting that saves them
        self.agreement = Agreement(dialect)
        self.fates: Counter[str] = Counter()  # rejected rows, by what the trainer does with them
        self.has_media = False
        self.boxes_moved: Counter[int] = Counter()
        self.frames = FrameEvidence()
        self.tasks = TaskCounts()
        self._first_with: dict[int, int] = {}  # by fingerprint
        self._said: set[tuple[str, str]] = set()
        self._modalities: dict[str, int] = {}  # the first row of each
        self._column_types: dict[str, dict[str, int]] = {}

    def add(self, tally: Tally) -> None:
        found = tally.findings
        for number, finding in [*self._disagreements(tally), *self._duplicates(tally), *self._mixtures(tally)]:
            if finding.code not in self._ignore:
                found.setdefault(number, []).append(finding)
        codes = array("I", [0]) * len(tally.origins)
        for number in sorted(found):
            codes[number] = self._note(tally.origins[number], found[number], tally.saved_by.get(number))
        self.row_codes += codes
        self.rows += len(codes)
        self.records += tally.records
        self.pictures += tally.pictures
        self.tasks.update(tally.tasks)
        self.too_long += tally.too_long
        self.thoughts += tally.thoughts
        self.answers_lost += tally.answers_lost
        self.answer_tokens_lost += tally.answer_tokens_lost
        self.boxes_moved += tally.boxes_moved
        for file, sightings in tally.sightings.items():
            self.frames.add(file, sightings)
        if tally.budget:
            sums = [tuple(map(add, *pair)) for pair in zip(self.budget, tally.budget, strict=False)]
            self.budget = sums or tally.budget

    def _note(self, origin: Origin, findings: list[Finding], saved_by: Change | None) -> int:
        # An error counts in every row that has it, although its message is an example only once.
        findings = [
            each for each in findings if each.severity is Severity.ERROR or (each.code, each.message) not in self._said
        ]
        codes = set()
        for finding in findings:
            examples = self.examples.setdefault(finding.code, [])
            is_new = finding.code not in codes
            if checks.is_said_once(finding.code):
                is_new = (finding.code, finding.message) not in self._said
                self._said.add((finding.code, finding.message))
            if finding.code == "row-rejected":
                self.fates[finding.message.partition(":")[0]] += 1
                is_new = not finding.caused_by  # or else its cause lists the row
            if is_new and len(examples) < EXAMPLES:
                examples.append(Instance(origin, finding))
            codes.add(finding.code)
        if saved_by:
            self.saved[tuple(saved_by.items())] += 1
        if findings:
            self._on_row(origin, findings, saved_by)
        return self.code_sets.setdefault(frozenset(codes), len(self.code_sets))

    def _disagreements(self, tally: Tally) -> list[tuple[int, Finding]]:
        return [
            (number, finding)
            for needed, numbers in tally.needs.items()
            for finding in self.agreement.add(tally.origins[numbers[0]].file, needed)
            for number in numbers
        ]

    def _duplicates(self, tally: Tally) -> list[tuple[int, Finding]]:
        first_with = self._first_with.setdefault
        return [
            (row - self.rows, _finding("duplicate-row", f"The row repeats row {first:,}."))
            for row, fingerprint in enumerate(tally.fingerprints, self.rows)
            if fingerprint is not None and (first := first_with(fingerprint, row)) != row
        ]

    def _mixtures(self, tally: Tally) -> list[tuple[int, Finding]]:
        """Each is told at the first row that shows it."""
        found = []
        for (layout, kinds, column_types), number in tally.sorts.items():
            self.layouts.add(layout)
            self.has_media |= bool(kinds)
            modality = listed(f"{kind}s" for kind in sorted(kinds)) or "only text"
            if mixed := _second(self._modalities, modality, self.rows + number):
                message = f"The dataset mixes kinds of rows: this one has {modality}, and row {mixed[1]:,} {mixed[0]}."
                found.append((number, _finding("mixed-modality", message)))
            for key, name in column_types:
                if mixed := _second(self._column_types.setdefault(key, {}), name, self.rows + number):
                    message = f"The key {key!r} has the type {name} here, and {mixed[0]} in row {mixed[1]:,}."
                    found.append((number, _finding("mixed-column-types", message)))
        return found


def _second(seen: dict[str, int], sort: str, row: int) -> tuple[str, int] | None:
    """Note the sort. If it is the second one, the first and its row."""
    if sort in seen:
        return None
    seen[sort] = row
    return next(iter(seen.items())) if len(seen) == 2 else None


def _finding(code: str, message: str) -> Finding:
    return checks.CHECKS[code].finding(checks.Hit(message))

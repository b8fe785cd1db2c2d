"""Options that remove a finding. Each one that is offered was tried."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import filterfalse
from typing import Any, TypeAlias

from vlm_inspector.checks import length
from vlm_inspector.checks.words import listed, sentence, trainer_name
from vlm_inspector.encoding import Encoding, Kind
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.options import OptionInfo, describe
from vlm_inspector.sample import Sample

Change: TypeAlias = dict[str, object]
# The findings under some options, and the encoding if the trainer makes one.
Outcome: TypeAlias = tuple[list[Finding], Encoding | None]

SCANNED = 32  # tokens do not always fall with tiles, so a short range is tried value by value
FLOAT_STEPS = 100
DOUBLINGS = 4
WANT_MORE = ("heavy-downscale", "video-undersampled")


def candidates(recipe: Recipe[Any], finding: Finding, sample: Sample | None) -> Iterator[Change]:
    """Changes that are worth trying against a finding that is not about length."""
    is_fault = finding.severity is not Severity.NOTE
    yield from recipe.suggestions(finding.code)
    for name, info in describe(recipe.options_type).items():
        value = getattr(recipe.options, name)
        if info.budget and finding.code in WANT_MORE and value:
            yield from ({name: value << step} for step in range(1, DOUBLINGS + 1) if info.kind == "int")
        elif info.budget and finding.code == "heavy-upscale" and info.kind == "int" and value:
            yield from ({name: value >> step} for step in range(1, DOUBLINGS + 1))
        elif info.budget and finding.code == "video-too-short" and sample and finding.media is not None:
            if value == recipe.least_frames:
                yield {name: sample.media[finding.media].frame_count}
        elif value != info.default and info.trainer_name and info.kind != "choice" and is_fault:
            yield {name: info.default}


class Remedies:
    def __init__(self, recipe: Recipe[Any], attempt: Callable[[Recipe[Any]], Outcome]) -> None:
        self._recipe, self._attempt = recipe, attempt
        self._options = describe(recipe.options_type)
        self._tried: dict[tuple[tuple[str, object], ...], Outcome | None] = {}

    def add(self, findings: list[Finding], sample: Sample | None = None, encoding: Encoding | None = None) -> None:
        """Give each finding the changes that remove it, and say them in its fix."""
        too_long = any(finding.code in length.CODES for finding in findings)
        fitting = list(self._fitting(encoding)) if encoding and too_long else []
        for finding in findings:
            if finding.code in length.CODES or finding.caused_by in length.CODES:
                finding.remedies = [change for change in fitting if self._cures(change, finding)]
                if finding.remedies:
                    finding.fix = sentence(self._say(finding.remedies))
                continue
            firsts: dict[tuple[str, ...], Change] = {}
            for change in candidates(self._recipe, finding, sample):
                if tuple(change) not in firsts and self._cures(change, finding):
                    firsts[tuple(change)] = change
            if firsts:
                finding.remedies = list(firsts.values())
                finding.fix = f"{finding.fix} To remove it here, {self._say(finding.remedies)}.".lstrip()

    def _fitting(self, encoding: Encoding) -> Iterator[Change]:
        if "max_length" in self._options:
            yield {"max_length": length.needed_length(encoding, self._recipe)}
        text = max(
            sum(span.stop - span.start for span in side.spans if span.kind is not Kind.MEDIA) for side in encoding.sides
        )
        if text < (self._recipe.length_limit or 0):
            for info in self._options.values():
                if info.budget and (change := self._largest_that_fits(info)):
                    yield change

    def _largest_that_fits(self, info: OptionInfo) -> Change | None:
        scale = FLOAT_STEPS if info.kind == "float" else 1

        def change(step: int) -> Change:
            return {info.name: step / scale if scale > 1 else step}

        def is_too_long(step: int) -> bool:
            """A value that the trainer refuses is too low, not too high."""
            findings, _ = self._try(change(step)) or ([], None)
            return any(finding.code in length.CODES for finding in findings)

        steps = range(
            max(1, int((info.minimum or 0) * scale)), int((self._value(info.name) or info.maximum or 0) * scale)
        )
        if not steps or is_too_long(steps[0]):
            return None
        if len(steps) <= SCANNED:
            best = next(filterfalse(is_too_long, reversed(steps)))
        else:
            best = steps[bisect_left(steps, True, key=is_too_long) - 1]
        _, encoding = self._try(change(best)) or ([], None)
        return change(best) if encoding else None

    def _cures(self, change: Change, finding: Finding) -> bool:
        """It removes the finding, and brings no error and no cut that was not there."""
        if not (result := self._try(change)):
            return False
        return not any(
            (each.code == finding.code and (each.media == finding.media or each.code in length.CODES))
            or ((each.severity is Severity.ERROR or each.code in length.CODES) and each.code not in self._old_codes)
            for each in result[0]
        )

    @cached_property
    def _old_codes(self) -> set[str]:
        return {finding.code for finding in self._attempt(self._recipe)[0]}

    def _try(self, change: Change) -> Outcome | None:
        key = tuple(change.items())
        if key not in self._tried:
            try:
                self._tried[key] = self._attempt(self._recipe.changed(change))
            except InspectorError:  # out of the option's range
                self._tried[key] = None
        return self._tried[key]

    def _value(self, name: str) -> Any:
        return getattr(self._recipe.options, name)

    def _say(self, changes: list[Change]) -> str:
        return ", or ".join(map(self._change, changes))

    def _change(self, change: Change) -> str:
        said, version = listed(self._setting(*each) for each in change.items()), self._recipe.version_needed(change)
        return f"{said} (this needs {version})" if version else said

    def _setting(self, name: str, value: object) -> str:
        called, old = trainer_name(self._recipe, name), self._value(name)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return f"set {called} to {value!r}"
        return f"{'set' if old is None else 'raise' if value > old else 'lower'} {called} to {value:,}"

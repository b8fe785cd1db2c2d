"""Watches a collator while a model trains."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, ParamSpec, TypeVar

from msgspec.structs import replace

from vlm_inspector import checks
from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.dumps.inspection import OwnTrainer
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.readback.completions import tensors_of
from vlm_inspector.readback.tensors import ShapesDiffer, Tensors

Arguments = ParamSpec("Arguments")
Collated = TypeVar("Collated")

LOGGED_IN_FULL = 10  # of each code; after that only the 100th, the 1,000th and so on
# These warnings are about the collator, or about what the guard cannot see, and every batch would repeat them.
SAID_ONCE = ("template-unknown", "not-checked", "placeholder-unexpanded", "positions-flat", "video-timing")

_log = logging.getLogger("vlm_inspector.guard")


class GuardedCollator(Generic[Arguments, Collated]):
    """Calls the collator, reports the errors in its batch, and returns that batch untouched.

    It can be pickled if the collator can, and each worker of a DataLoader then counts and reports for itself.
    """

    def __init__(
        self,
        collate_fn: Callable[Arguments, Collated],
        tokenizer: Any,
        *,
        strict: bool = False,
        on_finding: Callable[[Finding], object] | None = None,
        max_length: int | None = None,
        mask_history: bool = False,
        ignore: Iterable[str] = (),
    ) -> None:
        self.collate_fn, self.strict, self.on_finding = collate_fn, strict, on_finding
        warnings = [code for code, check in CHECKS.items() if check.severity is not Severity.ERROR]
        self._trainer = OwnTrainer(tokenizer, max_length, mask_history, ignore, unchecked=warnings)
        self._arguments: dict[str, Any] = {
            "max_length": max_length,
            "mask_history": mask_history,
            "ignore": self._trainer.ignore,
        }
        self._tokenizer = tokenizer
        self.batches = 0
        self.counts: Counter[str] = Counter()

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Collated:
        batch = self.collate_fn(*args, **kwargs)
        try:
            found = self._findings(tensors_of(batch))
        except ShapesDiffer as error:
            found = checks.ordered([CHECKS["shapes-differ"].finding(Hit(str(error)))], self._trainer.ignore)
        except Exception as error:  # a run must not die of its guard
            if self.strict:
                raise
            found = []
            self._say("unchecked", f"cannot be checked: {error}")
        for finding in found:
            self._report(finding)
        self.batches += 1
        if self.strict and (errors := [_described(each) for each in found if each.severity is Severity.ERROR]):
            raise InspectorError("\n".join(errors))
        return batch

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker builds its own tables."""
        again = partial(GuardedCollator, strict=self.strict, on_finding=self.on_finding, **self._arguments)
        return again, (self.collate_fn, self._tokenizer)

    def __getattr__(self, name: str) -> Any:
        """Trainers read their collator's attributes."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.collate_fn, name)

    def _findings(self, tensors: Tensors) -> list[Finding]:
        trainer = self._trainer
        rows = trainer.read(tensors)
        found = []
        for number, findings in enumerate(trainer.row_findings(rows)):
            found += [replace(finding, rows=[number]) for finding in findings]
        # Lists of every id cost more than all the rest, and padding can hold an error only if it has a label.
        found += trainer.batch_findings(rows, trainer.counts(rows), rows.as_batch() if rows.labels_outside else None)
        return [
            finding
            for finding in [*trainer.template_findings(rows), *found]
            if finding.severity is Severity.ERROR or (finding.code in SAID_ONCE and not self.counts[finding.code])
        ]

    def _report(self, finding: Finding) -> None:
        if self.on_finding:
            self.counts[finding.code] += 1
            self.on_finding(finding)
        else:
            self._say(finding.code, _described(finding))

    def _say(self, code: str, words: str) -> None:
        self.counts[code] += 1
        count = self.counts[code]
        if count <= LOGGED_IN_FULL or str(count).rstrip("0") == "1":
            tally = f" ({count:,} so far; the next is logged at {count * 10:,})" * (count >= LOGGED_IN_FULL)
            _log.error("vlm-inspector: batch %d: %s%s", self.batches, words, tally)


def _described(finding: Finding) -> str:
    row = f"row {finding.rows[0]}: " if len(finding.rows) == 1 else ""
    return f"{row}{finding.severity}[{finding.code}] {finding.message} Fix: {finding.fix}"

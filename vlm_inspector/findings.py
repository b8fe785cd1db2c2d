"""A Finding says what is wrong with a row, a batch or a recipe, where, and how to fix it."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

NOT_CHECKED, ENTRY_SKIPPED = "not-checked", "entry-skipped"
TRAINER_ERROR = "trainer-error"
UNJUDGED = frozenset({NOT_CHECKED, ENTRY_SKIPPED, "code-not-run"})  # no fault is known, but neither is soundness


class Severity(StrEnum):
    ERROR = "error"  # the trainer crashes or learns the wrong thing
    WARNING = "warning"  # probably unwanted
    NOTE = "note"  # worth knowing

    @property
    def rank(self) -> int:
        """0 is the worst."""
        return list(Severity).index(self)


class Finding(Struct, omit_defaults=True):
    code: str
    severity: Severity
    message: str
    fix: str = ""
    turn: int | None = None
    media: int | None = None
    positions: list[tuple[int, int]] = []  # [start, stop) in the uncut row
    rows: list[int] = []  # for a finding about a batch
    caused_by: str | None = None  # the code that it is folded under
    remedies: list[dict[str, object]] = []  # option changes that were tried and remove it
    side: str | None = None  # "chosen" or "rejected", where it concerns one side of a pair


def any_as_bad_as(findings: Iterable[Finding], severity: Severity) -> bool:
    """What was not checked counts at every severity, since it may hide an error."""
    return any(finding.severity.rank <= severity.rank or finding.code in UNJUDGED for finding in findings)

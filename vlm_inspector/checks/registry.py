"""A check is a function with a code and a severity. Its docstring is its help text."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec import Struct

from vlm_inspector.encoding import Stretch
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.sample import Remark

ERROR, WARNING, NOTE = Severity.ERROR, Severity.WARNING, Severity.NOTE

Subject = TypeVar("Subject")


class Hit(Struct):
    """What a check found. Without `fix` it gets the docstring's, and without `positions` its file's or turn's."""

    message: str
    fix: str = ""
    turn: int | None = None
    media: int | None = None
    positions: list[Stretch] = []
    rows: list[int] = []


Hits: TypeAlias = Hit | list[Hit] | None


class Check(Struct, frozen=True):
    code: str
    severity: Severity
    family: str  # the module that defines it
    what: str
    fix: str
    seen: tuple[str, ...]  # fragments of the messages that trainers print for it
    causes: tuple[str, ...]  # the codes that can explain it, likeliest first
    once: bool  # a dataset says each of its messages once

    def finding(self, hit: Hit) -> Finding:
        fix = hit.fix or self.fix
        return Finding(self.code, self.severity, hit.message, fix, hit.turn, hit.media, hit.positions, hit.rows)


CHECKS: dict[str, Check] = {}


class Stage(Generic[Subject]):
    """The checks that look at one kind of thing."""

    def __init__(self, checks: Iterable[tuple[Callable[[Subject], Hits], Check]] = ()) -> None:
        self._checks = list(checks)

    def check(
        self, severity: Severity, causes: Sequence[str] = (), once: bool = False
    ) -> Callable[[Callable[[Subject], Hits]], Callable[[Subject], Hits]]:
        """Add a function, whose name is its code."""

        def add(function: Callable[[Subject], Hits]) -> Callable[[Subject], Hits]:
            self._checks.append((function, _register(function, severity, causes, once)))
            return function

        return add

    def without(self, codes: frozenset[str]) -> "Stage[Subject]":
        return Stage(each for each in self._checks if each[1].code not in codes)

    def run(self, subject: Subject, found: list[Finding]) -> None:
        for function, check in self._checks:
            if hits := function(subject):
                found += map(check.finding, hits if isinstance(hits, list) else [hits])


def declared(
    severity: Severity, causes: Sequence[str] = (), once: bool = False
) -> Callable[[Callable[[], None]], Check]:
    """Describe a code that a reader, a recipe or the audit raises. The function is only its name and docstring."""
    return lambda function: _register(function, severity, causes, once)


def finding_of(remark: Remark) -> Finding:
    """A user's own recipe may use codes of its own, which count as warnings."""
    if check := CHECKS.get(remark.code):
        message = remark.message if remark.message.endswith(".") else f"{remark.message}."
        return check.finding(Hit(message, turn=remark.turn, media=remark.media))
    return Finding(remark.code, WARNING, remark.message, turn=remark.turn, media=remark.media)


def is_said_once(code: str) -> bool:
    return code in CHECKS and CHECKS[code].once


def _register(function: Callable[..., Any], severity: Severity, causes: Sequence[str], once: bool) -> Check:
    """A docstring is what happens, then `Fix:`, then perhaps `Seen:` with fragments in backticks."""
    what, _, rest = " ".join((inspect.getdoc(function) or "").split()).partition(" Fix: ")
    fix, _, seen = rest.partition(" Seen: ")
    code, family = function.__name__.replace("_", "-"), function.__module__.rpartition(".")[2]
    CHECKS[code] = Check(code, severity, family, what, fix, tuple(seen.split("`")[1::2]), tuple(causes), once)
    return CHECKS[code]

"""The verdict has three values, since "no error" is said only of what was checked."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from textwrap import shorten

from msgspec import Struct

from vlm_inspector.checks.words import counted, listed
from vlm_inspector.findings import UNJUDGED, Finding, Severity
from vlm_inspector.sample import Remark

MOST_NAMED = 3
NAME_WIDTH = 500  # the finding has the whole message


class Verdict(StrEnum):
    FAULTY = "faulty"
    UNCHECKED = "unchecked"
    SOUND = "sound"


class Conclusion(Struct):
    verdict: Verdict
    text: str


class Evidence(Struct):
    rows: int
    rows_with_errors: int
    unchecked: int
    general: Sequence[Finding]  # of the recipe and of the dataset
    remarks: Sequence[Remark]  # the reader's, those with ignored codes too
    partial: bool
    media_unchecked: bool
    ignored: Collection[str]


def conclusions(seen: Evidence) -> list[Conclusion]:
    """Worst first, so the first has the whole audit's verdict."""
    faults, doubts = _faults(seen), _doubts(seen)
    if faults or doubts:
        doubts += ["No error was found in what was checked."] * (not faults)
        found = [Conclusion(Verdict.FAULTY, text) for text in faults]
        return found + [Conclusion(Verdict.UNCHECKED, text) for text in doubts]
    apart = f", apart from any with the ignored codes: {listed(sorted(seen.ignored))}" if seen.ignored else ""
    return [Conclusion(Verdict.SOUND, f"No row has an error{apart}.")]


def _faults(seen: Evidence) -> list[str]:
    faults = [f"Errors in {seen.rows_with_errors:,} of {counted(seen.rows, 'row')}."] * bool(seen.rows_with_errors)
    if codes := [finding.code for finding in seen.general if finding.severity is Severity.ERROR]:
        faults.append(f"The run as a whole has {'errors' if len(set(codes)) > 1 else 'an error'}: {listed(codes)}.")
    return faults


def _doubts(seen: Evidence) -> list[str]:
    doubts = []
    if seen.partial:
        doubts.append(f"The audit is incomplete: it was stopped after {counted(seen.rows, 'row')}.")
    if unread := [
        shorten(remark.message.rstrip("."), NAME_WIDTH) for remark in seen.remarks if remark.code in UNJUDGED
    ]:
        more = f"; and {len(unread) - MOST_NAMED:,} more" * (len(unread) > MOST_NAMED)
        doubts.append(f"The audit is incomplete: {'; '.join(unread[:MOST_NAMED])}{more}.")
    if seen.unchecked:
        verb = "was" if seen.unchecked == 1 else "were"
        doubts.append(f"{seen.unchecked:,} of {counted(seen.rows, 'row')} {verb} not checked.")
    if seen.media_unchecked:
        doubts.append("Media were not checked: only their headers were read, so a damaged file can pass.")
    return doubts

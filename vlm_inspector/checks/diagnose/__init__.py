"""From a trainer's message or traceback to the faults that cause it.

The last exception decides, unless it only passes on another's failure. Then an earlier one does, or else the warnings.
"""

import re
from functools import cache

from msgspec import Struct

from vlm_inspector.checks.diagnose import signs
from vlm_inspector.checks.diagnose.log import Log, Raised, read_log
from vlm_inspector.checks.diagnose.numbers import numbers_in, reading_of
from vlm_inspector.checks.registry import CHECKS
from vlm_inspector.encoding import Encoding
from vlm_inspector.findings import Severity

MOST_CHAINS = 200  # of exceptions: the last ones of a log
MOST_QUOTED = 160


class Suspect(Struct):
    code: str
    severity: Severity
    what: str
    fix: str
    fragments: list[str]  # the parts of the message that point to it


class Diagnosis(Struct):
    suspects: list[Suspect]  # likeliest first
    numbers: dict[str, int]  # any of tokens, features, length and limit
    notes: list[str]
    data_at_fault: bool | None = None  # None where the message does not tell

    def fits(self, encoding: Encoding | None) -> bool:
        """Whether this row would give the message's numbers, on its own or in a batch with sound rows."""
        numbers = self.numbers
        if encoding is None:
            return False
        if "tokens" not in numbers:
            return numbers.get("length") in (encoding.full_length, encoding.length)
        features = sum(visual.features for visual in encoding.visuals)
        gap = features - encoding.visual_count
        return 0 != gap == numbers["features"] - numbers["tokens"] and features <= numbers["features"]


class _Evidence(Struct):
    """What one exception, or all of a log's warnings, point to."""

    text: str
    codes: dict[str, list[str]]  # likeliest first, each with its fragments
    is_specific: bool


def diagnose(message: str) -> Diagnosis:
    """The faults that make a trainer print this, and what its numbers say."""
    log = read_log(message)
    warnings = _evidence(" ".join(dict.fromkeys(log.said)))
    vague: list[_Evidence] = []
    unexplained: Raised | None = None
    for chain in reversed(log.chains[-MOST_CHAINS:]):
        causes = [signs.other_cause(raised.message, raised.frames) for raised in chain]
        found = [_evidence(raised.message, raised.frames) for raised in chain]
        # A fault of the data stays the cause if handling it fails too, as when a second decoder is not installed.
        if faults := [each for each, cause in zip(found, causes, strict=True) if each.is_specific and not cause]:
            return _diagnosis(log, faults[-1:], unexplained)
        if cause := next(filter(None, reversed(causes)), None):
            if not (unexplained or (chain[-1].is_survived and warnings.is_specific)):
                return _no_fault_of_the_data(cause, warnings)
        elif any(each.codes for each in found) or all(signs.only_passes_on(raised.message) for raised in chain):
            vague += reversed(found)
        else:
            unexplained = unexplained or next(raised for raised in chain if not signs.only_passes_on(raised.message))
    if not log.chains and log.said and not warnings.codes and (cause := signs.other_cause(log.said[-1], [])):
        return _no_fault_of_the_data(cause, warnings)
    return _diagnosis(log, [warnings, *vague] if warnings.is_specific else [*vague, warnings], unexplained)


def _no_fault_of_the_data(cause: str, warnings: _Evidence) -> Diagnosis:
    notes = [f"This is no fault of the data. {cause}"]
    if warnings.is_specific:
        notes.append(f"Apart from that, the log has a sign of {next(iter(warnings.codes))}, which an audit would find.")
    return Diagnosis([], {}, notes, data_at_fault=False)


def _diagnosis(log: Log, evidence: list[_Evidence], unexplained: Raised | None) -> Diagnosis:
    numbers = next(filter(None, (numbers_in(each.text) for each in evidence)), {})
    likely, notes = reading_of(numbers)
    matched: dict[str, list[str]] = {}
    for each in evidence:
        matched |= {code: fragments for code, fragments in each.codes.items() if code not in matched}
    # The counts of placeholders tell apart the faults that share a message. A length adds only what is missing.
    codes = dict.fromkeys([*likely, *matched] if "tokens" in numbers else [*matched, *likely])
    notes += signs.notes_on(" ".join([*(each.text for each in evidence), *log.said[-3:]]))
    if unexplained:
        notes[:0] = ["The faults below come from earlier lines, and may not be its cause."] if codes else []
        notes.insert(0, f"The run ends with an exception that is not known here: {unexplained.title[:MOST_QUOTED]}")
    checks = [CHECKS[code] for code in codes]
    suspects = [Suspect(each.code, each.severity, each.what, each.fix, matched.get(each.code, [])) for each in checks]
    is_sure = evidence[0].is_specific and not unexplained and not signs.has_other_causes_too(evidence[0].text)
    return Diagnosis(suspects, numbers, notes, is_sure or None)


def _evidence(text: str, frames: list[str] | None = None) -> _Evidence:
    """A sign in its context comes first, then the fragment that the fewest faults share, then the longest."""
    codes = {code: [found] for code, found in signs.faults_in(text, frames or [])}
    fragments = [fragment for fragment, (pattern, _) in _fragments().items() if pattern.search(text)]
    vague = {*CHECKS["row-rejected"].seen, *CHECKS["mixed-modality"].seen}
    is_specific = bool(codes or set(fragments) - vague) or "tokens" in numbers_in(text)
    for fragment in sorted(fragments, key=lambda each: (each in vague, len(_fragments()[each][1]), -len(each))):
        for code in _fragments()[fragment][1]:
            codes.setdefault(code, []).append(fragment)
    if rejected := codes.pop("row-rejected", None):  # only ever a consequence
        codes["row-rejected"] = rejected
    return _Evidence(text, codes, is_specific)


@cache
def _fragments() -> dict[str, tuple[re.Pattern[str], list[str]]]:
    """Each `Seen:` fragment, in which `...` stands for a few words, with the codes that it belongs to."""
    fragments: dict[str, tuple[re.Pattern[str], list[str]]] = {}
    for code in dict.fromkeys([*signs.COMMONEST, *CHECKS]):
        for fragment in CHECKS[code].seen:
            pattern = ".{0,80}?".join(re.escape(part.strip()) for part in fragment.lower().split("..."))
            fragments.setdefault(fragment, (re.compile(pattern), []))[1].append(code)
    return fragments

"""Runs the checks, and puts each finding's cause before it."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from vlm_inspector.checks import length
from vlm_inspector.checks.boxes import MARKS
from vlm_inspector.checks.datasets import converted_from_llava
from vlm_inspector.checks.pairs import PAIRS, REJECTED, of_both
from vlm_inspector.checks.prompts import as_prompt
from vlm_inspector.checks.registry import CHECKS, Hit, finding_of
from vlm_inspector.checks.subjects import (
    BATCHES,
    ENCODED,
    FILES,
    MARKERS,
    REASONING,
    ROWS,
    TOKENS,
    TOO_LONG,
    TOOLS,
    Collated,
    Conversation,
    Encoded,
    File,
    Tokens,
)
from vlm_inspector.checks.words import sentence
from vlm_inspector.encoding import Batch, Encoding, Fate, Rejection, merged
from vlm_inspector.errors import unknown_name
from vlm_inspector.findings import NOT_CHECKED, TRAINER_ERROR, Finding, Severity
from vlm_inspector.grounding.placing import Grounding
from vlm_inspector.recipes.base import Traits
from vlm_inspector.recipes.kit.dialect import LLAVA
from vlm_inspector.sample import Remark, Sample, Task
from vlm_inspector.vocab import Vocabulary

NOTHING: frozenset[str] = frozenset()


class Checker:
    """The row checks for one recipe, less those whose code the recipe declares for every row."""

    def __init__(self, recipe: Traits, deep: bool, ignore: frozenset[str]) -> None:
        self._recipe, self._ignore = recipe, ignore
        skipped = ignore | {remark.code for remark in recipe.remarks()} | ({"pixels-maybe-lost"} if deep else NOTHING)
        self._rows, self._files = ROWS.without(skipped), FILES.without(skipped)
        self._tokens, self._encoded = TOKENS.without(skipped), ENCODED.without(skipped)
        self._reasoning, self._tools = REASONING.without(skipped), TOOLS.without(skipped)
        self._too_long, self._marks = TOO_LONG.without(skipped), MARKS.without(skipped)
        special = {*recipe.control_tokens, *recipe.reserved_text, *MARKERS.values()}
        self._special = re.compile("|".join(map(re.escape, sorted(special, key=len, reverse=True))))
        self._limit = recipe.length_limit

    def check(
        self, sample: Sample, encoding: Encoding | None, rejection: Rejection | None, grounding: Grounding | None = None
    ) -> list[Finding]:
        is_read = not (rejection and rejection.fate is Fate.UNREAD)
        found = self._check_side(sample, encoding, is_read)
        if sample.rejected and is_read:
            found = self._check_pair(sample, encoding, found)
        if grounding and grounding.is_taught:
            self._marks.run(grounding, found)
        if rejection:
            found += _rejected(rejection, found)
        for finding in found:
            finding.fix = self._recipe.fixes.get(finding.code, finding.fix)
        return _located(ordered(found, self._ignore), encoding) if found else found

    def _check_pair(self, sample: Sample, encoding: Encoding | None, of_chosen: list[Finding]) -> list[Finding]:
        rejected = encoding.rejected if encoding else None
        of_rejected = self._check_side(sample.rejected_side, rejected, True)
        of_row = list(map(finding_of, sample.remarks))
        of_chosen = [finding for finding in of_chosen if finding not in of_row]
        found = of_row + of_both(_located(of_chosen, encoding), _located(of_rejected, rejected), encoding)
        for finding in found:
            if encoding and finding.code in length.CODES:
                finding.fix = length.raise_limit(encoding, self._recipe)
        PAIRS.run((sample, encoding), found)
        return found

    def _check_side(self, sample: Sample, encoding: Encoding | None, is_read: bool) -> list[Finding]:
        found: list[Finding] = []
        if is_read:
            self._check_text(sample, encoding, found)
        visuals = {visual.media: visual for visual in encoding.visuals} if encoding else {}
        for index, media in enumerate(sample.media):
            if media.problem:
                found.append(finding_of(Remark(media.problem.code, media.problem.message, media=index)))
            if media.width and media.height:
                self._files.run(File(index, media, visuals.get(index), self._recipe), found)
        if sample.remarks:
            found += map(finding_of, sample.remarks)
        if encoding and encoding.remarks:
            told = {remark.code for remark in encoding.remarks}  # the recipe knows more than a check can derive
            found = [*(each for each in found if each.code not in told), *map(finding_of, encoding.remarks)]
        return found

    def _check_text(self, sample: Sample, encoding: Encoding | None, found: list[Finding]) -> None:
        tokens = Tokens(sample, encoding, self._recipe.vocabulary) if encoding else None
        row = Conversation(sample, tokens, self._recipe, self._special)
        self._rows.run(row, found)
        if row.reasons:
            self._reasoning.run(row, found)
        if row.uses_tools:
            self._tools.run(row, found)
        if tokens:
            self._check_tokens(row, tokens, found)
        if sample.task is Task.PROMPTS:
            found[:] = as_prompt(row, found)

    def _check_tokens(self, row: Conversation, tokens: Tokens, found: list[Finding]) -> None:
        encoding = tokens.encoding
        placeholders: dict[int, int] = {}
        for run in encoding.runs:
            placeholders[run.media] = placeholders.get(run.media, 0) + run.count
        encoded = Encoded(row, tokens, encoding, placeholders)
        if encoding.is_cut or (self._limit and encoding.full_length > self._limit and encoding.length > self._limit):
            self._too_long.run(encoded, found)
        self._encoded.run(encoded, found)
        self._tokens.run(tokens, found)


checker_for = lru_cache(maxsize=64)(Checker)


def check_tokens(sample: Sample, encoding: Encoding, vocabulary: Vocabulary) -> list[Finding]:
    """Everything that ids, labels and spans show without a recipe. Of `sample`, only the turns' roles are read."""
    found: list[Finding] = []
    TOKENS.run(Tokens(sample, encoding, vocabulary), found)
    return _located(ordered(found), encoding)


def check_batch(batch: Batch, encodings: Sequence[Encoding], pools_features: bool = False) -> list[Finding]:
    found: list[Finding] = []
    BATCHES.run(Collated(batch, list(encodings), batch.rows or list(range(len(encodings))), pools_features), found)
    return ordered(found)


def check_recipe(recipe: Traits, layouts: Collection[str] = ()) -> list[Finding]:
    """What the trainer does to every row. `layouts` are those of the rows that were read."""
    found = [finding_of(remark) for remark in recipe.remarks()]
    if LLAVA in layouts and (hit := converted_from_llava(recipe)):
        found.append(CHECKS["needs-conversion"].finding(hit))
    return sorted(found, key=lambda finding: finding.severity.rank)


def known_codes(codes: Iterable[str], own: Collection[str] = ()) -> frozenset[str]:
    """The codes, each of which must be in the catalogue or among a recipe's `own`."""
    wanted = frozenset([codes] if isinstance(codes, str) else codes)
    for code in sorted(wanted):
        if code not in CHECKS and code not in own:
            raise unknown_name("code", code, CHECKS)
    return wanted


def ordered(findings: list[Finding], ignore: frozenset[str] = NOTHING) -> list[Finding]:
    """Each cause, then its consequences. The cause with the worst of them comes first."""
    findings = [finding for finding in findings if finding.code not in ignore]
    if len(findings) == 1:
        findings[0].caused_by = None
        return findings
    present = {finding.code: finding for finding in reversed(findings)}
    causes = {code: _cause(finding, present) for code, finding in present.items()}
    worst: dict[str, int] = {}
    for finding in findings:
        root, path = finding.code, {finding.code}
        while (cause := causes[root]) and cause not in path:
            root = cause
            path.add(cause)
        finding.caused_by = root if root != finding.code and not causes[root] else None
        lead = finding.caused_by or finding.code
        worst[lead] = min(worst.get(lead, finding.severity.rank), finding.severity.rank)
    places = {code: place for place, code in enumerate(worst)}

    def order(finding: Finding) -> tuple[int, int, bool, int]:
        lead = finding.caused_by or finding.code
        return worst[lead], places[lead], bool(finding.caused_by), finding.severity.rank

    return sorted(findings, key=order)


def _cause(finding: Finding, present: dict[str, Finding]) -> str | None:
    check = CHECKS.get(finding.code)
    for code in [finding.caused_by] if finding.caused_by else check.causes if check else ():
        if (cause := present.get(code)) and (finding.caused_by or _are_near(cause, finding)):
            return code
    return None


def _are_near(cause: Finding, effect: Finding) -> bool:
    """Two faults in different files, or in turns far apart, are not one story."""
    if cause.side and effect.side and cause.side != effect.side:
        return False
    family = CHECKS[effect.code].family
    if family == "media":
        return cause.media == effect.media
    return family != "labels" or cause.turn is None or effect.turn is None or abs(cause.turn - effect.turn) <= 1


def _rejected(rejection: Rejection, found: list[Finding]) -> list[Finding]:
    """The rejection, after its cause if no check has found that."""
    if rejection.is_unchecked:
        is_told = any(finding.code == rejection.cause for finding in found)
        return [] if is_told else [finding_of(Remark(NOT_CHECKED, sentence(rejection.why), rejection.turn))]
    rejected = CHECKS["row-rejected"].finding(Hit(rejection.explanation))
    rejected.caused_by = code = rejection.cause or "unsupported-row"
    if code == TRAINER_ERROR:  # only the trainer's message tells why, unless a check has found an error
        rejected.caused_by = code = next((each.code for each in found if each.severity is Severity.ERROR), code)
    if cause := next((finding for finding in found if finding.code == code), None):
        rejected.turn, rejected.media, rejected.positions = cause.turn, cause.media, cause.positions
        rejected.side = cause.side
        return [rejected]
    return [finding_of(Remark(code, sentence(rejection.why), rejection.turn)), rejected]


def _located(findings: list[Finding], encoding: Encoding | None) -> list[Finding]:
    """Point each finding that names only a file or a turn at its tokens."""
    if not encoding:
        return findings
    places: dict[tuple[str, int | None], list[tuple[int, int]]] = {}
    for finding in findings:
        if finding.positions or finding.side == REJECTED or (finding.media is None and finding.turn is None):
            continue
        if not places:
            for span in encoding.spans:
                places.setdefault(("turn", span.turn), []).append((span.start, span.stop))
                if span.media is not None:
                    places.setdefault(("media", span.media), []).append((span.start, span.stop))
        finding.positions = merged(places.get(("media", finding.media)) or places.get(("turn", finding.turn), []))
    return findings

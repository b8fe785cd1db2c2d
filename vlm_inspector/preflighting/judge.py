"""Reads and checks what the collator made of a row, or of several."""

import re
import sys
from collections.abc import Hashable, Iterable
from typing import Any

from msgspec import Struct

from vlm_inspector import checks
from vlm_inspector.auditing.tally import OUTCOMES, REJECTED, UNCHECKED, record_of
from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.checks.words import listed
from vlm_inspector.dumps.inspection import OwnTrainer
from vlm_inspector.encoding import Batch
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.preflighting.driver.plain import restored
from vlm_inspector.preflighting.failures import Result, failure_of, findings_of, quoted, unchecked
from vlm_inspector.readback.completions import tensors_of
from vlm_inspector.readback.rows import BatchRows
from vlm_inspector.readback.tensors import GRIDS, ShapesDiffer
from vlm_inspector.sample import ASSISTANT

_CUT_CODES = ("truncated-answer", "truncated-media")
_ONLY_ROW = re.compile(r"\brow 0\b")


class Judged(Struct, gc=False):
    """What is kept of a row, or of a batch."""

    findings: list[Finding]
    refusal: int | None = None  # REJECTED or UNCHECKED, if it was not read
    length: int = 0
    visual: int = 0
    trained: int = 0
    features: int = 0
    answers: int = 0
    sort: Hashable = None  # rows of one sort have the same tensors, and the same numbers of media
    fingerprint: int | None = None
    id: str | int | None = None
    if_uncut: list[Finding] | None = None  # its findings if a longer row shows that it was not cut

    @property
    def outcome(self) -> int:
        is_cut = any(finding.code in _CUT_CODES for finding in self.findings)
        return self.refusal or OUTCOMES.index("cut" if is_cut else "encoded")

    def record(self) -> bytes:
        """What was cut away is not in the batch, so a cut row's full length is unknown."""
        length, visual = self.length, self.visual
        uncut = 0 if OUTCOMES[self.outcome] == "cut" else length
        return record_of(length, visual, self.trained, uncut, 0, visual, self.features, self.answers, self.outcome)


class Judge(OwnTrainer):
    name = "preflight"
    title = "Your data"

    def __init__(
        self, processor: Any, max_length: int | None, mask_history: bool, ignore: Iterable[str], seconds: float
    ) -> None:
        super().__init__(processor, max_length, mask_history, ignore)
        self.seconds = seconds

    @property
    def model_title(self) -> str:
        return self.title

    def judge(self, result: Result) -> Judged:
        judged = self._judge(result)
        judged.id = result.get("id")
        if hidden := result.get("hidden"):
            doubt = unchecked(f"the dataset hides {quoted(hidden)}, so something else may stand in for the file")
            judged.findings, judged.if_uncut = [doubt, *judged.findings], judged.if_uncut and [doubt, *judged.if_uncut]
        judged.findings = checks.ordered(judged.findings, self.ignore)
        return judged

    def _judge(self, result: Result) -> Judged:
        if failure := failure_of(result, self.seconds):
            return Judged(findings_of(failure), UNCHECKED if failure.is_unchecked else REJECTED)
        try:
            return self._read(self.read(tensors_of(restored(result["batch"]))), result)
        except ShapesDiffer as error:
            return Judged([CHECKS["shapes-differ"].finding(Hit(str(error)))], REJECTED)
        except InspectorError as error:
            return Judged([unchecked(str(error))], UNCHECKED)
        except Exception as error:  # a collator may return anything, and one row must not stop the rest
            return Judged([unchecked(f"its batch cannot be read: {error!r}")], UNCHECKED)

    def _read(self, rows: BatchRows, result: Result) -> Judged:
        counts, batch = self.counts(rows), rows.as_batch()
        of_batch = [*self.template_findings(rows), *self.batch_findings(rows, counts, batch)]
        of_batch += _lost_media(rows, batch, result.get("media", []))
        for finding in of_batch if len(rows.found) == 1 else ():
            finding.message, finding.rows = _ONLY_ROW.sub("the row", finding.message), []
        encodings = [row.encoding for row in rows.found]
        judged = Judged(
            self._row_findings(rows) + of_batch,
            length=sum(encoding.length for encoding in encodings),
            visual=sum(encoding.visual_count for encoding in encodings),
            trained=sum(encoding.trained_count for encoding in encodings),
            features=sum(visual.features for encoding in encodings for visual in encoding.visuals),
            answers=sum(turn.role == ASSISTANT for row in rows.found for turn in row.sample.turns),
            sort=sys.intern(repr(([*batch.pixel_shapes], [media.kind for media in rows.found[0].sample.media][:3]))),
            fingerprint=result["fingerprint"],
        )
        if not self.max_length and any(row.is_open for row in rows.found):
            judged.if_uncut = self._as_uncut(rows) + of_batch
        return judged

    def _row_findings(self, rows: BatchRows) -> list[Finding]:
        return [finding for findings in self.row_findings(rows) for finding in findings]

    def _as_uncut(self, rows: BatchRows) -> list[Finding]:
        self.max_length = sys.maxsize
        try:
            return self._row_findings(rows)
        finally:
            self.max_length = None


def _lost_media(rows: BatchRows, batch: Batch, columns: list[str]) -> list[Finding]:
    """A saved batch may have been stripped of its pixels, but this one is what the model gets."""
    if any(map(rows.tensors.vision_inputs, GRIDS)):
        return []
    has_placeholders = any(row.encoding.runs for row in rows.found)
    if batch.pixel_shapes:
        why = f"the placeholders were not checked against {listed(batch.pixel_shapes)}, which cannot be counted"
        return [unchecked(why)] * has_placeholders
    fix = "Have the collator pass the pixels on. If the Trainer removes their column, set remove_unused_columns=False."
    if has_placeholders:
        return [CHECKS["placeholder-mismatch"].finding(Hit("The batch has placeholders, but no pixels.", fix))]
    message = f"The row has {listed(map(repr, columns))}, and its batch has neither placeholders nor pixels."
    return [CHECKS["media-ignored"].finding(Hit(message, fix))] * bool(columns)

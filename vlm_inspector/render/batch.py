"""What batch.js draws."""

import base64
import zlib
from itertools import chain
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from vlm_inspector.encoding import Batch, Encoding, overlap, total
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.pipeline import Inspection, Row
from vlm_inspector.render.batch_facts import Facts, batch_facts, findings_in_batch
from vlm_inspector.render.payload import Pieces, pieces

DRAWN_POSITIONS = 4_000_000
AXES = {3: ("time", "height", "width"), 4: ("text", "time", "height", "width")}  # of M-RoPE


class RowFault(TypedDict):
    code: str
    severity: Severity


class BatchRow(TypedDict):
    counts: tuple[int, int, int] | None  # tokens, visual and trained; None if the row is rejected
    visual: list[tuple[int, int]]
    faults: list[RowFault]


TensorRole = Literal["ids", "labels", "loss", "mask", "positions"]


class PackedTensor(TypedDict):
    role: TensorRole
    name: str
    values: str


class BatchTensors(TypedDict):
    lengths: list[int]
    tensors: list[PackedTensor]
    pieces: Pieces


class BatchPayload(TypedDict):
    reading: str | None
    rows: list[BatchRow]
    findings: list[Finding]
    facts: Facts | None
    picture: BatchTensors | None


def batch_payload(inspection: Inspection) -> BatchPayload:
    """For `BatchView.draw`. `facts` is None where the collator raises, and `picture` also for a huge batch."""
    batch = inspection.batch
    facts = batch_facts(inspection, batch) if batch else None
    is_drawn = facts and 0 < facts.lines * facts.width <= DRAWN_POSITIONS
    # Without a template little else is checked, which the top of the view must say.
    unread = [each for each in inspection.recipe_findings if "template-unknown" in (each.code, each.caused_by)]
    return {
        "reading": facts.reading if facts else None,
        "rows": [_row(row, unread + findings_in_batch(inspection, at)) for at, row in enumerate(inspection.rows)],
        "findings": unread + inspection.batch_findings,
        "facts": facts,
        "picture": _picture(inspection, batch) if batch and is_drawn else None,
    }


def _row(row: Row, findings: list[Finding]) -> BatchRow:
    encoding = None if row.rejection else row.encoding
    causes = [each for each in findings if each.severity is not Severity.NOTE and not each.caused_by]
    return {
        "counts": (encoding.length, encoding.visual_count, encoding.trained_count) if encoding else None,
        "visual": _placeholders(encoding) if encoding else [],
        "faults": list({each.code: RowFault(code=each.code, severity=each.severity) for each in causes}.values()),
    }


def _placeholders(encoding: Encoding) -> list[tuple[int, int]]:
    """Their stretches, in the trainer's own indices."""
    kept = overlap([(run.start, run.stop) for run in encoding.runs], encoding.kept)
    starts = [total(overlap([(0, start)], encoding.kept)) for start, _ in kept]
    return [(index, index + stop - start) for index, (start, stop) in zip(starts, kept, strict=True)]


def _picture(inspection: Inspection, batch: Batch) -> BatchTensors:
    width = max(map(len, batch.ids))

    def grid(lines: list[list[int]]) -> NDArray[np.int32]:
        values = np.zeros((len(batch.ids), width), np.int32)
        for row, line in zip(values, lines, strict=False):
            row[: len(line)] = line[:width]
        return values

    ids, labels = grid(batch.ids), grid(batch.labels or [])
    tensors: list[tuple[TensorRole, str, NDArray[np.int32]]]
    tensors = [("ids", batch.ids_name, ids), ("labels", batch.labels_name, labels)]
    if batch.loss_mask_name in batch.tensors:
        tensors.append(("loss", batch.loss_mask_name, grid(batch.loss_mask)))
    if batch.attention_mask:
        tensors.append(("mask", batch.mask_name, grid(batch.attention_mask)))
    tensors += [("positions", name, grid(lines)) for name, lines in _positions(batch).items()]
    return {
        "lengths": list(map(len, batch.ids)),
        "tensors": [{"role": role, "name": name, "values": _packed(values)} for role, name, values in tensors],
        "pieces": pieces({*chain(np.unique(ids).tolist(), np.unique(labels).tolist())}, inspection.recipe.vocabulary),
    }


def _positions(batch: Batch) -> dict[str, list[list[int]]]:
    name = batch.positions_name
    if lines := batch.lines(name):
        return {name: lines * len(batch.ids) if len(lines) == 1 else lines}
    axes = batch.tensors.get(name)
    if not (isinstance(axes, list) and axes and isinstance(axes[0], list)):
        return {name: [axes]} if isinstance(axes, list) and axes else {}
    if len(axes[0]) != len(batch.ids):  # the rows come first
        axes = [list(axis) for axis in zip(*axes, strict=False)]
    return {f"{name}, {axis}": lines for axis, lines in zip(AXES.get(len(axes), range(4)), axes, strict=False)}


def _packed(values: NDArray[np.int32]) -> str:
    """Each value less the one before it, deflated: runs and counting positions then take almost no room."""
    steps = np.diff(values.ravel(), prepend=0).astype("<i4")
    return base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()

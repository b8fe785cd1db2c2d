"""The tab that turns a trainer's error into the faults that may be behind it."""

from typing import TypedDict

from msgspec import Struct

from vlm_inspector.checks.diagnose import diagnose
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.pipeline import Row, inspect_sample
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import Current
from vlm_inspector.ui.views import View

MESSAGES = (
    "ValueError: Image features and image tokens do not match: tokens: 1200, features 1536",
    "WARNING: tokenization mismatch: 412 vs. 414. (ignored)",
    "{'loss': 0.0, 'grad_norm': nan, 'learning_rate': 1e-05}",
    "Failed to load image: train/000123.jpg, the dataset is: docvqa",
    "Watchdog caught collective operation timeout",
)


class ErrorRequest(Struct):
    message: str
    current: Current


class DiagnoseData(Struct):
    messages: tuple[str, ...] = MESSAGES


class Suspects(TypedDict):
    notes: list[str]
    dataAtFault: bool | None
    suspects: list[Finding]
    inSample: list[str] | None  # the suspects that the sample in Inspect has
    fitsSample: bool


def view(policy: Policy) -> View:
    def suspects(request: ErrorRequest) -> Suspects:
        diagnosis = diagnose(request.message)
        codes = [suspect.code for suspect in diagnosis.suspects]
        row = _row(request.current, policy) if codes else None
        return {
            "notes": diagnosis.notes,
            "dataAtFault": diagnosis.data_at_fault,
            "suspects": [Finding(each.code, each.severity, each.what, each.fix) for each in diagnosis.suspects],
            "inSample": [code for code in codes if any(each.code == code for each in row.findings)] if row else None,
            "fitsSample": row is not None and diagnosis.fits(row.encoding),
        }

    return View("diagnose", [suspects], DiagnoseData())


def _row(current: Current, policy: Policy) -> Row | None:
    """The sample in Inspect, unless it is half typed."""
    try:
        return inspect_sample(current.draft.sample(policy), current.load_recipe(policy))
    except InspectorError:
        return None

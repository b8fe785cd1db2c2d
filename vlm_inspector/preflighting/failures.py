"""Words a row that gave no batch: it raised, was swapped for another, or ended its process."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.checks.diagnose import diagnose
from vlm_inspector.checks.words import sentence
from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.findings import NOT_CHECKED, TRAINER_ERROR, Finding, Severity

Result: TypeAlias = Mapping[str, Any]  # what `driver.worker` sends for a row or a batch

_CAUSES = {
    "FileNotFoundError": "media-missing",
    "Incorrect image source": "media-missing",  # transformers, of a path that is no file
    "UnidentifiedImageError": "media-corrupt",
    "InvalidDataError": "media-corrupt",
}
# The trainer's own process may have what a forked worker lacks.
_OUR_FAULT = ("in forked subprocess", "CUDA error: initialization error", "process is not fork-safe")


def failure_of(result: Result, seconds: float) -> Rejection | None:
    error = result.get("error")
    if error and any(words in error["text"] for words in _OUR_FAULT):
        return Rejection(Fate.UNKNOWN, f"it needs the GPU, which a worker cannot use: {error['text']}", NOT_CHECKED)
    if result.get("swapped"):
        why = f"the dataset hides {quoted(error)}" if error else "the dataset gives another row for this one"
        return Rejection(Fate.SWAPPED, why, error and _cause(error))
    if error:
        return Rejection(Fate.STOPS, quoted(error), _cause(error))
    if result.get("lost") == "hung":
        return Rejection(Fate.STOPS, f"it hung for {seconds:g} seconds. If it is only slow, raise the timeout")
    if lost := result.get("lost"):
        return Rejection(Fate.STOPS, f"the process crashed ({lost})")
    return None


def findings_of(failure: Rejection) -> list[Finding]:
    if failure.is_unchecked:
        return [unchecked(failure.why)]
    rejected = CHECKS["row-rejected"].finding(Hit(failure.explanation))
    rejected.caused_by = cause = failure.cause or TRAINER_ERROR
    return [CHECKS[cause].finding(Hit(sentence(failure.why))), rejected]


def unchecked(why: str, fix: str = "To accept what was not checked, ignore not-checked.") -> Finding:
    return CHECKS[NOT_CHECKED].finding(Hit(sentence(why.rstrip(".")), fix))


def quoted(error: Result) -> str:
    return f"{error['text'].rstrip('.')} (at {error['where']})" if error["where"] else str(error["text"]).rstrip(".")


def _cause(error: Result) -> str | None:
    known = [code for sign, code in _CAUSES.items() if sign in error["kinds"] or sign in error["text"]]
    suspects = [each.code for each in diagnose(error["text"]).suspects if each.severity is Severity.ERROR]
    return next((code for code in [*known, *suspects] if code != "row-rejected"), None)

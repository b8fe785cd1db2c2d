"""The shape of an audit's report: its JSON, and what report.js draws."""

from typing import TypedDict

from vlm_inspector.auditing.ledger import Instance
from vlm_inspector.auditing.verdict import Conclusion
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.sample import Task


class TokenCounts(TypedDict):
    total: int
    visual: int
    labelled: int


class Totals(TypedDict):
    tokens: TokenCounts
    cut: int
    rejected: int
    too_long: int


class Outcomes(TypedDict):
    encoded: int
    rejected: int


class Answers(TypedDict):
    total: int
    cut: int
    tokens_cut: int


class FaultSummary(TypedDict):
    code: str
    severity: Severity
    rows: int
    once: bool
    what: str
    fix: str
    examples: list[Instance]


class SavingSetting(TypedDict):
    options: dict[str, object]
    trainer_names: list[str]
    rows: int


class LengthAdvice(TypedDict):
    percent: int
    options: dict[str, object]
    trainer_name: str
    too_long: int


class BudgetAdvice(Totals):
    options: dict[str, object]
    trainer_name: str
    boxes_moved: int  # rows whose typed coordinates would then point elsewhere


class Advice(TypedDict):
    max_length: list[LengthAdvice]
    budget: list[BudgetAdvice]


class PaddingWaste(TypedDict):
    batch_size: int
    shuffled: float
    in_order: float
    by_length: float


class Histogram(TypedDict):
    step: int
    counts: list[int]
    beyond: int
    least: int
    median: int
    p99: int
    most: int


class SizeCell(TypedDict):
    width: int
    height: int
    images: int


class Plots(TypedDict):
    length: Histogram | None
    visual: Histogram | None
    trained: Histogram | None
    views: Histogram | None
    sizes: list[SizeCell]


class AboutRun(TypedDict):
    files: list[str]
    notes: list[str]
    deep: bool
    headers_only: bool
    partial: bool
    ignored: list[str]
    seconds: float
    batch_size: int


class ResultsPayload(Totals):
    recipe: str
    trainer: str
    live: bool
    task: Task | None
    model: str
    options: object
    limit: int | None
    rows: int
    outcomes: Outcomes
    unchecked: int
    fates: dict[str, int]
    thought_tokens: int  # those of the trained tokens that are in think blocks
    answers: Answers
    recipe_findings: list[Finding]
    dataset_findings: list[Finding]
    findings: dict[str, int]
    faults: list[FaultSummary]
    saved_by_setting: list[SavingSetting]
    advice: Advice
    padding: list[PaddingWaste]
    plots: Plots


class Judgement(TypedDict):
    rows_with_errors: int
    verdict: str
    conclusions: list[Conclusion]


class AuditPayload(AboutRun, ResultsPayload, Judgement):
    schema: int
    written: list[str]

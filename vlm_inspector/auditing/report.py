"""What an audit found."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np

from vlm_inspector import checks
from vlm_inspector.auditing import advice, plots
from vlm_inspector.auditing.counts import Counts
from vlm_inspector.auditing.ledger import Instance, Ledger
from vlm_inspector.auditing.payload import (
    AboutRun,
    AuditPayload,
    FaultSummary,
    Judgement,
    Plots,
    ResultsPayload,
    SavingSetting,
)
from vlm_inspector.auditing.table import Table
from vlm_inspector.auditing.tally import OUTCOMES, REJECTED
from vlm_inspector.auditing.trials import accepted_length
from vlm_inspector.auditing.verdict import Evidence, conclusions
from vlm_inspector.checks.words import trainer_name
from vlm_inspector.findings import ENTRY_SKIPPED, Finding, Severity, any_as_bad_as
from vlm_inspector.formats import Dataset
from vlm_inspector.json_text import json_bytes
from vlm_inspector.pipeline import SCHEMA
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.base import Traits
from vlm_inspector.sample import Remark

BATCH_SIZES = (2, 4, 8, 16, 32)


def _place(fault: FaultSummary) -> tuple[int, bool, bool, int, str]:
    """Worst first. Within a severity, causes come before what only follows from them, and the rejection is last."""
    follows = all(example.finding.caused_by for example in fault["examples"])
    return fault["severity"].rank, fault["code"] == "row-rejected", follows, -fault["rows"], fault["code"]


class Report:
    """`to_dict()` is the whole report, and `table` has every row's numbers."""

    def __init__(
        self,
        dataset: Dataset,
        recipe: Traits,
        ledger: Ledger,
        recipe_findings: list[Finding],
        dataset_findings: list[Finding],
        about: AboutRun,
    ) -> None:
        self.recipe, self.recipe_findings, self.dataset_findings = recipe, recipe_findings, dataset_findings
        self.dataset = dataset
        of_task = recipe.for_task(ledger.tasks.taken(recipe.options)) if isinstance(recipe, Recipe) else recipe
        self._limit = of_task.length_limit
        self.partial: bool = about["partial"]
        self.table = table = Table(ledger)
        self.rows = len(table)
        self.written: list[str] = []  # the files that the audit wrote
        _, cut, rejected, self.unchecked = np.bincount(table["outcome"], minlength=len(OUTCOMES)).tolist()
        total, visual, trained = (int(table[column].sum()) for column in ("length", "visual", "trained"))
        self.counts = Counts(total, visual, trained, cut, rejected, ledger.too_long)
        self._faults = sorted((self._fault(code, examples) for code, examples in ledger.examples.items()), key=_place)
        self.findings: dict[str, int] = {fault["code"]: fault["rows"] for fault in self._faults}
        self._described = self._describe(ledger, about["batch_size"])
        self._about, self._judged = about, self._judge(ledger, about)
        self.verdict: str = self._judged["verdict"]  # "sound", "faulty" or "unchecked"

    def fails(self, severity: Severity | str = Severity.ERROR) -> bool:
        """Whether any finding is this bad, or anything was not checked."""
        of_rows = [Finding(fault["code"], fault["severity"], fault["what"]) for fault in self._faults]
        return self.partial or any_as_bad_as(
            [*self.recipe_findings, *self.dataset_findings, *of_rows], Severity(severity)
        )

    def to_dict(self) -> dict[str, Any]:
        described: AuditPayload = {
            "schema": SCHEMA,
            **self._about,
            **self._judged,
            **self._described,
            "written": self.written,
        }
        return msgspec.json.decode(json_bytes(described))  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<Report of {self.rows:,} rows under {self.recipe.name}: {self.findings or 'no findings'}>"

    def _fault(self, code: str, examples: list[Instance]) -> FaultSummary:
        check, first = checks.CHECKS.get(code), next((example.finding for example in examples), None)
        rows = int(self.table.having(code).sum())
        what, fix = (check.what, self.recipe.fixes.get(code, check.fix)) if check else ("", first.fix if first else "")
        severity = first.severity if first else Severity.ERROR  # only row-rejected can lack examples
        if len(fixes := {example.finding.fix for example in examples}) == 1 and (
            rows == len(examples) or checks.is_said_once(code)
        ):
            fix = fixes.pop()
        return {
            "code": code,
            "severity": severity,
            "rows": rows,
            "once": checks.is_said_once(code) and severity is not Severity.ERROR,  # `rows` then counts the first alone
            "what": what,
            "fix": fix,
            "examples": examples,
        }

    def _describe(self, ledger: Ledger, batch_size: int) -> ResultsPayload:
        recipe, table, counts = self.recipe, self.table, self.counts
        lengths = table["length"][table["outcome"] < REJECTED]
        return {
            "recipe": recipe.name,
            "trainer": recipe.trainer,
            "live": recipe.is_live,
            "task": ledger.tasks.taken(recipe.options),
            "model": recipe.model_title,
            "options": recipe.options,
            "limit": self._limit,
            "rows": self.rows,
            "outcomes": {"encoded": len(lengths), "rejected": counts.rejected},
            "unchecked": self.unchecked,
            "fates": dict(ledger.fates.most_common()),
            **advice.described(counts),
            "thought_tokens": ledger.thoughts,
            "answers": {
                "total": int(table["answers"].sum()),
                "cut": ledger.answers_lost,
                "tokens_cut": ledger.answer_tokens_lost,
            },
            "recipe_findings": self.recipe_findings,
            "dataset_findings": self.dataset_findings,
            "findings": self.findings,
            "faults": self._faults,
            "saved_by_setting": self._saved(ledger.saved),
            "advice": {
                "max_length": advice.length_advice(recipe, table) if isinstance(recipe, Recipe) else [],
                "budget": advice.budget_advice(recipe, counts, ledger.budget, ledger.boxes_moved)
                if isinstance(recipe, Recipe)
                else [],
            },
            "padding": [advice.padding_waste(lengths, size) for size in sorted({*BATCH_SIZES, batch_size})],
            "plots": self._plots(ledger),
        }

    def _judge(self, ledger: Ledger, about: AboutRun) -> Judgement:
        errors = [fault["code"] for fault in self._faults if fault["severity"] is Severity.ERROR]
        lost = [Remark(ENTRY_SKIPPED, each.finding.message) for each in ledger.examples.get(ENTRY_SKIPPED, [])]
        seen = Evidence(
            rows=self.rows,
            rows_with_errors=int(self.table.having(*errors).sum()),
            unchecked=self.unchecked,
            general=self.recipe_findings + self.dataset_findings,
            remarks=self.dataset.remarks + lost,
            partial=self.partial,
            media_unchecked=about["headers_only"] and ledger.has_media,
            ignored=about["ignored"],
        )
        concluded = conclusions(seen)
        return {"rows_with_errors": seen.rows_with_errors, "verdict": concluded[0].verdict, "conclusions": concluded}

    def _saved(self, saved: Counter[tuple[tuple[str, object], ...]]) -> list[SavingSetting]:
        """Rows that each want their own max_length are told as one group, under the largest."""
        lengths = {setting: setting[0][1] for setting in saved if [name for name, _ in setting] == ["max_length"]}
        groups = [(dict(setting), rows) for setting, rows in saved.items() if setting not in lengths]
        if lengths and isinstance(self.recipe, Recipe):
            most = accepted_length(self.recipe, max(int(str(length)) for length in lengths.values()))
            groups.append(({"max_length": most}, sum(saved[setting] for setting in lengths)))
        return [
            {"options": options, "trainer_names": [trainer_name(self.recipe, name) for name in options], "rows": rows}
            for options, rows in sorted(groups, key=lambda group: -group[1])
        ]

    def _plots(self, ledger: Ledger) -> Plots:
        table = self.table
        encoded = table["outcome"] < REJECTED
        pictures = np.frombuffer(ledger.pictures, np.int64).reshape(-1, 3)
        return {
            "length": plots.histogram(table["full_length"][table["full_length"] > 0], self._limit or 0),
            "visual": plots.histogram(table["visual"][encoded]),
            "trained": plots.histogram(table["trained"][encoded]),
            "views": plots.histogram(pictures[:, 2]),
            "sizes": plots.size_cells(pictures[:, :2]),
        }

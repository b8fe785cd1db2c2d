"""A preflight from start to end."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from vlm_inspector import checks
from vlm_inspector.auditing.ledger import Ledger
from vlm_inspector.auditing.local import cores
from vlm_inspector.auditing.payload import AboutRun
from vlm_inspector.auditing.report import Report
from vlm_inspector.auditing.run import Progress
from vlm_inspector.auditing.tally import Tally
from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.checks.words import counted
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import NOT_CHECKED, Finding
from vlm_inspector.formats import Dataset
from vlm_inspector.formats.layouts import Reading
from vlm_inspector.formats.sources import Sources
from vlm_inspector.media.locate import Locator
from vlm_inspector.preflighting.batches import batch_findings, chosen_batches
from vlm_inspector.preflighting.failures import Result, failure_of, quoted, unchecked
from vlm_inspector.preflighting.hosts import Ask
from vlm_inspector.preflighting.judge import Judge, Judged
from vlm_inspector.preflighting.stand_in import remote_processor
from vlm_inspector.sample import Origin, Remark

TIMEOUT = 120.0
MOST_WORKERS = 16  # by default: each holds a decoded row, beside the model
STREAM_ROWS = 100_000  # a stream may have no end
STREAM_ROWS_FOR_BATCHES = 256  # since it is read again to reach them
HANGS_AT_THE_START = 3


class Preflight:
    """Every row alone through its collator, and then some rows together. `files` are those that a report must spare."""

    def __init__(
        self,
        processor: Any = None,
        *,
        max_length: int | None = None,
        mask_history: bool | None = None,
        ignore: Iterable[str] = (),
        batch_size: int | None = None,
        max_rows: int | None = None,
        workers: int | None = None,
        timeout: float = TIMEOUT,
        files: Sequence[str] = (),
    ) -> None:
        numbers = {"max_length": max_length, "batch_size": batch_size, "max_rows": max_rows, "workers": workers}
        for name, value in (*numbers.items(), ("timeout", timeout)):
            if value is not None and not value > 0:
                raise InspectorError(f"{name} must be more than 0, not {value}.")
        self._processor, self._max_length, self._mask_history = processor, max_length, mask_history
        self._ignore, self._batch_size, self._max_rows = checks.known_codes(ignore), batch_size, max_rows
        self._workers, self._timeout = workers or min(cores(), MOST_WORKERS), timeout
        self.dataset = Dataset(Sources(Locator(), None, Reading(), None))  # no file is read: the trainer has the rows
        self.dataset.config_files += files
        self._rows: list[Judged] = []
        self._places: list[tuple[str, int]] = []  # each dataset's name and first row
        self._general: dict[str, Finding] = {}  # by code, the first batch to show it
        self._doubts: list[str] = []
        self._notes: list[str] = []

    def run(self, ask: Ask, on_progress: Callable[[Progress], None] = lambda progress: None) -> Report:
        """Ctrl-C gives the report so far."""
        self._ask, self._on_progress, self._started = ask, on_progress, time.perf_counter()
        self._about = about = ask("open")
        if error := about.get("error"):
            raise InspectorError(f"The data cannot be set up, as the trainer would find too: {quoted(error)}.")
        if not about["feeds"]:
            raise InspectorError("There is no dataset to check: the trainer has no train_dataset and no eval_dataset.")
        self._judge = Judge(
            remote_processor(ask) if self._processor is None else self._processor,
            self._max_length or about["max_length"],
            about.get("mask_history", False) if self._mask_history is None else self._mask_history,
            self._ignore,
            self._timeout,
        )
        self._judge.title = about.get("model", self._judge.title)
        self._reading_since = time.perf_counter()
        try:
            for number, feed in enumerate(about["feeds"]):
                self._check(number, feed)
        except KeyboardInterrupt:
            return self._report(partial=True)
        return self._report(partial=False)

    def _check(self, number: int, feed: Result) -> None:
        first = len(self._rows)
        self._places.append((feed["name"], first))
        self._check_rows(number, feed)
        rows = self._rows[first:]
        if not rows and feed["split"] == "train":
            self._add(CHECKS["trainer-cannot-run"].finding(Hit(f"{feed['name']} has no rows.", "Check its filters.")))
        longest = max((row.length for row in rows), default=0)
        for row in rows:
            if row.if_uncut is not None and row.length < longest:
                row.findings = checks.ordered(row.if_uncut, self._ignore)
        size = self._batch_size or feed["batch_size"]
        batches = chosen_batches(rows[:STREAM_ROWS_FOR_BATCHES] if feed["rows"] is None else rows, size)
        for batch, result in zip(batches, self._results(number, batches), strict=False):
            numbers = [first + index for index in batch]
            for finding in batch_findings(self._judge, result, [rows[index] for index in batch], numbers):
                self._add(finding)
        self._notes.append(
            f"{feed['name']}: {counted(len(rows), 'row')} collated alone. Batches tried: {len(batches)}."
        )

    def _check_rows(self, number: int, feed: Result) -> None:
        limit, total = self._limit(feed), sum(map(self._limit, self._about["feeds"]))
        name, hangs, has_failed = feed["name"], 0, False
        for index, result in enumerate(self._results(number, None)):
            if index == limit:
                self._doubts.append(f"only the first {counted(limit, 'row')} of {name} were read; see max_rows")
                break
            if hangs == index == HANGS_AT_THE_START:
                self._doubts.append(f"the first {hangs} rows of {name} all hung, so the rest were not tried")
                break
            hangs += result.get("lost") == "hung"
            has_failed = bool(result.get("in_stream") and failure_of(result, self._timeout))
            self._rows.append(self._judge.judge(result))
            done, seconds = min(1.0, len(self._rows) / total), time.perf_counter() - self._reading_since
            self._on_progress(Progress(len(self._rows), done, len(self._rows) / seconds, seconds * (1 - done) / done))
        if has_failed:
            self._doubts.append(f"{name} is a stream that ends at its error, so any later rows were not reached")
        self._ask("stop")

    def _limit(self, feed: Result) -> int:
        if feed["rows"] is None:
            return self._max_rows or self._about.get("rows_in_run") or STREAM_ROWS
        return int(min(feed["rows"], self._max_rows or feed["rows"]))

    def _results(self, feed: int, batches: list[list[int]] | None) -> Iterator[Result]:
        self._ask("start", feed, batches, self._workers, self._timeout)
        while results := self._ask("more"):
            yield from results

    def _add(self, finding: Finding) -> None:
        if finding.code not in self._ignore:
            self._general.setdefault(finding.code, finding)

    def _report(self, partial: bool) -> Report:
        ledger = Ledger(self._ignore, None, lambda *_: None)
        ledger.add(self._tally())
        general = [*self._general.values(), *map(unchecked, self._doubts)]
        self.dataset.remarks += [Remark(each.code, each.message) for each in general if each.code == NOT_CHECKED]
        in_part = sum(not row.refusal and NOT_CHECKED in (each.code for each in row.findings) for row in self._rows)
        if in_part:
            self.dataset.remarks.append(Remark(NOT_CHECKED, f"{counted(in_part, 'row')} could be checked only in part"))
        if (processes := self._about.get("processes", 1)) > 1:
            self._notes.append(f"These are the datasets that one of the {processes} processes holds.")
        about: AboutRun = {
            "files": [],
            "notes": self._notes,
            "deep": True,
            "headers_only": False,
            "partial": partial,
            "ignored": sorted(self._ignore),
            "seconds": round(time.perf_counter() - self._started, 3),
            "batch_size": self._batch_size or self._about["feeds"][0]["batch_size"],
        }
        return Report(self.dataset, self._judge, ledger, [], checks.ordered(general, self._ignore), about)

    def _tally(self) -> Tally:
        tally, ends = Tally(), [first for _, first in self._places[1:]] + [len(self._rows)]
        for (name, first), end in zip(self._places, ends, strict=True):
            for number in range(first, end):
                row = self._rows[number]
                tally.records += row.record()
                tally.origins.append(Origin(number, f"{name}[{number - first}]", id=row.id))
                tally.fingerprints.append(row.fingerprint)
                if row.findings:
                    tally.findings[number] = row.findings
        return tally

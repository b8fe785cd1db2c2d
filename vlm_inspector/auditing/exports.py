"""The files that an audit writes."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import BinaryIO

import msgspec

from vlm_inspector.auditing.tally import has_error
from vlm_inspector.checks.remedies import Change
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import NOT_CHECKED, Finding
from vlm_inspector.formats import Dataset
from vlm_inspector.formats.split import Split
from vlm_inspector.json_text import json_bytes
from vlm_inspector.outputs import Guard, Writer, check_folder_of, failing_as
from vlm_inspector.sample import Origin


def check_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".json"):
        raise InspectorError(f"A report is saved as .html or .json, not as {path.name}.")


class Exports(ExitStack):
    """Every finding as a line of JSON, and the dataset split into rows with and without errors.

    Whatever can be refused is refused as this is made. `report` is only checked here, along with the others.
    """

    def __init__(
        self,
        dataset: Dataset,
        guard: Guard,
        findings: Path | None = None,
        clean: Path | None = None,
        report: Path | None = None,
        ignore: Collection[str] = (),
    ) -> None:
        super().__init__()
        for path in filter(None, (findings, clean, report)):
            check_folder_of(path)
        if report:
            check_report_name(report)
        if findings:
            guard.check(findings)
            _check_findings_name(findings)
        if clean and not clean.is_dir():
            guard.check(clean)  # even if the files go into a folder of that name
        self.split = Split(dataset, clean, ignore) if clean else None
        self._findings_path, self._reasons_path = findings, self.split.reasons if self.split else None
        guard.check(*filter(None, [findings, report, self._reasons_path]), *(self.split.paths if self.split else ()))
        self._report_path = report
        self._writer, self._streams = Writer(guard), ExitStack()
        self._removed: set[int] = set()
        self._unconverted: set[int] = set()  # rows whose only error is that the trainer cannot read them as they are
        self._unchecked = self.split.rows_unread if self.split else 0
        self._files: dict[Path, BinaryIO] = {}

    def open(self) -> None:
        self.enter_context(self._writer)
        self.enter_context(self._streams)
        self._unconverted_reasons = self.enter_context(SpooledTemporaryFile(1 << 20))  # noqa: SIM115
        for path in filter(None, (self._findings_path, self._reasons_path)):
            self._files[path] = self._streams.enter_context(self._writer.open(path))

    def add_row(self, origin: Origin, findings: list[Finding], saved_by: Change | None) -> None:
        if not self._files:
            return
        where: dict[str, object] = {"row": origin.index, "file": origin.file, "line": origin.line, "id": origin.id}
        self.add_findings(findings, where)
        reason = where | {"findings": findings, "saved_by": saved_by}
        if not (self._reasons_path and has_error(findings)):
            self._unchecked += any(finding.code == NOT_CHECKED for finding in findings)
        elif has_error([finding for finding in findings if finding.code != "needs-conversion"]):
            self._removed.add(origin.index)
            self._add_line(self._reasons_path, reason)
        else:
            self._unconverted.add(origin.index)
            with failing_as(self._reasons_path):
                self._unconverted_reasons.write(json_bytes(reason) + b"\n")

    def settle(self, rows: int) -> None:
        """Rows that need converting are removed only from among others. If all do, the remedy is to convert them."""
        if self._reasons_path and len(self._removed) + len(self._unconverted) < rows:
            self._removed |= self._unconverted
            self._unconverted.clear()
            self._unconverted_reasons.seek(0)
            with failing_as(self._reasons_path):
                copyfileobj(self._unconverted_reasons, self._files[self._reasons_path])

    def add_findings(self, findings: list[Finding], where: dict[str, object]) -> None:
        if self._findings_path:
            for finding in findings:
                self._add_line(self._findings_path, where | msgspec.to_builtins(finding))

    def notes(self, partial: bool) -> list[str]:
        """What the user must know of the clean rows."""
        if not self.split:
            return []
        if partial:
            return ["No clean rows were written, because the audit was stopped."]
        notes = []
        if self.split.folder:
            notes.append(f"The clean rows are in {self.split.folder}/, each file under its own name.")
        if others := [path for path in self.split.other_data() if path not in (self._findings_path, self._report_path)]:
            more = f" and {len(others) - 1:,} more" if others[1:] else ""
            notes.append(f"That folder also holds {others[0].name}{more}, which this audit did not write.")
        if count := self._unchecked:
            notes.append(f"{count:,} of the clean rows {'was' if count == 1 else 'were'} not checked.")
        if self._unconverted:
            notes.append("The clean rows must still be converted: the trainer reads none of them as they are.")
        if self.split.leaves_media_behind:
            notes.append("Media were not copied. To find them from the clean rows' folder, give --media-root.")
        return notes

    def finish(self, partial: bool) -> list[Path]:
        """What is written. An audit that was stopped splits nothing."""
        self._streams.close()
        written = [self._findings_path] if self._findings_path else []
        if self.split and not partial:
            self.split.write(self._writer, self._removed)
            written += [*self.split.paths, self.split.reasons]
        self._writer.commit(*written)
        return written

    def _add_line(self, path: Path, value: object) -> None:
        try:
            self._files[path].write(json_bytes(value) + b"\n")
        except OSError:
            with failing_as(path):
                raise


def _check_findings_name(path: Path) -> None:
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".txt", ".log", ""):
        raise InspectorError(f"Findings are written as JSONL, not as {path.name}. End the name in .jsonl.")

"""A finished audit, as the page asks about it: pages of its table, single rows, and files to download."""

import os
import secrets
import shutil
import threading
import weakref
from bisect import bisect_right
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from vlm_inspector import limits
from vlm_inspector.auditing.report import Report
from vlm_inspector.auditing.table import Numbers
from vlm_inspector.checks.diagnose import diagnose
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.formats import Chunk
from vlm_inspector.json_text import json_bytes
from vlm_inspector.media import measure
from vlm_inspector.outputs import Guard, writing
from vlm_inspector.render.report_html import report_page
from vlm_inspector.sample import IMAGE_MARKER, USER, VIDEO_MARKER, Remark, Sample
from vlm_inspector.ui.gradio_adapter import upload_folder
from vlm_inspector.ui.tabs.dataset.downloads import Downloads

GIST_CHARACTERS = 140
Kind = Literal["html", "json", "findings", "clean"]
Pasted = Annotated[str, Meta(max_length=limits.ROW_CHARACTERS)]


class Query(Struct, frozen=True):
    code: str | None = None
    outcome: str | None = None
    error: Pasted = ""  # a trainer's message, whose numbers the rows must give
    sort: str | None = None
    descending: bool = False


class Results:
    def __init__(self, report: Report, downloads: Downloads) -> None:
        self._report, self._downloads = report, downloads
        names = [path.name for path in map(Path, report.dataset.paths)]
        self.described: dict[str, Any] = downloads.shortened(report.to_dict()) | {"files": names}
        self._chunks = list(takewhile(lambda chunk: chunk.first < report.rows, report.dataset.chunks()))
        self._versions = self._file_versions()
        self._last = Query(), report.table.select()
        self._writing = threading.Lock()
        # Gradio serves what lies in its upload folder to whoever knows the path.
        self._served = Path(upload_folder(), secrets.token_hex(24))
        weakref.finalize(self, shutil.rmtree, self._served, ignore_errors=True)

    def select(self, query: Query) -> Numbers:
        asked, rows = self._last
        if asked != query:
            rows = self._report.table.select(
                code=query.code,
                outcome=query.outcome,
                diagnosis=diagnose(query.error) if query.error else None,
                sort=query.sort,
                descending=query.descending,
            )
            self._last = query, rows
        return rows

    def figures(self, row: int) -> dict[str, Any]:
        return self._report.table.row(row)

    def gists(self, rows: list[int]) -> list[str]:
        """How each row starts. No media file is opened."""
        self._check_unchanged()
        return [_gist(self._read(row)[1]) for row in rows]

    def findings(self, row: int) -> list[Finding]:
        return list(self._downloads.findings_of(row)) if self.figures(row)["codes"] else []

    def sample(self, row: int) -> Sample:
        sample = self._measured(row)
        for media in sample.media:
            if media.problem:
                media.problem = replace(media.problem, message=self._downloads.shortened(media.problem.message))
        return sample

    def _measured(self, row: int) -> Sample:
        """A file that the audit found corrupt stays closed, since it may have crashed or hung a decoder."""
        self._check_unchanged()
        chunk, sample = self._read(row)
        faults = self.findings(row)
        failed = next((fault.message for fault in faults if fault.code == "unreadable-row"), None)
        if failed and not sample.unreadable:
            return Sample([], origin=sample.origin, unreadable=failed.partition(": ")[2].rstrip(".") or failed)
        corrupt = {fault.media: fault.message for fault in faults if fault.code == "media-corrupt"}
        if not corrupt:
            chunk.measure(sample)
            return sample
        for index, media in enumerate(sample.media):
            if message := corrupt.get(index) or corrupt.get(None):
                media.problem = Remark("media-corrupt", message.rstrip("."))
            else:
                measure(media, chunk.part.locator)
                media.keeps = chunk.part.scratch
        return sample

    def file(self, kind: Kind) -> Path:
        names = {"html": "report.html", "json": "report.json", "findings": "findings.jsonl", "clean": "clean.zip"}
        path = self._served / f"{'partial-' * self._report.partial}{names[kind]}"
        with self._writing:
            self._served.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                with writing(path, Guard()) as file:
                    self._write(kind, file)
        return path

    def _write(self, kind: Kind, file: BinaryIO) -> None:
        if kind == "html":
            file.write(report_page(self.described).encode())
        elif kind == "json":
            file.write(json_bytes(self.described))
        elif kind == "findings":
            with self._downloads.findings.open("rb") as findings:
                shutil.copyfileobj(findings, file)
        elif self._report.partial:
            raise InspectorError("The audit was stopped, and rows that were never checked cannot be called clean.")
        else:
            self._check_unchanged()
            self._downloads.zip_clean_rows(file)

    def _read(self, row: int) -> tuple[Chunk, Sample]:
        if not 0 <= row < self._report.rows:
            raise InspectorError(f"There is no row {row:,}: {self._report.rows:,} were audited, counted from 0.")
        chunk = self._chunks[bisect_right(self._chunks, row, key=lambda chunk: chunk.first) - 1]
        return chunk, next(chunk.samples(row - chunk.first, measured=False))

    def _file_versions(self) -> list[tuple[int, int] | None]:
        states = [os.stat(path) if os.path.exists(path) else None for path in self._report.dataset.paths]
        return [state and (state.st_size, state.st_mtime_ns) for state in states]

    def _check_unchanged(self) -> None:
        if self._file_versions() != self._versions:
            raise InspectorError("The dataset has changed since this audit. Audit again.")


def _gist(sample: Sample) -> str:
    asked = next((turn.text for turn in sample.turns if turn.role == USER), sample.unreadable or "")
    words = asked[: 10 * GIST_CHARACTERS].replace(IMAGE_MARKER, " ").replace(VIDEO_MARKER, " ").split()
    return " ".join(words)[:GIST_CHARACTERS].encode(errors="replace").decode()

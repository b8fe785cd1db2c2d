"""The Dataset tab: an audit, its report and its rows."""

from collections.abc import Callable
from typing import Annotated, Any, TypedDict

import msgspec
from msgspec import Meta, Struct

from vlm_inspector.checks.diagnose import Diagnosis, diagnose
from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import ASSETS
from vlm_inspector.findings import Finding
from vlm_inspector.formats import FORMATS
from vlm_inspector.ui import jobs
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import EditorSample
from vlm_inspector.ui.tabs.compare.tab import RecipeChoice
from vlm_inspector.ui.tabs.dataset.files import MOST_UPLOADS, Files, Source, choice_of
from vlm_inspector.ui.tabs.dataset.jobs import AuditJob, AuditRequest, AuditStatus
from vlm_inspector.ui.tabs.dataset.results import Kind, Pasted, Query
from vlm_inspector.ui.views import View

EXAMPLE = ASSETS / "dataset.jsonl"
PAGE_ROWS = 20
PATIENCE = 0.2  # seconds that a call for the status waits for the end


class Place(Struct):
    job: str
    query: Query
    at: Annotated[int, Meta(ge=0)]  # among the rows that the query selects


class GistsRequest(Struct):
    job: str
    rows: Annotated[list[int], Meta(max_length=PAGE_ROWS)]


class Download(Struct):
    job: str
    kind: Kind


class Message(Struct):
    text: Pasted


class DatasetData(Struct):
    opening: Source | None
    adopted: RecipeChoice | None  # what its config sets
    takes_paths: bool
    example: str = str(EXAMPLE)
    formats: tuple[str, ...] = tuple(FORMATS)
    most_uploads: int = MOST_UPLOADS
    page_rows: int = PAGE_ROWS


class RowFigures(TypedDict):
    row: int
    outcome: str
    codes: list[str]
    full_length: int
    visual: int
    trained: int


class RowsPage(TypedDict):
    count: int  # of all that the query selects
    rows: list[RowFigures]


class OpenedRow(TypedDict):
    count: int
    found: list[Finding]
    draft: EditorSample
    choice: RecipeChoice  # that the audit ran under


def view(policy: Policy, opening: Source | None = None) -> View:
    """`opening` is audited as soon as the page shows, under the header's recipe and options."""
    config = Files(opening, policy).config if opening else None
    adopted = choice_of(config.recipe, config.options) if config else None
    own = DatasetCalls(policy)
    calls: list[Callable[[Any], object]] = [own.start, own.status, own.cancel, own.forget]
    calls += [own.rows, own.gists, own.row, own.file, own.explain]
    return View("dataset", calls, DatasetData(opening, adopted, policy.local or bool(policy.folders)))


class DatasetCalls:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def start(self, request: AuditRequest) -> str:
        return jobs.start(AuditJob(request, self._policy), request.name)

    def status(self, job: str) -> AuditStatus:
        jobs.find(AuditJob, job).ended.wait(PATIENCE)
        return jobs.find(AuditJob, job).status()

    def cancel(self, job: str) -> None:
        jobs.find(AuditJob, job).cancel()

    def forget(self, job: str) -> None:
        jobs.forget(job)

    def rows(self, place: Place) -> RowsPage:
        results = jobs.find(AuditJob, place.job).results
        rows = results.select(place.query)
        figures = [results.figures(row) for row in rows[place.at :][:PAGE_ROWS]]
        return {"count": len(rows), "rows": msgspec.convert(figures, list[RowFigures])}

    def gists(self, request: GistsRequest) -> list[str]:
        return jobs.find(AuditJob, request.job).results.gists(request.rows)

    def row(self, place: Place) -> OpenedRow:
        job = jobs.find(AuditJob, place.job)
        results = job.results
        rows = results.select(place.query)
        if place.at >= len(rows):
            raise InspectorError(f"There is no row {place.at:,}: the list has {len(rows):,}, counted from 0.")
        row = int(rows[place.at])
        return {
            "count": len(rows),
            "choice": job.status()["choice"],
            "found": results.findings(row),
            "draft": EditorSample.of(results.sample(row)),
        }

    def file(self, request: Download) -> str:
        return str(jobs.find(AuditJob, request.job).results.file(request.kind))

    def explain(self, message: Message) -> Diagnosis:
        return diagnose(message.text)

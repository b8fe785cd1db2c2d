"""The audits that visitors have started, on the page or through the API."""

from contextlib import suppress
from typing import Annotated, Literal, TypedDict, Unpack, cast

from msgspec import Meta, Struct

from vlm_inspector.auditing.payload import AuditPayload
from vlm_inspector.auditing.run import Audit, Progress
from vlm_inspector.errors import InspectorError
from vlm_inspector.media.isolation import guarded
from vlm_inspector.ui import jobs, visitors
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.compare.tab import RecipeChoice
from vlm_inspector.ui.tabs.dataset.downloads import Downloads
from vlm_inspector.ui.tabs.dataset.files import Files, Source, choice_of
from vlm_inspector.ui.tabs.dataset.folder import Folder
from vlm_inspector.ui.tabs.dataset.results import Results
from vlm_inspector.ui.turns import Turns

KEPT_SECONDS, KEPT_LOCALLY = 3600, 24 * 3600  # after a job was last asked about
WATCHED_SECONDS = 300  # on a shared app, an audit that nobody follows for this long is cancelled


class AuditRequest(Struct):
    source: Source
    choice: RecipeChoice
    adopted: RecipeChoice | None = None  # what the config set last time; the visitor's changes since then stand
    deep: bool = False
    headers_only: bool = False
    follows: str = ""  # the visitor's last job, which ends now unless it has a report
    name: Annotated[str, Meta(pattern=r"^([0-9a-f]{32})?$")] = ""  # for the job, if the page chooses it


class AuditStatus(TypedDict, total=False):
    """Each part is there from when it is known."""

    stage: Literal["waiting", "opening", "running", "done", "cancelled", "failed"]
    progress: Progress | None
    adopted: RecipeChoice  # what the config sets
    notes: list[str]  # on what took the place of what
    unused: list[str]  # the paths of the uploads that lost their place
    choice: RecipeChoice  # what the audit runs under
    report: AuditPayload
    error: str


class AuditJob(jobs.Job):
    most, turns = 24, Turns(2)
    too_many = "Too many audits are under way. Try again in a few minutes."
    gone = "This audit is no longer kept. Audit again."

    def __init__(self, request: AuditRequest, policy: Policy) -> None:
        patience, kept = (KEPT_LOCALLY, KEPT_LOCALLY) if policy.local else (WATCHED_SECONDS, KEPT_SECONDS)
        super().__init__(patience, kept, visitors.current(policy))
        self._request, self._policy = request, policy
        self._told: AuditStatus = {"stage": "waiting"}
        self._audit: Audit | None = None
        self._results: Results | None = None
        self.folder: Folder | None = None
        with suppress(InspectorError):
            earlier = jobs.find(AuditJob, request.follows)
            self.folder = earlier.folder
            if "report" not in earlier.status():
                jobs.forget(request.follows)

    def status(self) -> AuditStatus:
        failure: AuditStatus = {"stage": "failed", "error": self._shorten(self.error)} if self.error else {}
        if self.stop.is_set() and self._told["stage"] == "opening":  # a download cannot be stopped, only left
            return {"stage": "cancelled"}
        return self._told | failure | {"progress": self._audit.progress if self._audit else None}

    def cancel(self) -> None:
        super().cancel()
        if self._audit:
            self._audit.cancel()

    @property
    def results(self) -> Results:
        if self._results is None:
            raise InspectorError("The audit has no report.")
        return self._results

    def work(self) -> None:
        with self.turns.taken(self.visitor, self.stop) as is_served, guarded():
            if is_served:
                self._take_turn()
        self._tell(stage="done" if self._results else "cancelled")

    def _take_turn(self) -> None:
        request, choice = self._request, self._request.choice
        self._tell(stage="opening")
        if not self.folder or self.folder.uploads != request.source.uploads:
            self.folder = Folder(request.source.uploads, self._policy)
        self._tell(notes=self.folder.notes, unused=self.folder.unused)
        files = Files(request.source, self._policy, self.folder)
        config = files.config
        notes = self.folder.notes + (config.notes if config else [])
        if config:
            adopted = choice_of(config.recipe, config.options)
            choice = choice if adopted == request.adopted else adopted
            self._tell(adopted=adopted)
        self._tell(choice=choice)
        recipe, dataset = self._policy.recipe(choice.recipe, choice.options), files.dataset()
        self._audit = audit = Audit(
            dataset, recipe, notes, deep=request.deep, headers_only=request.headers_only, on_server=True
        )
        audit.exports = downloads = Downloads(dataset, self.folder.shorten)
        if not self.stop.is_set():
            self._tell(stage="running")
            if (report := audit.run()).rows or not report.partial:
                self._results = Results(report, downloads)
                self._tell(report=cast(AuditPayload, self._results.described))

    def _tell(self, **news: Unpack[AuditStatus]) -> None:
        self._told = self._told | news

    def _shorten(self, text: str) -> str:
        return self.folder.shorten(text) if self.folder else text

"""The audits that visitors have started. Each is known only by an id that cannot be guessed."""

import logging
import secrets
import threading
import time
from typing import Any

from msgspec import Struct

from vlm_inspector.auditing.run import Audit
from vlm_inspector.errors import InspectorError
from vlm_inspector.media.isolation import guarded
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.compare.tab import RecipeChoice
from vlm_inspector.ui.tabs.dataset.files import Files, Folder, Source, choice_of
from vlm_inspector.ui.tabs.dataset.results import Downloads, Results

MOST_JOBS, MOST_RUNNING = 24, 2
KEPT_SECONDS, KEPT_LOCALLY = 3600, 24 * 3600  # after a job was last asked about
WATCHED_SECONDS = 300  # on a shared app, an audit that nobody follows for this long is cancelled
SWEEP_SECONDS, TURN_SECONDS = 30, 0.1


class AuditRequest(Struct):
    source: Source
    choice: RecipeChoice
    adopted: RecipeChoice | None = None  # what the config set last time; the visitor's changes since then stand
    deep: bool = False
    follows: str = ""  # the visitor's last job, which ends now unless it has a report


class Job:
    def __init__(
        self, request: AuditRequest, policy: Policy, turns: threading.Semaphore, earlier: Folder | None
    ) -> None:
        self.asked = time.monotonic()
        self.folder = earlier
        self.ended = threading.Event()
        self._request, self._policy, self._turns = request, policy, turns
        self._told: dict[str, Any] = {"stage": "waiting"}
        self._audit: Audit | None = None
        self._results: Results | None = None
        self._cancelled = False
        threading.Thread(target=self._run, daemon=True).start()

    def status(self) -> dict[str, Any]:
        if self._cancelled and self._told["stage"] == "opening":  # a download cannot be stopped, only left
            return {"stage": "cancelled"}
        return self._told | {"progress": self._audit and self._audit.progress}

    def cancel(self) -> None:
        self._cancelled = True
        if self._audit:
            self._audit.cancel()

    @property
    def results(self) -> Results:
        if self._results is None:
            raise InspectorError("The audit has no report.")
        return self._results

    def _run(self) -> None:
        try:
            while not self._cancelled:
                if self._turns.acquire(timeout=TURN_SECONDS):
                    try:
                        with guarded():
                            self._work()
                    finally:
                        self._turns.release()
                    break
            self._tell(stage="done" if self._results else "cancelled")
        except InspectorError as error:
            self._tell(stage="failed", error=self._shorten(str(error)))
        except Exception:
            logging.getLogger(__name__).exception("An audit failed")
            self._tell(stage="failed", error="Something went wrong inside VLM Inspector. Its log has the details.")
        self.ended.set()

    def _work(self) -> None:
        request, choice = self._request, self._request.choice
        self._tell(stage="opening")
        files = Files(request.source, self._policy, self.folder)
        self.folder, config = files.folder, files.config()
        notes = [self._shorten(note) for note in config.notes] if config else []
        if config:
            adopted = choice_of(config.recipe, config.options)
            choice = choice if adopted == request.adopted else adopted
            self._tell(adopted=adopted, notes=notes)
        self._tell(choice=choice)
        recipe, dataset = self._policy.recipe(choice.recipe, choice.options), files.dataset(config)
        self._audit = audit = Audit(dataset, recipe, notes, deep=request.deep, on_server=True)
        audit.exports = downloads = Downloads(dataset)
        if not self._cancelled:
            self._tell(stage="running")
            if (report := audit.run()).rows or not report.partial:
                self._results = Results(report, downloads)
                self._tell(report=self._results.described)

    def _tell(self, **news: object) -> None:
        self._told = self._told | news

    def _shorten(self, text: str) -> str:
        return self.folder.shorten(text) if self.folder else text


class Jobs:
    """A job's temporary files go when it is forgotten."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._jobs: dict[str, Job] = {}
        self._lock = threading.RLock()
        self._turns = threading.Semaphore(MOST_RUNNING)
        self._sweeping = False

    def start(self, request: AuditRequest) -> str:
        with self._lock:
            earlier = self._jobs.get(request.follows)
            if earlier and "report" not in earlier.status():
                self.forget(request.follows)
            if len(self._jobs) >= MOST_JOBS:
                ended = [name for name, job in self._jobs.items() if job.ended.is_set()]
                if not ended:
                    raise InspectorError("Too many audits are under way. Try again in a few minutes.")
                self.forget(min(ended, key=lambda name: self._jobs[name].asked))
            name = secrets.token_urlsafe(24)
            self._jobs[name] = Job(request, self._policy, self._turns, earlier.folder if earlier else None)
            if not self._sweeping:
                self._sweeping = True
                threading.Thread(target=self._keep_sweeping, daemon=True).start()
        return name

    def __getitem__(self, name: str) -> Job:
        if not (job := self._jobs.get(name)):
            raise InspectorError("This audit is no longer kept. Audit again.")
        job.asked = time.monotonic()
        return job

    def forget(self, name: str) -> None:
        with self._lock:
            if job := self._jobs.pop(name, None):
                job.cancel()

    def sweep(self, now: float) -> bool:
        """Whether any job is left."""
        with self._lock:
            for name, job in list(self._jobs.items()):
                if now - job.asked > (KEPT_LOCALLY if self._policy.local else KEPT_SECONDS):
                    self.forget(name)
                elif now - job.asked > WATCHED_SECONDS and not self._policy.local:
                    job.cancel()
            self._sweeping = bool(self._jobs)
            return self._sweeping

    def _keep_sweeping(self) -> None:
        while self.sweep(time.monotonic()):
            time.sleep(SWEEP_SECONDS)

"""Long work in threads of its own. A visitor follows a job by a name that cannot be guessed."""

import logging
import secrets
import time
from contextvars import copy_context
from threading import Event, RLock, Thread
from typing import TypeVar

import gradio as gr

from vlm_inspector.errors import InspectorError

SWEEP_SECONDS = 0.5


class Job:
    """Once nobody has asked about it for `patience` seconds it is cancelled, and after `kept` forgotten."""

    most: int  # of its kind
    most_each = 4  # of those, for one visitor
    too_many: str
    gone: str
    failed = "Something went wrong inside VLM Inspector. Its log has the details."

    def __init__(self, patience: float, kept: float, visitor: str | None = None) -> None:
        self.visitor = visitor  # None for the app's owner
        self.patience, self.kept, self.asked = patience, kept, time.monotonic()
        self.stop, self.ended = Event(), Event()
        self.error: str | None = None

    def work(self) -> None:
        raise NotImplementedError

    def cancel(self) -> None:
        self.stop.set()

    def run(self) -> None:
        try:
            self.work()
        except InspectorError as error:
            self.error = str(error)
        except gr.Error as error:  # ZeroGPU: the quota is spent, or its queue is full
            self.error = str(error.message)
        except Exception:
            logging.getLogger(__name__).exception("%s failed", type(self).__name__)
            self.error = self.failed
        finally:
            self.ended.set()


Kind = TypeVar("Kind", bound=Job)
_jobs: dict[str, Job] = {}
_lock = RLock()


def start(job: Job, name: str = "") -> str:
    """A page that chooses the name can send its request again after a network cut, and still starts one job."""
    name = name or secrets.token_urlsafe(24)
    with _lock:
        if name in _jobs:
            return name
        _make_room(job)
        _jobs[name] = job
    # ZeroGPU finds the visitor's quota in the context.
    Thread(target=copy_context().run, args=(job.run,), daemon=True).start()
    Thread(target=_watch, args=(name,), daemon=True).start()
    return name


def _make_room(job: Job) -> None:
    """A visitor's own results go first. Another's go only once nobody has looked at them for a while."""
    alike = {name: each for name, each in _jobs.items() if type(each) is type(job)}
    own = [name for name, each in alike.items() if each.visitor == job.visitor]
    has_too_many = job.visitor is not None and len(own) >= job.most_each
    if len(alike) < job.most and not has_too_many:
        return None
    idle = [name for name, each in alike.items() if time.monotonic() - each.asked > each.patience]
    for names in [own] if has_too_many else [own, idle]:
        if ended := [name for name in names if alike[name].ended.is_set()]:
            return forget(min(ended, key=lambda name: alike[name].asked))
    if has_too_many:
        raise InspectorError(f"You have {len(own)} of these under way already. Wait for one to end, or cancel it.")
    raise InspectorError(job.too_many)


def find(kind: type[Kind], name: str) -> Kind:
    """Asking keeps a job alive."""
    if not isinstance(job := _jobs.get(name), kind):
        raise InspectorError(kind.gone)
    job.asked = time.monotonic()
    return job


def forget(name: str) -> None:
    """Its temporary files go with it."""
    with _lock:
        if job := _jobs.pop(name, None):
            job.cancel()


def _watch(name: str) -> None:
    while name in _jobs:
        sweep(name, time.monotonic())
        time.sleep(SWEEP_SECONDS)


def sweep(name: str, now: float) -> None:
    if job := _jobs.get(name):
        if now - job.asked > job.patience:
            job.cancel()
        if now - job.asked > job.kept and job.ended.is_set():
            forget(name)

"""Long work in threads of its own. A page follows its job by a name that only it knows."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextvars import copy_context
from threading import Event, Lock, Thread
from typing import Any, TypeAlias

import gradio as gr

from vlm_inspector.errors import InspectorError

Work: TypeAlias = Callable[[Event], Iterator[object]]  # given a stop signal, yields its whole state each time

MOST_JOBS = 16  # a page that follows one holds one of Gradio's 40 threads, and edits need the others
PATIENCE = 8.0  # seconds of silence after which a page counts as closed
LONGEST_WAIT, SHORTEST_WAIT = 1.0, 0.05  # seconds that `follow` takes
KEPT = 120.0  # seconds for which a result waits to be fetched


class _Stop(Event):
    """Set by the Stop button, or by the page going silent."""

    def __init__(self, patience: float) -> None:
        super().__init__()
        self._patience = patience
        self.heard = time.monotonic()

    @property
    def silence(self) -> float:
        return time.monotonic() - self.heard

    def is_set(self) -> bool:
        if self.silence > self._patience:
            self.set()
        return super().is_set()


class _Job:
    def __init__(self, patience: float) -> None:
        self.stop = _Stop(patience)
        self.news, self.done = Event(), Event()
        self.state: object = None
        self.error: str | None = None

    def run(self, work: Work) -> None:
        try:
            for state in work(self.stop):
                self.state = state
                self.news.set()
        except InspectorError as error:
            self.error = str(error)
        except gr.Error as error:  # ZeroGPU: the quota is spent, or its queue is full
            self.error = str(error.message)
        except Exception:
            logging.getLogger(__name__).exception("A model's job failed")
            self.error = "The model failed on this request. The app's log has the details."
        finally:
            self.done.set()
            self.news.set()


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}
        self._lock = Lock()

    def start(self, work: Work, outlasts_page: bool = False) -> str:
        name, job = secrets.token_urlsafe(), _Job(float("inf") if outlasts_page else PATIENCE)
        with self._lock:
            self._jobs = {key: it for key, it in self._jobs.items() if not it.done.is_set() or it.stop.silence < KEPT}
            if sum(not each.done.is_set() for each in self._jobs.values()) >= MOST_JOBS:
                raise InspectorError(f"{MOST_JOBS} requests are already waiting for the model. Try again in a moment.")
            self._jobs[name] = job
        # ZeroGPU finds the visitor's quota in the context.
        Thread(target=copy_context().run, args=(job.run, work), daemon=True).start()
        return name

    def follow(self, name: str) -> dict[str, Any]:
        """Waits a moment for news. The state is None if there is none."""
        if not (job := self._jobs.get(name)):
            raise InspectorError("The app no longer has this request. Please send it again.")
        job.stop.heard = time.monotonic()
        job.done.wait(SHORTEST_WAIT)
        is_new = job.done.is_set() or job.news.wait(LONGEST_WAIT)
        job.news.clear()
        if done := job.done.is_set():
            with self._lock:
                self._jobs.pop(name, None)
        return {"done": done, "state": job.state if is_new or done else None, "error": job.error}

    def stop(self, name: str) -> None:
        if job := self._jobs.get(name):
            job.stop.set()

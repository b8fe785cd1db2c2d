"""A model's work, which a page follows as it goes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Event
from typing import TypeAlias

from vlm_inspector.errors import InspectorError
from vlm_inspector.ui import jobs
from vlm_inspector.ui.tabs.model.replies import Followed, JobState
from vlm_inspector.ui.turns import Turns

Work: TypeAlias = Callable[[Event], Iterator[JobState]]  # given a stop signal, yields its whole state each time

PATIENCE = 8.0  # seconds of silence after which a page counts as closed
LONGEST_WAIT, SHORTEST_WAIT = 1.0, 0.05  # seconds that `follow` takes
KEPT = 120.0  # seconds for which a result waits to be fetched


class ModelJob(jobs.Job):
    most = 16  # a page that follows one holds one of Gradio's 40 threads, and edits need the others
    turns = Turns(most)  # the model has its own queue, in which a visitor then stands once
    too_many = f"{most} requests are already waiting for the model. Try again in a moment."
    gone = "The app no longer has this request. Please send it again."
    failed = "The model failed on this request. The app's log has the details."

    def __init__(self, work: Work, visitor: str | None = None, outlasts_page: bool = False) -> None:
        super().__init__(float("inf") if outlasts_page else PATIENCE, KEPT, visitor)
        self._work, self.news = work, Event()
        self.state: JobState | None = None

    def work(self) -> None:
        with self.turns.taken(self.visitor, self.stop) as is_served:
            for state in self._work(self.stop) if is_served else ():
                self.state = state
                self.news.set()

    def run(self) -> None:
        super().run()
        self.news.set()


def follow(name: str) -> Followed:
    """Waits a moment for news. The state is None if there is none."""
    job = jobs.find(ModelJob, name)
    is_new = job.ended.wait(SHORTEST_WAIT) or job.news.wait(LONGEST_WAIT)
    job.news.clear()
    done = job.ended.is_set()  # it is still kept, since this reply may get lost
    return {"done": done, "state": job.state if is_new or done else None, "error": job.error}


def stop(name: str) -> None:
    with suppress(InspectorError):
        jobs.find(ModelJob, name).cancel()

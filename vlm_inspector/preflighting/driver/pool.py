"""Spreads rows over forked workers. One that crashes or hangs is replaced, and that row alone is lost.

Only a fork has the dataset and the collator as they are: few of them can be pickled.
"""

import os
import signal
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, ClassVar

from .feeds import Feed
from .worker import FETCHED, Result, described, map_results, settle_in, stream_batches, stream_results

Work = Callable[[], Iterable[Any]]


class _Worker:
    """Sends all that its work yields, and then None."""

    _pipes: ClassVar[set[Connection]] = set()

    def __init__(self, work: Work) -> None:
        self._pipe, theirs = Pipe()
        self._pipes.add(self._pipe)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of the libraries' idle threads
            self._pid = os.fork()
        if not self._pid:
            self._serve(work, theirs)
        theirs.close()

    def receive(self, seconds: float) -> Any:
        """The next result, or one that says how the process was lost."""
        with suppress(EOFError, OSError):
            if not self._pipe.poll(seconds):
                self.end()
                return {"lost": "hung"}
            return self._pipe.recv()
        status = self.end()
        return {"lost": signal.Signals(-status).name if -status in set(signal.Signals) else f"exit status {status}"}

    def end(self) -> int:
        if self._pipe.closed:
            return 0
        self._pipes.discard(self._pipe)
        os.kill(self._pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self._pipe.close()
        return status

    def _serve(self, work: Work, parent: Connection) -> None:
        try:
            for pipe in self._pipes:  # so that each worker learns of the parent's end
                pipe.close()
            settle_in()
            for result in work():
                parent.send(result)
            parent.send(None)
        except Exception as error:
            parent.send({"lost": described(error)["text"]})
        finally:
            os._exit(0)


class Singles(Sequence[Any]):
    """Each of these rows as a group of its own."""

    def __init__(self, rows: range) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, place: Any) -> Any:
        return Singles(self._rows[place]) if isinstance(place, slice) else [self._rows[place]]


def in_groups(feed: Feed, groups: Sequence[Any], workers: int, seconds: float) -> Generator[Result, None, None]:
    """Each group's batch, in order. The workers take the groups in turn, and run ahead as far as their pipes hold."""
    workers = 1 if feed.is_stream else min(workers, len(groups))
    work = stream_batches if feed.is_stream else map_results
    pool: dict[int, _Worker] = {}

    def start(first: int) -> None:
        if first < len(groups):
            pool[first % workers] = _Worker(partial(work, feed, groups[first::workers]))

    try:
        for first in range(workers):
            start(first)
        for number, group in enumerate(groups):
            patience = seconds * (max(group) + 1 if feed.is_stream else len(group))
            result = pool[number % workers].receive(patience)
            if result.get("lost", "hung") != "hung":  # something else may have killed it, so it must crash twice
                pool[number % workers].end()
                start(number)
                result = pool[number % workers].receive(patience)
            if "lost" in result:
                pool[number % workers].end()
                start(number + workers)
            yield result
    finally:
        for worker in pool.values():
            worker.end()


def along_stream(feed: Feed, seconds: float) -> Generator[Result, None, None]:
    """Each row's batch. A stream has one order only in one process, and a new process reads it from the start."""
    number, skipped = 0, 0
    worker = _Worker(partial(stream_results, feed, 0))
    try:
        while result := worker.receive(seconds * (1 + skipped)):
            is_fetched, skipped = result == FETCHED, 0
            result = worker.receive(seconds) if is_fetched else result
            number += 1
            if "lost" in result and not is_fetched:
                yield result | {"in_stream": True}
                return
            if "lost" in result:
                worker.end()
                worker, skipped = _Worker(partial(stream_results, feed, number)), number
            yield result
    finally:
        worker.end()

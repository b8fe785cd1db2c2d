"""Spreads pieces over this machine's cores."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from queue import SimpleQueue

from vlm_inspector.auditing.tally import Auditor, Job, Piece, Tally
from vlm_inspector.auditing.worker import Worker, can_fork

POLL_SECONDS = 0.1
QUEUED_FOR_EACH = 8


def tally_locally(
    job: Job, pieces: Iterator[Piece], workers: int | None, on_server: bool
) -> Generator[list[Tally] | None]:
    """Each piece's tallies in order. None, now and then, lets the caller stop while it waits."""
    first = list(islice(pieces, max(2, workers or cores())))
    if len(first) == 1 and not can_fork() and not _needs_decoder(job, first[0]):
        yield [Auditor(job).tally(first[0])]
        return
    if can_fork():
        Auditor(job)  # loads the tokenizer once for all
    yield from _on_workers([Worker(job, on_server) for _ in first[: workers or cores()]], chain(first, pieces))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _needs_decoder(job: Job, piece: Piece) -> bool:
    samples = piece.chunk.samples(piece.start, piece.stop, measured=False)
    return job.deep or any(media.kind == "video" for sample in samples for media in sample.media)


def _on_workers(workers: list[Worker], pieces: Iterator[Piece]) -> Generator[list[Tally] | None]:
    idle: SimpleQueue[Worker] = SimpleQueue()

    def run(piece: Piece) -> list[Tally]:
        worker = idle.get()
        try:
            return worker.run(piece)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(max(1, len(workers)))
    try:
        for worker in workers:
            idle.put(worker)
        queued: deque[Future[list[Tally]]] = deque()
        while True:
            queued += [
                pool.submit(run, piece) for piece in islice(pieces, QUEUED_FOR_EACH * len(workers) - len(queued))
            ]
            if not queued:
                return
            yield queued.popleft().result() if wait([queued[0]], POLL_SECONDS).done else None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
        pool.shutdown()

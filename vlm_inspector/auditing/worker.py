"""A process that tallies pieces. If a file crashes or hangs its decoder, the process is replaced and that row alone
is lost.
"""

import gc
import mmap
import os
import struct
import sys
import tempfile
import threading
import warnings
import weakref
from contextlib import suppress

from vlm_inspector.auditing.tally import Auditor, Job, Piece, Tally
from vlm_inspector.errors import InspectorError
from vlm_inspector.media.isolation import cap_memory, give_way
from vlm_inspector.processes import Child, ChildEnded, Handler
from vlm_inspector.sample import Sample

WATCH_SECONDS = 0.25
VIDEO_PATIENCE = 10  # times the timeout, for a row whose frames are decoded
LIVE_PATIENCE = 100  # a live recipe times its trainer itself, and a row is tried under many settings
_NO_ROW = -1
_STATE = struct.Struct("qqq")  # rows started in all, the current row within its piece, and its patience


def can_fork() -> bool:
    """A forked worker starts at once and shares the tokenizer, but is safe only in a program with one thread."""
    return sys.platform == "linux" and threading.active_count() == 1


class Worker:
    def __init__(self, job: Job, on_server: bool = False, may_fork: bool = True) -> None:
        self._job, self._on_server = job, on_server
        self._lock = threading.Lock()
        self._closed = self._hung = False
        handle, self._state_file = tempfile.mkstemp(prefix="vlm-inspector-")
        self._remove_state = weakref.finalize(self, os.unlink, self._state_file)  # even if it never starts
        os.write(handle, bytes(_STATE.size))
        os.close(handle)
        self._state = _mapped(self._state_file)
        self._start(may_fork and can_fork())

    def run(self, piece: Piece) -> list[Tally]:
        """The piece's rows in order, in more than one tally if a row ended the process."""
        tallies = []
        waiting = [(piece, False)]  # each with whether it has already ended a process
        while waiting:
            piece, suspected = waiting.pop()
            if tally := self._ask(piece):
                tallies.append(tally)
            else:
                waiting += reversed(self._recover(piece, suspected))
        return tallies

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._child.end()
        with suppress(OSError):
            self._remove_state()

    def _start(self, fork: bool) -> None:
        _STATE.pack_into(self._state, 0, 0, _NO_ROW, 1)
        self._child = Child.serving(_prepare, self._job, self._on_server, self._state_file, fork=fork)

    def _ask(self, piece: Piece) -> Tally | None:
        """None if the process ended, or spent too long on a row."""
        self._child.send(piece)
        last, waited, self._hung = None, 0.0, False
        while not (self._hung or self._child.has_reply(WATCH_SECONDS)):
            state = _, row, patience = _STATE.unpack_from(self._state)
            waited = waited + WATCH_SECONDS if state == last and row != _NO_ROW else 0.0
            last, self._hung = state, waited > self._job.timeout * patience
        with suppress(ChildEnded):
            return self._child.receive(0)  # type: ignore[no-any-return]
        return None

    def _recover(self, piece: Piece, suspected: bool) -> list[tuple[Piece, bool]]:
        """A crash must happen twice to count against a row, since something else may have killed the process."""
        with self._lock:
            _, row, _ = _STATE.unpack_from(self._state)
            if self._closed or (suspected and (row == _NO_ROW or piece.failure)):
                first = piece.chunk.first + piece.start
                raise InspectorError(f"A worker ended twice while reading from row {first:,} on. Memory may be short.")
            self._start(fork=False)
        if row == _NO_ROW or piece.failure:
            return [(piece, True)]
        at = piece.start + row
        failure = "hung" if self._hung else "crashed" if suspected and piece.stop - piece.start == 1 else None
        parts = [(Piece(piece.chunk, piece.start, at), False), (Piece(piece.chunk, at, at + 1, failure), True)]
        return [
            each for each in [*parts, (Piece(piece.chunk, at + 1, piece.stop), False)] if each[0].start < each[0].stop
        ]


def _mapped(state_file: str) -> mmap.mmap:
    with open(state_file, "r+b") as file:
        return mmap.mmap(file.fileno(), _STATE.size)


def _prepare(job: Job, on_server: bool, state_file: str) -> Handler:
    state = _mapped(state_file)
    _settle_in(on_server)
    auditor: Auditor | None = None
    started = 0

    def starting(row: int, sample: Sample) -> None:
        nonlocal started
        started += 1
        is_slow = job.deep and any(media.kind == "video" for media in sample.media)
        _STATE.pack_into(state, 0, started, row, LIVE_PATIENCE if job.live else VIDEO_PATIENCE if is_slow else 1)

    def tally(piece: Piece) -> Tally:
        nonlocal auditor
        try:
            if not auditor:
                auditor = Auditor(job)
                gc.freeze()
            return auditor.tally(piece, starting)
        finally:
            _STATE.pack_into(state, 0, started, _NO_ROW, 1)

    return tally


def _settle_in(on_server: bool) -> None:
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    warnings.simplefilter("ignore")  # Pillow's are findings
    gc.freeze()
    gc.set_threshold(20_000)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its parent's threads are gone
    if on_server:
        cap_memory()
        give_way(wholly=True)

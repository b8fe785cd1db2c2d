"""A process that tallies pieces. If a file crashes or hangs its decoder, the process is replaced and that row alone
is lost.
"""

import gc
import mmap
import os
import pickle
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from vlm_inspector.auditing.tally import Auditor, Job, Piece, Tally
from vlm_inspector.errors import InspectorError
from vlm_inspector.media.isolation import cap_memory, give_way
from vlm_inspector.sample import Sample

WATCH_SECONDS = 0.25
VIDEO_PATIENCE = 10  # times the timeout, for a row whose frames are decoded
_NO_ROW = -1
_STATE = struct.Struct("qqq")  # rows started in all, the current row within its piece, and its patience
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


def can_fork() -> bool:
    """A forked worker starts at once and shares the tokenizer, but is safe only in a program with one thread."""
    return sys.platform == "linux" and threading.active_count() == 1


class Worker:
    def __init__(self, job: Job, on_server: bool = False, may_fork: bool = True) -> None:
        self._job, self._on_server = job, on_server
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._hung = False
        self._process = _Process(job, on_server, may_fork and can_fork())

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

    def watch(self) -> None:
        """Ends the process when it has spent too long on a row. Run it in a thread."""
        last, waited = None, 0.0
        while not self._closed.wait(WATCH_SECONDS):
            with self._lock:
                state = _, row, patience = self._process.state()
                waited = waited + WATCH_SECONDS if state == last and row != _NO_ROW else 0.0
                last = state
                if waited > self._job.timeout * patience:
                    self._hung = True
                    self._process.kill()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._process.kill()

    def _ask(self, piece: Piece) -> Tally | None:
        try:
            _send(self._process.requests, piece)
            reply = pickle.load(self._process.replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        if isinstance(reply, Exception):
            raise reply
        return reply  # type: ignore[no-any-return]

    def _recover(self, piece: Piece, suspected: bool) -> list[tuple[Piece, bool]]:
        """A crash must happen twice to count against a row, since something else may have killed the process."""
        with self._lock:
            (_, row, _), hung = self._process.state(), self._hung
            self._process.kill()
            if self._closed.is_set() or (suspected and (row == _NO_ROW or piece.failure)):
                first = piece.chunk.first + piece.start
                raise InspectorError(f"A worker ended twice while reading from row {first:,} on. Memory may be short.")
            self._process, self._hung = _Process(self._job, self._on_server, fork=False), False
        if row == _NO_ROW or piece.failure:
            return [(piece, True)]
        at = piece.start + row
        failure = "hung" if hung else "crashed" if suspected and piece.stop - piece.start == 1 else None
        parts = [(Piece(piece.chunk, piece.start, at), False), (Piece(piece.chunk, at, at + 1, failure), True)]
        return [
            each for each in [*parts, (Piece(piece.chunk, at + 1, piece.stop), False)] if each[0].start < each[0].stop
        ]


class _Process:
    """Not multiprocessing's, whose fresh processes run the caller's script again."""

    def __init__(self, job: Job, on_server: bool, fork: bool) -> None:
        handle, self._state_file = tempfile.mkstemp(prefix="vlm-inspector-")
        os.write(handle, _STATE.pack(0, _NO_ROW, 1))
        self._state = mmap.mmap(handle, _STATE.size)
        os.close(handle)
        self._popen: subprocess.Popen[bytes] | None = None
        self._ended = False
        self.requests, self.replies = self._fork() if fork else self._spawn()
        with suppress(OSError):
            _send(self.requests, (job, on_server))

    def state(self) -> tuple[int, ...]:
        return _STATE.unpack_from(self._state)

    def kill(self) -> None:
        if self._ended:
            return
        self._ended = True
        if self._popen:
            self._popen.kill()
            self._popen.wait()
        else:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        with suppress(OSError):
            self.requests.close()
        with suppress(OSError):
            os.unlink(self._state_file)

    def _fork(self) -> tuple[IO[bytes], IO[bytes]]:
        (their_input, requests), (replies, their_output) = os.pipe(), os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of numpy's idle threads
            self._pid = os.fork()
        if not self._pid:
            try:
                os.close(requests)
                os.close(replies)
                _serve(os.fdopen(their_input, "rb"), os.fdopen(their_output, "wb"), self._state)
            finally:
                os._exit(0)
        os.close(their_input)
        os.close(their_output)
        return os.fdopen(requests, "wb"), os.fdopen(replies, "rb")

    def _spawn(self) -> tuple[IO[bytes], IO[bytes]]:
        command = [sys.executable, "-c", _START, self._state_file, *sys.path]
        # Not a session of its own, to which Linux would give an equal share whatever its priority.
        self._popen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        assert self._popen.stdin and self._popen.stdout
        return self._popen.stdin, self._popen.stdout


def main(state_file: str) -> None:
    with Path(state_file).open("r+b") as file, suppress(BrokenPipeError):
        _serve(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"), mmap.mmap(file.fileno(), _STATE.size))


def _serve(requests: IO[bytes], replies: IO[bytes], state: mmap.mmap) -> None:
    job, on_server = pickle.load(requests)
    _settle_in(on_server)
    auditor: Auditor | None = None
    started = 0

    def starting(row: int, sample: Sample) -> None:
        nonlocal started
        started += 1
        is_slow = job.deep and any(media.kind == "video" for media in sample.media)
        _STATE.pack_into(state, 0, started, row, VIDEO_PATIENCE if is_slow else 1)

    with suppress(EOFError):
        while piece := pickle.load(requests):
            try:
                if not auditor:
                    auditor = Auditor(job)
                    gc.freeze()
                reply: Tally | Exception = auditor.tally(piece, starting)
            except Exception as error:
                reply = error
            _STATE.pack_into(state, 0, started, _NO_ROW, 1)
            _send(replies, reply)


def _settle_in(on_server: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(2, 1)  # what a library prints is no result
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    warnings.simplefilter("ignore")  # Pillow's are findings
    gc.freeze()
    gc.set_threshold(20_000)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its parent's threads are gone
    if on_server:
        cap_memory()
        give_way(wholly=True)


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()

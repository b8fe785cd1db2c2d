"""Decoders in processes of their own, so that a file that crashes or hangs one costs a server only that request."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from vlm_inspector import limits
from vlm_inspector.media.problems import MediaError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PROCESSES = 3
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_guarded = ContextVar("guarded", default=False)


@contextmanager
def guarded() -> Iterator[None]:
    """In here, each `isolated` function runs in another process."""
    token = _guarded.set(True)
    try:
        yield
    finally:
        _guarded.reset(token)


def is_guarded() -> bool:
    return _guarded.get()


def isolated(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        if not is_guarded():
            return function(*arguments, **named)
        return _pool(os.getpid()).run(call, arguments, named)  # type: ignore[no-any-return]

    return call


def warm_up() -> None:
    """Start a process now, so that the first picture does not wait for one."""
    if not (idle := _pool(os.getpid()).idle):
        idle.append(_start())


def cap_memory() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # a lower cap is in force
            resource.setrlimit(resource.RLIMIT_DATA, (limits.DECODER_BYTES, limits.DECODER_BYTES))


def give_way(wholly: bool = False) -> None:
    """Lowers the priority of this thread, and of the threads that it starts, so that the page stays quick.

    `wholly` is only for another process: a thread of the server would be kept waiting while it holds the GIL.
    """
    if sys.platform == "linux":  # elsewhere it would hold for the whole process
        os.nice(19)
        if wholly:
            with suppress(OSError):  # some sandboxes do not allow it
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


class _Pool:
    def __init__(self) -> None:
        self.idle: list[subprocess.Popen[bytes]] = []
        self._turns = threading.Semaphore(PROCESSES)

    def run(self, *request: object) -> Any:
        with self._turns:
            process = self._take()
            reply = _ask(process, pickle.dumps(request))
            self.idle.append(process)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _take(self) -> "subprocess.Popen[bytes]":
        with suppress(IndexError):
            while True:
                if (process := self.idle.pop()).poll() is None:
                    return process
        return _start()


@cache
def _pool(pid: int) -> _Pool:
    """A forked process must not share its parent's pipes."""
    return _Pool()


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-c", _START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        start_new_session=True,
    )


def _ask(process: "subprocess.Popen[bytes]", request: bytes) -> object:
    assert process.stdin and process.stdout
    started, deadline = time.monotonic(), threading.Timer(limits.DECODER_SECONDS, process.kill)
    deadline.daemon = True
    deadline.start()
    try:
        process.stdin.write(request)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        process.kill()
        process.communicate()
        hung = time.monotonic() - started >= limits.DECODER_SECONDS
        why = f"took more than {limits.DECODER_SECONDS} seconds" if hung else "crashed"
        raise MediaError(f"cannot be read: its decoder {why}") from None
    finally:
        deadline.cancel()


def serve() -> None:
    """Ends when the parent does, since its input closes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no reply
    cap_memory()
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments, named = pickle.load(sys.stdin.buffer)
            try:
                reply = function(*arguments, **named)
            except MemoryError:
                reply = MediaError(f"needs more than {limits.DECODER_BYTES >> 30} GB to decode")
            except Exception as error:
                reply = error
            pickle.dump(reply, replies)
            replies.flush()

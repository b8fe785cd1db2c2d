"""Decoders in processes of their own, so that a file that crashes or hangs one costs a server only that request."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from queue import LifoQueue
from typing import Any, ParamSpec, TypeVar

from vlm_inspector import limits
from vlm_inspector.media.problems import MediaError
from vlm_inspector.processes import Child, ChildEnded, Handler

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PROCESSES = 3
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
        return _ask(call, arguments, named)  # type: ignore[no-any-return]

    return call


def warm_up() -> None:
    """Start a process now, so that the first picture does not wait for one."""
    pool = _pool(os.getpid())
    pool.put(pool.get() or Child.serving(_prepare))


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


@cache
def _pool(pid: int) -> LifoQueue[Child | None]:
    """Idle processes, and None for each that may yet be started. A fork must not share its parent's."""
    pool: LifoQueue[Child | None] = LifoQueue()
    for _ in range(PROCESSES):
        pool.put(None)
    return pool


def _ask(*request: object) -> Any:
    pool = _pool(os.getpid())
    child = pool.get()
    try:
        child = child if child and child.is_alive else Child.serving(_prepare)
        return child.ask(request, limits.DECODER_SECONDS)
    except ChildEnded as ended:
        why = f"took more than {limits.DECODER_SECONDS} seconds" if ended.hung else "crashed"
        raise MediaError(f"cannot be read: its decoder {why}") from None
    finally:
        pool.put(child)


def _prepare() -> Handler:
    cap_memory()
    return _decode


def _decode(request: tuple[Callable[..., object], tuple[Any, ...], dict[str, Any]]) -> object:
    function, arguments, named = request
    try:
        return function(*arguments, **named)
    except MemoryError:
        raise MediaError(f"needs more than {limits.DECODER_BYTES >> 30} GB to decode") from None

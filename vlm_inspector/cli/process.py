"""How a command meets signals, and streams that cannot be written."""

import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from types import FrameType
from typing import Any

from vlm_inspector.errors import InspectorError

_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class PipeClosed(InspectorError):
    """The reader has left, as `head` does, so there is nothing to tell."""


class _Stream:
    """Raises InspectorError. An OSError would be a traceback or, from Typer and Rich, the status of a finding."""

    def __init__(self, stream: Any, failures: list[InspectorError]) -> None:
        self._stream, self._failures = stream, failures

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._stream, name)
        return _Stream(value, self._failures) if name == "buffer" else value

    def write(self, data: Any) -> Any:
        return self._checked(self._stream.write, data)

    def flush(self) -> None:
        self._checked(self._stream.flush)

    def _checked(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except OSError as error:
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # or Python fails again, as it exits
                os.dup2(nowhere.fileno(), self._stream.fileno())
            kind = PipeClosed if error.errno == errno.EPIPE else InspectorError
            self._failures.append(kind(f"The output cannot be written: {error.strerror}."))
            raise self._failures[-1] from None


def print_error(message: str) -> None:
    """If stderr cannot take it either, the exit status must do."""
    with suppress(InspectorError):
        print(f"error: {message}", file=_Stream(sys.stderr or io.StringIO(), []), flush=True)


@contextmanager
def checked_streams() -> Iterator[None]:
    if sys.stdout is None:
        raise InspectorError("The output cannot be written: it is closed.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # a pipe on Windows has a code page
    failures: list[InspectorError] = []
    out: Any = _Stream(sys.stdout, failures)
    err: Any = _Stream(sys.stderr or io.StringIO(), [])
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            out.flush()
            if failures:  # Typer swallows one as it probes the stream
                raise failures[0]


@contextmanager
def stopping_as_on_ctrl_c() -> Iterator[None]:
    """SIGTERM and SIGHUP do what Ctrl-C would do at that moment, and the exit status says which one came."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:  # `timeout` and a closing terminal send two, and the second must not stop the cleaning
            on_ctrl_c = signal.getsignal(signal.SIGINT)
            (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(signal.SIGINT, frame)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _STOPPING if is_main and signal.getsignal(number) == signal.SIG_DFL]  # not nohup's
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    except (SystemExit, KeyboardInterrupt, InspectorError) as ending:
        ended_well = isinstance(ending, SystemExit) and not ending.code  # as the app does, which runs until stopped
        if received and not ended_well:
            sys.exit(128 + received[0])
        raise
    finally:
        for number in [] if received else taken:
            signal.signal(number, signal.SIG_DFL)

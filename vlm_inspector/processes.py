"""Child processes that answer requests. Not multiprocessing's, whose fresh processes run the caller's script again."""

import os
import signal
import subprocess
import sys
import tempfile
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from multiprocessing import connection
from pathlib import Path
from typing import Any

Handler = Callable[[Any], object]

LOG_TAIL_BYTES = 64 << 10
_START = f"import sys; sys.path[:] = sys.argv[1:-1]; from {__name__} import _serve; _serve(int(sys.argv[-1]))"
# Its input closes when this process ends, however it ends. It then ends its group, even a child that is stuck.
_KEEPER = ["/bin/sh", "-c", "read _; kill -s KILL 0"]


class ChildEnded(Exception):
    """No reply came. The child is gone, and the caller starts another if it wants one."""

    hung, log = False, ""


class Child:
    """Ends, with all that it started, at `end()`, when it is dropped, and when this process ends or is killed.

    `command` may be any Python, which trades plain data through `Connection(int(sys.argv[-1]))` of multiprocessing.
    What it prints is kept for `ChildEnded.log` if `logged`, and else goes to our stderr. No command means a fork.
    """

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, cwd: Path | None = None, logged: bool = True
    ) -> None:
        self._endings = ExitStack()
        self.end = weakref.finalize(self, _end, os.getpid(), self._endings)
        self._log = tempfile.TemporaryFile() if logged else None  # noqa: SIM115
        self._popen: subprocess.Popen[bytes] | None = None
        self._connection, theirs = connection.Pipe()
        options: dict[str, Any] = {"env": env, "cwd": cwd, "stdout": self._log or 2, "stderr": self._log}
        if sys.platform == "win32":
            os.set_handle_inheritable(theirs.fileno(), True)
            options["close_fds"] = False
        else:  # a group, but not a session, to which Linux would give an equal share whatever its priority
            self._keeper = subprocess.Popen(_KEEPER, stdin=subprocess.PIPE, process_group=0)
            self.group = self._endings.enter_context(self._keeper).pid
            options |= {"pass_fds": [theirs.fileno()], "process_group": self.group}
        with theirs:
            if command:
                self._popen = subprocess.Popen([*command, str(theirs.fileno())], stdin=subprocess.DEVNULL, **options)
                self.pid = self._endings.enter_context(self._popen).pid
                self._endings.callback(self._popen.kill)
            else:
                self.pid = self._fork(theirs.fileno())
                self._endings.callback(os.waitpid, self.pid, 0)
        if sys.platform != "win32":
            self._endings.callback(os.killpg, self.group, signal.SIGKILL)

    @classmethod
    def serving(cls, prepare: Callable[..., Handler], *arguments: object, fork: bool = False) -> "Child":
        """A process of this program, which answers each request with the function that `prepare(*arguments)` gives."""
        command = [] if fork else [sys.executable, "-c", _START, *sys.path]
        child = cls(command, os.environ | {"OMP_NUM_THREADS": "1"}, logged=False)
        child.send((prepare, arguments))
        return child

    @property
    def is_alive(self) -> bool:
        return self.end.alive and (self._popen is None or self._popen.poll() is None)

    def ask(self, request: object, seconds: float | None = None) -> Any:
        self.send(request)
        return self.receive(seconds)

    def send(self, message: object) -> None:
        with suppress(OSError):  # the next `receive` says why
            self._connection.send(message)

    def has_reply(self, within: float | None) -> bool:
        """Also true once the child has ended."""
        return self._connection.poll(within)

    def receive(self, seconds: float | None = None) -> Any:
        """The next reply, which is raised if it is an exception. A child that stays silent so long is ended."""
        reply = ended = ChildEnded()
        try:
            with suppress(OSError, EOFError):
                ended.hung = not self.has_reply(seconds)
                reply = ended if ended.hung else self._connection.recv()
        finally:
            if reply is ended:  # also at Ctrl-C, since the reply must not reach the next request
                self.end()
        if reply is ended and self._log:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
            ended.log = self._log.read().decode(errors="replace")
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _fork(self, theirs: int) -> int:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of numpy's idle threads
            pid = os.fork()
        if pid:
            os.setpgid(pid, self.group)
            return pid
        try:
            os.setpgid(0, self.group)  # in both, since either may run first
            assert self._keeper.stdin
            self._keeper.stdin.close()
            os.dup2(2, 1)  # what a library prints is no result
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _serve(theirs)
        finally:
            os._exit(0)


def _serve(handle: int) -> None:
    parent = getattr(connection, "PipeConnection", connection.Connection)(handle)  # the first is Windows's
    with suppress(EOFError, ConnectionError):
        prepare, arguments = parent.recv()
        answer = prepare(*arguments)
        while True:
            request = parent.recv()
            try:
                reply = answer(request)
            except Exception as error:
                reply = error
            parent.send(reply)


def _end(owner: int, endings: ExitStack) -> None:
    if os.getpid() == owner:  # a fork of this process does not own its children
        with suppress(OSError):  # the group may have ended already
            endings.close()

"""Reaches the process that holds a trainer: a fork of this one, or the user's script."""

import os
import re
import shlex
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeAlias

from vlm_inspector.errors import InspectorError
from vlm_inspector.preflighting.driver.feeds import is_loader, is_trainer
from vlm_inspector.processes import Child, ChildEnded, Handler

Ask: TypeAlias = Callable[..., Any]  # takes the name of a method of `driver.host.Host`, and its arguments

STARTUP = Path(__file__).with_name("startup")
POLL_SECONDS = 0.1
SCRIPT_BYTES = 1 << 20
# A launcher closes what it inherits, so the script calls back, and Child's own pipe carries only the exit status.
_RUN = (
    "import subprocess, sys; from multiprocessing.connection import Connection; "
    "Connection(int(sys.argv[-1])).send(subprocess.call(sys.argv[1:-1]))"
)
_SKIPS_HOOK = re.compile(
    r"(?:^|[\s;(])PYTHONPATH=(?!.*\$\{?PYTHONPATH)\S*|\bpython[\d.]* (?:-[uBO] )*-[uBOs]*[EIS]\w*|\bunset PYTHONPATH"
    r"|\benv -i\b"
)
_held: dict[int, tuple[Any, Any]] = {}  # what a fork inherits, since it cannot be pickled


@contextmanager
def forked(source: Any, collate: Any) -> Iterator[Ask]:
    """Whatever is done to the trainer, the dataset or the random state there is not done here."""
    _refuse_windows()
    if isinstance(source, str | os.PathLike):
        raise InspectorError("preflight takes a trainer or a dataset that is loaded. To check a file, use `audit`.")
    if (is_trainer(source) or is_loader(source)) == callable(collate):
        raise InspectorError("preflight takes a Trainer or a DataLoader alone, or a dataset and its collate_fn.")
    pair = source, collate
    _held[id(pair)] = pair
    try:
        child = Child.serving(_host, id(pair), fork=True)
    finally:
        del _held[id(pair)]
    try:
        yield _asking(child.ask)
    finally:
        child.end()


def _host(key: int) -> Handler:
    from vlm_inspector.preflighting.driver.host import Host

    return Host(*_held[key]).answer


@contextmanager
def launched(command: Sequence[str]) -> Iterator[Ask]:
    """Runs the command up to where its Trainer would start. What it prints goes to stderr."""
    _refuse_windows()
    _refuse_unstoppable(command)
    with ExitStack() as stack:
        address = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(prefix="vlm-inspector-")), "socket")
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        listener.listen()
        paths = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
        env = {"WANDB_MODE": "disabled", **os.environ, "PYTHONPATH": paths, "VLM_INSPECTOR_PREFLIGHT": address}
        child = Child([sys.executable, "-I", "-c", _RUN, *command], env, logged=False)
        stack.callback(child.end)
        while not wait([listener], POLL_SECONDS):
            if child.has_reply(0):
                raise InspectorError(_never_reached(child.receive()))
        script = stack.enter_context(Connection(listener.accept()[0].detach()))
        stack.callback(child.end)  # first, or a shell script would go on to its next line
        if not script.recv():
            raise InspectorError(
                "The script never reached a transformers Trainer. It trains in a loop of its own, and was stopped "
                "before the optimizer's first step. Call vlm_inspector.preflight(loader) in it."
            )

        def ask(request: object) -> Any:
            script.send(request)
            if isinstance(reply := script.recv(), Exception):
                raise reply
            return reply

        yield _asking(ask)


def named_files(command: Sequence[str]) -> list[str]:
    """The script, and the files that its arguments name."""
    return [path for word in command if os.path.isfile(path := word.rpartition("=")[2])]


def _asking(ask: Callable[[object], Any]) -> Ask:
    def asking(*request: object) -> Any:
        try:
            return ask(request)
        except (ChildEnded, EOFError, OSError):
            raise InspectorError("The process that holds the trainer has ended. Memory may be short.") from None
        except RuntimeError as error:
            raise InspectorError(f"The trainer cannot be examined: {error}") from None

    return asking


def _never_reached(status: int) -> str:
    if status:
        return f"The script failed with status {status} before it reached a transformers Trainer. Its output is above."
    return "The script ended and never reached a transformers Trainer's train(), so nothing was checked."


def _refuse_unstoppable(command: Sequence[str]) -> None:
    """Without our PYTHONPATH, the script would really train."""
    if not shutil.which(command[0]):
        raise InspectorError(f"{command[0]} is not a program. Give the whole command: preflight -- python train.py")
    texts = {"The command": " ".join(command)}
    for path in named_files(command):
        with open(path, "rb") as file:
            text = file.read(SCRIPT_BYTES).decode(errors="replace")
        if path.endswith(".sh") or re.match(r"#!.*sh\b", text):
            texts[path] = re.sub(r"(?m)^\s*#.*", "", text)
    for name, text in texts.items():
        if found := _SKIPS_HOOK.search(text):
            raise InspectorError(
                f"{name} has {shlex.quote(found[0].strip())}, so the run could not be stopped before it trains. "
                "preflight needs Python to read PYTHONPATH. To add a folder, write PYTHONPATH=$PYTHONPATH:folder."
            )


def _refuse_windows() -> None:
    if not hasattr(os, "fork"):
        raise InspectorError("preflight forks its workers, which Windows cannot do. Use WSL, or `guard`.")

"""Which Python has the trainer. Only the operator's flag and PATH choose it, never a config."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.live.trainers import Trainer

NONE = "none"
_ASK_VERSION = (
    "import sys; sys.path[:] = filter(None, sys.path); print('%d.%d' % sys.version_info[:2], flush=True); "
    "from importlib.metadata import version; print(version(sys.argv[1]))"
)


class Interpreter(Struct, frozen=True):
    python: str
    version: str  # the trainer's
    is_named: bool  # by the user, who then wants to hear if it fails


def find_interpreter(trainer: Trainer, named: str | os.PathLike[str] | None) -> Interpreter | None:
    if named is not None:
        return None if os.fspath(named).lower() == NONE else _checked(trainer, _python_at(os.fspath(named)), True)
    for command in filter(None, map(shutil.which, trainer.commands)):
        try:
            return _checked(trainer, _python_of(Path(command)), False)
        except (InspectorError, OSError):  # such as Apple's compiler, which is also named swift
            continue
    return None


def _python_at(named: str) -> str:
    """A link is not followed, since that would leave its environment."""
    path = os.path.expanduser(named)
    if found := shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path):
        return os.path.abspath(found)
    raise InspectorError(f"--trainer-python takes a Python, an environment's folder, or none. {named} is not one.")


def _python_of(command: Path) -> str:
    with command.open("rb") as script:
        head = os.fsdecode(script.read(1024))
    # For a long path, pip names the interpreter on the second line.
    named = re.match(r"""#!(?:/bin/sh\n'''exec' ["']?)?(/[^\n"']*/python[\d.]*)["']?(\s|$)""", head)
    return named[1] if named else _python_at(str(command.with_name("python")))


def _checked(trainer: Trainer, python: str, is_named: bool) -> Interpreter:
    if not hasattr(os, "fork"):
        raise InspectorError(f"A live recipe needs Linux or macOS, and this is {sys.platform}. Run it in WSL.")
    try:
        command = [python, "-B", "-c", _ASK_VERSION, trainer.package]
        said = subprocess.run(command, capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InspectorError(f"{python} cannot be run: {error}") from None
    if not (found := re.search(r"^(\d)\.(\d+)\n(\S*)", said, re.MULTILINE)):
        raise InspectorError(f"{python} is not a Python. Give --trainer-python the one that runs {trainer.title}.")
    if (int(found[1]), int(found[2])) < (3, 10):
        raise InspectorError(f"{python} is Python {found[1]}.{found[2]}, and a live recipe needs 3.10 or later.")
    if not found[3]:
        raise InspectorError(
            f"{trainer.title} is not installed in {python}. Give --trainer-python the one that has it."
        )
    return Interpreter(python, found[3], is_named)

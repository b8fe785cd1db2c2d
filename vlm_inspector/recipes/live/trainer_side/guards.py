"""What the trainer may not do here: fetch a row's URL, install anything, or run code that a config brings."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_NETWORK = frozenset({"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"})
_WATCHED = _NETWORK | {"exec", "subprocess.Popen", "os.system"}


class Forbidden(BaseException):
    """Not an Exception, since trainers catch those and carry on."""


class Fence:
    def __init__(self, trusts: bool, code_folders: Iterable[str]) -> None:
        self._trusts, self._is_offline = trusts, False
        self._installed = tuple(map(_folder, sys.path))
        self._known = set(sys.path)
        self._foreign = list(map(_folder, code_folders))
        sys.addaudithook(self._watch)

    @contextmanager
    def offline(self) -> Iterator[None]:
        self._is_offline = True
        try:
            yield
        finally:
            self._is_offline = False

    def _watch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _WATCHED:
            return
        if event in _NETWORK:
            if self._is_offline:
                raise Forbidden("the trainer would fetch a URL for it, and none is fetched")
        elif event == "exec":
            self._check_code(getattr(arguments[0], "co_filename", ""))
        else:
            command = arguments[1] if event == "subprocess.Popen" else arguments[0]
            self._check_command(" ".join(map(str, command)) if isinstance(command, (list, tuple)) else str(command))

    def _check_code(self, file: str) -> None:
        """Trainers reach a plugin, or a model's repository, by adding its folder to the module path."""
        if self._trusts or not os.path.isfile(file):
            return
        file = os.path.abspath(file)
        foreign = [*self._foreign, *(_folder(entry) for entry in sys.path if entry not in self._known)]
        # The nearer folder decides, since an environment may lie in a project's folder, and the reverse.
        if _depth(file, foreign) > _depth(file, self._installed):
            raise Forbidden(untrusted(os.path.basename(file)))

    def _check_command(self, command: str) -> None:
        if re.search(r"\bpip3?\b.* install\b", command):
            raise Forbidden(f"the trainer would run `{command}`, and nothing is installed. Run that yourself")
        if re.search(r"\bgit\b.* (clone|pull|fetch)\b", command) and not self._trusts:
            raise Forbidden(untrusted(f"`{command}`"))


def untrusted(code: str) -> str:
    return f"it would run {code}, which the checkpoint or the config brings. If you trust it, add --trust-remote-code"


def _folder(path: str) -> str:
    return os.path.join(os.path.abspath(os.path.expanduser(path)), "")


def _depth(file: str, folders: Iterable[str]) -> int:
    return max((len(folder) for folder in folders if file.startswith(folder)), default=0)

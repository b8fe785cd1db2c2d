"""One process's connection to a trainer that holds a config."""

import os
import threading
from contextlib import suppress
from multiprocessing.connection import Client
from typing import Any

from vlm_inspector.recipes.live.host import Opened, Opening

ROW_SECONDS = 30.0
Reply = dict[str, Any]


class Line:
    """Threads may share it. A fork of this process gets a connection of its own, and so a trainer of its own."""

    def __init__(self, opened: Opened, opening: Opening | None = None) -> None:
        self.opened, self._opening = opened, opening
        self.seconds = ROW_SECONDS
        self._lock, self._owner = threading.Lock(), 0
        self._connection: Any = None

    def ask(self, request: dict[str, Any], patience: int = 1) -> Reply:
        """A crash or a hang is a reply with `lost`. A crash must happen twice, since anything may end a process."""
        seconds = max(1, round(self.seconds * patience))
        with self._lock:
            for _ in range(2):
                connection = self._connected()
                self._connection = None  # so that no later request reads this one's reply
                with suppress(OSError, EOFError):
                    connection.send(request | {"seconds": seconds + 1})
                    if not connection.poll(seconds):
                        return _lost("stops", f"it hangs on it (nothing came for {seconds:,} seconds)")
                    reply: Reply = connection.recv()
                    self._connection = connection
                    return reply
        return _lost("stops", "its process crashes on it")

    def _connected(self) -> Any:
        if self._connection is None or self._owner != os.getpid():
            try:
                self._connection = Client(self.opened.address, "AF_UNIX")
            except OSError:  # this is another machine, or the trainer has ended
                self._opening = Opening(self.opened.launch)
                self.opened = self._opening.wait()
                self._connection = Client(self.opened.address, "AF_UNIX")
            self._owner = os.getpid()
        return self._connection


def _lost(fate: str, why: str) -> Reply:
    return {"fate": fate, "why": why, "lost": True}

"""Takes turns at something that visitors share."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Event

LOOK_SECONDS = 0.1  # between looks at the stop signal


class _Ticket:
    def __init__(self, visitor: str | None) -> None:
        self.visitor = visitor


class Turns:
    """First come, first served, but a visitor has one turn at a time, so that the others get theirs."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._changed = Condition()
        self._waiting: list[_Ticket] = []
        self._served: list[_Ticket] = []

    @contextmanager
    def taken(self, visitor: str | None, stop: Event) -> Iterator[bool]:
        """Gives False if it was stopped while it waited."""
        ticket = _Ticket(visitor)
        with self._changed:
            self._waiting.append(ticket)
            while not stop.is_set() and self._next() is not ticket:
                self._changed.wait(LOOK_SECONDS)
            self._waiting.remove(ticket)
            self._served.append(ticket)
            self._changed.notify_all()
        try:
            yield not stop.is_set()
        finally:
            with self._changed:
                self._served.remove(ticket)
                self._changed.notify_all()

    def _next(self) -> _Ticket | None:
        if len(self._served) >= self.most:
            return None
        busy = {ticket.visitor for ticket in self._served} - {None}
        return next((ticket for ticket in self._waiting if ticket.visitor not in busy), None)

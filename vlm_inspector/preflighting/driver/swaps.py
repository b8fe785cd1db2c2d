"""Notices a dataset that hides a row's error, and gives another row in its place."""

import inspect
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from types import FrameType
from typing import Any

_LIBRARIES = ("builtins", "abc", "collections", "typing", "torch", "datasets")
_CONTROL_FLOW = (StopIteration, GeneratorExit)


class Watch:
    """Traces the files in which a dataset is written, while it fetches a row."""

    def __init__(self, dataset: Any) -> None:
        self._parts = [part for part in _parts(dataset) if _own_files(part)]
        self._files = {file for part in self._parts for file in _own_files(part)}
        self.error: BaseException | None = None  # the first one, whether or not it was caught
        self.is_swapped = False
        self._asked: dict[int, int] = {}  # the index that each part was asked for
        self._others: list[object] = []  # what a part gave itself for another index
        self._failed_at: dict[FrameType, int] = {}  # the index that a frame held when an error reached it

    @contextmanager
    def tracing(self) -> Iterator[None]:
        self.error, self.is_swapped, self._asked, self._others, self._failed_at = None, False, {}, [], {}
        if not self._files:
            yield
            return
        sleep = time.sleep
        # Datasets wait for seconds before they try a broken row again.
        time.sleep = lambda seconds: None if self._is_retrying(sys._getframe(1)) else sleep(seconds)
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)
            time.sleep = sleep

    def reads_another_row(self, dataset: Any, index: int) -> bool:
        """Fetches the row again, and sees whether its error leads the dataset to another place in its own table."""
        asked = [part for part in self._parts if id(part) in self._asked]
        tables = [(part, name, _Table(rows, self)) for part in asked for name, rows in _tables(part)]
        for part, name, table in tables:
            vars(part)[name] = table
        try:
            with suppress(Exception), self.tracing():
                dataset[index]
        finally:
            for part, name, table in tables:
                vars(part)[name] = table.rows
        return any(table.is_read_elsewhere for _, _, table in tables)

    def _is_retrying(self, caller: FrameType) -> bool:
        return self.error is not None and caller.f_code.co_filename in self._files

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename not in self._files:
            return None
        frame.f_trace_lines = False
        if request := self._request(frame):
            self._asked.setdefault(id(request[0]), request[1])
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception" and not isinstance(argument[1], _CONTROL_FLOW):
            self.error = self.error or argument[1]
            if request := self._request(frame):
                self._failed_at.setdefault(frame, request[1])
        elif event == "return" and argument is not None and (request := self._request(frame)):
            part, index = request
            if self._is_nested(frame, part):
                self._others += [argument] * (index != self._asked.get(id(part), index))
            elif index != self._failed_at.get(frame, index) or any(argument is other for other in self._others):
                self.is_swapped = True
        return self._on_event

    def _request(self, frame: FrameType) -> tuple[Any, int] | None:
        """The dataset and the index, as they are now, if this frame fetches a row."""
        code = frame.f_code
        if code.co_name != "__getitem__" or code.co_argcount < 2:
            return None
        part, index = map(frame.f_locals.get, code.co_varnames[:2])
        is_request = isinstance(index, Integral) and any(part is each for each in self._parts)
        return (part, int(index)) if is_request else None  # type: ignore[arg-type]

    def _is_nested(self, frame: FrameType, part: Any) -> bool:
        outer = frame.f_back
        while outer and outer.f_code is not frame.f_code:
            outer = outer.f_back
        return bool(outer and outer.f_locals.get(outer.f_code.co_varnames[0]) is part)


class _Table:
    """A dataset's list of rows, which notes those that are read before an error and after it."""

    def __init__(self, rows: Any, watch: Watch) -> None:
        self.rows, self._watch = rows, watch
        self._before: list[int] = []
        self._after: list[int] = []

    @property
    def is_read_elsewhere(self) -> bool:
        return bool(self._before and self._after) and self._after[-1] not in self._before

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, Integral):
            (self._before if self._watch.error is None else self._after).append(int(index))
        return self.rows[index]

    def __len__(self) -> int:
        return len(self.rows)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.rows, name)


def _tables(part: Any) -> Iterator[tuple[str, Any]]:
    for name, value in getattr(part, "__dict__", {}).items():
        with suppress(Exception):  # anything may have a length that raises
            if hasattr(value, "__getitem__") and not isinstance(value, str | dict) and len(value) == len(part):
                yield name, value


def _parts(dataset: Any, depth: int = 4) -> Iterator[Any]:
    """The dataset, and those that it wraps or joins."""
    yield dataset
    for value in getattr(dataset, "__dict__", {}).values() if depth else ():
        members = value if isinstance(value, list | tuple) and value and _is_dataset(value[0]) else [value]
        for member in filter(_is_dataset, members):
            yield from _parts(member, depth - 1)


def _is_dataset(value: object) -> bool:
    return not isinstance(value, type) and any("Dataset" in base.__name__ for base in type(value).__mro__)


def _own_files(dataset: object) -> set[str]:
    classes = [base for base in type(dataset).__mro__ if base.__module__.partition(".")[0] not in _LIBRARIES]
    methods = [member for base in classes for member in vars(base).values() if inspect.isfunction(member)]
    return {each.__code__.co_filename for method in methods for each in (method, inspect.unwrap(method))}

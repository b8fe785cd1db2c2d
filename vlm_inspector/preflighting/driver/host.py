"""The process that holds the trainer. A request names one of its methods, and gives the arguments."""

import time
from collections.abc import Callable, Generator, Sequence
from typing import Any

from .feeds import Feed, feeds_of, find_processor, settings_of
from .pool import Singles, along_stream, in_groups
from .worker import Result, described, settle_in

_REPLY_SECONDS, _REPLY_ROWS = 0.2, 64
_LIMIT_NAMES = ("max_length", "max_seq_length")


class Host:
    def __init__(self, source: Any, collate: Callable[[Any], Any] | None = None) -> None:
        self._source, self._collate = source, collate
        self._feeds: list[Feed] = []
        self._processor: Any = None
        self._results: Generator[Result, None, None] | None = None

    def answer(self, request: tuple[Any, ...]) -> Any:
        name, *arguments = request
        try:
            return getattr(self, name)(*arguments)
        except Exception as error:  # the asker may lack its class
            return RuntimeError(described(error)["text"])

    def open(self) -> dict[str, Any]:
        settle_in()
        about = settings_of(self._source)
        try:
            self._feeds = feeds_of(self._source, self._collate)
            feeds = [
                {"name": feed.name, "split": feed.split, "batch_size": feed.batch_size}
                | {"rows": None if feed.is_stream else len(feed.dataset)}
                for feed in self._feeds
            ]
        except Exception as error:
            feeds, about = [], about | {"error": described(error)}
        self._processor = find_processor(self._source, self._feeds)
        collator = getattr(self._source, "data_collator", self._feeds[0].collate if self._feeds else None)
        limits = [limit for name in _LIMIT_NAMES if type(limit := getattr(collator, name, None)) is int and limit > 0]
        return about | {"feeds": feeds, "max_length": min(limits, default=None)}

    def start(self, feed: int, groups: Sequence[Sequence[int]] | None, workers: int, seconds: float) -> None:
        """Without `groups`, every row is collated alone."""
        self.stop()
        chosen = self._feeds[feed]
        if groups is None and chosen.is_stream:
            self._results = along_stream(chosen, seconds)
        else:
            self._results = in_groups(chosen, groups or Singles(range(len(chosen.dataset))), workers, seconds)

    def more(self) -> list[Result]:
        """None are left when it gives none."""
        results, until = [], time.monotonic() + _REPLY_SECONDS
        for result in self._results or ():
            results.append(result)
            if len(results) == _REPLY_ROWS or time.monotonic() > until:
                break
        return results

    def stop(self) -> None:
        if self._results:
            self._results.close()

    def describe(self, path: Sequence[str], names: Sequence[str]) -> dict[str, Any] | None:
        """The class and those plain attributes of the processor, or of the part of it at this path."""
        if (part := self._part(path)) is None:
            return None
        kinds = [base for base in type(part).__mro__ if base.__module__.startswith("transformers.models.")]
        found = {name: _simple(getattr(part, name, None)) for name in names}
        return {"class": (kinds or [type(part)])[0].__name__, "attributes": found}

    def call(self, path: Sequence[str], arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        return _simple(self._part(path)(*arguments, **named))

    def _part(self, path: Sequence[str]) -> Any:
        part = self._processor
        for name in path:
            part = getattr(part, name, None)
        return part


def _simple(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_simple, value))
    if hasattr(value, "get"):  # a size
        return {"height": _simple(value.get("height"))}
    return value if type(value) in (bool, int, float, str) else None

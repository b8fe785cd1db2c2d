"""Calls that carry only what changed since the last one, so that a keystroke in a long row moves a few bytes.

The other half is static/delta.js. The reply is always computed from the whole request.
"""

import secrets
from collections import OrderedDict
from collections.abc import Callable, Mapping
from threading import Lock
from typing import Annotated, Any, TypedDict

from msgspec import Meta, Struct

from vlm_inspector.encoding import shared_length

REMEMBERED_CALLS = 16
LONGEST_REMEMBERED = 2 << 20  # bytes of a request
UNIT = "utf-16-le"  # what JavaScript counts a string in

Natural = Annotated[int, Meta(ge=0)]


class Edit(Struct):
    """The request of the call `after`, with `text` in place of all but its first `head` and last `tail` units."""

    text: str
    after: str | None = None
    head: Natural = 0
    tail: Natural = 0


class Change(TypedDict, total=False):
    """Of a dict: `keys` and `gone`. Of a list: `items` between its old `head` and `tail`. Or else the new `value`."""

    keys: "dict[str, Change]"
    gone: list[str]
    head: int
    tail: int
    items: list[Any]
    value: Any


class Delta(TypedDict):
    name: str | None  # for the next call's `after`
    change: Change


class Deltas:
    def __init__(self, call: Callable[[str], Mapping[str, object]]) -> None:
        self._call = call
        self._recent: OrderedDict[str | None, tuple[bytes, Mapping[str, object]]] = OrderedDict()
        self._lock = Lock()

    def answer(self, edit: Edit) -> Delta | None:
        """None if the call that it follows is forgotten. Names can't be guessed, so visitors share nothing."""
        with self._lock:
            last = self._recent.pop(edit.after, None) if edit.after else (b"", {})
        if last is None:
            return None
        old_request, old_reply = last
        tail = old_request[-2 * edit.tail :] if edit.tail else b""
        request = old_request[: 2 * edit.head] + edit.text.encode(UNIT) + tail
        reply = self._call(request.decode(UNIT))
        return {"name": self._remember(request, reply), "change": change(old_reply, reply)}

    def _remember(self, request: bytes, reply: Mapping[str, object]) -> str | None:
        if len(request) > LONGEST_REMEMBERED:
            return None
        name = secrets.token_urlsafe()
        with self._lock:
            self._recent[name] = request, reply
            if len(self._recent) > REMEMBERED_CALLS:
                self._recent.popitem(last=False)
        return name


def change(old: object, new: object) -> Change:
    """What `changed` in delta.js needs to make the new value from the old."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = {key: change(old.get(key), value) for key, value in new.items() if key not in old or old[key] != value}
        return {"keys": keys, "gone": list(old.keys() - new.keys())}
    if isinstance(old, list) and isinstance(new, list):
        head = shared_length(old, new)
        tail = shared_length(old[head:][::-1], new[head:][::-1])
        return {"head": head, "tail": tail, "items": new[head : len(new) - tail]}
    return {"value": new}

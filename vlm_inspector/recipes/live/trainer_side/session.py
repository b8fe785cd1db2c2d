"""Answers one client's requests about one config. docs/live.md has the protocol."""

from __future__ import annotations

import pickle
from functools import lru_cache
from typing import Any

from .driver import SMALL_TENSOR, UNLIMITED, Driver, Refused, Values, message_of, plain
from .guards import Fence, Forbidden
from .hollow import Sizes

HELD_ROWS = 6  # so many rows, each with other sizes, are encoded with and without pixels
Changes = tuple[tuple[str, Any], ...]


class Session:
    def __init__(self, driver: Driver, guard: Fence) -> None:
        self._driver, self._guard = driver, guard
        self._sizes = Sizes(driver.processor, driver.tokenizer)
        self._held: set[tuple[tuple[int, int], ...]] = set()
        self._needs_pixels = False
        self._under = lru_cache(maxsize=256)(self._changed)

    def answer(self, request: Values) -> Any:
        try:
            return getattr(self, request.pop("do"))(**request)
        except Forbidden as error:
            return {"fate": "unchecked", "why": str(error)}
        except Exception as error:  # of this program: the trainer's own become Refused
            return {"fate": "unchecked", "why": f"driving the trainer raised {message_of(error)}"}

    def vocabulary(self) -> Values:
        tokenizer = self._driver.tokenizer
        added = {str(text): token for text, token in tokenizer.get_added_vocab().items()}
        return {
            "tokens": {token: text for text, token in tokenizer.get_vocab().items()},
            "added": added,
            "is_byte_level": any("Ġ" in str(token) for token in tokenizer.tokenize("a a")),
        }

    def tokenize(self, text: str) -> Values:
        return {"input_ids": list(self._driver.tokenizer.encode(text, add_special_tokens=False))}

    def accepts(self, changes: Changes) -> Values:
        try:
            self._under(changes)
        except (Exception, SystemExit) as error:
            return {"why": message_of(error)}
        return {}

    def encode(self, row: Values, changes: Changes, pixels: bool = False) -> Values:
        if pixels or self._needs_pixels:
            return self._whole(row, changes)
        with self._sizes.only():
            reply = self._whole(row, changes)
        sizes = tuple(self._sizes.opened)
        failed = "fate" in reply and not reply.get("too_long")
        if not sizes or not (failed or (len(self._held) < HELD_ROWS and sizes not in self._held)):
            return reply
        real = self._whole(row, changes)
        if "sides" in real:
            self._held.add(sizes)
            self._needs_pixels = real != reply
        return real

    def collate(self, rows: list[Values], changes: Changes) -> Values:
        driver = self._under(changes)
        try:
            driver.prepare_collator()
        except Exception as error:
            return {"fate": "unchecked", "why": f"the collator cannot be set up here ({message_of(error)})"}
        try:
            with self._guard.offline():
                steps = driver.collate(_copied(rows))
        except Refused as refused:
            return {"fate": refused.fate, "why": refused.why}
        except Exception as error:
            return {"fate": "stops", "why": message_of(error)}
        return {"steps": [{name: plain(value) for name, value in step.items()} for step in steps]}

    def _changed(self, changes: Changes) -> Driver:
        return self._driver.changed(dict(changes)) if changes else self._driver

    def _whole(self, row: Values, changes: Changes) -> Values:
        """The row as the trainer makes it and, if it reaches the limit, as it would be with none."""
        driver = self._under(changes)
        reply, limit = self._encoded(driver, row), driver.setting(driver.length_setting)
        longest = max((len(side["input_ids"]) for side in reply.get("sides", {}).values()), default=0)
        if reply.get("too_long") or (limit and longest >= limit - 1):
            unlimited = self._under((*changes, (driver.length_setting, UNLIMITED)))
            reply["uncut"] = self._encoded(unlimited, row).get("sides", {})
        return reply

    def _encoded(self, driver: Driver, row: Values) -> Values:
        try:
            with self._guard.offline():
                sides = driver.encode(_copied(row))
        except Refused as refused:
            return {"fate": refused.fate, "why": refused.why, "too_long": refused.too_long}
        return {
            "sides": {
                name: {
                    "input_ids": side.input_ids,
                    "labels": side.labels,
                    "tensors": {name: plain(value, SMALL_TENSOR) for name, value in side.media_inputs.items()},
                    "frames": side.frames,
                }
                for name, side in sides.items()
            }
        }


def _copied(rows: Any) -> Any:
    """Trainers change rows in place. This is several times as fast as deepcopy."""
    return pickle.loads(pickle.dumps(rows))

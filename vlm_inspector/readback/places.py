"""Finds where each turn of a Sample stands in what a trainer made of it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from msgspec import Struct

from vlm_inspector.encoding import Stretch, shared_length
from vlm_inspector.readback.frame import Frame
from vlm_inspector.readback.turns import Text
from vlm_inspector.sample import ASSISTANT, SYSTEM, TOOL, TOOL_CALL, USER, Turn

WINDOWS = 3  # a trainer may put turns of its own first, such as one that lists the tools
# The share of a turn's words that must be there. Tool calls are rewritten, and other turns at most touched.
LEAST_OF_TOOL, LEAST_OF_TEXT = 0.3, 0.85

_split_at_marks = re.compile(r"<(?:image|video|audio|bbox|ref-object|/?think)>|<img>.*?</img>").split
_words = re.compile(rb"[\w\x80-\xff]+").findall


class Place(Struct):
    """In bytes of the spelled row."""

    turn: int
    opened: int  # the end of its header
    pieces: list[Stretch]  # its own text, between markers
    closed: int  # where the template closes it, or its text ends
    is_closed: bool = False
    is_verbatim: bool = True

    @property
    def start(self) -> int:
        return self.pieces[0][0] if self.pieces else self.opened

    @property
    def stop(self) -> int:
        return self.pieces[-1][1] if self.pieces else self.opened


def side_of(role: str) -> str:
    return ASSISTANT if role in (ASSISTANT, TOOL_CALL) else SYSTEM if role == SYSTEM else USER


class TurnFinder:
    def __init__(self, frame: Frame, special: frozenset[int]) -> None:
        self._gaps, self._special = frame.gaps, special
        self._closers = {role: tuple(frame.closers(role)) for role in (SYSTEM, USER, ASSISTANT)}

    def places(self, turns: Sequence[Turn], text: Text) -> list[Place]:
        """A turn that the trainer left out has none."""
        found: list[Place] = []
        for number, turn in enumerate(turns):
            last, side = found[-1] if found else None, side_of(turn.role)
            before = side_of(turns[last.turn].role) if last else ""
            start = 0 if not last else last.stop if before == side else last.closed
            gap = self._gaps.get((before, side), b"")
            opened = start + shared_length(list(gap), list(text.spelled[start : start + len(gap)]))
            if place := self._place(number, turn, text, opened, opened == start + len(gap) and before != side):
                closed = self._next_closer(text.spelled, side, place.stop)
                place.closed, place.is_closed = place.stop if closed is None else closed, closed is not None
                if last and place.start < last.closed:  # the trainer joins them
                    last.closed, last.is_closed, place.opened = last.stop, False, last.stop
                found.append(place)
        return found

    def _place(self, number: int, turn: Turn, text: Text, opened: int, has_header: bool) -> Place | None:
        pieces = [piece.encode() for part in _split_at_marks(turn.text) if (piece := part.strip())]
        if not pieces:
            return Place(number, opened, [], opened)
        side = side_of(turn.role)
        if not turn.text.isascii() and pieces[-1] not in text.spelled:  # many tokenizers normalise
            pieces = [unicodedata.normalize("NFC", piece.decode()).encode() for piece in pieces]
        typed = sum(piece.count(closer) for piece in pieces for closer in self._closers[side])
        windows = []
        for low, high in self._windows(text.spelled, side, opened, typed):
            windows.append((low, high))
            found = self._before_closer(text, pieces, low, high)
            if found or (has_header and low == opened and (found := self._in_order(text, pieces, low, high))):
                return Place(number, self._opening(text, opened, low, found), found, high)
        least = LEAST_OF_TOOL if turn.role in (TOOL, TOOL_CALL) else LEAST_OF_TEXT
        words = [word for piece in pieces for word in _words(piece)]
        for low, high in windows[: 1 if has_header else WINDOWS]:
            if len(found := self._in_order(text, pieces, low, high)) == len(pieces):
                return Place(number, self._opening(text, opened, low, found), found, high)
            found = self._in_order(text, words, low, high)
            if found and sum(stop - start for start, stop in found) >= least * sum(map(len, words)):
                whole = [(found[0][0], found[-1][1])]
                return Place(number, self._opening(text, opened, low, found), whole, high, is_verbatim=False)
        return None

    def _opening(self, text: Text, opened: int, low: int, found: list[Stretch]) -> int:
        """In a later window, the header is all that comes before the turn's text and media."""
        if low == opened:
            return opened
        runs = [text.offsets[at] for at in text.counts if low <= text.offsets[at] < found[0][0]]
        return runs[0] if runs else found[0][0]

    def _windows(self, spelled: bytes, side: str, low: int, typed: int) -> Iterator[Stretch]:
        for _ in range(WINDOWS):
            high: int | None = low - 1
            for _ in range(typed + 1):
                high = None if high is None else self._next_closer(spelled, side, high + 1)
            yield low, len(spelled) if high is None else high
            if high is None:
                return
            low = high + 1

    def _next_closer(self, spelled: bytes, side: str, start: int) -> int | None:
        return min((at for closer in self._closers[side] if (at := spelled.find(closer, start)) >= 0), default=None)

    def _before_closer(self, text: Text, pieces: list[bytes], low: int, high: int) -> list[Stretch]:
        """The surest match: a short text may also occur in a header or a time stamp."""
        stop = low + len(text.spelled[low:high].rstrip())
        if not text.spelled.endswith(pieces[-1], low, stop):
            return []
        start = stop - len(pieces[-1])
        return [*self._in_order(text, pieces[:-1], low, start), (start, stop)]

    def _in_order(self, text: Text, pieces: list[bytes], low: int, high: int) -> list[Stretch]:
        found = []
        for piece in pieces:
            start = text.spelled.find(piece, low, high)
            while start >= 0 and (self._splits_token(text, start) or self._splits_token(text, start + len(piece))):
                start = text.spelled.find(piece, start + 1, high)
            if start >= 0:
                found.append((start, low := start + len(piece)))
        return found

    def _splits_token(self, text: Text, offset: int) -> bool:
        index = text.index(offset)
        return text.offsets[index] != offset and (text.tokens[index] in self._special or text.tokens[index] < 0)

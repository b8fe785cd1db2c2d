"""Finds the user's texts in what a chat template wrote, by rendering the row again with each text between marks."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from vlm_inspector.encoding import ADDED_TURN, Stretch
from vlm_inspector.recipes.trl.messages import Message

# Noncharacters, which Unicode sets aside for a program's own use.
_OPEN, _CLOSE, _END = "\ufdd0", "\ufdd1", "\ufdd2"
_split_at_marks = re.compile(f"([{_OPEN}{_CLOSE}])([0-9]+){_END}").split
_SLACK = 1000  # how many characters a template may add only where there are no marks


class Marked(Struct, gc=False):
    """One of the user's texts or images, in the rendered text."""

    start: int
    stop: int
    turn: int
    image: int | None = None  # counted from 0 within the row


class Marks:
    def __init__(self, messages: list[Message], text_of: Callable[[Message, int], str]) -> None:
        """`text_of` trims a block's text as the template will, which the marks would keep it from doing."""
        self._originals: list[tuple[int, str]] = []
        self.messages: list[Message] = []
        for turn, each in enumerate(messages):
            blocks = [
                self._marked(turn, text_of(each, at)) if block["type"] == "text" else block
                for at, block in enumerate(each["content"])
            ]
            self.messages.append({"role": each["role"], "content": blocks})

    def _marked(self, turn: int, text: str) -> dict[str, str]:
        number = len(self._originals)
        self._originals.append((turn, text))
        return {"type": "text", "text": f"{_OPEN}{number}{_END}{text.replace(_END, ' ')}{_CLOSE}{number}{_END}"}

    def locate(self, marked: str, text: str) -> Iterator[Marked]:
        """Marks can change what a template does, so each text is looked up in the real rendering."""
        cursor = 0
        for before, number, shown in _marked_texts(marked, self._originals):
            start, cursor = _locate(text, cursor, before, shown)
            yield Marked(start, cursor, self._originals[number][0])


def _marked_texts(marked: str, originals: list[tuple[int, str]]) -> Iterator[tuple[str, int, str]]:
    """The template's text before each of the user's, its number, and what is left of it.

    A template that removes reasoning takes the opening mark with it.
    """
    lead, *fields = _split_at_marks(marked)
    marks = list(zip(fields[::3], map(int, fields[1::3]), fields[2::3], strict=True))
    opened = None
    for at, (mark, number, following) in enumerate(marks):
        said = originals[number][1]
        if mark == _OPEN:
            whole = at + 1 < len(marks) and marks[at + 1][:2] == (_CLOSE, number)
            shown = following if whole else shared(said, following)
            yield lead, number, said if shown == said.replace(_END, " ") else shown
            lead, opened = following[len(shown) :], number
            continue
        if opened != number:
            shown = shared(said[::-1], lead[::-1])[::-1].lstrip()
            yield lead.removesuffix(shown), number, shown
        lead, opened = following, None


def _locate(text: str, cursor: int, before: str, shown: str) -> Stretch:
    if text.startswith(before + shown, cursor):
        return cursor + len(before), cursor + len(before) + len(shown)
    likely = cursor + len(shared(before, text[cursor : cursor + len(before)]))
    for attempt in (shown, shown.strip()):
        later = text.find(attempt, likely, likely + 2 * len(attempt) + _SLACK)
        start = later if later >= 0 else text.rfind(attempt, cursor, likely + len(attempt))
        if start >= 0:
            return start, start + len(attempt)
    return likely, likely


def edited_turns(messages: list[Message], text: str, texts: list[Marked]) -> list[int]:
    shown: dict[int, list[str]] = {}
    for piece in texts:
        shown.setdefault(piece.turn, []).extend(text[piece.start : piece.stop].split())
    return [
        turn
        for turn, words in shown.items()
        if words != [word for block in messages[turn]["content"] for word in block.get("text", "").split()]
    ]


def with_images(text: str, token: str, texts: list[Marked], turns: list[int]) -> list[Marked]:
    """Add the image tokens that the template wrote between the texts."""
    pieces: list[Marked] = []
    cursor = image = 0
    for piece in [*texts, Marked(len(text), len(text), ADDED_TURN)]:
        while image < len(turns) and (start := text.find(token, cursor, piece.start)) >= 0:
            cursor = start + len(token)
            pieces.append(Marked(start, cursor, turns[image], image))
            image += 1
        pieces.append(piece)
        cursor = piece.stop
    return pieces[:-1]


def shared(first: str, second: str) -> str:
    """The text that both start with."""
    if second.startswith(first):
        return first
    return first[: next((at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(second))]

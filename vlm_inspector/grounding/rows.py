"""The marks of a row, each with its turn and its picture."""

import re
from bisect import bisect_left

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.grounding.cues import Cues
from vlm_inspector.grounding.notations import CONTEXT, MarksRead, may_have_marks, read_text
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, SYSTEM, TOOL_CALL, TOOL_ROLES, USER, Mark, Sample

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_PICTURE = r"(?:image|picture|photo|screenshot|图片?)"
_names_in = re.compile(
    rf"{_PICTURE}[ _-]?(\d{{1,3}})(?!\d|:\s*<image>)|\b({'|'.join(_ORDINALS)}) {_PICTURE}", re.IGNORECASE
).finditer
_is_an_example = re.compile(r"(?:\be\.g\.|\bexample|\bformat|\bsuch as|例如|格式)[^.?!]*$", re.IGNORECASE).search


class RowMarks(Struct):
    marks: list[Mark] = []
    faults: list[tuple[int, str]] = []  # a turn and a clause


def typed_marks(sample: Sample) -> RowMarks | None:
    """Those in questions, answers and tool calls. None for most rows, and for every row with no image."""
    for turn in sample.turns:
        if turn.calls or may_have_marks(turn.text):
            break
    else:
        return None
    if not (images := sample.indices_of("image")):
        return None
    found, pictures = RowMarks(), _Pictures(sample, images)
    system = question = ""
    for number, turn in enumerate(sample.turns):
        text = "\n".join([turn.text, *(f"{call.name} {call.arguments}" for call in turn.calls)])
        pictures.enter(text, turn.role == USER)
        if turn.role == SYSTEM:  # its coordinates are examples
            system = text
        elif turn.role == USER:
            question = text
        if (turn.role in (USER, ASSISTANT) or TOOL_ROLES.get(turn.role) == TOOL_CALL) and may_have_marks(text):
            reading = read_text(text, Cues(text, f"{system}\n{question}").is_position)
            if turn.role == USER:
                reading = _without_examples(reading, text)
            found.marks += [pictures.assigned(replace(mark, turn=number)) for mark in reading.marks]
            found.faults += [(number, fault) for fault in reading.faults]
    return found if found.marks or found.faults else None


def _without_examples(reading: MarksRead, question: str) -> MarksRead:
    """A question may show the format of the answer, and need not be JSON."""
    return MarksRead(
        [mark for mark in reading.marks if not _is_an_example(question, max(0, mark.start - CONTEXT), mark.start)]
    )


class _Pictures:
    """A mark belongs to the picture that the text last named, or else to the last one shown."""

    def __init__(self, sample: Sample, images: list[int]) -> None:
        self._sizes = [(sample.media[index].width, sample.media[index].height) for index in images]
        unmarked = len(images) - sum(turn.text.count(IMAGE_MARKER) for turn in sample.turns)
        self._shown = max(0, unmarked)  # trainers put these first
        self._latest = range(self._shown)  # the pictures of the last turn that had any
        self._asked: int | None = None  # the one picture that the question names
        self._markers: list[int] = []
        self._names: list[tuple[int, int]] = []  # where this turn names a picture, and which

    def enter(self, text: str, is_question: bool) -> None:
        if len(self._sizes) == 1:
            return
        self._markers = [each.start() for each in re.finditer(IMAGE_MARKER, text)]
        if self._markers:
            self._latest = range(self._shown, self._shown + len(self._markers))
            self._shown = self._latest.stop
        named = [
            (each.start(), int(each[1]) - 1 if each[1] else _ORDINALS.index(each[2].lower()))
            for each in _names_in(text)
        ]
        self._names = [(place, image) for place, image in named if 0 <= image < len(self._sizes)]
        if is_question or self._markers:
            distinct = {image for _, image in self._names}
            self._asked = distinct.pop() if len(distinct) == 1 else None

    def assigned(self, mark: Mark) -> Mark:
        if len(self._sizes) == 1:
            return mark
        if at := bisect_left(self._names, (mark.start, 0)):
            return replace(mark, image=self._names[at - 1][1])
        if self._asked is not None:
            return replace(mark, image=self._asked)
        latest = self._latest or range(1)
        if passed := bisect_left(self._markers, mark.start):
            latest = latest[:passed]
        is_guess = len(set(self._sizes[latest.start : latest.stop])) > 1
        return replace(mark, image=min(latest[-1], len(self._sizes) - 1), is_guess=is_guess)

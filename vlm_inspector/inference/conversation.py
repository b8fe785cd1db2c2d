"""A chat is a Sample that grows."""

import re
from collections import deque

from msgspec.structs import replace

from vlm_inspector.errors import InspectorError
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, USER, VIDEO_MARKER, Sample, Turn

MARKERS = {"image": IMAGE_MARKER, "video": VIDEO_MARKER}
MARKER = re.compile("|".join(MARKERS.values()))


def unanswered(sample: Sample) -> Sample:
    """The sample up to its last question."""
    if sample.unreadable:
        raise InspectorError(f"The row cannot be read: {sample.unreadable}.")
    questions = [index for index, turn in enumerate(sample.turns) if turn.role == USER]
    if not questions:
        raise InspectorError("The sample has no user turn, so there is nothing to answer.")
    return before(sample, questions[-1] + 1)


def before(sample: Sample, turn: int) -> Sample:
    """The turns before this one, less the media that only later turns mark."""
    later: set[int] = set()
    for kind in ("image", "video"):
        counts = [each.text.count(MARKERS[kind]) for each in sample.turns]
        later.update(sample.indices_of(kind)[sum(counts[:turn]) : sum(counts)])
    media = [each for index, each in enumerate(sample.media) if index not in later]
    return replace(sample, turns=sample.turns[:turn], media=media)


def with_question(sample: Sample, question: str) -> Sample:
    return replace(sample, turns=[*sample.turns, Turn(USER, question)])


def with_answer(sample: Sample, answer: str) -> Sample:
    """The sample with this as the answer to its last question, in place of any that it has."""
    asked = unanswered(sample)
    return replace(asked, turns=[*asked.turns, Turn(ASSISTANT, MARKER.sub("", answer))])


def media_only(sample: Sample) -> Sample:
    """The start of a new chat about the sample's media."""
    return replace(sample, turns=[])


def placed(sample: Sample) -> list[list[str | int]]:
    """Each turn as texts and indices of media. Media without a marker open the first question."""
    waiting = {MARKERS[kind]: deque(sample.indices_of(kind)) for kind in ("image", "video")}
    turns: list[list[str | int]] = []
    for turn in sample.turns:
        first, *rest = MARKER.split(turn.text)
        turns.append([first])
        for marker, text in zip(MARKER.findall(turn.text), rest, strict=True):
            if not waiting[marker]:
                raise InspectorError(f"The text has more {marker} markers than the sample has such files.")
            turns[-1] += [waiting[marker].popleft(), text]
    first_question = next((index for index, turn in enumerate(sample.turns) if turn.role == USER), 0)
    turns[first_question][:0] = [index for indices in waiting.values() for index in indices]
    return turns

"""From a Sample to the messages that TRL hands to a chat template."""

from typing import Any, TypeAlias

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, SYSTEM, USER, Sample

Message: TypeAlias = dict[str, Any]
ROLES = (SYSTEM, USER, ASSISTANT, "tool")


def message(role: str, *texts: str | None) -> Message:
    """None stands for an image."""
    blocks = [{"type": "image"} if text is None else {"type": "text", "text": text} for text in texts]
    return {"role": role, "content": blocks}


def image_turns(messages: list[Message]) -> list[int]:
    return [turn for turn, each in enumerate(messages) for block in each["content"] if block["type"] == "image"]


def messages_of(sample: Sample) -> list[Message]:
    """One message for each turn."""
    if not sample.turns:
        raise Rejection(Fate.STOPS, "the row has no turns")
    for turn in sample.turns:
        if turn.role not in ROLES:
            raise Rejection(Fate.STOPS, f"the row has a turn with the role {turn.role!r}", "unknown-role")
    images = len(sample.indices_of("image"))
    if any(IMAGE_MARKER in turn.text for turn in sample.turns):
        messages = [message(turn.role, *_split(turn.text)) for turn in sample.turns]
    else:
        first = next((index for index, turn in enumerate(sample.turns) if turn.role == USER), None)
        messages = [
            message(turn.role, *[None] * (images if index == first else 0), turn.text)
            for index, turn in enumerate(sample.turns)
        ]
    if (markers := len(image_turns(messages))) != images:
        raise count_mismatch("the row", markers, images)
    return messages


def count_mismatch(where: str, markers: int, images: int) -> Rejection:
    why = f"{where} has {markers} image marker{'s' * (markers != 1)} for {images} image{'s' * (images != 1)}"
    return Rejection(Fate.STOPS, why, "placeholder-mismatch")


def _split(text: str) -> list[str | None]:
    pieces = [piece for between in text.split(IMAGE_MARKER) for piece in (None, between)][1:]
    return [piece for piece in pieces if piece != ""] or [""]

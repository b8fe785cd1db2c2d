"""What trainers share in handing a prompt to a rollout."""

from typing import Annotated, TypeAlias

from msgspec.structs import replace

from vlm_inspector.encoding import Encoding, Fate, Intent, Rejection
from vlm_inspector.recipes.options import Length, option
from vlm_inspector.sample import ASSISTANT, Remark, Sample

CompletionLength: TypeAlias = Annotated[Length, option("RL: the most tokens that a rollout writes")]


def without_answer(sample: Sample) -> Sample:
    return replace(sample, turns=sample.turns[:-1]) if sample.turns[-1].role == ASSISTANT else sample


def as_rollout(encoding: Encoding, most: int, context: int | None = None) -> Encoding:
    """Without labels, and with its room: `most` tokens, or what it leaves of the model's `context`."""
    encoding.trained, encoding.room = [], most
    for span in encoding.spans:
        span.intent = Intent.IGNORE
    if context and (left := context - encoding.length) < most:
        encoding.room = max(0, left)
        taken = f"takes {encoding.length:,} tokens of the context of {context:,}"
        if left <= 0:
            raise Rejection(Fate.STOPS, f"the prompt {taken}, and leaves none to answer", "answer-room-short", encoding)
        message = f"The prompt {taken}, and leaves {left:,} to answer, where max_completion_length is {most:,}."
        encoding.remarks.append(Remark("answer-room-short", message))
    return encoding

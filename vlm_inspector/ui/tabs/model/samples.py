"""How an answer from the chat goes into the sample."""

from msgspec.structs import replace

from vlm_inspector.errors import InspectorError
from vlm_inspector.inference import with_answer, with_question
from vlm_inspector.inference.conversation import MARKER, MARKERS
from vlm_inspector.sample import USER, Sample


def last_question(sample: Sample) -> str | None:
    return next((turn.text for turn in reversed(sample.turns) if turn.role == USER), None)


def with_exchange(sample: Sample, question: str, answer: str) -> Sample:
    """An answer to the sample's last question replaces its own. Any other exchange is added at the end."""
    if sample.unreadable:
        raise InspectorError(f"The row cannot be read: {sample.unreadable}.")
    if _words(question) == _words(last_question(sample) or ""):
        return with_answer(sample, answer)
    if any(_words(turn.text) for turn in sample.turns):
        return with_answer(with_question(sample, _words(question)), answer)
    markers = "".join(f"{MARKERS[media.kind]}\n" for media in sample.media)
    return with_answer(with_question(replace(sample, turns=[]), markers + _words(question)), answer)


def _words(text: str) -> str:
    return MARKER.sub("", text).strip()

"""A preference pair is two ordinary Encodings: the chosen one, which holds the rejected one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vlm_inspector.encoding import Encoding, Fate, Rejection
from vlm_inspector.sample import Sample, Task

PREFERENCE_TASKS = (Task.PAIRS, Task.LABELLED)
INCOMPLETE = "pair-incomplete"


def require_sides(sample: Sample, fate: Fate) -> None:
    if not sample.rejected:
        raise Rejection(fate, "the task is preference pairs, and it lacks a chosen or a rejected answer", INCOMPLETE)


def require_label(sample: Sample, fate: Fate) -> None:
    if sample.desirable is None:
        raise Rejection(fate, "the task is KTO, and it has no label that is true or false", INCOMPLETE)


@contextmanager
def on_rejected_side() -> Iterator[None]:
    """Says where the trainer failed. A turn's number would point into the chosen side, so it goes."""
    try:
        yield
    except Rejection as failure:
        raise Rejection(failure.fate, f"on the rejected side, {failure.why}", failure.cause, failure.encoding) from None


def each_alone(sample: Sample, encode: Callable[[Sample], Encoding]) -> Encoding:
    """For a trainer that encodes and cuts the sides apart, and loses the row with either."""
    chosen, failure = _attempt(encode, sample)
    rejected, other_failure = _attempt(encode, sample.rejected_side)
    if chosen:
        chosen.rejected = rejected
    both = chosen if rejected else None
    if failure:
        failure.encoding = both
        raise failure
    if other_failure:
        other_failure.encoding = both
        with on_rejected_side():
            raise other_failure
    assert both
    return both


def _attempt(encode: Callable[[Sample], Encoding], side: Sample) -> tuple[Encoding | None, Rejection | None]:
    try:
        return encode(side), None
    except Rejection as rejection:
        return rejection.encoding, rejection

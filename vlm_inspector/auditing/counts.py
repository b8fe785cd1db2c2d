"""What a row adds to the totals."""

from typing import NamedTuple

from vlm_inspector.encoding import Encoding, Intent, Kind, Rejection, outside, overlap, total
from vlm_inspector.sample import ANSWER_ROLES, Sample

_ANSWER_KINDS, _IGNORE = (Kind.TEXT, Kind.STOP), Intent.IGNORE


class Counts(NamedTuple):
    """A rejected row feeds the model nothing, so it has no tokens."""

    total: int = 0
    visual: int = 0
    labelled: int = 0
    cut: int = 0
    rejected: int = 0
    too_long: int = 0  # past the limit, whether it is then cut, rejected or kept whole


def counts_of(encoding: Encoding | None, rejection: Rejection | None, limit: int | None) -> Counts:
    if rejection and rejection.is_unchecked:
        return Counts()
    if encoding is None:
        return Counts(rejected=1)
    length, cut = encoding.length, encoding.is_cut
    too_long = cut or (limit is not None and length > limit and not _has_no_limit(encoding, rejection))
    visual, trained = encoding.visual_count, encoding.trained_count
    if encoding.rejected:  # the model gets both sides of a pair
        other = counts_of(encoding.rejected, None, limit)
        length, visual, trained = length + other.total, visual + other.visual, trained + other.labelled
        cut, too_long = cut or bool(other.cut), too_long or bool(other.too_long)
    if rejection:
        return Counts(rejected=1, too_long=too_long)
    return Counts(length, visual, trained, cut, 0, too_long)


def _has_no_limit(encoding: Encoding, rejection: Rejection | None) -> bool:
    """A prompt that reaches its rollout whole lost nothing, whatever the limit of the recipe's other tasks."""
    return encoding.room is not None and not rejection


def answers_lost(sample: Sample, encoding: Encoding) -> tuple[int, int]:
    """How many answers truncation cuts into, and how many of their tokens."""
    lost = outside(encoding.kept, encoding.full_length)
    turns, tokens = set(), 0
    for span in encoding.spans:
        is_answer = span.kind in _ANSWER_KINDS and span.turn >= 0 and sample.turns[span.turn].role in ANSWER_ROLES
        if is_answer and span.intent is not _IGNORE and (cut := total(overlap([(span.start, span.stop)], lost))):
            turns.add(span.turn)
            tokens += cut
    more_turns, more_tokens = answers_lost(sample.rejected_side, encoding.rejected) if encoding.rejected else (0, 0)
    return len(turns) + more_turns, tokens + more_tokens

"""Length"""

from msgspec.structs import replace

from vlm_inspector.checks.registry import ERROR, WARNING, Hit, declared
from vlm_inspector.checks.subjects import TOO_LONG, Encoded, within
from vlm_inspector.checks.words import counted, listed, named_turns, trainer_name
from vlm_inspector.encoding import Encoding, Intent, Kind, Span, Stretch, merged, outside, total
from vlm_inspector.recipes.base import Traits

CODES = frozenset({"truncated-media", "truncated-answer", "truncated-prompt", "over-length"})


@TOO_LONG.check(ERROR)
def truncated_media(row: Encoded) -> Hit | None:
    """The length limit cuts tokens of an image or video. The model then raises, misses part of the picture, or gives
    the spare features to another row.

    Fix: Raise the limit, or lower the tiles, pixels or frames.

    Seen: `features and image tokens do not match`, `features and video tokens do not match`,
    `token count between text and`, `image tokens are truncated`, `image start token != image end tokens`,
    `input_embeds[selected].shape`, `causes image placeholder tokens`, `Truncating the number of`, `data fetch error`,
    `Failed to load image`, `features and audio tokens do not match`
    """
    positions, spans = within(row.tokens.blocks, _lost(row.encoding))
    if not spans:
        return None
    files = [span.media for span in spans if span.media is not None]
    names = listed(row.row.sample.media[index].name for index in files)
    lost = f"{_share(positions, row.tokens.blocks)} media tokens{f' ({names})' * bool(names)}"
    return _cut(row, lost, positions, spans[0].turn, files[0] if files else None)


@TOO_LONG.check(WARNING, ("truncated-media",))
def truncated_answer(row: Encoded) -> Hit | None:
    """The length limit cuts tokens of an answer, or its stop token. The model learns answers that do not end.

    Fix: Raise the limit, or split the row.

    Seen: `so it has been truncated`, `is longer than max_length`, `Truncating sequences to`,
    `longer than the specified maximum sequence length`
    """
    answers = [span for span in row.encoding.spans if _is_trained_answer(row, span)]
    positions, spans = within(answers, _lost(row.encoding))
    if not spans:
        return None
    where = named_turns(span.turn for span in spans)
    if all(span.kind is Kind.STOP for span in spans):
        return _cut(row, f"the stop token of {where}", positions, spans[0].turn)
    return _cut(row, f"{_share(positions, answers)} answer tokens ({where})", positions, spans[0].turn)


@TOO_LONG.check(WARNING, ("truncated-media", "truncated-answer"))
def truncated_prompt(row: Encoded) -> Hit | None:
    """The length limit cuts a question, a system prompt or a role header from before an answer that is kept. The model
    learns to answer what it has not seen.

    Fix: Raise the limit, or shorten the question.
    """
    scored = row.encoding.scored
    last = scored[-1][1] if scored else 0
    before = [span for span in row.encoding.spans if span.start < last and span.kind is not Kind.MEDIA]
    positions, spans = within([span for span in before if not _is_trained_answer(row, span)], _lost(row.encoding))
    if not spans:
        return None
    lost = (
        f"{counted(total(positions), 'token')} of {named_turns(span.turn for span in spans)} that a kept answer follows"
    )
    return _cut(row, lost, positions, spans[0].turn)


@TOO_LONG.check(WARNING)
def over_length(row: Encoded) -> Hit | None:
    """The row exceeds the length limit, and the trainer keeps it whole or rejects it. Memory runs out, or rows are
    lost.

    Fix: Raise the limit, lower the tiles, pixels or frames, or drop the row.

    Seen: `Long sequence with length`, `Current length of row`, `Dropped lengthy example`, `out of memory`,
    `Failed to retrieve the dataset`, `is longer than the maximum model length`
    """
    encoding, limit = row.encoding, row.row.recipe.length_limit
    if limit is None or encoding.is_cut:
        return None
    name = trainer_name(row.row.recipe, "max_length")
    message = (
        f"The row has {encoding.length:,} tokens, {encoding.length - limit:,} over {name} {limit:,}, and is not cut."
    )
    return Hit(message, raise_limit(encoding, row.row.recipe), positions=[(limit, encoding.full_length)])


@declared(WARNING)
def placeholder_unexpanded() -> None:
    """An image or video stands in the batch as one id, such as LLaVA's -200. The model puts hundreds of features in its
    place and cuts the row only then, so a row that looks short may lose its answer.

    Fix: Leave room under the limit for each image's features: 576 in LLaVA-1.5, and up to 2,928 in LLaVA-NeXT.
    """


def needed_length(encoding: Encoding, recipe: Traits) -> int:
    """The max_length that keeps the whole row. Some trainers hold back part of it."""
    if encoding.rejected:
        return max(needed_length(side, recipe) for side in (replace(encoding, rejected=None), encoding.rejected))
    held_back = (getattr(recipe.options, "max_length", None) or limit) - limit if (limit := recipe.length_limit) else 0
    return (encoding.full_length if encoding.is_cut else encoding.length) + held_back


def _cut(row: Encoded, lost: str, positions: list[Stretch], turn: int, media: int | None = None) -> Hit:
    encoding = row.encoding
    message = f"The row is cut from {encoding.full_length:,} tokens to {total(encoding.kept):,}, and loses {lost}."
    return Hit(message, raise_limit(encoding, row.row.recipe), turn if turn >= 0 else None, media, merged(positions))


def raise_limit(encoding: Encoding, recipe: Traits) -> str:
    return f"Raise {trainer_name(recipe, 'max_length')} to {needed_length(encoding, recipe):,}."


def _is_trained_answer(row: Encoded, span: Span) -> bool:
    return span.kind in (Kind.TEXT, Kind.STOP) and span.intent is not Intent.IGNORE and row.tokens.is_answer(span)


def _lost(encoding: Encoding) -> list[Stretch]:
    return outside(encoding.kept, encoding.full_length)


def _share(positions: list[Stretch], spans: list[Span]) -> str:
    lost, size = total(positions), sum(span.stop - span.start for span in spans)
    return f"all {size:,} of its" if lost == size else f"{lost:,} of its {size:,}"

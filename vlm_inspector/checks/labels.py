"""Labels"""

from itertools import groupby

from vlm_inspector.checks.registry import ERROR, NOTE, WARNING, Hit, declared
from vlm_inspector.checks.subjects import TOKENS, Tokens, within
from vlm_inspector.checks.words import counted, named_turns
from vlm_inspector.encoding import Encoding, Intent, Kind, Span, Stretch, merged, overlap, total
from vlm_inspector.sample import ANSWER_ROLES, Turn

FOOLED = ("special-token-in-text", "empty-answer", "role-order", "unknown-role")


@TOKENS.check(ERROR, ("truncated-media", "truncated-answer", "answer-unlabelled", *FOOLED[1:], "turn-dropped"))
def no_labels(tokens: Tokens) -> Hit | None:
    """No token of the row is labelled, so it teaches nothing. Its loss is 0 or NaN, and the transformers Trainer hides
    NaN steps from its log.

    Fix: If the row is cut, raise the limit. Otherwise give it an answer, and use the checkpoint's own template.

    Seen: `No tokens available to compute loss`, `tokenization mismatch`, `All labels in your dataset are -100`,
    `Sample with all masked label`, `All tokens will be masked`, `data fetch error`, `Failed to load image`,
    `Could not find response key`
    """
    encoding = tokens.encoding
    if (encoding.trained and encoding.trained[-1][1] > 1 and not encoding.is_cut) or encoding.scored:
        return None
    if not encoding.full_length:
        return Hit("The trainer makes no tokens of this row, so it teaches nothing.")
    answers = [(span.start, span.stop) for span in encoding.spans if span.intent is Intent.TRAIN]
    message = (
        f"None of the row's {encoding.length:,} tokens is labelled, so it teaches nothing and its loss is 0 or NaN."
    )
    return Hit(message, positions=merged(answers) or encoding.kept)


@TOKENS.check(ERROR, FOOLED)
def answer_unlabelled(tokens: Tokens) -> Hit | None:
    """A token of an answer reaches the model without a label, so it is never learned. Trainers that search the row for
    the answer's tokens miss it when they differ there, or find them elsewhere first.

    Fix: Strip the white space round the answer, reword what fools the trainer's search, and check the template.

    Seen: `Unable to find a valid answer`, `Not found valid answer`
    """
    if not tokens.missing:
        return None
    text = _answer_text(tokens)
    # A token that straddles an edge is no fault, unless it is the whole answer and the stop token is missed too.
    missed = {span.turn for span in tokens.missing} - {span.turn for span in text if span.intent is Intent.TRAIN}
    answers = [span for span in text if span.intent is Intent.TRAIN or span.turn in missed]
    return _wrong(tokens, answers, tokens.unlabelled(), "answer token", "no label, so the model never learns")


@TOKENS.check(ERROR, (*FOOLED, "answer-unlabelled", "tool-result-labelled"))
def prompt_labelled(tokens: Tokens) -> Hit | None:
    """A token of system or user text is labelled. Nothing is logged, and the model learns to write questions.

    Fix: Mask by turn, or reword the text that fools the trainer.
    """
    return _surplus(tokens, Kind.TEXT, "prompt token") if tokens.surplus else None


@TOKENS.check(NOTE, ("prompt-labelled", "answer-unlabelled", *FOOLED))
def template_labelled(tokens: Tokens) -> Hit | None:
    """A role header, or a separator outside an answer, is labelled. The newline after a stop token does not count.

    Fix: Usually none is needed.
    """
    return _surplus(tokens, Kind.TEMPLATE, "template token") if tokens.surplus else None


@declared(WARNING)
def empty_reasoning() -> None:
    """A checkpoint that can reason is trained on an empty think block, which the trainer puts before an answer that
    has no reasoning. It learns to stop reasoning.

    Fix: Set enable_thinking to null, which masks the added block, or write the reasoning into the answers.
    """


@TOKENS.check(ERROR, FOOLED)
def media_labelled(tokens: Tokens) -> Hit | None:
    """A media placeholder, or a token that wraps one, is labelled. Those tokens outnumber the text and rule the loss.

    Fix: Mask the media tokens, and keep markers out of answers.
    """
    return _surplus(tokens, Kind.MEDIA, "media token") if tokens.surplus else None


@TOKENS.check(ERROR, ("special-token-in-text", "answer-unlabelled"))
def stop_token_unlabelled(tokens: Tokens) -> Hit | None:
    """An answer is whole and labelled, but no labelled stop token follows it. The tuned model never stops.

    Fix: Label the stop token. Do not mask by the pad id when it equals the stop token's.
    """
    turns, encoding = tokens.sample.turns, tokens.encoding
    if not tokens.missing and len(tokens.stopped) == sum([turn.role in ANSWER_ROLES for turn in turns]):
        return None
    answers = _answer_text(tokens)
    labelled = {span.turn for span in within(answers, encoding.scored)[1]}
    _, bare = within([span for span in tokens.missing if span.kind is Kind.STOP], tokens.unlabelled())
    stopped = _with_joined_calls(turns, tokens.stopped)
    ends = {span.turn: span for span in answers if span.turn not in stopped}
    bare += [span for span in ends.values() if span.stop not in encoding.retargets and _is_whole(encoding, span)]
    if not (bare := sorted((span for span in bare if span.turn in labelled), key=lambda span: span.start)):
        return None
    message = (
        f"No labelled stop token follows the answer in {named_turns(span.turn for span in bare)}, "
        "so the model does not learn to stop."
    )
    return Hit(message, turn=bare[0].turn, positions=[(span.stop - 1, span.stop) for span in bare])


@TOKENS.check(NOTE)
def label_differs_from_token(tokens: Tokens) -> Hit | None:
    """A position's target is not the token that follows it, other than a final stop token.

    Fix: Usually none is needed: it is the trainer's own habit.
    """
    encoding = tokens.encoding
    if not encoding.retargets:
        return None
    others = sorted(at for at, target in encoding.retargets.items() if encoding.token_at(at) != target)
    positions, spans = within(encoding.spans, overlap([(at, at + 1) for at in others], encoding.scored))
    if not positions:
        return None
    target = tokens.vocabulary.decode([encoding.retargets[positions[0][0]]])
    message = (
        f"At {counted(total(positions), 'position')} the label is not the next token: "
        f"the model is taught {target!r} where the row has {tokens.quote(positions[0])}."
    )
    return Hit(message, turn=spans[0].turn, positions=positions)


@TOKENS.check(WARNING, ("special-token-in-text",))
def double_bos(tokens: Tokens) -> Hit | None:
    """The row starts with two BOS ids, as when both the template and the tokenizer add one.

    Fix: Add special tokens once.
    """
    ids, encoding = tokens.encoding.tokens, tokens.encoding
    if len(ids) < 2 or ids[0] != ids[1] or encoding.spans[0].kind is not Kind.TEMPLATE:
        return None
    if ids[0] not in tokens.vocabulary.added.values() or not encoding.kept or encoding.kept[0][0]:
        return None
    return Hit(f"The row starts with {tokens.quote((0, 1))} twice.", positions=[(0, 2)])


@declared(NOTE)
def earlier_answers_ignored() -> None:
    """The trainer learns only the row's last answer; the earlier ones are part of the prompt.

    Fix: To learn them all, use a format that trains on every answer, or split the row.
    """


@declared(ERROR)
def tokenizer_mismatch() -> None:
    """A role or media token of the recipe is not one id in the chosen tokenizer.

    Fix: Pick the recipe that belongs to the checkpoint.

    Seen: `tokenization mismatch`
    """


def _with_joined_calls(turns: list[Turn], stopped: set[int]) -> set[int]:
    """An answer and the calls next to it share one stop token."""
    shared = set(stopped)
    for _, group in groupby(range(len(turns)), lambda index: turns[index].role in ANSWER_ROLES):
        run = list(group)
        if not stopped.isdisjoint(run) and any(turns[index].is_call for index in run):
            shared.update(run)
    return shared


def _is_whole(encoding: Encoding, last: Span) -> bool:
    """Nothing is cut at the end of an answer, where its stop token would stand."""
    return any(
        start < last.stop and (last.stop < stop or stop == encoding.full_length) for start, stop in encoding.kept
    )


def _answer_text(tokens: Tokens) -> list[Span]:
    text = [span for span in tokens.encoding.spans if span.kind is Kind.TEXT and span.intent is not Intent.IGNORE]
    return [span for span in text if tokens.is_answer(span)]


def _surplus(tokens: Tokens, kind: Kind, noun: str) -> Hit | None:
    spans = [span for span in tokens.surplus if span.kind is kind]
    return _wrong(tokens, spans, tokens.labelled(), noun, "a label, so the model learns to write") if spans else None


def _wrong(tokens: Tokens, spans: list[Span], stretches: list[Stretch], noun: str, effect: str) -> Hit | None:
    positions, spans = within(spans, stretches)
    if not spans:
        return None
    count, first, positions = total(positions), spans[0], merged(positions)
    where = named_turns(span.turn for span in spans)
    message = (
        f"{counted(count, noun)} in {where} {'has' if count == 1 else 'have'} {effect} {tokens.quote(positions[0])}."
    )
    return Hit(message, turn=first.turn if first.turn >= 0 else None, media=first.media, positions=positions)

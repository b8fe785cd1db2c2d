"""Reasoning"""

import re
from itertools import cycle

from vlm_inspector.checks.registry import NOTE, WARNING, Hit
from vlm_inspector.checks.subjects import REASONING, Conversation, within
from vlm_inspector.checks.words import named_turns
from vlm_inspector.encoding import Kind, outside, overlap, total
from vlm_inspector.families.qwen_vl import THINK, THINK_END
from vlm_inspector.sample import ANSWER_ROLES, CALL_ROLES

_tags = re.compile("</?think>").findall


@REASONING.check(WARNING)
def reasoning_malformed(row: Conversation) -> Hit | None:
    """An answer's think block is not opened, is not closed, or has no answer after it. The model learns reasoning that
    no parser can tell from its answer, or learns to stop without answering.

    Fix: Write the reasoning between `<think>` and `</think>`, and then the answer.
    """
    turns = row.sample.turns
    for index, turn in enumerate(turns):
        if turn.role not in ANSWER_ROLES or not (tags := _tags(turn.text)):
            continue
        block = f"The think block in turn {index + 1}"
        stray = next((tag for tag, due in zip(tags, cycle((THINK, THINK_END))) if tag != due), None)
        if stray == THINK_END:
            return Hit(f"{block} is not opened: no {THINK} comes before its {THINK_END}.", turn=index)
        if stray or len(tags) % 2:
            return Hit(f"{block} is not closed: no {THINK_END} follows its {THINK}.", turn=index)
        calls_next = turn.calls or any(each.role in CALL_ROLES for each in turns[index + 1 : index + 2])
        if not calls_next and turn.text.rstrip().endswith(THINK_END):
            return Hit(f"{block} has no answer after it.", turn=index)
    return None


@REASONING.check(WARNING, ("truncated-media", "truncated-answer"))
def truncated_reasoning(row: Conversation) -> Hit | None:
    """The length limit cuts a trained think block. The model learns reasoning that leads to no answer.

    Fix: Raise the limit, shorten the reasoning, or drop the row.
    """
    if not row.tokens or not row.tokens.encoding.is_cut:
        return None
    encoding = row.tokens.encoding
    lost, scored = outside(encoding.kept, encoding.full_length), encoding.scored
    for turn, blocks in row.tokens.thoughts.items():
        for block in blocks:
            if (cut := overlap([block], lost)) and overlap([block], scored):
                share = f"{total(cut):,} of its {total([block]):,} tokens"
                message = f"The cut falls in the think block of turn {turn + 1}, which loses {share}."
                return Hit(message, turn=turn, positions=cut)
    return None


@REASONING.check(WARNING, ("reasoning-malformed",))
def reasoning_dropped(row: Conversation) -> Hit | None:
    """The template removes the reasoning of an answer that is trained. The model learns to give that answer without it.

    Fix: Use a template and options that keep think blocks, or split the row so that each answer comes last.
    """
    return _dropped(row, True, "so the model learns the answer without it")


@REASONING.check(NOTE, ("reasoning-malformed",))
def earlier_reasoning_dropped(row: Conversation) -> Hit | None:
    """The template removes the reasoning of an answer that is only part of the prompt, as it does at inference.

    Fix: Usually none is needed. To learn that reasoning too, split the row so that each answer comes last.
    """
    return _dropped(row, False, "which is not trained")


def _dropped(row: Conversation, is_trained: bool, effect: str) -> Hit | None:
    if not row.tokens:
        return None
    encoding, turns = row.tokens.encoding, row.sample.turns
    gone = {turn for turn, blocks in row.tokens.thoughts.items() if not blocks and _has_reasoning(turns[turn].text)}
    if not gone:
        return None
    spans = [span for span in encoding.spans if span.turn in gone and span.kind is Kind.TEXT]
    trained = {span.turn for span in within(spans, encoding.trained)[1]}
    if not (meant := trained if is_trained else (gone & row.tokens.written) - trained):
        return None
    return Hit(f"The template removes the reasoning from {named_turns(meant)}, {effect}.", turn=min(meant))


def _has_reasoning(answer: str) -> bool:
    return bool(answer.rpartition(THINK_END)[0].replace(THINK, "").strip())

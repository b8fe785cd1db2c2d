"""Where an answer's reasoning stands among a row's tokens, whichever tokenizer cut its tags."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

from vlm_inspector.encoding import Encoding, Kind, Stretch, merged, overlap, total
from vlm_inspector.sample import ANSWER_ROLES, Sample
from vlm_inspector.vocab import Vocabulary

TAG_ENDING = "think>"
_tags = re.compile(rb"<(/?)think>").finditer


def blocks_in(text: bytes) -> list[Stretch]:
    """Each think block with its tags. One that lacks a tag reaches to the end, or back to the block before it."""
    blocks: list[Stretch] = []
    opened = None
    for tag in _tags(text):
        if tag[1]:
            blocks.append(((blocks[-1][1] if blocks else 0) if opened is None else opened, tag.end()))
            opened = None
        elif opened is None:
            opened = tag.start()
    return blocks if opened is None else [*blocks, (opened, len(text))]


def thoughts_by_turn(sample: Sample, encoding: Encoding, vocabulary: Vocabulary) -> dict[int, list[Stretch]]:
    """For each answer that has a think tag, the positions of the blocks that the trainer writes of it."""
    found: dict[int, list[Stretch]] = {
        index: [] for index, turn in enumerate(sample.turns) if TAG_ENDING in turn.text and turn.role in ANSWER_ROLES
    }
    if not found:
        return found
    texts: dict[int, Stretch] = {}
    for span in encoding.spans:
        if span.turn in found and span.kind is Kind.TEXT:
            texts[span.turn] = texts.get(span.turn, (span.start,))[0], span.stop
    ids = encoding.full_ids()
    for turn, (start, stop) in texts.items():
        own = ids[start:stop]
        spelled = {token: vocabulary.piece(token) if token >= 0 else b"" for token in set(own)}
        pieces = list(map(spelled.__getitem__, own))
        ends = list(accumulate(map(len, pieces)))
        for low, high in blocks_in(b"".join(pieces)):
            found[turn].append((start + bisect_right(ends, low), start + bisect_left(ends, high) + 1))
    return found


def thoughts_of(sample: Sample, encoding: Encoding, vocabulary: Vocabulary) -> list[Stretch]:
    by_turn = thoughts_by_turn(sample, encoding, vocabulary)
    return merged([block for blocks in by_turn.values() for block in blocks]) if by_turn else []


def trained_thoughts(sample: Sample, encoding: Encoding, vocabulary: Vocabulary) -> int:
    """How many of the trained tokens are thoughts, on both sides of a pair."""
    thoughts = thoughts_of(sample, encoding, vocabulary)
    count = total(overlap(thoughts, encoding.scored)) if thoughts else 0
    return count + trained_thoughts(sample.rejected_side, encoding.rejected, vocabulary) if encoding.rejected else count

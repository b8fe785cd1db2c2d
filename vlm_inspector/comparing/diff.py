"""An aligned diff of what two trainers feed the model."""

from itertools import groupby
from typing import Literal

from msgspec import Struct

from vlm_inspector.encoding import IGNORE, Encoding
from vlm_inspector.vocab import Vocabulary

CONTEXT = 6  # equal tokens shown on each side of a difference

HunkKind = Literal["same", "labels", "tokens"]


class Item(Struct, frozen=True, gc=False):
    """A token, or one repeated."""

    index: int  # in the trainer's input_ids
    token: int
    count: int
    trained: bool
    target: int | None = None  # where it is trained to be another token


class Hunk(Struct):
    kind: HunkKind  # what differs
    left: list[Item]
    right: list[Item]
    hidden: int = 0  # tokens left out of the middle of an equal stretch, after its first CONTEXT items


def diff_encodings(
    left: Encoding, right: Encoding, vocabularies: tuple[Vocabulary, Vocabulary] | None = None
) -> list[Hunk]:
    """Give `vocabularies` if they may differ in their added tokens: an id then counts by what it spells."""
    from rapidfuzz.distance import Levenshtein

    items = _items(left), _items(right)
    numbers: dict[tuple[bytes | int, int], int] = {}
    keys = [
        [numbers.setdefault((_meaning(item.token, vocabulary), item.count), len(numbers)) for item in side]
        for side, vocabulary in zip(items, vocabularies or (None, None), strict=True)
    ]
    hunks: list[Hunk] = []
    for tag, left_start, left_stop, right_start, right_stop in Levenshtein.opcodes(*keys, score_hint=64).as_list():
        ours, theirs = items[0][left_start:left_stop], items[1][right_start:right_stop]
        if tag != "equal":
            _extend(hunks, "tokens", ours, theirs)
            continue
        for same, group in groupby(zip(ours, theirs, strict=True), key=lambda pair: _same_label(*pair)):
            pairs = list(group)
            _extend(hunks, "same" if same else "labels", [pair[0] for pair in pairs], [pair[1] for pair in pairs])
    return [_folded(hunk) for hunk in hunks]


def differs(hunks: list[Hunk]) -> bool:
    return any(hunk.kind != "same" for hunk in hunks)


def _items(encoding: Encoding) -> list[Item]:
    ids, targets = encoding.select(encoding.full_ids()), encoding.select(encoding.full_targets())
    targets[:1] = [IGNORE][: len(ids)]  # nothing predicts the first token
    items = []
    index = 0
    for (token, target), group in groupby(zip(ids, targets, strict=True)):
        count = len(list(group))
        items.append(Item(index, token, count, target != IGNORE, None if target in (IGNORE, token) else target))
        index += count
    return items


def _meaning(token: int, vocabulary: Vocabulary | None) -> bytes | int:
    return (vocabulary and vocabulary.piece(token)) or token


def _same_label(left: Item, right: Item) -> bool:
    return left.trained == right.trained and left.target == right.target


def _extend(hunks: list[Hunk], kind: HunkKind, left: list[Item], right: list[Item]) -> None:
    if not hunks or hunks[-1].kind != kind:
        hunks.append(Hunk(kind, [], []))
    hunks[-1].left += left
    hunks[-1].right += right


def _folded(hunk: Hunk) -> Hunk:
    if hunk.kind == "same" and len(hunk.left) > 3 * CONTEXT:
        hunk.hidden = sum(item.count for item in hunk.left[CONTEXT:-CONTEXT])
        del hunk.left[CONTEXT:-CONTEXT], hunk.right[CONTEXT:-CONTEXT]
    return hunk

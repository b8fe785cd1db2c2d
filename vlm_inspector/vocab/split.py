"""Tokenizers that cut a text at its added tokens and encode each stretch between them apart.

That is what transformers does. It also lets every recipe of a model family share one loaded vocabulary.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import iadd
from typing import TYPE_CHECKING, TypeVar

from vlm_inspector.vocab.base import FIRM, HALF, LOOSE, Apart, Vocabulary
from vlm_inspector.vocab.words import Words

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor


REMEMBERED_TEXTS = 256  # templates recur, and recipes and the budget advice tokenize a row's texts again
LONGEST_REMEMBERED = 20_000
PASSAGE = 4_000  # characters, at the least

_SPACE = r"[^\S\r\n\x1c-\x1f]"  # as the tokenizers' patterns count it, but no line break
_border = re.compile(rf"\n(?=\S)|[.,](?= )|{_SPACE}(?={_SPACE}\S)").search  # no token straddles its end

Result = TypeVar("Result")


class _Recent(dict[str, Result]):
    def __init__(self, compute: Callable[[str], Result]) -> None:
        self._compute = compute

    def __missing__(self, text: str) -> Result:
        result = self._compute(text)
        if len(text) <= LONGEST_REMEMBERED:
            if len(self) >= REMEMBERED_TEXTS:
                self.clear()
            self[text] = result
        return result


class SplitVocabulary(Vocabulary):
    def __init__(
        self, name: str, pieces: Sequence[bytes], added: dict[str, int], encode: Callable[[str], Sequence[int]]
    ) -> None:
        """`encode` is for text without added tokens."""
        self.name = name
        self.added = added
        self.size = max(len(pieces), max(added.values()) + 1)
        self.unspellable = frozenset(token for token in added.values() if token >= len(pieces))
        self._pieces = [*pieces, *[b""] * (self.size - len(pieces))]
        for text, token in added.items():
            self._pieces[token] = text.encode()
        self._split = re.compile(f"({'|'.join(map(re.escape, sorted(added, key=len, reverse=True)))})").split
        self._stretch = _Recent(lambda text: (added[text],) if text in added else encode(text)).__getitem__

    @cached_property
    def _widths(self) -> list[int]:
        return list(map(len, self._pieces))

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for stretch in self._split(text):
            if stretch:
                ids += self._stretch(stretch)
        return ids

    def piece(self, token: int) -> bytes:
        return self._pieces[token] if 0 <= token < self.size else b""


class BytePairVocabulary(SplitVocabulary):
    """Byte-level BPE that first cuts a text as Qwen or Llama 3 does."""

    def __init__(
        self,
        name: str,
        encode: Callable[[str], list[int]],
        pieces: Sequence[bytes],
        added: dict[str, int],
        nfc: bool,
        by_word: bool = False,
    ) -> None:
        """`by_word` pays where `encode` is slow."""

        def whole(text: str) -> list[int]:
            return encode(self._normalize(text))

        short = Words(whole, lambda text: whole(f" {text}")).encode if by_word else whole
        passage = _Recent(whole).__getitem__

        def remembering(text: str) -> Sequence[int]:
            """An edit to a long text leaves most of its passages as they were."""
            if len(text) <= LONGEST_REMEMBERED:
                return short(text)
            return reduce(iadd, map(passage, _passages(text)), list[int]())

        super().__init__(name, pieces, added, remembering)
        self._nfc = nfc
        if _never_overlap(added):
            self.apart = _Recent(self._apart).__getitem__

    def _apart(self, text: str) -> Apart:
        """An added token is a border, and so is a line break before anything but white space."""
        stretches = self._split(text)
        start = FIRM if not stretches[0] else LOOSE if text[0].isspace() else HALF
        end = FIRM if not stretches[-1] else HALF if text[-1] == "\n" else LOOSE
        if len(stretches) == 1:
            return self._stretch(text), (), start, end
        return self.encode(text), [self.added[added] for added in stretches[1::2]], start, end

    def _normalize(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self._nfc else text

    def _width(self, text: str) -> int:
        return sum(len(self._normalize(stretch).encode()) for stretch in self._split(text))

    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        ids = self.encode("".join(parts))
        token_ends = list(accumulate(map(self._widths.__getitem__, ids)))
        return ids, token_ends, list(accumulate([len(part) if part.isascii() else self._width(part) for part in parts]))


class SentencePieceVocabulary(SplitVocabulary):
    """SentencePiece in transformers' legacy mode: every stretch gets a space in front.

    `by_word` is for a model that is known to suit `Words`.
    """

    def __init__(
        self, name: str, model: "SentencePieceProcessor", added: dict[str, int], by_word: bool = False
    ) -> None:
        names: list[str] = model.id_to_piece(list(range(len(model))))
        pieces = [
            bytes.fromhex(piece[3:5]) if model.is_byte(token) else piece.replace("▁", " ").encode()
            for token, piece in enumerate(names)
        ]
        words = Words(model.encode, lambda text: model.encode(text) or [model.piece_to_id("▁")])
        super().__init__(name, pieces, added, words.encode if by_word else model.encode)

    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        parts = [part.replace("▁", " ") for part in parts]
        ids: list[int] = []
        token_ends: list[int] = []
        done = 0
        for stretch in self._split("".join(parts)):
            if not stretch:
                continue
            new = self._stretch(stretch)
            start, done = done, done + len(stretch.encode())
            # Counted from the end, so that the space in front takes no room and stays with the text that follows.
            ends = [*accumulate(map(self._widths.__getitem__, new[:0:-1]), int.__sub__, initial=done)][::-1]
            ids += new
            token_ends += [start + 1] * (early := bisect_right(ends, start)) + ends[early:] if new else []
        return ids, token_ends, list(accumulate(len(part.encode()) for part in parts))


def _passages(text: str) -> Iterator[str]:
    start = 0
    while border := _border(text, start + PASSAGE):
        yield text[start : (start := border.end())]
    yield text[start:]


def _never_overlap(added: dict[str, int]) -> bool:
    """Whether an added token is matched wherever it is spelled, and none can span a line break."""
    openers = {text[0] for text in added}
    return all(openers.isdisjoint(text[1:]) and "\n" not in text for text in added) and not any(
        longer.startswith(shorter) for shorter, longer in pairwise(sorted(added))
    )

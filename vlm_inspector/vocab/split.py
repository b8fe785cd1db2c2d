"""Tokenizers that cut a text at its added tokens and encode each stretch between them apart.

That is what transformers does. It also lets every recipe of a model family share one loaded vocabulary.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from vlm_inspector.vocab.base import Vocabulary
from vlm_inspector.vocab.words import Words

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor


class SplitVocabulary(Vocabulary):
    def __init__(
        self, name: str, pieces: Sequence[bytes], added: dict[str, int], add: Callable[[str, list[int]], None]
    ) -> None:
        """`add` appends the ids of a stretch to a list."""
        self.name = name
        self._add = add
        self.added = added
        self.size = max(len(pieces), max(added.values()) + 1)
        self._pieces = [*pieces, *[b""] * (self.size - len(pieces))]
        for text, token in added.items():
            self._pieces[token] = text.encode()
        self._widths = list(map(len, self._pieces))
        self._split = re.compile(f"({'|'.join(map(re.escape, sorted(added, key=len, reverse=True)))})").split

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        stretches = iter(self._split(text))
        for stretch in stretches:
            if stretch:
                self._add(stretch, ids)
            if added := next(stretches, None):
                ids.append(self.added[added])
        return ids

    def piece(self, token: int) -> bytes:
        return self._pieces[token] if 0 <= token < self.size else b""


class BytePairVocabulary(SplitVocabulary):
    """Byte-level BPE that first cuts a text as Qwen or Llama 3 does."""

    def __init__(
        self, name: str, encode: Callable[[str], list[int]], pieces: Sequence[bytes], added: dict[str, int], nfc: bool
    ) -> None:
        words = Words(lambda text: encode(self._normalize(text)), lambda text: encode(self._normalize(f" {text}")))
        super().__init__(name, pieces, added, words.add)
        self._nfc = nfc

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
        super().__init__(
            name, pieces, added, words.add if by_word else lambda text, ids: ids.extend(model.encode(text))
        )

    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        parts = [part.replace("▁", " ") for part in parts]
        ids: list[int] = []
        token_ends: list[int] = []
        done = 0
        for number, stretch in enumerate(self._split("".join(parts))):
            if not stretch:
                continue
            new = [self.added[stretch]] if number % 2 else []
            if not new:
                self._add(stretch, new)
            start, done = done, done + len(stretch.encode())
            # Counted from the end, so that the space in front takes no room and stays with the text that follows.
            ends = [*accumulate(map(self._widths.__getitem__, new[:0:-1]), int.__sub__, initial=done)][::-1]
            ids += new
            token_ends += [start + 1] * (early := bisect_right(ends, start)) + ends[early:] if new else []
        return ids, token_ends, list(accumulate(len(part.encode()) for part in parts))

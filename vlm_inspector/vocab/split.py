"""Tokenizers that cut a text at its added tokens and encode each stretch between them apart.

That is what transformers does. It also lets every recipe of a model family share one loaded vocabulary.
"""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from vlm_inspector.vocab.base import Vocabulary

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor
    from tiktoken import Encoding as Tiktoken


class SplitVocabulary(Vocabulary):
    def __init__(self, name: str, pieces: Sequence[bytes], added: dict[str, int]) -> None:
        self.name = name
        self.added = added
        self.size = max(len(pieces), max(added.values()) + 1)
        self._pieces = [*pieces, *[b""] * (self.size - len(pieces))]
        for text, token in added.items():
            self._pieces[token] = text.encode()
        self._widths = list(map(len, self._pieces))
        self._split = re.compile(f"({'|'.join(map(re.escape, sorted(added, key=len, reverse=True)))})").split

    @abstractmethod
    def _encode_stretch(self, text: str) -> list[int]: ...

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        stretches = iter(self._split(text))
        for stretch in stretches:
            if stretch:
                ids += self._encode_stretch(stretch)
            if added := next(stretches, None):
                ids.append(self.added[added])
        return ids

    def piece(self, token: int) -> bytes:
        return self._pieces[token] if 0 <= token < self.size else b""


class RankVocabulary(SplitVocabulary):
    """Byte-level BPE from a file of ranks."""

    def __init__(self, name: str, bpe: "Tiktoken", pieces: Sequence[bytes], added: dict[str, int], nfc: bool) -> None:
        super().__init__(name, pieces, added)
        self._bpe = bpe
        self._nfc = nfc

    def _normalize(self, text: str) -> str:
        return unicodedata.normalize("NFC", text) if self._nfc else text

    def _encode_stretch(self, text: str) -> list[int]:
        return self._bpe.encode_ordinary(self._normalize(text))

    def _width(self, text: str) -> int:
        return sum(len(self._normalize(stretch).encode()) for stretch in self._split(text))

    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        ids = self.encode("".join(parts))
        token_ends = list(accumulate(map(self._widths.__getitem__, ids)))
        return ids, token_ends, list(accumulate([len(part) if part.isascii() else self._width(part) for part in parts]))


class SentencePieceVocabulary(SplitVocabulary):
    """SentencePiece in transformers' legacy mode: every stretch gets a space in front."""

    def __init__(self, name: str, model: "SentencePieceProcessor", added: dict[str, int]) -> None:
        names: list[str] = model.id_to_piece(list(range(len(model))))
        pieces = [
            bytes.fromhex(piece[3:5]) if model.is_byte(token) else piece.replace("▁", " ").encode()
            for token, piece in enumerate(names)
        ]
        super().__init__(name, pieces, added)
        self._model = model

    def _encode_stretch(self, text: str) -> list[int]:
        return self._model.encode(text)  # type: ignore[no-any-return]

    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        parts = [part.replace("▁", " ") for part in parts]
        ids: list[int] = []
        token_ends: list[int] = []
        done = 0
        for number, stretch in enumerate(self._split("".join(parts))):
            if not stretch:
                continue
            new = [self.added[stretch]] if number % 2 else self._encode_stretch(stretch)
            start, done = done, done + len(stretch.encode())
            # Counted from the end, so that the space in front takes no room and stays with the text that follows.
            ends = [*accumulate(map(self._widths.__getitem__, new[:0:-1]), int.__sub__, initial=done)][::-1]
            ids += new
            token_ends += [max(end, start + 1) for end in ends] if new else []
        return ids, token_ends, list(accumulate(len(part.encode()) for part in parts))

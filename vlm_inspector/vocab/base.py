"""What a recipe needs of a tokenizer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias

# How firmly a text's end is a border between tokens. Two texts tokenize apart if their meeting ends add up to FIRM.
LOOSE, HALF, FIRM = 0, 1, 2
# A text's ids, its added tokens, and the firmness of its start and of its end.
Apart: TypeAlias = tuple[Sequence[int], Sequence[int], int, int]


class Vocabulary(ABC):
    name: str  # equal names mean equal ids for plain text
    added: dict[str, int]  # tokens that are matched anywhere in a text
    size: int
    apart: Callable[[str], Apart] | None = None  # one text on its own, where the tokenizer's borders are known
    unspellable: frozenset[int] = frozenset()  # added tokens that no other text can give

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The ids of a text, with no BOS or EOS added."""

    @abstractmethod
    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        """Tokenize the parts as one string: its ids, where each token ends, and where each part ends.

        Both lists of ends are in the same unit, which is the tokenizer's own.
        """

    @abstractmethod
    def piece(self, token: int) -> bytes:
        """What a token stands for, which may be part of a character."""

    def single_id(self, text: str) -> int | None:
        if text in self.added:
            return self.added[text]
        ids = self.encode(text)
        return ids[0] if len(ids) == 1 else None

    def decode(self, ids: Sequence[int]) -> str:
        return b"".join(map(self.piece, ids)).decode(errors="replace")

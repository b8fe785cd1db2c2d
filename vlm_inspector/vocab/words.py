"""Tokenizing word by word, from memory: most of a dataset's words have been seen before.

It is exact for a tokenizer in which a space that follows anything but white space always starts a new token, and
nothing on one side of it changes the tokens on the other.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import iadd

REMEMBERED_WORDS = 200_000
REMEMBERED_TEXTS = 64  # recipes and the budget advice tokenize a row's texts again
LONGEST_WORD = 40
LONGEST_TEXT = 100_000

_NO_SPACE = r"[^\s▁]"  # SentencePiece takes ▁ for a space
_split_after_words = re.compile(f"(?<={_NO_SPACE}) ").split
_is_word_end = re.compile(_NO_SPACE).match


class _NoBorder(Exception):
    """The space after this word may share a token with it."""


class _Memory(dict[str, Sequence[int]]):
    def __init__(self, encode: Callable[[str], list[int]]) -> None:
        self._encode = encode

    def __missing__(self, word: str) -> Sequence[int]:
        ids = tuple(self._encode(word))
        if len(word) <= LONGEST_WORD:
            if len(self) >= REMEMBERED_WORDS:
                self.clear()
            self[word] = ids
        return ids


class _InnerMemory(_Memory):
    def __missing__(self, word: str) -> Sequence[int]:
        if not _is_word_end(word[-1:]):
            raise _NoBorder
        return super().__missing__(word)


class Words:
    """`first` encodes the start of a text, and `later` what follows a space, with that space."""

    def __init__(self, first: Callable[[str], list[int]], later: Callable[[str], list[int]]) -> None:
        self._whole = first
        self._first, self._inner, self._last = _Memory(first), _InnerMemory(later), _Memory(later)
        self._recent = lru_cache(REMEMBERED_TEXTS)(self._after_space)

    def add(self, text: str, ids: list[int]) -> None:
        """Append the text's ids."""
        word, space, rest = text.partition(" ")
        if not space:
            ids += self._first[word]
        elif len(text) > LONGEST_TEXT:
            ids += self._whole(text)
        elif _is_word_end(word[-1:]):
            ids += self._first[word]
            ids += self._recent(rest)
        else:
            word, *others = _split_after_words(text, 1)
            ids += self._first[word]
            ids += self._recent(others[0]) if others else ()

    def _after_space(self, text: str) -> list[int]:
        try:
            return self._joined(text.split(" "))
        except _NoBorder:
            return self._joined(_split_after_words(text))

    def _joined(self, words: list[str]) -> list[int]:
        last = self._last[words.pop()]
        ids: list[int] = reduce(iadd, map(self._inner.__getitem__, words), [])
        ids += last
        return ids

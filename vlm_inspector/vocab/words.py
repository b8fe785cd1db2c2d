"""Tokenizing word by word, from memory. That is quicker than SentencePiece and tokenizers, though not than tiktoken.

It is exact for a tokenizer in which a space that follows anything but white space always starts a new token, and
nothing on one side of it changes the tokens on the other.
"""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from operator import iadd

REMEMBERED_WORDS = 200_000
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
        self._first, self._only = _InnerMemory(first), _Memory(first)
        self._inner, self._last = _InnerMemory(later), _Memory(later)

    def encode(self, text: str) -> Sequence[int]:
        if len(text) > LONGEST_TEXT:
            return self._whole(text)
        try:
            return self._joined(text.split(" "))
        except _NoBorder:
            return self._joined(_split_after_words(text))

    def _joined(self, words: list[str]) -> Sequence[int]:
        last = words.pop()
        if not words:
            return self._only[last]
        rest = iter(words)
        first = [*self._first[next(rest)]]
        ids: list[int] = reduce(iadd, map(self._inner.__getitem__, rest), first)
        ids += self._last[last]
        return ids

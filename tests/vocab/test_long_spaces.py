"""A run of white space of any length is cut as the tokenizer's own pattern cuts it."""

import random

import pytest
import tiktoken

from vlm_inspector.vocab import builtin

ADDED = {"<|end|>": 200_000}


@pytest.mark.parametrize(("before", "after"), [("", ""), ("a", "b"), ("a\n", "\n"), ("", "7")])
def test_a_million_spaces(before, after):
    vocabulary, text = builtin.qwen_vocabulary(ADDED), before + " " * 1_000_000 + after
    assert b"".join(map(vocabulary.piece, vocabulary.encode(text))) == text.encode()


def test_the_cuts_are_those_of_the_published_pattern():
    pieces = builtin._ranks("qwen", builtin.QWEN_PATTERN)[1]
    ranks = {piece: rank for rank, piece in enumerate(pieces)}
    published = tiktoken.Encoding("", pat_str=builtin.QWEN_PATTERN, mergeable_ranks=ranks, special_tokens={})
    chance, vocabulary = random.Random(0), builtin.qwen_vocabulary(ADDED)
    for _ in range(10):
        text = "".join(chance.choices([" ", "   ", "\t", "\xa0", "\r", "\n ", "a", "7", "!", "'s"], k=30_000))
        assert vocabulary.encode(text) == published.encode_ordinary(text)

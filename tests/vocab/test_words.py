"""Tokenizing by word, passage or part gives the ids that the libraries give for the whole text."""

import random
import unicodedata

import pytest
from sentencepiece import SentencePieceProcessor
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from tests.random_text import AWKWARD, WORDS
from vlm_inspector.recipes.draft import Draft, content
from vlm_inspector.vocab import builtin, load_vocabulary, split, words
from vlm_inspector.vocab.checkpoint import TokenizersVocabulary
from vlm_inspector.vocab.split import BytePairVocabulary

ODD = ["\u0301", "\u3000", "\x1c", "\x85", "\u180e", "\ufeff", "'", "'re", "--", "1234567", "x" * 50, "\x00", "\u1100"]
ATOMS = [*WORDS, *AWKWARD, *ODD, *[" "] * 40]
ADDED = {"<|end|>": 200_000}


def texts(count, atoms=ATOMS):
    chance = random.Random(0)
    return ["".join(chance.choices(atoms, k=chance.choice([1, 2, 3, 8, 40]))) for _ in range(count)]


def test_qwen_and_llama3(monkeypatch):
    monkeypatch.setattr(split, "LONGEST_REMEMBERED", 60)
    monkeypatch.setattr(split, "PASSAGE", 3)
    qwen, llama = builtin.qwen_vocabulary(ADDED), builtin.llama3_vocabulary(ADDED)
    whole_qwen, _ = builtin._ranks("qwen", builtin.QWEN_PATTERN)
    whole_llama, _ = builtin._ranks("llama3", builtin.LLAMA3_PATTERN)
    for text in texts(10_000):
        assert qwen.encode(text) == whole_qwen(unicodedata.normalize("NFC", text)), text
        assert llama.encode(text) == whole_llama(text), text


def test_mistral(monkeypatch):
    monkeypatch.setattr(words, "REMEMBERED_WORDS", 500)
    ours, whole = (
        builtin.mistral_vocabulary(ADDED),
        SentencePieceProcessor(model_proto=builtin._read("mistral", "sentencepiece")),
    )
    for text in texts(10_000):
        assert ours.encode(text) == whole.encode(text), text


def trained_tokenizer(folder, pattern=builtin.QWEN_PATTERN, **added_options):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.NFC()
    steps = [pre_tokenizers.Split(Regex(pattern), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    trainer = trainers.BpeTrainer(vocab_size=800, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    tokenizer.train_from_iterator(texts(500), trainer)
    tokenizer.add_special_tokens([AddedToken("<|end|>", normalized=False, **added_options)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return TokenizersVocabulary("whole", tokenizer)


def test_a_checkpoint_built_like_qwen(tmp_path):
    whole, ours = trained_tokenizer(tmp_path), load_vocabulary(str(tmp_path))
    assert isinstance(ours, BytePairVocabulary)
    assert list(map(ours.piece, range(ours.size))) == list(map(whole.piece, range(whole.size)))
    for text in texts(2_000, [*ATOMS, "<|end|>"]):
        assert ours.encode(text) == whole.encode(text), text
        composed = unicodedata.normalize("NFC", f"b{text}")  # the library's offsets fall short of what it composes
        drafts = Draft(ours), Draft(whole)
        for draft in drafts:
            draft.write([content("a ", 0), content(composed, 1, trained=True), content("\nc", 2)])
        assert (drafts[0].tokens, drafts[0].spans) == (drafts[1].tokens, drafts[1].spans), text


@pytest.mark.parametrize("difference", [{"pattern": r"\S+\s*|\s+"}, {"lstrip": True}])
def test_any_other_checkpoint_is_left_to_its_library(tmp_path, difference):
    trained_tokenizer(tmp_path, **difference)
    assert isinstance(load_vocabulary(str(tmp_path)), TokenizersVocabulary)


def test_parts_that_are_tokenized_apart_come_out_as_they_do_together():
    apart, together = (builtin.qwen_vocabulary(ADDED | {"<a>": 200_001}) for _ in range(2))
    together.apart = None
    pieces, chance = texts(3_000, [*ATOMS, *["<|end|>", "<a>", "<|en", "d|>", "\n"] * 20]), random.Random(0)
    for _ in range(10_000):
        parts = [content(text, turn) for turn, text in enumerate(chance.sample(pieces, chance.randint(1, 3)))]
        drafts = Draft(apart), Draft(together)
        for draft in drafts:
            draft.write(parts)
            draft.write(parts[:1])
        assert len({repr((draft.tokens, draft.spans, draft.indices(200_001))) for draft in drafts}) == 1, parts


def test_added_tokens_that_can_overlap_are_never_taken_for_borders():
    assert builtin.qwen_vocabulary({"<a>": 200_000, "<b>": 200_001}).apart
    assert not builtin.qwen_vocabulary({"<a>": 200_000, "<a>b": 200_001}).apart
    assert not builtin.qwen_vocabulary({"<a>": 200_000, "x<a": 200_001}).apart

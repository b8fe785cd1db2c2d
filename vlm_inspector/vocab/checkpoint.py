"""A checkpoint's own tokenizer, read from its data files. None of its code is run."""

import json
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlm_inspector.errors import InspectorError, require
from vlm_inspector.vocab.base import Vocabulary
from vlm_inspector.vocab.builtin import LLAMA3_PATTERN, QWEN3_5_PATTERN, QWEN_PATTERN
from vlm_inspector.vocab.split import BytePairVocabulary, SentencePieceVocabulary

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_FILES = (*_VOCABULARY_FILES, "merges.txt", "tokenizer_config.json", "added_tokens.json", *PROCESSOR_FILES)
_SUBFOLDERS = ("", "llm/")  # VILA keeps the tokenizer with the language model
# These classes of transformers cut text by a pattern of their own, whichever of the two tokenizer.json has.
_CLASS_PATTERNS = {"Qwen2Tokenizer": QWEN_PATTERN, "Qwen3_5Tokenizer": QWEN3_5_PATTERN}

# Byte-level BPE spells each unprintable byte as a character from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + number): byte for number, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


class TokenizersVocabulary(Vocabulary):
    """Any tokenizer of the `tokenizers` library. It is changed: pass a copy of one that is in use."""

    def __init__(self, name: str, tokenizer: "Tokenizer") -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.post_processor = None  # it would trim white space from the offsets
        self._tokenizer = tokenizer
        self.name = name
        self.added = {token.content: number for number, token in tokenizer.get_added_tokens_decoder().items()}
        self.size = max(tokenizer.get_vocab_size(False), max(self.added.values(), default=0) + 1)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def encode_parts(self, parts: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
        encoded = self._tokenizer.encode("".join(parts), add_special_tokens=False)
        return encoded.ids, [end for _, end in encoded.offsets], list(accumulate(map(len, parts)))

    @cached_property
    def _is_byte_level(self) -> bool:
        return "ByteLevel" in repr(self._tokenizer.decoder) + repr(self._tokenizer.pre_tokenizer)

    def piece(self, token: int) -> bytes:
        text: str = (self._tokenizer.id_to_token(token) if 0 <= token < self.size else None) or ""
        if text in self.added:
            return text.encode()
        return piece_of(text, self._is_byte_level)


def piece_of(text: str, is_byte_level: bool) -> bytes:
    """What a token that is not an added one stands for, from its spelling in the vocabulary."""
    if is_byte_level:
        return bytes(_BYTE_OF.get(character, ord("?")) for character in text)
    if len(text) == 6 and text.startswith("<0x"):
        return bytes.fromhex(text[3:5])
    return text.replace("▁", " ").encode()


@lru_cache(maxsize=8)
def load_vocabulary(
    hub_id_or_folder: str, add_if_missing: tuple[str, ...] = (), tokenizer_class: str | None = None
) -> Vocabulary:
    """`tokenizer_class` takes the place of the one that tokenizer_config.json names."""
    folder = find_folder(hub_id_or_folder)
    try:
        return _read(hub_id_or_folder, folder, add_if_missing, tokenizer_class)
    except Exception as error:  # tokenizers raises plain Exception
        raise InspectorError(f"The tokenizer in {hub_id_or_folder} cannot be read: {error}") from error


def find_folder(hub_id_or_folder: str) -> Path:
    root = Path(hub_id_or_folder).expanduser()
    if not root.is_dir():
        from huggingface_hub import snapshot_download

        patterns = [subfolder + name for subfolder in _SUBFOLDERS for name in _FILES]
        try:
            root = Path(snapshot_download(hub_id_or_folder, allow_patterns=patterns))
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise InspectorError(
                f"The tokenizer {hub_id_or_folder!r} is not a folder, and the Hub did not give it: {reason}"
            ) from error
    for subfolder in _SUBFOLDERS:
        if any((root / subfolder / name).is_file() for name in _VOCABULARY_FILES):
            return root / subfolder
    raise InspectorError(f"{hub_id_or_folder} holds no tokenizer: it needs one of {', '.join(_VOCABULARY_FILES)}.")


def _read(name: str, folder: Path, add_if_missing: tuple[str, ...], tokenizer_class: str | None) -> Vocabulary:
    from tokenizers import AddedToken, Tokenizer

    added = _added_tokens(folder)
    if (folder / "tokenizer.json").is_file():
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    elif (folder / "tokenizer.model").is_file():
        return _sentencepiece(name, folder / "tokenizer.model", added)
    else:
        tokenizer = _qwen2_from_merges(folder)
    named = tokenizer_class or str(_json(folder / "tokenizer_config.json").get("tokenizer_class"))
    stored, pattern = _split_pattern(tokenizer), _CLASS_PATTERNS.get(named.removesuffix("Fast"))
    if pattern and pattern != stored and stored in _CLASS_PATTERNS.values():
        _cut_by(tokenizer, pattern)
        name = f"{name} as {named}"
    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    wanted = [*sorted(added, key=added.__getitem__), *add_if_missing]
    tokenizer.add_special_tokens([AddedToken(text, normalized=False) for text in wanted if text not in known])
    return _as_byte_pairs(name, tokenizer) or TokenizersVocabulary(name, tokenizer)


def _as_byte_pairs(name: str, tokenizer: "Tokenizer") -> Vocabulary | None:
    """The same ids many times faster, if the tokenizer is built just as Qwen's or Llama 3's is."""
    from tokenizers import models, normalizers

    added = tokenizer.get_added_tokens_decoder()
    nfc = isinstance(tokenizer.normalizer, normalizers.NFC)
    model = tokenizer.model
    if not (
        isinstance(model, models.BPE)
        and not (model.dropout or model.continuing_subword_prefix or model.end_of_word_suffix)
        and (nfc or tokenizer.normalizer is None)
        and _split_pattern(tokenizer) in (QWEN_PATTERN, QWEN3_5_PATTERN, LLAMA3_PATTERN)
        and added
        and not any(each.lstrip or each.rstrip or each.single_word or each.normalized for each in added.values())
    ):
        return None
    ranks = tokenizer.get_vocab(False)
    if not ranks.keys() >= _BYTE_OF.keys():
        return None
    pieces = [b""] * (max(ranks.values()) + 1)
    table = str.maketrans(_BYTE_OF)
    for text, token in ranks.items():
        pieces[token] = text.translate(table).encode("latin-1", "replace")
    encode = TokenizersVocabulary(name, tokenizer).encode
    ids = {each.content: token for token, each in added.items()}
    return BytePairVocabulary(name, encode, pieces, ids, nfc, by_word=True)


def _split_pattern(tokenizer: "Tokenizer") -> str | None:
    match json.loads(tokenizer.pre_tokenizer.__getstate__()) if tokenizer.pre_tokenizer else None:
        case {
            "pretokenizers": [
                {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
                {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
            ]
        }:
            return str(pattern)
    return None


def _cut_by(tokenizer: "Tokenizer", pattern: str) -> None:
    from tokenizers import Regex, pre_tokenizers

    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _added_tokens(folder: Path) -> dict[str, int]:
    listed = _json(folder / "tokenizer_config.json").get("added_tokens_decoder", {})
    return {
        **_json(folder / "added_tokens.json"),
        **{token["content"]: int(number) for number, token in listed.items()},
    }


def _sentencepiece(name: str, path: Path, added: dict[str, int]) -> Vocabulary:
    require("sentencepiece", "A tokenizer.model")
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor(model_file=str(path))
    special = {
        model.id_to_piece(token): token for token in (model.unk_id(), model.bos_id(), model.eos_id()) if token >= 0
    }
    return SentencePieceVocabulary(name, model, special | added)


def _qwen2_from_merges(folder: Path) -> "Tokenizer":
    from tokenizers import Tokenizer, models, normalizers

    tokenizer = Tokenizer(models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt")))
    tokenizer.normalizer = normalizers.NFC()
    _cut_by(tokenizer, QWEN_PATTERN)
    return tokenizer

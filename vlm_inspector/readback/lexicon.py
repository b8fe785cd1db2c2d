"""Which ids of a tokenizer are placeholders, wrappers, stop tokens and padding."""

import re
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from vlm_inspector.errors import InspectorError
from vlm_inspector.readback.templates import TEMPLATES, own_template
from vlm_inspector.vocab import Vocabulary, load_vocabulary
from vlm_inspector.vocab.checkpoint import TokenizersVocabulary

_PLACEHOLDER = re.compile(
    r"<\|(image|video|vision|media)_pad\|>|<\|(image|video|patch)\|>|<(image|video|vila/video|im_patch)>|\[IMG\]"
    r"|<(IMG|VIDEO)_CONTEXT>|<image_(soft_token|placeholder)>"
)
_WRAPPER = re.compile(
    r"<\|?(vision|image|video|media|im(?=_(start|end)>))_(start|end)\|?>|</?(img|image|slice|image_id)>|\[IMG_(BREAK|END)\]"
    r"|<\|?(start|begin|end)_of_(image|video)\|?>|<fake_token_around_image>|<global-img>|<row_\d+_col_\d+>"
    r"|<\|tile_[xy]_separator\|>"
)
_BOS = ("<s>", "<bos>", "<|begin_of_text|>", "[BOS]", "<｜begin▁of▁sentence｜>")
_EOS = ("</s>", "<eos>", "<|endoftext|>", "<|end_of_text|>")
_PAD = re.compile(r"<\|?(pad|unk|finetune_right_pad(_id)?|vision_pad|reserved_special_token_\d+)\|?>|\[PAD\]")
_LLAVA_IDS = range(-999, -199)  # LLaVA's -200 stands for an image, and its heirs count on from there


class _Pieces(dict[int, bytes]):
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def __missing__(self, token: int) -> bytes:
        piece = self[token] = self.vocabulary.piece(token) if token >= 0 else b"<image>"
        return piece


class Lexicon:
    def __init__(self, tokenizer: Any) -> None:
        inner = getattr(tokenizer, "tokenizer", tokenizer)  # a processor holds one
        self.vocabulary = _vocabulary(inner)
        added = self.vocabulary.added
        self.pieces = _Pieces(self.vocabulary)
        self.templates = [*own_template(tokenizer, list(added))] or [*own_template(inner, list(added))]

        def named(*names: str) -> set[int]:
            found = [getattr(owner, name, None) for owner in (tokenizer, inner) for name in names]
            return {token for token in found if isinstance(token, int)}

        self.placeholders = {token for text, token in added.items() if _PLACEHOLDER.fullmatch(text)}
        if "</image>" in added and "<unk>" in added:  # MiniCPM
            self.placeholders = {added["<unk>"]}
        self.placeholders |= named("image_token_id", "video_token_id") - {added.get("<start_of_image>")}
        self.wrappers = {token for text, token in added.items() if _WRAPPER.fullmatch(text)} - self.placeholders
        self.placeholders.update(_LLAVA_IDS)
        self.media = self.placeholders | self.wrappers
        self.bos = {added[text] for text in _BOS if text in added}
        ends = [end.decode() for template in (*TEMPLATES, *self.templates) for end in template.ends]
        self.stops = {added[text] for text in (*_EOS, *ends) if text in added} | named("eos_token_id")
        self.only_pads = {token for text, token in added.items() if _PAD.fullmatch(text)}
        self.pads = self.only_pads | self.stops | named("pad_token_id") | {0}

    def is_video(self, token: int) -> bool:
        return token == -300 or b"video" in self.pieces[token].lower()


def _vocabulary(tokenizer: Any) -> Vocabulary:
    if isinstance(tokenizer, Vocabulary):
        return tokenizer
    if isinstance(tokenizer, str | PathLike):
        name = fspath(tokenizer)
        path = Path(name)
        return load_vocabulary(str(path.parent) if path.is_file() else name)
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if hasattr(backend, "to_str"):
        from tokenizers import Tokenizer

        name = getattr(tokenizer, "name_or_path", "") or "tokenizer"
        return TokenizersVocabulary(name, Tokenizer.from_str(backend.to_str()))
    if hasattr(tokenizer, "save_pretrained"):  # one that is written in Python
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            tokenizer.save_pretrained(folder)
            return load_vocabulary(folder)
    raise InspectorError(
        "`tokenizer` takes a transformers tokenizer or processor, a tokenizers.Tokenizer, a Hub id, a folder or a "
        f"recipe's name, not {type(tokenizer).__name__}."
    )

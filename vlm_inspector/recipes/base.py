"""What every recipe is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Generic

from vlm_inspector.encoding import Batch, Encoding, Fate, Rejection
from vlm_inspector.recipes.options import OptionsT
from vlm_inspector.sample import Media, Remark, Sample
from vlm_inspector.vocab import Vocabulary, load_vocabulary


class Recipe(ABC, Generic[OptionsT]):
    """One trainer's pipeline for one model family. It holds no state but its options and tokenizer."""

    name: ClassVar[str]
    model: ClassVar[str]
    trainer: ClassVar[str]  # with the version that the recipe matches
    options_type: type[OptionsT]
    control_tokens: ClassVar[tuple[str, ...]]  # its role, stop, pad and media tokens; each must be one id
    bad_media_fate: ClassVar[Fate] = Fate.SWAPPED

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    @abstractmethod
    def default_vocabulary(self) -> Vocabulary: ...

    @abstractmethod
    def encode(self, sample: Sample) -> Encoding:
        """Raises Rejection where the trainer raises, skips or swaps the row. The media are already measured."""

    @abstractmethod
    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        """Raises Rejection where the collator raises."""

    def remarks(self) -> list[Remark]:
        """What the trainer does to every row under these options."""
        return []

    @property
    def length_limit(self) -> int | None:
        return getattr(self.options, "max_length", None)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.options.tokenizer) if self.options.tokenizer else self.default_vocabulary()

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each control token."""
        found = {text: self.vocabulary.single_id(text) for text in self.control_tokens}
        if missing := [text for text, token in found.items() if token is None]:
            why = f"the tokenizer has no single id for {', '.join(missing)}"
            raise Rejection(Fate.STOPS, why, "tokenizer-mismatch")
        return {text: token for text, token in found.items() if token is not None}

    def opened(self, media: Media) -> Media:
        """Call this wherever the trainer opens a file."""
        if media.problem:
            raise Rejection(self.bad_media_fate, media.problem.message, media.problem.code)
        return media

"""What every recipe is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, Self

from msgspec.structs import asdict

from vlm_inspector.encoding import Batch, Encoding, Fate, Rejection, Visual
from vlm_inspector.grounding.frames import BoxFrame
from vlm_inspector.grounding.placing import Grounding, grounding_of
from vlm_inspector.media.video import with_videos_measured
from vlm_inspector.readback.processor import Processor
from vlm_inspector.recipes.kit import coverage
from vlm_inspector.recipes.kit.dialect import Dialect
from vlm_inspector.recipes.options import Options, OptionsT, describe, parse_options
from vlm_inspector.sample import Media, Remark, Sample, Task, VideoDecoder
from vlm_inspector.vocab import Vocabulary, load_vocabulary


class Traits(ABC):
    """What the checks and the viewer know of a trainer, beside the Encodings that it made."""

    name: ClassVar[str]
    model: ClassVar[str]
    trainer: ClassVar[str]  # with the version that the recipe matches
    is_live: ClassVar[bool] = False  # the trainer itself encodes the rows
    options_type: type[Options] = Options
    options: Options = Options()
    control_tokens: ClassVar[tuple[str, ...]]  # its role, stop, pad and media tokens; each must be one id

    # What the checks cannot see in an Encoding. Where it depends on the options, set it in __init__.
    dialect: Dialect | None = None  # None takes any layout
    reserved_text: tuple[str, ...] = ()  # more strings that the trainer does not take as plain text
    adds_missing_markers: bool = False
    applies_exif: bool = False
    drops_alpha: bool = True  # as Pillow's convert("RGB") does
    loads_broken_images: bool = False  # it sets Pillow's LOAD_TRUNCATED_IMAGES
    feeds_dummy_image: bool = False  # so a batch without media runs the vision tower too
    box_frame: BoxFrame | None = None
    processor_settings: ClassVar[Processor] = Processor()  # count the features of a batch that is read by its name
    fixes: ClassVar[Mapping[str, str]] = {}  # by code, where this trainer calls for its own advice
    pools_features: bool = False  # the model pours a batch's features into its placeholders, and allows spare ones

    @abstractmethod
    def default_vocabulary(self) -> Vocabulary: ...

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.options.tokenizer) if self.options.tokenizer else self.default_vocabulary()

    def remarks(self) -> list[Remark]:
        """What the trainer does to every row under these options."""
        return []

    @cached_property
    def wanted_frame(self) -> BoxFrame | None:
        return self.options.box_frame or self.box_frame

    def grounding(self, sample: Sample, encoding: Encoding | None) -> Grounding | None:
        """The row's boxes and points, if it has any."""
        return grounding_of(sample, encoding, self.wanted_frame, self.applies_exif)

    @property
    def model_title(self) -> str:
        """The model that the options choose, where `model` names all that they may."""
        return self.model

    @property
    def least_frames(self) -> int:
        """The fixed or least number of frames that it takes from a video."""
        return 1

    @property
    def length_limit(self) -> int | None:
        return getattr(self.options, "max_length", None)


class Recipe(Traits, Generic[OptionsT]):
    """One trainer's pipeline for one model family. It holds no state but its options and tokenizer."""

    options_type: type[OptionsT]
    options: OptionsT
    bad_media_fate: ClassVar[Fate] = Fate.SWAPPED
    video_decoder: ClassVar[VideoDecoder] = "av"  # the trainer's own: they count and turn frames differently
    frame_list_fps: float | None = None  # the rate that the trainer gives a video that is stored as frames

    trainer_at_hand: Any = None  # the `AtHand` of the user's own trainer, which an audit holds this recipe to

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    @abstractmethod
    def encode(self, sample: Sample) -> Encoding:
        """Raises Rejection where the trainer raises, skips or swaps the row. The media are already measured."""

    @abstractmethod
    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        """Raises Rejection where the collator raises."""

    def unmodelled(self, sample: Sample) -> str | None:
        """Why this recipe cannot tell what its trainer makes of the row, as a clause."""
        return coverage.unmodelled(sample, self.dialect)

    def image_visual(self, index: int, image: Media) -> Visual | None:
        """What `encode` makes of a still image, if its size decides that. With it, budget advice encodes fewer rows."""
        return None

    def suggestions(self, code: str) -> list[dict[str, object]]:
        """Changes of options that may remove a finding, best first. Only those that do are offered."""
        return []

    def version_needed(self, change: Mapping[str, object]) -> str | None:
        """The trainer's version that a change of options needs, where older ones are in use."""
        return None

    def changed(self, changes: Mapping[str, object]) -> Self:
        """The same recipe under other options."""
        other = type(self)(parse_options(self.options_type, asdict(self.options) | dict(changes), self.name))
        if "vocabulary" in vars(self) and all(
            name == "task" or isinstance(value, int | float) for name, value in changes.items()
        ):
            other.vocabulary = self.vocabulary  # no number chooses a tokenizer, and building one is slow
        return other

    def for_task(self, task: Task | None) -> Self:
        """The same recipe, told the task that its rows have, unless it knows better or takes no such option."""
        if task is Task.SUPERVISED or not task or getattr(self.options, "task", task) is not None:
            return self
        if task not in self._by_task:
            is_offered = task in describe(self.options_type)["task"].choices
            self._by_task[task] = self.changed({"task": str(task)}) if is_offered else self
        return self._by_task[task]

    @cached_property
    def _by_task(self) -> dict[Task | None, Self]:
        return {}

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each control token."""
        found = {text: self.vocabulary.single_id(text) for text in self.control_tokens}
        if missing := [text for text, token in found.items() if token is None]:
            why = f"the tokenizer has no single id for {', '.join(missing)}"
            raise Rejection(Fate.STOPS, why, "tokenizer-mismatch")
        return {text: token for text, token in found.items() if token is not None}

    def measured(self, sample: Sample) -> Sample:
        """The sample with its videos as this trainer's decoder sees them."""
        return with_videos_measured(sample, self.video_decoder, self.frame_list_fps)

    def opened(self, media: Media) -> Media:
        """Call this wherever the trainer opens a file."""
        if media.problem:
            raise Rejection(self.bad_media_fate, media.problem.message, media.problem.code)
        return media

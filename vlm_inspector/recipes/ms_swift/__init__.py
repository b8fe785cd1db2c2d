"""ms-swift's supervised fine-tuning, preference pairs, KTO and GRPO."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import ClassVar

from msgspec.structs import replace

from vlm_inspector.encoding import (
    NO_MEDIA,
    Batch,
    Encoding,
    Fate,
    Rejection,
    Stretch,
    Visual,
    merged,
    outside,
    overlap,
    total,
)
from vlm_inspector.families import qwen_vl
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.draft import Draft, Fill, index_of
from vlm_inspector.recipes.kit.family import TITLES, fill, no_folder
from vlm_inspector.recipes.kit.pairs import PREFERENCE_TASKS
from vlm_inspector.recipes.ms_swift.batch import MsSwiftCollator
from vlm_inspector.recipes.ms_swift.loader import DIALECT
from vlm_inspector.recipes.ms_swift.media import (
    frame_size,
    image_size,
    marker_lost,
    sampled_frames,
    seconds,
    surprises,
    unplaced_size,
)
from vlm_inspector.recipes.ms_swift.objects import filled
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions
from vlm_inspector.recipes.ms_swift.pairs import encode_preference
from vlm_inspector.recipes.ms_swift.prompts import WRONG_SIDE, encode_prompt, unmodelled_prompt
from vlm_inspector.recipes.ms_swift.text import ContextWriter, first_message
from vlm_inspector.sample import Media, Remark, Sample, Task
from vlm_inspector.vocab import Vocabulary


class MsSwift(Recipe[MsSwiftOptions]):
    name = "ms-swift"
    model = TITLES
    trainer = "ms-swift 4.6.0"
    options_type = MsSwiftOptions
    control_tokens = qwen_vl.CONTROL_TOKENS
    dialect = DIALECT
    adds_missing_markers = True
    feeds_dummy_image = True
    video_decoder = "decord"
    fixes: ClassVar = {
        "option-ignored": "Limit a video's frames with both VIDEO_MAX_TOKEN_NUM and VIDEO_MIN_TOKEN_NUM.",
        "empty-reasoning": "Leave disable_ignore_empty_think off, and give such answers no loss_scale key.",
    }

    def __init__(self, options: MsSwiftOptions) -> None:
        super().__init__(options)
        self.family, self.box_frame = options.family, options.objects_frame
        self.frame_list_fps = options.fps

    def default_vocabulary(self) -> Vocabulary:
        """transformers 5.19.0 corrects the class that Qwen3.5's checkpoints name."""
        return self.options.vocabulary(self.family.tokenizer_class)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.default_vocabulary()

    @property
    def model_title(self) -> str:
        return self.options.model_title

    def remarks(self) -> list[Remark]:
        if self.options.task == "rl" and self.options.cutting == "right":
            return [Remark("trainer-cannot-run", f"{WRONG_SIDE}.")]
        least, most = self.options.video_min_token_num, self.options.video_max_token_num
        message = f"VIDEO_MAX_TOKEN_NUM is {most}, but VIDEO_MIN_TOKEN_NUM keeps a pair of frames near {least} tokens."
        return [Remark("option-ignored", message)] if most < least else []

    def suggestions(self, code: str) -> list[dict[str, object]]:
        changes: dict[str, dict[str, object]] = {
            "option-ignored": {"video_min_token_num": self.options.video_max_token_num},
            "costly-image": {"image_max_token_num": 1024},
            "empty-reasoning": {"disable_ignore_empty_think": False},
        }
        return [changes[code]] if code in changes else []

    @property
    def least_frames(self) -> int:
        return min(self.options.fps_min_frames, self.options.fps_max_frames)

    @property
    def length_limit(self) -> int:
        return self.options.max_length or self.family.context

    def unmodelled(self, sample: Sample) -> str | None:
        if sample.style.has("objects") and not sample.objects:
            return "the trainer reads its `objects`, which only a stored or pasted row keeps"
        if sample.objects and sample.task is not Task.SUPERVISED:
            return "this recipe models `objects` only in supervised fine-tuning"
        return unmodelled_prompt(sample, self.options) or super().unmodelled(sample)

    def encode(self, sample: Sample) -> Encoding:
        if sample.task is Task.PROMPTS:
            told = self.for_task(sample.task)
            return encode_prompt(sample, told.options, told._encode)
        try:
            if sample.task in PREFERENCE_TASKS:
                return encode_preference(sample, self.for_task(sample.task)._encode)
            return self._with_objects(sample) if sample.objects else self._encode(sample)
        except Rejection as rejection:
            fate = self._fate(rejection, sample.task in PREFERENCE_TASKS)
            raise Rejection(fate, rejection.why, rejection.cause, rejection.encoding, rejection.turn) from None

    def _fate(self, rejection: Rejection, is_preference: bool) -> Fate:
        """Rows are swapped only where they are encoded during training."""
        lazy = self.options.lazy_tokenize and not self.options.packing
        if rejection.fate is Fate.UNREAD or (rejection.fate is Fate.STOPS and is_preference):
            return rejection.fate
        if self.options.strict and (lazy or rejection.cause != "over-length"):
            return Fate.STOPS
        return rejection.fate if lazy else Fate.SKIPPED

    def _with_objects(self, sample: Sample) -> Encoding:
        images = [self.opened(sample.media[index]) for index in sample.indices_of("image")]
        written = filled(sample, self.options, [image_size(each, self.options, self.family.cell) for each in images])
        encoding = self._encode(replace(written.sample, objects=""))
        encoding.marks = written.marks
        encoding.remarks += written.remarks
        return encoding

    def _encode(self, sample: Sample) -> Encoding:
        options = self.options
        writer = ContextWriter(sample, first_message(sample), options, self._blocks)
        strings = list(writer.strings(self.family.system if options.system is None else options.system))
        unplaced = writer.unplaced()
        images = [self._image(index, self.opened(sample.media[index]), unplaced) for index in writer.files["image"]]
        videos = [self._video(index, self.opened(sample.media[index]), unplaced) for index in writer.files["video"]]

        draft = Draft(self.vocabulary)
        weighed = []
        for weight, parts in strings:
            written = draft.write(parts)
            if weight > 0:
                weighed.append(written)
        fills = self._fills(sample, draft.tokens, "image", images) | self._fills(sample, draft.tokens, "video", videos)
        expanded = [index for index, each in fills.items() if each[0].media != NO_MEDIA]
        labelled = draft.without(self._with_closings(weighed, draft.tokens), {0, *expanded})

        encoding = draft.finish(fills, images + videos)
        encoding.trained = draft.placed(labelled)
        encoding.remarks = writer.remarks
        for visual in encoding.visuals:
            encoding.remarks += surprises(sample.media[visual.media], visual, options, self.family)
        if encoding.full_length > self.length_limit:
            self._cut(encoding)
        return encoding

    @cached_property
    def _blocks(self) -> dict[str, str]:
        return qwen_vl.BLOCKS | ({"video": qwen_vl.PADS["video"]} if self.family.writes_times else {})

    @cached_property
    def _closing(self) -> list[int]:
        return self.vocabulary.encode(f"{chatml.END}\n")

    def _image(self, index: int, image: Media, unplaced: Sequence[int]) -> Visual:
        size_of = unplaced_size if index in unplaced else image_size
        return qwen_vl.cell_visual(index, size_of(image, self.options, self.family.cell), self.family.cell)

    def _video(self, index: int, video: Media, unplaced: Sequence[int]) -> Visual:
        if index in unplaced:
            raise marker_lost(video)
        frames, cell = sampled_frames(no_folder(video, Fate.SWAPPED), self.options), self.family.cell
        return qwen_vl.cell_visual(index, frame_size(video, len(frames), self.options, cell), cell, frames)

    def _with_closings(self, weighed: Sequence[Stretch], tokens: list[int]) -> list[Stretch]:
        """Earlier answers' closings have no weight. They are found again wherever they follow a trained token."""
        size = len(self._closing)
        return merged([(start, end + size * (tokens[end : end + size] == self._closing)) for start, end in weighed])

    def _fills(self, sample: Sample, tokens: list[int], kind: str, visuals: Sequence[Visual]) -> dict[int, list[Fill]]:
        """Files go to placeholders in order, typed ones included."""
        pad = self.ids[qwen_vl.PADS[kind]]
        return {
            index: self._expansion(sample, visuals[number]) if number < len(visuals) else [Fill(pad, 1, NO_MEDIA)]
            for number, index in enumerate(index_of(tokens, pad))
        }

    def _expansion(self, sample: Sample, visual: Visual) -> list[Fill]:
        placeholders = partial(fill, visual, self.ids, self.family.cell)
        if visual.kind == "image" or not self.family.writes_times:
            return [placeholders()]
        start, end = Fill(self.ids[qwen_vl.VISION_START]), Fill(self.ids[qwen_vl.VISION_END])
        fills = [start]
        for pair, stamp in enumerate(
            qwen_vl.time_stamps(seconds(sample.media[visual.media], visual.frames, self.options))
        ):
            fills += [*map(Fill, self.vocabulary.encode(stamp)), start, placeholders(pair), end]
        return [*fills, end]

    def _cut(self, encoding: Encoding) -> None:
        """Every placeholder stays. The other tokens share the room that is left."""
        strategy, length = self.options.cutting, encoding.full_length
        if strategy == "delete":
            why = f"it has {length:,} tokens, and max_length is {self.length_limit:,}"
            raise Rejection(Fate.SWAPPED, why, "over-length", encoding)
        kept = [(run.start, run.stop) for run in encoding.runs]
        room = self.length_limit - total(kept)
        others = outside(kept, length)
        for start, stop in others if strategy == "right" else reversed(others):
            size = max(0, min(room, stop - start))
            kept.append((start, start + size) if strategy == "right" else (stop - size, stop))
            room -= size
        encoding.kept = merged(kept)
        first = encoding.kept[0][0]
        encoding.trained = overlap(encoding.trained, outside([(first, first + 1)], length))

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        return MsSwiftCollator(self.options, self.ids, samples, encodings).batch(
            self.options.packing_length or self.length_limit
        )

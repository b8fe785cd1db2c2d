"""Qwen2-VL in NeMo: its shard converter, then its task encoder."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from vlm_inspector.encoding import (
    Batch,
    Encoding,
    Fate,
    Rejection,
    Shift,
    Stretch,
    Visual,
)
from vlm_inspector.families import qwen_vl
from vlm_inspector.geometry.frames import evenly_spaced_in_float32, paired_frame_count
from vlm_inspector.geometry.smart_resize import MAX_RATIO, is_too_thin, smart_resize
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.draft import Draft, Fill, Part, content, find, media_block
from vlm_inspector.recipes.kit.dialect import LLAVA, Dialect
from vlm_inspector.recipes.kit.family import fill
from vlm_inspector.recipes.options import Length, Options, Pixels, option
from vlm_inspector.recipes.padding import loss_mask, padded_tensors
from vlm_inspector.sample import ASSISTANT, SYSTEM, USER, Media, MediaKind, Remark, Sample
from vlm_inspector.vocab import Vocabulary, numbered, qwen_vocabulary

PATCH, CELL = 14, 28
BATCH_IDS: dict[MediaKind, int] = {"image": -200, "video": -300}

# The converter's own limits, from qwen-vl-utils.
IMAGE_PIXELS = 3_136, 12_845_056
MIN_FRAME_PIXELS, MAX_FRAME_PIXELS, VIDEO_PIXELS = 100_352, 602_112, 90_316_800
FPS, MIN_FRAMES, MAX_FRAMES = 2.0, 4, 768

_split_at_markers = re.compile("<(image|video)>").split
_space_at_marker = re.compile(" <(?:image|video)>|<(?:image|video)> ").search


class Qwen2VlOptions(Options, frozen=True, kw_only=True):
    max_length: Annotated[Length, option("Longer rows are logged and kept", "max_padding_length")] = 4096
    max_pixels: Annotated[Pixels, option("The most pixels in an image or frame", budget=True)] = 1_003_520
    min_pixels: Annotated[Pixels, option("The fewest pixels in an image or frame")] = 3136
    pre_resize: Annotated[bool, option("Resize first as NeMo's shard converter does", None)] = True


class Qwen2Vl(Recipe[Qwen2VlOptions]):
    name = "qwen2-vl"
    model = "Qwen2-VL"
    trainer = "NeMo 2.7.3"
    options_type = Qwen2VlOptions
    control_tokens = qwen_vl.CONTROL_TOKENS
    bad_media_fate = Fate.STOPS
    dialect = Dialect(
        "what NeMo's shard converter reads: `conversations` of `from` and `value`",
        layouts=(LLAVA, "minicpm", "messages"),
        roles=("human", "gpt", SYSTEM, USER, ASSISTANT),
        keys=("conversations", "image", "images", "video", "videos"),
    )
    drops_alpha = False  # the converter puts the image on white
    box_frame = "thousandths"
    fixes: ClassVar = {
        "answer-unlabelled": "NeMo labels the first place where the answer's tokens and <|im_end|> occur. Strip the "
        "white space before the answer, and reword any earlier turn that ends with the same words."
    }

    @property
    def least_frames(self) -> int:
        return MIN_FRAMES

    def remarks(self) -> list[Remark]:
        options, habits = self.options, []
        if options.pre_resize:
            habits.append(
                "resizes each picture twice, in the converter and in the processor, which can add a row of cells"
            )
        if options.max_pixels == Qwen2VlOptions().max_pixels:
            habits.append(f"caps a picture at {options.max_pixels // CELL**2:,} tokens, the processor's default")
        return [Remark("resize-differs", f"NeMo {', and '.join(habits)}.")] if habits else []

    def default_vocabulary(self) -> Vocabulary:
        return qwen_vocabulary(numbered(chatml.FIRST_ADDED_ID, qwen_vl.QWEN2_VL_TOKENS))

    def encode(self, sample: Sample) -> Encoding:
        images = [self.image_visual(index, self.opened(sample.media[index])) for index in sample.indices_of("image")]
        videos = [self._video(index, self.opened(sample.media[index])) for index in sample.indices_of("video")]

        draft = Draft(self.vocabulary)
        draft.write(self._parts(sample))
        labelled = self._find_answers(sample, draft.tokens)
        fills = self._fills(draft, "image", images) | self._fills(draft, "video", videos)
        # The trainer marks ignored labels with the pad id, so a typed one loses its label.
        labelled = draft.without(labelled, [*fills, *draft.indices(self.ids[chatml.END_OF_TEXT])])

        encoding = draft.finish(fills, images + videos)
        encoding.trained = draft.placed(labelled)
        encoding.shift = Shift.LEFT
        encoding.remarks = _changes(sample)
        return encoding

    def image_visual(self, index: int, image: Media) -> Visual:
        return qwen_vl.cell_visual(index, self._resize(image, *IMAGE_PIXELS), CELL)

    def _video(self, index: int, video: Media) -> Visual:
        if video.converted:
            frames = [*range(video.frame_count), *[video.frame_count - 1] * (video.frame_count % 2)]
        elif count := paired_frame_count(video.frame_count, video.fps, FPS, MAX_FRAMES):
            frames = evenly_spaced_in_float32(video.frame_count, count)
        else:
            raise Rejection(Fate.STOPS, f"{video.name} has one frame, and the converter needs two", "video-too-short")
        size = self._resize(video, MIN_FRAME_PIXELS, min(MAX_FRAME_PIXELS, VIDEO_PIXELS / len(frames) * 2))
        return qwen_vl.cell_visual(index, size, CELL, frames)

    def _resize(self, media: Media, min_pixels: float, max_pixels: float) -> tuple[int, int]:
        size = media.width, media.height
        if self.options.pre_resize and not media.converted:
            _refuse_thin(media, size, Fate.STOPS)
            size = smart_resize(*size, CELL, min_pixels, max_pixels, at_least_one_cell=True)
        _refuse_thin(media, size, Fate.SKIPPED)
        return smart_resize(*size, CELL, self.options.min_pixels, self.options.max_pixels)

    def _parts(self, sample: Sample) -> list[Part]:
        # The trainer goes by the number of turns, not by the first one's role.
        first = len(sample.turns) % 2
        if first:
            parts = chatml.turn_parts(SYSTEM, [content(sample.turns[0].text, 0, sample.turns[0].role == ASSISTANT)], 0)
        else:
            parts = list(chatml.HELPFUL_TURN)
        for index, turn in enumerate(sample.turns[first:], first):
            if turn.role == USER and "<" not in turn.text:
                body = [content(turn.text.strip(" "), index)]
            elif turn.role == USER:
                body = [
                    media_block(qwen_vl.BLOCKS[piece], index) if number % 2 else content(piece.strip(" "), index)
                    for number, piece in enumerate(_split_at_markers(turn.text))
                ]
            else:
                body = [content(turn.text, index, turn.role == ASSISTANT)]
            parts += chatml.turn_parts(turn.role, body, index)
        return parts

    def _find_answers(self, sample: Sample, tokens: list[int]) -> list[Stretch]:
        """The trainer searches the row for each answer's tokens, and takes the first match wherever it lies."""
        found: list[Stretch] = []
        first = len(sample.turns) % 2
        for index, turn in enumerate(sample.turns[first:], first):
            if turn.role == ASSISTANT:
                pattern = self.vocabulary.encode(f"{turn.text}{chatml.END}\n")
                match = find(tokens, pattern, found[-1][1] if found else 0)
                if match is None or match[0] == 0:
                    why = f"the answer in turn {index + 1} has other tokens on its own than in the row, so is not found"
                    raise Rejection(Fate.SKIPPED, why, "answer-unlabelled", turn=index)
                found.append(match)
        return found

    def _fills(self, draft: Draft, kind: MediaKind, visuals: list[Visual]) -> dict[int, list[Fill]]:
        pad = self.ids[qwen_vl.PADS[kind]]
        indices = draft.indices(pad)
        if len(indices) != len(visuals):
            why = f"the row has {len(visuals)} {kind} file(s) and {len(indices)} {kind} placeholder(s)"
            raise Rejection(Fate.SKIPPED, why, "placeholder-mismatch")
        return {index: [fill(visual, self.ids, CELL)] for index, visual in zip(indices, visuals, strict=True)}

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        pad = self.ids[chatml.END_OF_TEXT]
        usual = padded_tensors(encodings, pad)
        rows, labels = usual["input_ids"], usual["labels"]
        pads = {kind: self.ids[qwen_vl.PADS[kind]] for kind in BATCH_IDS}
        renamed = {pad: 0} | {pads[kind]: token for kind, token in BATCH_IDS.items()}
        tensors: dict[str, Any] = {
            "input_ids": [[renamed.get(token, token) for token in row] for row in rows],
            "labels": labels,
            "loss_mask": loss_mask(labels),
        }
        for kind in BATCH_IDS:
            tensors[f"{kind}_input_mask"] = [[int(token == pads[kind]) for token in row] for row in rows]
        grids, pixels = qwen_vl.vision_tensors([visual for row in encodings for visual in row.visuals], PATCH)
        return Batch(tensors | grids, pixels)


def _changes(sample: Sample) -> list[Remark]:
    remarks = []
    turns = sample.turns
    if len(turns) % 2 and turns[0].role != SYSTEM:
        message = (
            f"The row has an odd number of turns, so the trainer makes the first ({turns[0].role}) the system prompt."
        )
        remarks.append(Remark("role-changed", message, 0))
    elif not len(turns) % 2 and turns[0].role == SYSTEM:
        message = "The row has an even number of turns, so the trainer puts its own system turn before the row's."
        remarks.append(Remark("role-changed", message, 0))
    for index, turn in enumerate(turns):
        if turn.role == USER and (" <" in turn.text or "> " in turn.text) and _space_at_marker(turn.text):
            return [
                *remarks,
                Remark("text-rewritten", f"The spaces beside a marker in turn {index + 1} are removed.", index),
            ]
    return remarks


def _refuse_thin(media: Media, size: tuple[int, int], fate: Fate) -> None:
    if is_too_thin(*size):
        why = f"{media.name} is {size[0]} × {size[1]}, more than {MAX_RATIO} times as long as wide"
        raise Rejection(fate, why, "extreme-aspect-ratio")

"""LLaVA-NeXT in NeMo."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from vlm_inspector.encoding import (
    ADDED_TURN,
    NO_MEDIA,
    Batch,
    Encoding,
    Fate,
    Intent,
    Patches,
    Rejection,
    Shift,
    Stretch,
    Visual,
)
from vlm_inspector.geometry.any_resolution import PATCH, PATCHES_ACROSS, PINPOINTS, SIDE, AnyResolution, any_resolution
from vlm_inspector.readback.processor import Processor
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.draft import Draft, Fill, Part, content, find, index_of, media_block, stop, template
from vlm_inspector.recipes.kit.dialect import llava_dialect
from vlm_inspector.recipes.options import Length, Options, option
from vlm_inspector.recipes.padding import loss_mask, padded, padded_tensors
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, USER, Remark, Sample
from vlm_inspector.vocab import Vocabulary, mistral_vocabulary

IMAGE_ID = -200
EOS = "</s>"
TYPED_PLACEHOLDER = "<placeholder>"  # the trainer's scratch name for an image token
OVERVIEW = Patches(0, PATCHES_ACROSS, PATCHES_ACROSS)
DEFAULT_SYSTEM = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed and polite answers to user's questions."
)

_split_at_markers = re.compile(f"({IMAGE_MARKER}|{TYPED_PLACEHOLDER})").split


class LlavaNextOptions(Options, frozen=True, kw_only=True):
    max_length: Annotated[Length, option("Longer rows are kept whole", "decoder_seq_length")] = 4096
    system_prompt: Annotated[str, option("Empty leaves it out", "conversation_template_config.system")] = DEFAULT_SYSTEM
    stop_string: Annotated[str, option("Used only to find the labels", "conversation_template_config.stop_string")] = (
        EOS
    )


class LlavaNext(Recipe[LlavaNextOptions]):
    name = "llava-next"
    model = "LLaVA-NeXT (Mistral 7B)"
    trainer = "NeMo 2.7.3"
    options_type = LlavaNextOptions
    control_tokens = ("<s>", EOS, IMAGE_MARKER, "<pad>")
    bad_media_fate = Fate.SKIPPED
    dialect = llava_dialect("image", layouts=("question-answer",))
    processor_settings = Processor(
        "LlavaNextProcessor",
        patch_size=PATCH,
        view_side=SIDE,
        image_grid_pinpoints=tuple((height, width) for width, height in PINPOINTS),
    )
    reserved_text = (TYPED_PLACEHOLDER,)
    fixes: ClassVar = {
        "answer-unlabelled": "NeMo does not find an answer that has white space at either end, or that starts with a "
        "digit, a CJK character or an emoji, and then labels no later answer. Strip it, and start it with a word."
    }

    def default_vocabulary(self) -> Vocabulary:
        return mistral_vocabulary({"<unk>": 0, "<s>": 1, EOS: 2, IMAGE_MARKER: 32000, "<pad>": 32001})

    def remarks(self) -> list[Remark]:
        message = (
            "NeMo divides pixels that are already between 0 and 1 by 255 again, so the model sees every image as "
            "nearly black."
        )
        wording = "NeMo writes Vicuna's USER and ASSISTANT, with no BOS, where the checkpoint expects <s>[INST]."
        return [Remark("pixels-rescaled-twice", message), Remark("template-differs", wording)]

    def encode(self, sample: Sample) -> Encoding:
        images = sample.indices_of("image")
        if len(images) != 1:
            raise Rejection(Fate.SKIPPED, f"the row has {len(images) or 'no'} images, and NeMo needs exactly one")
        image = self.opened(sample.media[images[0]])
        layout = any_resolution(image.width, image.height)

        parts = self._parts(sample, images[0])
        if (markers := sum(part.media == images[0] for part in parts)) > 1:
            raise Rejection(Fate.STOPS, f"the row has {markers} markers for one image", "placeholder-mismatch")
        draft = Draft(self.vocabulary)
        draft.write(parts)

        fills = {index: [Fill(IMAGE_ID, 1, NO_MEDIA)] for index in index_of(draft.tokens, self.ids[IMAGE_MARKER])}
        for index in fills:
            draft.tokens[index] = IMAGE_ID
        for span in draft.spans:
            if span.media is not None:
                fills[span.start] = [
                    Fill(IMAGE_ID, _count(patches), span.media, patches) for patches in (OVERVIEW, layout.unpadded)
                ]
        labelled = self._find_answers(sample, draft.tokens)

        encoding = draft.finish(fills, [_visual(images[0], layout)])
        encoding.trained = draft.placed(labelled)
        encoding.shift = Shift.LEFT_DROPPING_LAST
        return encoding

    def _parts(self, sample: Sample, image: int) -> list[Part]:
        def body(text: str, turn: int, trained: bool) -> list[Part]:
            return [
                media_block(IMAGE_MARKER, turn, image if piece == IMAGE_MARKER else None)
                if number % 2
                else content(piece, turn, trained)
                for number, piece in enumerate(_split_at_markers(text))
            ]

        parts = []
        if self.options.system_prompt:
            parts += [*body(self.options.system_prompt.strip(), ADDED_TURN, False), template(" ", ADDED_TURN)]
        questions, answers = (
            [index for index, turn in enumerate(sample.turns) if turn.role == role] for role in (USER, ASSISTANT)
        )
        for question, answer in zip(questions, answers, strict=False):
            parts += [template("USER: ", question), *body(sample.turns[question].text.strip(), question, False)]
            # The space joins the answer's first word, or else stands alone.
            parts += [template(" ASSISTANT:", answer), template(" ", answer, Intent.EITHER)]
            parts += [*body(sample.turns[answer].text.strip(), answer, True), stop(EOS, answer)]
        return parts

    def _find_answers(self, sample: Sample, tokens: list[int]) -> list[Stretch]:
        """The trainer searches for each unstripped answer, and gives up on all the rest at the first miss."""
        found: list[Stretch] = []
        for turn in sample.turns:
            if turn.role == ASSISTANT:
                pattern = self.vocabulary.encode(f" {turn.text}{self.options.stop_string}")
                if pattern and self.vocabulary.piece(pattern[0]) == b" ":
                    del pattern[0]
                match = find(tokens, pattern, found[-1][1] if found else 0)
                if match is None:
                    break
                found.append(match)
        return found

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        usual = padded_tensors(encodings, 0)
        images = [sample.media[row.visuals[0].media] for sample, row in zip(samples, encodings, strict=True)]
        views = [encoding.visuals[0].views for encoding in encodings]
        tensors: dict[str, Any] = {
            "tokens": usual["input_ids"],
            "labels": padded([encoding.labels() for encoding in encodings], 0),
            "loss_mask": loss_mask(usual["labels"]),
            "attention_mask": usual["attention_mask"],
            "position_ids": [list(range(len(row))) for row in usual["input_ids"]],
            "num_media_tiles": views,
            "image_sizes": [[image.height, image.width] for image in images],
        }
        return Batch(tensors, {"media": [(sum(views), 3, SIDE, SIDE)]}, ids_name="tokens")


def _count(patches: Patches) -> int:
    return (patches.columns + patches.newline) * patches.rows


def _visual(media: int, layout: AnyResolution) -> Visual:
    columns, rows = layout.unpadded.columns, layout.unpadded.rows
    arithmetic = f"{_count(OVERVIEW)} overview + {columns} × {rows} patches + {rows} newlines"
    return Visual(media, layout.grids, _count(OVERVIEW) + _count(layout.unpadded_by_model), arithmetic)

"""InternVL2 in XTuner. This is not OpenGVLab's own trainer."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import isqrt
from typing import Annotated

from msgspec import Meta

from vlm_inspector.encoding import ADDED_TURN, NO_MEDIA, Batch, Encoding, Fate, Patches, Rejection, Visual
from vlm_inspector.geometry.tiles import describe_tiles, tile_grids
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.draft import Draft, Fill, Part, content, index_of, media_block, stop, stripped, template
from vlm_inspector.recipes.kit.dialect import llava_dialect
from vlm_inspector.recipes.options import Length, Options, Side, Tiles, option
from vlm_inspector.recipes.padding import padded, padded_tensors
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, SYSTEM, USER, Media, Remark, Sample
from vlm_inspector.vocab import Vocabulary, numbered, qwen_vocabulary

PATCH = 14
CONTEXT = "<IMG_CONTEXT>"
IMAGE_TOKENS = ("<img>", "</img>", CONTEXT)
DEFAULT_SYSTEM = (
    "你是由上海人工智能实验室联合商汤科技开发的书生多模态大模型，英文名叫InternVL, 是一个有用无害的人工智能助手。"
)
TEMPLATE_NOTE = (
    f"XTuner puts a newline after the {chatml.END} of system and user turns and none after an answer's; "
    "the checkpoint's chat template puts none at all."
)
CHECKPOINT_NOTE = (
    "XTuner's dataset accepts only InternLM2 and Phi-3 language models. For InternVL2-1B, add Qwen2ForCausalLM to that "
    "check, with the qwen_chat template and a system prompt."
)


class InternVlOptions(Options, frozen=True, kw_only=True):
    max_length: Annotated[Length, option("Longer rows are cut")] = 8192
    max_dynamic_patch: Annotated[Tiles, option("The most tiles for an image", budget=True)] = 12
    min_dynamic_patch: Annotated[Tiles, option("The fewest tiles for an image")] = 1
    use_thumbnail: Annotated[bool, option("Add the whole image after several tiles")] = True
    image_size: Annotated[Side, option("The side of a tile", "force_image_size")] = 448
    downsample_ratio: Annotated[float, Meta(ge=0.05, le=1), option("Tokens across a tile, for each patch")] = 0.5
    system: Annotated[str, option("The system prompt", "_system")] = DEFAULT_SYSTEM
    pad_index: Annotated[int, Meta(ge=0, le=1 << 24), option("The id that pads a batch")] = 0
    sequence_parallel_size: Annotated[int, Meta(ge=1, le=1024), option("The ranks that share each row")] = 1
    use_varlen_attn: Annotated[bool, option("Collate for variable-length attention")] = False


class InternVl(Recipe[InternVlOptions]):
    name = "internvl"
    model = "InternVL2-1B"
    feeds_dummy_image = True
    trainer = "XTuner 0.2.0"
    options_type = InternVlOptions
    control_tokens = (chatml.END_OF_TEXT, chatml.START, chatml.END, *IMAGE_TOKENS)
    dialect = llava_dialect("image")
    box_frame = "thousandths"
    pools_features = True

    def default_vocabulary(self) -> Vocabulary:
        grounding = ("<quad>", "</quad>", "<ref>", "</ref>", "<box>", "</box>")
        return qwen_vocabulary(numbered(chatml.FIRST_ADDED_ID, (*self.control_tokens, *grounding)))

    def remarks(self) -> list[Remark]:
        habits = [Remark("template-differs", TEMPLATE_NOTE), Remark("trainer-needs-patch", CHECKPOINT_NOTE)]
        if not self.options.use_varlen_attn:
            return habits
        message = (
            "With use_varlen_attn XTuner's collator refuses pixels, and the dataset gives every row pixels, so the run "
            "always fails. Shown is the repair: one text-only row, its blank tile removed, through XTuner's Packer."
        )
        return [Remark("trainer-cannot-run", message), *habits]

    def encode(self, sample: Sample) -> Encoding:
        visuals = self._visuals(sample)
        if strange := next((turn.role for turn in sample.turns if turn.role not in (USER, ASSISTANT)), None):
            cause = None if strange == SYSTEM else "unknown-role"
            raise Rejection(Fate.STOPS, f"the row has a turn with the role {strange!r}", cause)

        draft = Draft(self.vocabulary)
        replies = []
        opening = chatml.turn_parts(SYSTEM, [content(self.options.system, ADDED_TURN)], ADDED_TURN)
        for question, first_turn, answer_turn in self._pairs(sample, visuals):
            user = chatml.turn_parts(USER, question, first_turn)
            draft.write([*opening, *user, chatml.header(ASSISTANT, answer_turn)])
            answer = content(sample.turns[answer_turn].text.strip(), answer_turn, trained=True)
            replies.append(draft.write([answer, stop(chatml.END, answer_turn)]))
            opening = []

        context = self.ids[CONTEXT]
        fills = {index: [Fill(context, 1, NO_MEDIA)] for index in index_of(draft.tokens, context)}
        # A block is <img>, the placeholder, </img>. Any other placeholder was typed.
        fills |= {span.start + 1: self._fills(visuals[0]) for span in draft.spans if span.media is not None}
        encoding = draft.finish(fills, visuals)
        encoding.trained = draft.placed(replies)
        encoding.cut_at(self.options.max_length)
        return encoding

    def _visuals(self, sample: Sample) -> list[Visual]:
        images = sample.indices_of("image")
        if len(images) > 1:
            raise Rejection(Fate.STOPS, f"the row has {len(images)} images, and XTuner takes one")
        return [self.image_visual(index, self.opened(sample.media[index])) for index in images]

    def image_visual(self, index: int, image: Media) -> Visual:
        options = self.options
        limits = options.min_dynamic_patch, options.max_dynamic_patch
        grids = tile_grids(image.width, image.height, *limits, options.image_size, options.use_thumbnail)
        features = sum(grid.views for grid in grids) * self._tokens_per_view
        return Visual(index, grids, features, f"{describe_tiles(grids)} × {self._tokens_per_view}")

    @cached_property
    def _tokens_per_view(self) -> int:
        return int((self.options.image_size // PATCH) ** 2 * self.options.downsample_ratio**2)

    def _fills(self, visual: Visual) -> list[Fill]:
        count = self._tokens_per_view
        side = isqrt(count)
        shape = (side, side) if side * side == count else (count, 1)
        return [
            Fill(
                self.ids[CONTEXT], grid.views * count, visual.media, Patches(number, *shape, 0, pooled=shape[0] > side)
            )
            for number, grid in enumerate(visual.grids)
        ]

    def _pairs(self, sample: Sample, visuals: list[Visual]) -> Iterator[tuple[list[Part], int, int]]:
        """Each answer's turn, after the questions since the last answer and the turn where they start."""
        question: list[Part] = []
        first_turn = None
        started = False
        for index, turn in enumerate(sample.turns):
            if turn.role == USER:
                started = True
                first_turn = index if first_turn is None else first_turn
                text = content(turn.text.replace(IMAGE_MARKER, "").strip(), index)
                if visuals and IMAGE_MARKER in turn.text:
                    block = media_block(f"<img>{CONTEXT}</img>", index, visuals[0].media)
                    question += stripped([block, template("\n", index), text])
                else:
                    question.append(text)
            elif started:
                yield question, index if first_turn is None else first_turn, index
                question, first_turn = [], None

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        ranks = self.options.sequence_parallel_size
        if self.options.use_varlen_attn:
            return self._collate_varlen(encodings)
        tensors = padded_tensors(encodings, self.options.pad_index, multiple=ranks)
        positions = list(range(max(encoding.length for encoding in encodings)))
        tensors["position_ids"] = padded([positions] * len(encodings), 0, len(tensors["input_ids"][0]))
        side = self.options.image_size
        # A row without an image gets one blank tile.
        shapes = [(sum(visual.views for visual in encoding.visuals) or 1, 3, side, side) for encoding in encodings]
        pixels: list[tuple[int, ...]] = [(len(shapes), *shapes[0])] if len(set(shapes)) == 1 else [*shapes]
        return Batch(tensors, {"pixel_values": pixels}, sequence_parallel_size=ranks)

    def _collate_varlen(self, encodings: Sequence[Encoding]) -> Batch:
        encoding, ranks = encodings[0], self.options.sequence_parallel_size
        if len(encodings) > 1:
            raise Rejection(Fate.STOPS, f"use_varlen_attn takes one row a batch, not {len(encodings)}")
        if encoding.visuals:
            raise Rejection(Fate.STOPS, "use_varlen_attn refuses a row with an image")
        if encoding.length % ranks:
            raise Rejection(Fate.STOPS, f"{encoding.length:,} tokens do not divide among {ranks} ranks")
        tensors = {
            "input_ids": [encoding.input_ids()],
            "labels": [encoding.labels()],
            "position_ids": [list(range(encoding.length))],
            "cumulative_len": [[0, encoding.length]],
            "max_seqlen": encoding.length,
        }
        return Batch(tensors, sequence_parallel_size=ranks)

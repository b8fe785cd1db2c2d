"""MiniCPM-V's own finetune script. Its three language models differ in template and in how answers are found."""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from vlm_inspector.encoding import Batch, Encoding, Fate, Rejection, Shift, Stretch, Visual, merged
from vlm_inspector.errors import InspectorError
from vlm_inspector.geometry.frames import one_a_second
from vlm_inspector.geometry.slices import PATCH, slice_grids
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.draft import Draft, Part, index_of, stop, stripped, template
from vlm_inspector.recipes.kit.dialect import Dialect
from vlm_inspector.recipes.minicpm.markers import UNKNOWN, Placeholders, opened_media
from vlm_inspector.recipes.options import Frames, Length, Options, Side, Tiles, option
from vlm_inspector.recipes.padding import padded, padded_tensors
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, SYSTEM, USER, Media, Remark, Sample
from vlm_inspector.style import Form
from vlm_inspector.vocab import Vocabulary, llama3_vocabulary, numbered, qwen_vocabulary

MAX_FRAMES = 64
TAGS = tuple(tag for name in ("image", "ref", "box", "quad", "point", "slice") for tag in (f"<{name}>", f"</{name}>"))
MEDIA_TOKENS = (UNKNOWN, "<image>", "</image>", "<slice>", "</slice>")
BEGIN, HEADER_START, HEADER_END, END_OF_TURN = (
    f"<|{name}|>" for name in ("begin_of_text", "start_header_id", "end_header_id", "eot_id")
)

QueryNum = Annotated[int, Meta(ge=1, le=4096), option("Tokens for each view")]
BatchVision = Annotated[bool, option("Send views as patches, with tgt_sizes", "batch_vision_input")]


class MiniCpmOptions(Options, frozen=True, kw_only=True):
    max_length: Annotated[Length, option("Longer rows are cut", "model_max_length")] = 2048
    max_slice_nums: Annotated[Tiles, option("The most slices for an image or frame", budget=True)] = 9
    max_num_frames: Annotated[Frames, option("The most frames for a video; never above 64", budget=True)] = 1
    video_max_slice_nums: Annotated[Tiles, option("The trainer ignores it")] = 2
    scale_resolution: Annotated[Side, option("A view has about this side")] = 448
    query_num: QueryNum = 64
    batch_vision: BatchVision = True


class Llama3Options(MiniCpmOptions, frozen=True, kw_only=True):
    query_num: QueryNum = 96


class V2Options(MiniCpmOptions, frozen=True, kw_only=True):
    batch_vision: BatchVision = False


class MiniCpm(Recipe[MiniCpmOptions]):
    trainer = "MiniCPM-V finetune c5e82b1"
    end_token: ClassVar[str]
    slices_have_own_tags: ClassVar[bool] = False
    dialect = Dialect(
        "MiniCPM-V's layout: `conversations` of `role` and `content`",
        layouts=("minicpm",),
        roles=(USER, ASSISTANT, SYSTEM),
        keys=("conversations", "image", "video"),
        forms=(Form.TYPED_MARKERS, Form.NAMED_MARKERS),
    )
    adds_missing_markers = True
    box_frame = "thousandths"

    def remarks(self) -> list[Remark]:
        if self.options.video_max_slice_nums == MiniCpmOptions().video_max_slice_nums:
            return []
        return [Remark("option-ignored", "video_max_slice_nums has no effect: frames are sliced by max_slice_nums.")]

    def suggestions(self, code: str) -> list[dict[str, object]]:
        return [{"max_num_frames": frames} for frames in (16, 8, 4) if code == "video-undersampled"]

    @abstractmethod
    def write_turns(self, draft: Draft, sample: Sample, bodies: list[list[Part]]) -> list[Stretch]:
        """Write the chat; give the answers' indices if the trainer notes them on the way."""

    def find_answers(self, draft: Draft) -> list[Stretch]:
        """The answers' positions, if the trainer searches the finished row for them."""
        return []

    def encode(self, sample: Sample) -> Encoding:
        opened = opened_media(sample)
        if not opened:
            raise Rejection(Fate.SWAPPED, "the row has no image or video")
        visuals = [self._visual(index, self.opened(sample.media[index])) for index in opened]
        if len(sample.turns) < 2:
            raise Rejection(Fate.SWAPPED, "the row has fewer than two turns", "role-order")
        if sample.turns[0].role != USER:
            cause = {SYSTEM: None, ASSISTANT: "role-order"}.get(sample.turns[0].role, "unknown-role")
            raise Rejection(Fate.SWAPPED, f"the first turn's role is {sample.turns[0].role!r}, not user", cause, turn=0)

        placeholders = Placeholders(sample, visuals, self.slices_have_own_tags)
        draft = Draft(self.vocabulary)
        noted = self.write_turns(draft, sample, placeholders.turn_bodies())
        encoding = draft.finish(placeholders.fills(draft, self.ids[UNKNOWN], self.options.query_num), visuals)
        encoding.cut_at(self.options.max_length)
        self._label(encoding, draft.placed(noted) or self.find_answers(draft))

        if not encoding.trained or encoding.trained[0][0] >= encoding.length:
            raise Rejection(Fate.SWAPPED, "no answer token is left to train on", "no-labels", encoding)
        starts, ends = self._bounds(encoding)
        if len(starts) != len(ends):
            why = f"the image and slice tags do not pair up ({len(starts)} open, {len(ends)} close)"
            raise self._unpaired(sample, encoding, why)
        return encoding

    def _unpaired(self, sample: Sample, encoding: Encoding, why: str) -> Rejection:
        starts, ends = self._bounds(replace(encoding, kept=[(0, encoding.full_length)]))
        if len(starts) == len(ends):
            return Rejection(Fate.SWAPPED, f"the cut falls inside an image, so {why}", "truncated-media", encoding)
        for index, turn in enumerate(sample.turns):
            if index and turn.role == USER and IMAGE_MARKER in turn.text and len(encoding.visuals) == 1:
                why = f"a lone image always goes in turn 1, so the marker in turn {index + 1} is one too many"
                return Rejection(Fate.SWAPPED, why, "placeholder-mismatch", encoding, index)
        return Rejection(Fate.SWAPPED, why, "special-token-in-text", encoding)

    def image_visual(self, index: int, image: Media) -> Visual:
        return self._visual(index, image)

    def _visual(self, index: int, media: Media) -> Visual:
        options = self.options
        grids = slice_grids(media.width, media.height, options.max_slice_nums, options.scale_resolution)
        views = f"(overview + {grids[1].columns} × {grids[1].rows} slices)" if len(grids) > 1 else "overview"
        visual = Visual(index, grids, 0, f"{views} × {options.query_num}")
        if media.kind == "video":
            if round(media.fps) == 0:
                raise Rejection(Fate.SWAPPED, f"the frame rate of {media.name} rounds to 0")
            visual.kind = media.kind
            visual.frames = one_a_second(media.frame_count, media.fps, min(options.max_num_frames, MAX_FRAMES))
            visual.arithmetic = f"{visual.pictures} frame{'s' * (visual.pictures > 1)} × {visual.arithmetic}"
        visual.features = visual.views * options.query_num
        return visual

    def _label(self, encoding: Encoding, answers: list[Stretch]) -> None:
        """Whatever follows an answer, the trainer asks for the end token in its place."""
        encoding.shift = Shift.LEFT
        encoding.retargets = {end: self.ids[self.end_token] for _, end in answers if end < encoding.full_length}
        encoding.trained = merged([(start, min(end + 1, encoding.full_length)) for start, end in answers])

    def _bounds(self, encoding: Encoding) -> tuple[list[int], list[int]]:
        names = ("image", "slice") if self.slices_have_own_tags else ("image",)

        def positions(tags: list[str]) -> list[int]:
            found = sorted(index for tag in tags for index in index_of(encoding.tokens, self.ids[tag]))
            return [position for position in encoding.positions(found) if position < length]

        length = encoding.length
        return positions([f"<{name}>" for name in names]), positions([f"</{name}>" for name in names])

    def _through_end_token(self, draft: Draft, starts: list[int]) -> list[Stretch]:
        """From each start through the first end token strictly after it."""
        ends = [draft.position(index) for index in draft.indices(self.ids[self.end_token])]
        return merged([(start, ends[at] + 1) for start in starts if (at := bisect_right(ends, start)) < len(ends)])

    def _role_words(self, draft: Draft) -> list[int]:
        word = self.vocabulary.single_id(ASSISTANT)
        return [] if word is None else list(index_of(draft.tokens, word))

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        tensors: dict[str, Any] = padded_tensors(encodings, 0)
        tensors["position_ids"] = padded([list(range(encoding.length)) for encoding in encodings], 0)
        tensors["image_bound"] = [
            [[start + 1, end] for start, end in zip(*self._bounds(encoding), strict=True)] for encoding in encodings
        ]
        sizes = [[size for picture in encoding.view_sizes() for size in picture] for encoding in encodings]
        as_patches = self.options.batch_vision
        tensors["tgt_sizes"] = [[[h // PATCH, w // PATCH] for w, h in row if as_patches] for row in sizes]
        pixels: list[tuple[int, ...]] = [
            (3, PATCH, w * h // PATCH) if as_patches else (3, h, w) for row in sizes for w, h in row
        ]
        return Batch(tensors, {"pixel_values": pixels})


class MiniCpmV(MiniCpm):
    name = "minicpm-v"
    model = "MiniCPM-V 2.6"
    options_type = MiniCpmOptions
    video_decoder = "decord"
    control_tokens = (chatml.END_OF_TEXT, chatml.START, chatml.END, *MEDIA_TOKENS)
    end_token = chatml.END
    slices_have_own_tags = True

    def default_vocabulary(self) -> Vocabulary:
        chat = (chatml.END_OF_TEXT, chatml.START, chatml.END)
        added = (*chat, *TAGS, "<image_id>", "</image_id>", *_reserved(0, 5))
        return qwen_vocabulary({UNKNOWN: 128244} | numbered(chatml.FIRST_ADDED_ID, added))

    def remarks(self) -> list[Remark]:
        return [
            *super().remarks(),
            Remark("template-labelled", "The newline after each answer's role header is trained."),
            Remark(
                "label-differs-from-token", f"{chatml.END} is a target twice: again in place of the newline after it."
            ),
            Remark("template-differs", "No <image_id> is written, though the checkpoint's processor writes one."),
        ]

    def write_turns(self, draft: Draft, sample: Sample, bodies: list[list[Part]]) -> list[Stretch]:
        _refuse_other_roles(sample)
        if all(turn.role != ASSISTANT for turn in sample.turns):
            raise Rejection(Fate.SWAPPED, "the row has no answer", "role-order")
        parts = list(chatml.HELPFUL_TURN)
        for index, turn in enumerate(sample.turns):
            parts += chatml.turn_parts(turn.role, bodies[index], index)
        draft.write(parts)
        return []

    def find_answers(self, draft: Draft) -> list[Stretch]:
        start = self.ids[chatml.START]
        headers = [index for index in self._role_words(draft) if draft.tokens[index - 1] == start]
        return self._through_end_token(draft, [draft.position(index) + 1 for index in headers])


class MiniCpmLlama3V(MiniCpm):
    name = "minicpm-llama3-v"
    model = "MiniCPM-Llama3-V 2.5"
    options_type = Llama3Options
    control_tokens = (BEGIN, "<|end_of_text|>", HEADER_START, HEADER_END, END_OF_TURN, *MEDIA_TOKENS)
    end_token = END_OF_TURN

    def default_vocabulary(self) -> Vocabulary:
        chat = (BEGIN, "<|end_of_text|>", UNKNOWN, *_reserved(1, 3), HEADER_START, HEADER_END, *_reserved(4, 4))
        # "!" is the pad token, so it too is matched before BPE runs.
        return llama3_vocabulary({"!": 0} | numbered(128000, (*chat, END_OF_TURN, *TAGS, *_reserved(17, 250))))

    def remarks(self) -> list[Remark]:
        message = 'The pad token is "!", so each one in the text is a token of its own, id 0, and never merges.'
        return [*super().remarks(), Remark("template-differs", message)]

    def write_turns(self, draft: Draft, sample: Sample, bodies: list[list[Part]]) -> list[Stretch]:
        parts = [template(BEGIN, 0)]
        for index, turn in enumerate(sample.turns):
            end = stop(END_OF_TURN, index) if turn.role == ASSISTANT else template(END_OF_TURN, index)
            parts += [template(f"{HEADER_START}{turn.role}{HEADER_END}\n\n", index), *stripped(bodies[index]), end]
        draft.write(parts)
        return []

    def find_answers(self, draft: Draft) -> list[Stretch]:
        starts, ends = (
            [draft.position(index) for index in draft.indices(self.ids[token])] for token in (HEADER_START, HEADER_END)
        )
        if len(starts) != len(ends):
            why = f"{len(starts)} role headers open and {len(ends)} close"
            raise Rejection(Fate.SWAPPED, why, "special-token-in-text")
        middles = {(start + end) / 2 for start, end in zip(starts, ends, strict=True)}
        words = [draft.position(index) for index in self._role_words(draft)]
        return self._through_end_token(draft, [position + 3 for position in words if position in middles])


class MiniCpmV2(MiniCpm):
    name = "minicpm-v-2"
    model = "MiniCPM-V 2.0"
    options_type = V2Options
    control_tokens = ("<s>", "</s>", *MEDIA_TOKENS)
    end_token = "</s>"

    def default_vocabulary(self) -> Vocabulary:
        raise InspectorError(
            "minicpm-v-2 has no built-in tokenizer. Set the option `tokenizer` to the checkpoint's Hub id or folder, "
            "such as openbmb/MiniCPM-V-2."
        )

    def remarks(self) -> list[Remark]:
        message = (
            "With llm_type minicpm every row fails: the length check in conversation_to_ids reads `input_ids.shape` "
            "of a list. Shown is what the trainer gives once it reads `ids.shape`."
        )
        return [Remark("trainer-cannot-run", message), *super().remarks()]

    def write_turns(self, draft: Draft, sample: Sample, bodies: list[list[Part]]) -> list[Stretch]:
        _refuse_other_roles(sample)
        answers = []
        for index, turn in enumerate(sample.turns):
            is_answer = turn.role == ASSISTANT
            draft.write([template("<AI>" if is_answer else "<用户>", index)])
            ending = [(stop if is_answer else template)(self.end_token, index)] * (index == len(sample.turns) - 1)
            start, end = draft.write([*bodies[index], *ending])
            if start == end:
                raise Rejection(
                    Fate.SWAPPED, f"turn {index + 1} is empty", "empty-answer" if is_answer else None, turn=index
                )
            if is_answer:
                answers.append((start, end))
        return answers


def _refuse_other_roles(sample: Sample) -> None:
    for index, turn in enumerate(sample.turns):
        if turn.role not in (USER, ASSISTANT):
            cause = "role-order" if turn.role == SYSTEM else "unknown-role"
            raise Rejection(Fate.SWAPPED, f"turn {index + 1} has the role {turn.role!r}", cause, turn=index)


def _reserved(first: int, last: int) -> list[str]:
    return [f"<|reserved_special_token_{number}|>" for number in range(first, last + 1)]

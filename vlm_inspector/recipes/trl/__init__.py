"""TRL's SFT, DPO, KTO and GRPO trainers, with any transformers processor."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Annotated, Any, Literal

from msgspec import Meta

from vlm_inspector.encoding import Batch, Encoding, Fate, Intent, Kind, Rejection, Stretch, outside, overlap
from vlm_inspector.grounding.frames import BoxFrame
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.kit.dialect import Dialect
from vlm_inspector.recipes.kit.pairs import PREFERENCE_TASKS
from vlm_inspector.recipes.kit.prompts import CompletionLength, as_rollout
from vlm_inspector.recipes.kit.tasks import TASK
from vlm_inspector.recipes.options import Length, Options, option
from vlm_inspector.recipes.padding import padded_tensors
from vlm_inspector.recipes.trl.answer_spans import TAGGED, Tagging, rewritten_template, tagging_of
from vlm_inspector.recipes.trl.checkpoint import Checkpoint, load_checkpoint
from vlm_inspector.recipes.trl.completions import prompt_text
from vlm_inspector.recipes.trl.dry_run import Size
from vlm_inspector.recipes.trl.marks import shared
from vlm_inspector.recipes.trl.messages import ROLES, Message, message, messages_of
from vlm_inspector.recipes.trl.pairs import encode_preference, unmodelled_preference, with_preference
from vlm_inspector.recipes.trl.prompts import prompt_of, unmodelled_prompt, with_prompts
from vlm_inspector.recipes.trl.row import RowBuilder
from vlm_inspector.recipes.trl.template import ChatTemplate
from vlm_inspector.sample import ASSISTANT, USER, Remark, Sample, Task
from vlm_inspector.style import Form
from vlm_inspector.vocab import Vocabulary

SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations
BOX_FRAMES: dict[str, BoxFrame] = {
    "InternVLProcessor": "thousandths",
    "Qwen2VLProcessor": "thousandths",
    "Qwen2_5_VLProcessor": "resized",
    "Qwen3VLProcessor": "thousandths",
}
IMAGES = '`images`, with no marker or a part {"type": "image"} for each'
# TRL takes the format from the columns, so rows in the other one are not what the option shows.
DIALECTS = {
    name: Dialect(
        described,
        (layout,),
        ROLES,
        ("messages", "image", "images"),
        (Form.PARTS, Form.PROMPT_AS_TURNS, Form.INLINE_MEDIA),
        template_keys=("tools", "chat_template_kwargs"),
    )
    for name, layout, described in (
        ("messages", "messages", f"`messages` and {IMAGES}; for prompt and completion columns, set dataset_format"),
        ("prompt_completion", "prompt-completion", f"`prompt`, `completion` and {IMAGES}, or change dataset_format"),
    )
}
TRAINS_EVERYTHING = (
    Remark("prompt-labelled", "TRL trains on every question and system prompt."),
    Remark("media-labelled", "TRL trains on every image token, and those far outnumber the answer's."),
    Remark("template-labelled", "TRL trains on the chat template's own text, such as role headers."),
)


class TrlOptions(Options, frozen=True, kw_only=True):
    model: Annotated[str | None, option("The Hub id or folder whose processor is loaded", checkpoint=True)] = None
    task: Annotated[Literal["sft", "preference", "kto", "rl"] | None, TASK] = None
    max_length: Annotated[Length | None, option("Longer rows are cut; null keeps them whole")] = 1024
    dataset_format: Annotated[Literal["messages", "prompt_completion"], option("The dataset's columns", None)] = (
        "messages"
    )
    assistant_only_loss: Annotated[
        bool, option("Train only on the answers, in the messages format; needs TRL 1.15")
    ] = False
    completion_only_loss: Annotated[
        bool | None, option("Train only on the completion; null means true for prompt_completion")
    ] = None
    pad_to_multiple_of: Annotated[
        Annotated[int, Meta(ge=1, le=1 << 16)] | None, option("Round a batch's width up to a multiple of this")
    ] = None
    max_completion_length: CompletionLength = 512


class Trl(Recipe[TrlOptions]):
    name = "trl"
    model = "Any model with a transformers processor"
    trainer = "TRL 1.21.0"
    options_type = TrlOptions
    bad_media_fate = Fate.STOPS
    adds_missing_markers = True
    applies_exif = True  # the `datasets` library does, as it decodes an image

    def __init__(self, options: TrlOptions) -> None:
        super().__init__(options)
        self.dialect = with_prompts(with_preference(DIALECTS[options.dataset_format]))

    @cached_property
    def checkpoint(self) -> Checkpoint:
        return load_checkpoint(self.options.model, self.options.tokenizer)

    @property
    def model_title(self) -> str:
        return PurePath(self.options.model).name if self.options.model else self.model

    @property
    def control_tokens(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.checkpoint.control_tokens

    @property
    def reserved_text(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.checkpoint.foreign_tokens

    @property
    def box_frame(self) -> BoxFrame | None:  # type: ignore[override]
        return BOX_FRAMES.get(type(self.checkpoint.processor).__name__)

    @property
    def drops_alpha(self) -> bool:  # type: ignore[override]
        return self.checkpoint.images.drops_alpha

    @property
    def length_limit(self) -> int | None:
        return None if self.options.task == "rl" else self.options.max_length

    def default_vocabulary(self) -> Vocabulary:
        return self.checkpoint.vocabulary

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.default_vocabulary()  # transformers loads the option `tokenizer` too

    @property
    def _is_messages(self) -> bool:
        return self.options.dataset_format == "messages"

    @property
    def _trains_everything(self) -> bool:
        if self._is_messages:
            return not self.options.assistant_only_loss
        return self.options.completion_only_loss is False

    @property
    def can_train_answers_only(self) -> bool:
        return tagging_of(self.checkpoint.template.source) not in (Tagging.NONE, Tagging.REWRITTEN)

    @cached_property
    def _tagging(self) -> Tagging | None:
        return tagging_of(self.checkpoint.template.source) if self.options.assistant_only_loss else None

    @cached_property
    def _template(self) -> ChatTemplate:
        if self._tagging is not Tagging.REWRITTEN:
            return self.checkpoint.template
        name, processor = str(self.options.model), self.checkpoint.processor
        return ChatTemplate(name, processor, rewritten_template(name, processor))

    @cached_property
    def _never_runs(self) -> str | None:
        """Why TRL raises on every row under these options."""
        options = self.options
        if not self._is_messages:
            return "assistant_only_loss needs dataset_format=messages" if options.assistant_only_loss else None
        if options.completion_only_loss:
            return "completion_only_loss needs dataset_format=prompt_completion"
        if self._tagging is Tagging.NONE:
            return "assistant_only_loss needs a chat template that TRL knows, or one with {% generation %} tags"
        if options.max_length and options.max_length % (options.pad_to_multiple_of or 1):
            return "max_length must be a multiple of pad_to_multiple_of"
        return None

    def unmodelled(self, sample: Sample) -> str | None:
        return unmodelled_preference(sample) or unmodelled_prompt(sample) or super().unmodelled(sample)

    def remarks(self) -> list[Remark]:
        if self.options.task in (*PREFERENCE_TASKS, Task.PROMPTS):
            return []
        if self._never_runs:
            return [Remark("trainer-cannot-run", f"TRL raises on every row: {self._never_runs}.")]
        remarks = list(TRAINS_EVERYTHING) if self._trains_everything else []
        if why := self._never_stops():
            remarks.append(Remark("stop-token-unlabelled", f"{why}, so the model does not learn to stop."))
        return remarks

    def version_needed(self, change: Mapping[str, object]) -> str | None:
        return "TRL 1.15 or later; earlier ones raise on it with images" if change.get("assistant_only_loss") else None

    def suggestions(self, code: str) -> list[dict[str, object]]:
        all_answers: dict[str, object] = {"assistant_only_loss": True}
        if not self._is_messages:
            all_answers |= {"dataset_format": "messages", "completion_only_loss": None}
        choices = [all_answers] if self.can_train_answers_only else []
        if code == "earlier-answers-ignored":
            return choices
        if not any(code == remark.code for remark in TRAINS_EVERYTHING):
            return []
        return (
            [*choices, {"dataset_format": "prompt_completion"}]
            if self._is_messages
            else [{"completion_only_loss": True}]
        )

    def _never_stops(self) -> str | None:
        if not (token := self._template.stop_token):
            return "The chat template ends an answer with no stop token"
        if self._tagging not in TAGGED:
            return None
        rendered = self._template.render([message(USER, "Hi"), message(ASSISTANT, "Hello")], tagged=True)
        if any(token in rendered.text[start:stop] for start, stop in rendered.marked):
            return None
        return f"The chat template's {{% generation %}} tags leave out {token}"

    def encode(self, sample: Sample) -> Encoding:
        if sample.task is Task.PROMPTS:
            return as_rollout(self.encode_prompt(prompt_of(sample)), self.options.max_completion_length)
        if sample.task in PREFERENCE_TASKS:
            return encode_preference(sample, self.checkpoint.template, self._row, self.options.max_length)
        if self._never_runs:
            raise Rejection(Fate.STOPS, self._never_runs, "trainer-cannot-run")
        messages = messages_of(sample)
        return self._as_messages(sample, messages) if self._is_messages else self._as_completion(sample, messages)

    def encode_prompt(self, sample: Sample) -> Encoding:
        """The row as a model is asked it: with the generation prompt, uncut, and without labels."""
        rendered = self.checkpoint.template.render(messages_of(sample), prompt=True)
        return self._row(sample).encode(rendered)

    def pixel_inputs(self, images: Sequence[Any]) -> dict[str, Any]:
        """The model's inputs for the PIL images of one row, other than those with a value for each token."""
        return self.checkpoint.images.tensors(images)

    def _sizes(self, sample: Sample) -> tuple[Size, ...]:
        images = [self.opened(media) for media in sample.media if media.kind == "image"]
        return tuple(
            (each.height, each.width) if each.orientation in SIDEWAYS else (each.width, each.height) for each in images
        )

    def _row(self, sample: Sample) -> RowBuilder:
        return RowBuilder(self.checkpoint, sample.indices_of("image"), self._sizes(sample))

    def _as_messages(self, sample: Sample, messages: list[Message]) -> Encoding:
        tagging, row = self._tagging, self._row(sample)
        rendered = self._template.render(messages, tagged=tagging in TAGGED)
        encoding = row.encode(rendered)
        if tagging is None:
            encoding.trained = [(0, encoding.full_length)]
        else:
            encoding.trained = row.touching(tagging.spans(rendered))
        self._truncate(encoding)
        return encoding

    def _truncate(self, encoding: Encoding) -> None:
        limit, length, images = self.options.max_length, encoding.full_length, self.checkpoint.images
        if limit is None or length <= limit:
            return
        side = self.checkpoint.tokenizer.truncation_side
        encoding.kept = [(length - limit, length) if side == "left" else (0, limit)]
        guarded: list[Stretch] = []
        if images.guards_wrappers:
            guarded = [(span.start, span.stop) for span in encoding.spans if span.kind is Kind.MEDIA]
        elif images.guards_placeholders:
            guarded = [(run.start, run.stop) for run in encoding.runs]
        if overlap(guarded, outside(encoding.kept, length)):
            why = f"the row has {length:,} tokens, and cutting it to {limit:,} from the {side} reaches an image"
            raise Rejection(Fate.STOPS, why, "truncated-media", encoding)

    def _as_completion(self, sample: Sample, messages: list[Message]) -> Encoding:
        prompt = messages[:-1]
        asked = prompt_text(self.checkpoint.template, messages)
        template, row = self.checkpoint.template, self._row(sample)
        earlier = [turn for turn, each in enumerate(prompt) if each["role"] == ASSISTANT]
        rendered = template.render(messages)
        encoding = row.encode(rendered, split=len(shared(asked, rendered.text)))
        if earlier and not self._trains_everything:
            why = "With prompt_completion TRL trains only on the last answer; the earlier ones are part of the prompt."
            encoding.remarks.append(Remark("earlier-answers-ignored", why, turn=earlier[0]))
            for span in encoding.spans:
                if span.turn < len(prompt):
                    span.intent = Intent.IGNORE
        start = 0 if self._trains_everything else row.completion_start
        encoding.trained = [(start, encoding.full_length)] if start < encoding.full_length else []
        if self.options.max_length:
            encoding.cut_at(self.options.max_length)
        return encoding

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        checkpoint = self.checkpoint
        tensors: dict[str, Any] = padded_tensors(
            encodings, self.ids[checkpoint.pad_token], self.options.pad_to_multiple_of or 1
        )
        sizes = [self._sizes(sample) for sample in samples]
        extra, shapes = checkpoint.images.collate(sizes, tensors["input_ids"], self.options.assistant_only_loss)
        return Batch(tensors | extra, shapes)

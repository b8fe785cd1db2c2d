"""LLaMA-Factory's settings that change tokens, labels or batches."""

from typing import Annotated, Literal

from msgspec.structs import replace

from vlm_inspector.errors import InspectorError
from vlm_inspector.families import FAMILIES, meant_by
from vlm_inspector.recipes.kit.family import (
    FamilyOptions,
    Rate,
    TemplateName,
)
from vlm_inspector.recipes.kit.pairs import PREFERENCE_TASKS
from vlm_inspector.recipes.kit.tasks import TASK
from vlm_inspector.recipes.options import Frames, Length, Pixels, option
from vlm_inspector.sample import Remark

MULTIPLE = 8  # the collator pads to this
TEMPLATE_MODELS = meant_by(lambda family: family.templates)
_THINKING = {family.thinking_template for family in FAMILIES.values() if family.thinking_template}


class LlamaFactoryOptions(FamilyOptions, frozen=True, kw_only=True):
    task: Annotated[Literal["sft", "preference", "kto"] | None, TASK] = None
    max_length: Annotated[Length, option("Longer rows are cut, round by round", "cutoff_len")] = 2048
    image_max_pixels: Annotated[Pixels, option("A larger image is shrunk to this area", budget=True)] = 589_824
    image_min_pixels: Annotated[Pixels, option("A smaller image is enlarged to this area")] = 1024
    video_max_pixels: Annotated[Pixels, option("A larger frame is shrunk to this area", budget=True)] = 65_536
    video_min_pixels: Annotated[Pixels, option("A smaller frame is enlarged to this area")] = 256
    video_fps: Annotated[Rate, option("Frames sampled from each second")] = 2.0
    video_maxlen: Annotated[Frames, option("The most frames sampled from a video", budget=True)] = 128
    train_on_prompt: Annotated[bool, option("Train on every token, not only on answers")] = False
    mask_history: Annotated[bool, option("Train on the last answer only, and cut the first rounds first")] = False
    default_system: Annotated[str | None, option("The system text of rows that have none; null is the model's")] = None
    template: Annotated[TemplateName | None, option("Null is the family's own without think blocks")] = None
    enable_thinking: Annotated[
        bool | None,
        option("True trains a think block that the template adds; null masks it; false also removes the rows' own"),
    ] = True
    preserve_thinking: Annotated[bool, option("With mask_history: keep earlier think blocks")] = False
    tool_format: Annotated[
        Literal["qwen", "qwen3_5"] | None, option("Tool calls as JSON or as blocks; null is the template's own")
    ] = None
    packing: Annotated[bool, option("Join rows into lines of max_length; they attend to each other")] = False
    neat_packing: Annotated[bool, option("Pack, and keep each row's attention and positions apart")] = False
    flash_attn: Annotated[
        Literal["auto", "disabled", "sdpa", "fa2"], option("With neat_packing, fa2 sends one unpadded line a step")
    ] = "auto"
    processor_image_min_pixels: Annotated[Pixels | None, option("The checkpoint's smallest image area", None)] = None
    processor_image_max_pixels: Annotated[Pixels | None, option("The checkpoint's largest image area", None)] = None
    processor_video_min_pixels: Annotated[Pixels | None, option("The checkpoint's smallest video area", None)] = None
    processor_video_max_pixels: Annotated[Pixels | None, option("The checkpoint's largest video area", None)] = None

    def __post_init__(self) -> None:
        if self.train_on_prompt and self.mask_history:
            raise InspectorError("LLaMA-Factory refuses train_on_prompt together with mask_history.")
        alike = [family for family in FAMILIES.values() if family.model_types == self.family.model_types]
        if self.template and not any(self.template in family.templates for family in alike):
            raise InspectorError(f"The template {self.template} is not for {self.model}.")
        if self.image_max_pixels < self.image_min_pixels or self.video_max_pixels < self.video_min_pixels:
            raise InspectorError("LLaMA-Factory refuses an image_max_pixels or video_max_pixels under its minimum.")
        if self.packs and self.max_length < 2:
            raise InspectorError("With packing, max_length must be at least 2.")

    @property
    def thinks(self) -> bool:
        return self.template in _THINKING

    @property
    def checkpoint_reasons(self) -> bool:
        return self.family.hybrid or "thinking" in (self.model_name or "").lower()

    @property
    def calls_as_blocks(self) -> bool:
        return self.tool_format == "qwen3_5" if self.tool_format else self.family.calls_as_blocks

    @property
    def packs(self) -> bool:
        return self.packing or self.neat_packing


def option_remarks(options: LlamaFactoryOptions) -> list[Remark]:
    """What these options do to every row."""
    floor = options.processor_image_min_pixels or options.family.image_area[0]
    if options.task in PREFERENCE_TASKS:  # the trainer packs no such rows, and refuses these three
        refused = [name for name in ("train_on_prompt", "mask_history", "neat_packing") if getattr(options, name)]
        if refused:
            return [Remark("trainer-cannot-run", f"LLaMA-Factory takes {refused[0]} only with stage sft.")]
        options = replace(options, packing=False)
    habits = [
        (
            options.train_on_prompt,
            "media-labelled",
            "train_on_prompt also trains the placeholders of every image and video.",
        ),
        (
            options.image_max_pixels < floor,
            "option-ignored",
            f"Images are shrunk to image_max_pixels {options.image_max_pixels:,} and then enlarged to the processor's "
            f"minimum of {floor:,} pixels: they lose detail, and save no more tokens.",
        ),
        (
            options.thinks and options.enable_thinking and not options.checkpoint_reasons,
            "template-labelled",
            f"The template {options.template} trains an empty think block before each answer that has none. "
            f"An Instruct checkpoint needs {options.family.template}, and a Thinking one enable_thinking null.",
        ),
        (
            options.family.hybrid and not options.thinks,
            "template-differs",
            f"The template {options.family.template} adds no think block, but {options.family.title}'s own chat "
            f"template opens each answer with one. Use {options.family.thinking_template} with enable_thinking null.",
        ),
        (
            options.packing and not options.neat_packing,
            "packed-rows-mix",
            "Without neat_packing, the rows of a pack attend to each other, and their positions run on.",
        ),
        (
            options.neat_packing and options.max_length % MULTIPLE,
            "trainer-cannot-run",
            f"With neat_packing, the collator raises on media unless cutoff_len is a multiple of {MULTIPLE}.",
        ),
        (
            options.neat_packing and options.flash_attn != "fa2",
            "attention-mask-wrong",
            "With neat_packing and without fa2, a step that has no media gets a mask wider than its ids, "
            "and the model raises.",
        ),
    ]
    return [Remark(code, message) for holds, code, message in habits if holds]

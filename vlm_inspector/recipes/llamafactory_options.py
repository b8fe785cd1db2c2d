"""LLaMA-Factory's settings that change tokens, labels or batches."""

from typing import Annotated, Literal

from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.options import Frames, Length, Pixels, option
from vlm_inspector.recipes.qwen_models import QwenOptions, Rate

TEMPLATE_MODELS = {"qwen3_vl_nothink": "qwen3-vl", "qwen3_vl": "qwen3-vl", "qwen2_vl": "qwen2.5-vl"}


class LlamaFactoryOptions(QwenOptions, frozen=True, kw_only=True):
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
    template: Annotated[
        Literal["qwen3_vl_nothink", "qwen3_vl", "qwen2_vl"] | None,
        option("Null is qwen3_vl_nothink or qwen2_vl, by the model; qwen3_vl adds think blocks"),
    ] = None
    enable_thinking: Annotated[
        bool | None,
        option("With qwen3_vl: true trains the added think block; null masks it; false also removes the rows' own"),
    ] = True
    preserve_thinking: Annotated[bool, option("With qwen3_vl and mask_history: keep earlier think blocks")] = False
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
        if self.template and TEMPLATE_MODELS[self.template] != self.model:
            raise InspectorError(
                f"The template {self.template} is for {TEMPLATE_MODELS[self.template]}, not {self.model}."
            )
        if self.packs and self.max_length < 2:
            raise InspectorError("With packing, max_length must be at least 2.")

    @property
    def packs(self) -> bool:
        return self.packing or self.neat_packing

"""ms-swift's arguments and environment variables that change tokens, labels or batches."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from vlm_inspector.grounding.frames import BoxFrame
from vlm_inspector.recipes.kit.family import (
    FamilyOptions,
    Rate,
)
from vlm_inspector.recipes.kit.prompts import CompletionLength
from vlm_inspector.recipes.kit.tasks import TASK
from vlm_inspector.recipes.options import Frames, Length, Pixels, option

Tokens: TypeAlias = Annotated[int, Meta(ge=1, le=1 << 20)]
LossScale: TypeAlias = Literal[
    "default",
    "last_round",
    "all",
    "ignore_empty_think",
    "default+ignore_empty_think",
    "last_round+ignore_empty_think",
    "all+ignore_empty_think",
]


class MsSwiftOptions(FamilyOptions, frozen=True, kw_only=True):
    task: Annotated[Literal["sft", "preference", "kto", "rl"] | None, TASK] = None
    max_length: Annotated[Length | None, option("The longest row; null is the model's context")] = None
    truncation_strategy: Annotated[
        Literal["delete", "left", "right"] | None,
        option("Drop a longer row, or cut its text from that side. Null is left in RL, and else delete"),
    ] = None
    loss_scale: Annotated[
        LossScale | None,
        option(
            "Train on all answers, the last one, or all text; perhaps not on an empty think block. "
            "Null is default in supervised fine-tuning, and else last_round"
        ),
    ] = None
    system: Annotated[str | None, option("The system text of rows that have none; null is the model's")] = None
    add_non_thinking_prefix: Annotated[
        bool, option("Qwen3.5 and 3.6: put an empty think block before an answer that has none")
    ] = True
    disable_ignore_empty_think: Annotated[bool, option("Qwen3.5 and 3.6: train on empty think blocks")] = False
    preserve_thinking: Annotated[
        bool | None, option("Keep earlier answers' think blocks; null drops a thinking model's with last_round")
    ] = None
    enable_thinking: Annotated[bool, option("Take any model for a thinking one")] = False
    agent_template: Annotated[
        Literal["hermes", "qwen3_5"] | None, option("Tool calls as JSON or as blocks; null is the model's own")
    ] = None
    norm_bbox: Annotated[
        Literal["auto", "norm1000", "none"],
        option("Write objects from 0 to 1000, or in resized pixels; auto is the model's"),
    ] = "auto"
    bbox_format: Annotated[
        Literal["legacy", "new"], option("Write objects between box tokens, or as plain lists", "QWENVL_BBOX_FORMAT")
    ] = "legacy"
    max_pixels: Annotated[Pixels | None, option("A larger image is first shrunk to this area")] = None
    image_max_token_num: Annotated[
        Tokens, option("The most tokens for an image", "IMAGE_MAX_TOKEN_NUM", budget=True)
    ] = 16_384
    image_min_token_num: Annotated[Tokens, option("The fewest tokens for an image", "IMAGE_MIN_TOKEN_NUM")] = 4
    video_max_token_num: Annotated[
        Tokens, option("The most tokens for a pair of frames", "VIDEO_MAX_TOKEN_NUM", budget=True)
    ] = 768
    video_min_token_num: Annotated[Tokens, option("The fewest tokens for a pair of frames", "VIDEO_MIN_TOKEN_NUM")] = (
        128
    )
    fps: Annotated[Rate, option("Frames sampled from each second", "FPS")] = 2.0
    fps_max_frames: Annotated[Frames, option("The most frames of a video", "FPS_MAX_FRAMES", budget=True)] = 768
    fps_min_frames: Annotated[Frames, option("The fewest frames of a video that has them", "FPS_MIN_FRAMES")] = 4
    padding_free: Annotated[bool, option("Join a batch's rows into one line")] = False
    packing: Annotated[bool, option("Join rows into lines of at most packing_length")] = False
    packing_length: Annotated[Length | None, option("The room in a line; null is max_length")] = None
    packing_strategy: Annotated[
        Literal["binpack", "sequential"], option("Pack the longest rows first, or in their order")
    ] = "binpack"
    lazy_tokenize: Annotated[bool, option("Encode during training, and swap a bad row; packing turns it off")] = True
    strict: Annotated[bool, option("Stop the run at a bad row")] = False
    max_completion_length: CompletionLength = 512
    use_vllm: Annotated[bool, option("RL: vLLM makes the rollouts, and a cut counts each image as one token")] = False
    vllm_max_model_len: Annotated[Length | None, option("RL: vLLM's context; null is the model's")] = None

    @property
    def cutting(self) -> str:
        return self.truncation_strategy or ("left" if self.task == "rl" else "delete")

    @property
    def objects_frame(self) -> BoxFrame:
        if self.norm_bbox == "auto":
            return self.family.box_frame
        return "resized" if self.norm_bbox == "none" else "thousandths"

    @property
    def weighing(self) -> LossScale:
        return self.loss_scale or ("default" if self.task in (None, "sft") else "last_round")

    @property
    def last_round_only(self) -> bool:
        return self.weighing.startswith("last_round")

    @property
    def masks_empty_thoughts(self) -> bool:
        return self.weighing.endswith("think") or (self.family.hybrid and not self.disable_ignore_empty_think)

    @property
    def calls_as_blocks(self) -> bool:
        return self.agent_template == "qwen3_5" if self.agent_template else self.family.calls_as_blocks

    @property
    def forgets_thoughts(self) -> bool:
        if self.preserve_thinking is None:
            return (self.family.hybrid or self.enable_thinking) and self.last_round_only
        return not self.preserve_thinking

"""Qwen2.5-VL and Qwen3-VL, as the trainers that run both see them."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from vlm_inspector.encoding import Fate, Grid, Patches, Rejection, Visual
from vlm_inspector.recipes import chatml, qwen_vl
from vlm_inspector.recipes.base import BoxFrame, Recipe
from vlm_inspector.recipes.draft import Fill
from vlm_inspector.recipes.options import Options, option
from vlm_inspector.sample import Media, Sample
from vlm_inspector.vocab import Vocabulary, numbered, qwen_vocabulary

Rate = Annotated[float, Meta(ge=0.001, le=1000)]
TIME_STEPS_A_SECOND = 2  # of Qwen2.5-VL's position ids

_CODE = ("fim_prefix", "fim_middle", "fim_suffix", "fim_pad", "repo_name", "file_sep")
_QWEN2_5_TOKENS = (*qwen_vl.QWEN2_VL_TOKENS, "<tool_call>", "</tool_call>", *(f"<|{name}|>" for name in _CODE))


class QwenModel(Struct, frozen=True):
    title: str
    patch: int
    added_tokens: tuple[str, ...]
    system: str
    context: int
    image_area: tuple[int, int]  # the checkpoint's own limits
    video_area: tuple[int, int]
    box_frame: BoxFrame
    writes_times: bool  # each pair of frames is a block of its own, after its time in words

    @property
    def cell(self) -> int:
        return 2 * self.patch


MODELS = {
    "qwen3-vl": QwenModel(
        title="Qwen3-VL",
        patch=16,
        added_tokens=(*_QWEN2_5_TOKENS, "<tool_response>", "</tool_response>", "<think>", "</think>"),
        system="",
        context=262_144,
        image_area=(65_536, 16_777_216),
        video_area=(4_096, 25_165_824),
        box_frame="thousandths",
        writes_times=True,
    ),
    "qwen2.5-vl": QwenModel(
        title="Qwen2.5-VL",
        patch=14,
        added_tokens=_QWEN2_5_TOKENS,
        system=chatml.HELPFUL,
        context=128_000,
        image_area=(3_136, 12_845_056),
        video_area=(3_136, 12_845_056),
        box_frame="resized",
        writes_times=False,
    ),
}


class QwenOptions(Options, frozen=True, kw_only=True):
    model: Annotated[Literal["qwen3-vl", "qwen2.5-vl"], option("The model family", None)] = "qwen3-vl"


QwenOptionsT = TypeVar("QwenOptionsT", bound=QwenOptions)


class QwenRecipe(Recipe[QwenOptionsT]):
    model = "Qwen3-VL, Qwen2.5-VL"
    control_tokens = qwen_vl.CONTROL_TOKENS

    def __init__(self, options: QwenOptionsT) -> None:
        super().__init__(options)
        self.family = MODELS[options.model]
        self.box_frame = self.family.box_frame

    def default_vocabulary(self) -> Vocabulary:
        return qwen_vocabulary(numbered(chatml.FIRST_ADDED_ID, self.family.added_tokens))

    def opened(self, media: Media) -> Media:
        if isinstance(media.location, list) and isinstance(media.source, str):
            why = f"the video {media.name} is a folder, and the trainer takes frames only as a list of files"
            raise Rejection(self.bad_media_fate, why, "needs-conversion")
        return super().opened(media)

    def refuse_audio(self, sample: Sample) -> None:
        if "key:audios" in sample.spellings:
            raise Rejection(self.bad_media_fate, f"the row has audio, which {self.family.title} does not take")

    def visual(self, index: int, size: tuple[int, int], frames: Sequence[int] | None = None) -> Visual:
        cell = self.family.cell
        columns, rows = size[0] // cell, size[1] // cell
        cells = f"{columns} × {rows} cells of {cell} px"
        if frames is None:
            return Visual(index, (Grid("image", *size),), columns * rows, cells)
        pairs = len(frames) // 2
        return Visual(index, (Grid("frame", *size),), pairs * columns * rows, f"{pairs} frame pairs × {cells}", frames)

    def fill(self, visual: Visual, pair: int | None = None) -> Fill:
        """The placeholders of a whole image or video, or of one pair of frames."""
        grid, cell = visual.grids[0], self.family.cell
        columns, rows = grid.view_width // cell, grid.view_height // cell
        if visual.frames is None:
            return Fill(self.ids[qwen_vl.PADS["image"]], visual.features, visual.media, Patches(0, columns, rows))
        count = visual.features if pair is None else columns * rows
        patches = Patches(0, columns, rows, frames=2)
        return Fill(self.ids[qwen_vl.PADS["video"]], count, visual.media, patches, 2 * (pair or 0))


def is_frame_list(video: Media) -> bool:
    return isinstance(video.source, list)


def time_stamps(seconds: Sequence[float]) -> list[str]:
    """What Qwen3-VL writes before each pair of frames."""
    seconds = [*seconds, seconds[-1]]
    return [f"<{(first + second) / 2:.1f} seconds>" for first, second in zip(seconds[::2], seconds[1::2], strict=False)]


def refuse_tool_turns(sample: Sample, tool_roles: frozenset[str]) -> None:
    for number, turn in enumerate(sample.turns, 1):
        if turn.role in tool_roles:
            why = f"turn {number} has the role {turn.role!r}, which the trainer reads and this recipe does not model"
            raise Rejection(Fate.UNREAD, why, "unknown-role", turn=number - 1)

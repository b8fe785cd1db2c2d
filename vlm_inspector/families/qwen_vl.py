"""A family is data and geometry. These all cut pictures as Qwen2-VL does, and write ChatML."""

from collections.abc import Sequence

from msgspec import Struct

from vlm_inspector.encoding import Grid, Visual
from vlm_inspector.grounding.frames import BoxFrame

END_OF_TEXT, START, END = "<|endoftext|>", "<|im_start|>", "<|im_end|>"
FIRST_ADDED_ID = 151643
HELPFUL = "You are a helpful assistant."
THINK, THINK_END = "<think>", "</think>"
EMPTY_THOUGHT = f"{THINK}\n\n{THINK_END}\n\n"
VISION_START, VISION_END = "<|vision_start|>", "<|vision_end|>"
PADS = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
BLOCKS = {kind: f"{VISION_START}{pad}{VISION_END}" for kind, pad in PADS.items()}

_GROUNDING = tuple(f"<|{name}_{edge}|>" for name in ("object_ref", "box", "quad") for edge in ("start", "end"))
_VISION = (VISION_START, VISION_END, "<|vision_pad|>", *PADS.values())
CONTROL_TOKENS = (END_OF_TEXT, START, END, *_VISION)
QWEN2_VL_TOKENS = (END_OF_TEXT, START, END, *_GROUNDING, *_VISION)  # in the order of their ids


class Family(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    name_pattern: str  # finds it in a checkpoint's lower-case name
    model_types: tuple[str, ...]  # in config.json, and ms-swift's names for the model and its template
    template: str  # LLaMA-Factory's
    thinking_template: str | None = None  # and the one that adds think blocks
    retrained: bool = False  # it keeps an older family's model types, so only a name tells them apart
    hybrid: bool = False  # one checkpoint answers with or without reasoning, and always after a think block
    calls_as_blocks: bool = False  # a tool call is <function=...> and its parameters, not JSON
    added_tokens: tuple[str, ...]
    hub_tokenizer: str | None = None  # the makers' repository, where the vocabulary is not the built-in one
    tokenizer_class: str | None = None  # transformers' own for it, where the checkpoints name another
    system: str
    context: int
    patch: int
    image_area: tuple[int, int]  # the checkpoint's own limits
    video_area: tuple[int, int]
    video_area_is_shared: bool = False  # by all frames together; the processor then reads it only from `size`
    writes_times: bool = False  # each pair of frames is a block of its own, after its time in words
    time_steps_a_second: int = 0  # of its position ids, where those tell the time
    box_frame: BoxFrame

    @property
    def cell(self) -> int:
        return 2 * self.patch

    @property
    def templates(self) -> list[str]:
        return [name for name in (self.template, self.thinking_template) if name]


def cell_visual(index: int, size: tuple[int, int], cell: int, frames: Sequence[int] = ()) -> Visual:
    """A token for each cell of an image, or of each pair of frames."""
    columns, rows = size[0] // cell, size[1] // cell
    cells = f"{columns} × {rows} cells of {cell} px"
    if not frames:
        return Visual(index, (Grid("image", *size),), columns * rows, cells)
    pairs = len(frames) // 2
    return Visual(index, (Grid("frame", *size),), pairs * columns * rows, f"{pairs} frame pairs × {cells}", frames)


def time_stamps(seconds: Sequence[float]) -> list[str]:
    """What a family that writes times puts before each pair of frames."""
    seconds = [*seconds, seconds[-1]]
    return [f"<{(first + second) / 2:.1f} seconds>" for first, second in zip(seconds[::2], seconds[1::2], strict=False)]


def grid_thw(visual: Visual, patch: int) -> list[int]:
    """Frame pairs, and patches down and across."""
    width, height = visual.grids[0].size
    return [max(1, visual.pictures // 2), height // patch, width // patch]


def vision_tensors(
    visuals: Sequence[Visual], patch: int
) -> tuple[dict[str, list[list[int]]], dict[str, list[tuple[int, ...]]]]:
    """A batch's grids and the shapes of its pixels. A kind that it lacks is left out."""
    grids: dict[str, list[list[int]]] = {}
    pixels: dict[str, list[tuple[int, ...]]] = {}
    for kind, pixels_name in (("image", "pixel_values"), ("video", "pixel_values_videos")):
        if rows := [grid_thw(visual, patch) for visual in visuals if visual.kind == kind]:
            grids[f"{kind}_grid_thw"] = rows
            pixels[pixels_name] = [(sum(t * h * w for t, h, w in rows), 3 * 2 * patch * patch)]
    return grids, pixels

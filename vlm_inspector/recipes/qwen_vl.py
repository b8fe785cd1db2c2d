"""What the Qwen-VL models share, whichever trainer runs them."""

from collections.abc import Sequence

from vlm_inspector.encoding import Visual
from vlm_inspector.recipes import chatml

VISION_START, VISION_END = "<|vision_start|>", "<|vision_end|>"
PADS = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
BLOCKS = {kind: f"{VISION_START}{pad}{VISION_END}" for kind, pad in PADS.items()}

_CHAT = (chatml.END_OF_TEXT, chatml.START, chatml.END)
_GROUNDING = tuple(f"<|{name}_{edge}|>" for name in ("object_ref", "box", "quad") for edge in ("start", "end"))
_VISION = (VISION_START, VISION_END, "<|vision_pad|>", *PADS.values())
CONTROL_TOKENS = (*_CHAT, *_VISION)
QWEN2_VL_TOKENS = (*_CHAT, *_GROUNDING, *_VISION)  # in the order of their ids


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
        if rows := [grid_thw(visual, patch) for visual in visuals if (visual.frames is None) == (kind == "image")]:
            grids[f"{kind}_grid_thw"] = rows
            pixels[pixels_name] = [(sum(t * h * w for t, h, w in rows), 3 * 2 * patch * patch)]
    return grids, pixels

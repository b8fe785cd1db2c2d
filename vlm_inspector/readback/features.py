"""Counts the features that a model's vision encoder will make of a batch, from its sizes and shapes alone."""

import math
from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from vlm_inspector.geometry.any_resolution import best_pinpoint, shrunk, unpadded
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.processor import Processor
from vlm_inspector.readback.tensors import GRIDS, PIXELS, Tensors
from vlm_inspector.sample import MediaKind

# A placeholder and a view's side that together name one encoder, and the features that it makes of a view.
_PUBLISHED = {("<IMG_CONTEXT>", 448): 256, ("<image_soft_token>", 896): 256}


class Features(Struct, frozen=True):
    counts: list[int]  # in the encoder's order
    unit: str  # what each count is of: an image, a video or a view
    source: str  # the tensor that they were counted from


Counter: TypeAlias = Callable[[Tensors, Processor], Features | None]


def count_features(kind: MediaKind, tensors: Tensors, processor: Processor, lexicon: Lexicon) -> Features | None:
    """None where the batch and the processor do not tell."""
    if (grids := tensors.table(GRIDS[kind], 3)) is not None:
        return Features([t * h * w // processor.merge_size**2 for t, h, w in grids], kind, GRIDS[kind])
    if counter := _COUNTERS.get((processor.processor_class, kind)):
        return counter(tensors, processor)
    if kind == "image" and (views := tensors.views(PIXELS[kind])):
        for (token, side), count in _PUBLISHED.items():
            if token in lexicon.vocabulary.added and set(views) == {(side, side)}:
                return _by_view(tensors, count)
    return None


def _by_view(tensors: Tensors, count: int) -> Features | None:
    """InternVL's own collator flags the views that only keep the encoder busy."""
    name = PIXELS["image"]
    if not (count and (views := len(tensors.views(name)))):
        return None
    return Features([count] * (views - tensors.numbers("image_flags").count(0)), "view", name)


def _fixed_views(tensors: Tensors, processor: Processor) -> Features | None:
    return _by_view(tensors, processor.image_seq_length)


def _idefics3(tensors: Tensors, processor: Processor) -> Features | None:
    """Rows are padded with views of zeros, which the model drops."""
    name = PIXELS["image"]
    if not (processor.image_seq_len and tensors.views(name)):
        return None
    return Features([processor.image_seq_len] * tensors.painted_views(name), "view", name)


def _llava(tensors: Tensors, processor: Processor) -> Features | None:
    name, patch = PIXELS["image"], processor.patch_size
    if not (patch and (views := tensors.views(name))):
        return None
    extra = _class_tokens(processor)
    return Features([(height // patch) * (width // patch) + extra for height, width in views], "image", name)


def _class_tokens(processor: Processor) -> int:
    """CLIP adds one and SigLIP none, and the default strategy drops the first feature of either.

    The processor's own `num_additional_image_tokens` is the setting that is often missing, so it is the last resort.
    """
    name = processor.image_processor_type
    added = 0 if "Siglip" in name else 1 if "CLIP" in name else None
    if processor.vision_feature_select_strategy == "default":
        return -(added == 0)
    return processor.num_additional_image_tokens if added is None else added


def _pixtral(tensors: Tensors, processor: Processor) -> Features | None:
    cell = processor.patch_size * processor.spatial_merge_size
    if not (cell and (sizes := _sizes(tensors))):
        return None
    return Features([(height // cell) * (width // cell) for height, width in sizes], "image", "image_sizes")


def _llava_next(tensors: Tensors, processor: Processor) -> Features | None:
    across = processor.view_side // processor.patch_size if processor.patch_size else 0
    if not (across and processor.image_grid_pinpoints and (sizes := _sizes(tensors))):
        return None
    # NeMo's model, whose placeholders are negative, does not round as transformers' does.
    rounds = all(line.min(initial=0) >= 0 for line in tensors.ids)
    extra = _class_tokens(processor)
    counts = [_any_resolution(processor, size, across, math.inf, rounds) + extra for size in sizes]
    return Features(counts, "image", "image_sizes")


def _onevision(tensors: Tensors, processor: Processor) -> Features | None:
    across, most = math.isqrt(processor.num_image_tokens), processor.vision_aspect_ratio.removeprefix("anyres_max_")
    sizes = _sizes(tensors)
    if not (across and most.isdecimal() and processor.view_side and processor.image_grid_pinpoints and sizes):
        return None
    # Only an image that is alone in its row is tiled. Without this tensor the model takes each to be alone.
    in_rows = tensors.numbers("batch_num_images") or [1] * len(sizes)
    if sum(in_rows) != len(sizes) or min(in_rows) < 0:
        return None
    is_alone = [images == 1 for images in in_rows for _ in range(images)]
    counts = [
        _any_resolution(processor, size, across, int(most), True) if alone else across * across + 1
        for size, alone in zip(sizes, is_alone, strict=True)
    ]
    return Features(counts, "image", "image_sizes")


def _onevision_videos(tensors: Tensors, processor: Processor) -> Features | None:
    """Each frame is pooled to half its side, and a newline ends the video."""
    name, across = PIXELS["video"], math.ceil(math.isqrt(processor.num_image_tokens) / 2)
    frames = [shape[-4] for shape in tensors.shapes(name) if len(shape) > 3 for _ in range(math.prod(shape[:-4]))]
    return Features([count * across**2 + 1 for count in frames], "video", name) if across and frames else None


def _any_resolution(processor: Processor, size: list[int], across: int, most: float, rounds: bool) -> int:
    height, width = size
    canvas = best_pinpoint(width, height, [(w, h) for h, w in processor.image_grid_pinpoints])
    columns, rows = (side // processor.view_side * across for side in canvas)
    columns, rows = shrunk(*unpadded(width, height, columns, rows, rounds), most * across * across)
    return across * across + (columns + 1) * rows


def _sizes(tensors: Tensors) -> list[list[int]]:
    sizes = tensors.table("image_sizes", 2) or []
    return sizes if all(min(size) > 0 for size in sizes) else []


_COUNTERS: dict[tuple[str, MediaKind], Counter] = {
    ("Gemma3Processor", "image"): _fixed_views,
    ("Idefics3Processor", "image"): _idefics3,
    ("InternVLProcessor", "image"): _fixed_views,
    ("LlavaNextProcessor", "image"): _llava_next,
    ("LlavaOnevisionProcessor", "image"): _onevision,
    ("LlavaOnevisionProcessor", "video"): _onevision_videos,
    ("LlavaProcessor", "image"): _llava,
    ("PixtralProcessor", "image"): _pixtral,
    ("SmolVLMProcessor", "image"): _idefics3,
}

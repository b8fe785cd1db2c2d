"""What a processor puts in the text for each image, found while running it as seldom as exactness allows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from msgspec import Struct
from PIL import Image

from vlm_inspector.encoding import WHOLE, Grid, Patches, Rejection
from vlm_inspector.errors import InspectorError
from vlm_inspector.recipes.trl.dry_run import Size, dry_run, expand
from vlm_inspector.recipes.trl.layouts import ImageLayout, centred, family_of, whole_view

_APART = " \ufdd0 "  # keeps the images of a row apart in the processor's text
_TYPE_TENSORS = ("token_type_ids", "mm_token_type_ids")
_TOKEN_TENSORS = ("input_ids", "attention_mask", "cross_attention_mask", "text_replacement_offsets", *_TYPE_TENSORS)
_PHOTO = (640, 480)
_TRIALS = ((_PHOTO,), ((30, 50),), ((4600, 3100),), ((300, 1300), _PHOTO))


class Replacement(Struct, frozen=True):
    """What one image token is replaced by."""

    text: str  # each run of placeholders stands once
    layout: ImageLayout


class Images:
    def __init__(self, processor: Any, token: str) -> None:
        self._processor, self._token = processor, token
        try:
            text, _ = expand(processor, token, [_PHOTO])
            output = dry_run(processor, [token], [[_PHOTO]])
        except Rejection as rejection:
            raise InspectorError(f"With one plain photo, {rejection.why}.") from None
        tokenizer = processor.tokenizer
        self._bos: str = tokenizer.bos_token or ""  # some processors add one to a text that has none
        tokens = tokenizer.tokenize(text, verbose=False)
        added = Counter(each for each in tokens if each in tokenizer.added_tokens_encoder and each.strip())
        if not added:
            raise InspectorError(f"{token} is not one of the tokenizer's special tokens, so it cannot hold an image.")
        self.placeholder: str = max(added, key=added.__getitem__)
        self.control_tokens = tuple(added)
        ids = output["input_ids"][0].tolist()
        self._types = {
            name: dict(zip(ids, output[name][0].tolist(), strict=True)) for name in _TYPE_TENSORS if name in output
        }
        self._runs = re.compile(f"(?:{re.escape(self.placeholder)})+")

        # Truncation that takes a placeholder fails in most processors. In some, so does one that takes a wrapper.
        order = tokens if tokenizer.truncation_side == "left" else tokens[::-1]
        wrappers = order.index(self.placeholder)
        self.guards_placeholders = self._refuses_cut(len(tokens) - wrappers - 1)
        self.guards_wrappers = wrappers > 0 and self._refuses_cut(len(tokens) - 1)

        self._measured = lru_cache(maxsize=4096)(self._measure)
        self._sized = lru_cache(maxsize=4096)(self._from_sizes)
        self._texts: dict[tuple[int, int], str] = {}
        self._family = family_of(processor)
        if not self._family_is_right():
            self._family = None
        trial = f"{self._bos}a{token}{token}b", (_PHOTO, _PHOTO)
        self._depends_on_text = not self._family and self._in_text(*trial) != self._sized(trial[1])

    def blocks(self, text: str, sizes: tuple[Size, ...]) -> list[Replacement]:
        """For the images of one row, whose text has one image token for each."""
        return self._in_text(text, sizes) if sizes and self._depends_on_text else self._sized(sizes)

    def tensors(self, images: Sequence[Any]) -> dict[str, Any]:
        if not images:
            return {}
        text = self._token * len(images)
        output = self._processor(text=[text], images=[list(images)], add_special_tokens=False, return_tensors="pt")
        return {name: value for name, value in output.items() if name not in _TOKEN_TENSORS}

    @cached_property
    def drops_alpha(self) -> bool:
        """Whether clear black comes out as black, and not as a background colour."""
        pictures = [Image.new("RGBA", _PHOTO, (0, 0, 0, alpha)) for alpha in (0, 255)]
        try:
            clear, black = (
                self._processor(text=[self._token], images=[[each]])["pixel_values"][0] for each in pictures
            )
        except (KeyError, RuntimeError, ValueError):  # it leaves the conversion to the dataset
            return True
        return np.array_equal(clear, black)

    def token_types(self, ids: list[list[int]]) -> dict[str, list[list[int]]]:
        """The tensors by which some processors tell image tokens from text."""
        return {name: [[types.get(token, 0) for token in row] for row in ids] for name, types in self._types.items()}

    def collate(
        self, sizes: Sequence[Sequence[Size]], ids: list[list[int]], with_offsets: bool
    ) -> tuple[dict[str, Any], dict[str, list[tuple[int, ...]]]]:
        """The integer tensors that the processor adds to a batch, and the shapes of its pixels."""
        texts = [self._token * len(row) + "." for row in sizes]
        settings = {"return_text_replacement_offsets": True} if with_offsets else {}
        output = dry_run(self._processor, texts, sizes, padding=True, **settings)
        tensors: dict[str, Any] = self.token_types(ids)
        shapes = {}
        for name, value in output.items():
            if name in _TOKEN_TENSORS or not hasattr(value, "shape"):
                continue
            if "pixel" in name or "float" in str(value.dtype) or getattr(value, "is_meta", False):
                shapes[name] = [tuple(value.shape)]
            else:
                tensors[name] = value.tolist()
        return tensors, shapes

    def _refuses_cut(self, length: int) -> bool:
        try:
            dry_run(self._processor, [self._token], [[_PHOTO]], truncation=True, max_length=max(1, length))
        except Rejection:
            return True
        return False

    def _family_is_right(self) -> bool:
        """A checkpoint may configure its processor in a way that the arithmetic does not cover."""
        try:
            return self._family is not None and all(
                (ours.text, ours.layout.counts) == (theirs.text, theirs.layout.counts)
                for sizes in _TRIALS
                for ours, theirs in zip(self._from_sizes(sizes), self._measured(sizes), strict=True)
            )
        except (AttributeError, KeyError, TypeError, ValueError, Rejection):
            return False

    def _from_sizes(self, sizes: tuple[Size, ...]) -> list[Replacement]:
        blocks = []
        for size in sizes:
            layout = self._family and self._family(self._processor, *size, len(sizes) == 1)
            if not layout:
                return self._measured(sizes)
            # The text around the runs depends at most on how the tiles are arranged.
            shape = len(layout.runs), layout.grids[0].columns if len(layout.runs) > 1 else 0
            if shape not in self._texts:
                self._texts[shape] = self._measured((size,) * min(2, len(sizes)))[0].text
            blocks.append(Replacement(self._texts[shape], layout))
        return blocks

    def _in_text(self, text: str, sizes: tuple[Size, ...]) -> list[Replacement]:
        """For a processor that looks at an image's neighbours, such as one that lets two images share a wrapper."""
        heard, _ = expand(self._processor, text, sizes)
        first, *following = text.split(self._token)
        blocks, rebuilt = [], first
        for block, after in zip(self._sized(sizes), following, strict=True):
            end = len(rebuilt)
            for _ in range(sum(block.layout.counts)):
                end = heard.find(self.placeholder, end) + len(self.placeholder)
            tail = block.text.rpartition(self.placeholder)[2]
            end = heard.find(after, end + len(tail) * heard.startswith(tail, end))
            blocks.append(Replacement(self._folded(heard[len(rebuilt) : end]), block.layout))
            rebuilt += heard[len(rebuilt) : end] + after
        if rebuilt != heard:
            raise InspectorError(f"{type(self._processor).__name__} rewrites the text itself, which is not supported.")
        return blocks

    def _folded(self, text: str) -> str:
        return self._runs.sub(lambda _: self.placeholder, text)

    def _measure(self, sizes: tuple[Size, ...]) -> list[Replacement]:
        heard, output = expand(self._processor, self._bos + (_APART + self._token) * len(sizes), sizes)
        blocks = []
        for size, text in zip(sizes, heard.split(_APART)[1:], strict=True):
            counts = tuple(len(run) // len(self.placeholder) for run in self._runs.findall(text))
            if len(sizes) == 1:
                layout = _read_layout(self._processor, size, counts, output)
            elif (layout := self._measured((size,))[0].layout).counts != counts:
                layout = _unknown_layout((), counts)
            blocks.append(Replacement(self._folded(text), layout))
        return blocks


def _read_layout(processor: Any, size: Size, counts: tuple[int, ...], output: dict[str, Any]) -> ImageLayout:
    """As much of one image's geometry as the shapes of its tensors show."""
    images = processor.image_processor
    patch = getattr(processor, "patch_size", None) or getattr(images, "patch_size", None)
    patch = patch if isinstance(patch, int) else 0
    if "image_grid_thw" in output and patch:
        _, down, across = output["image_grid_thw"][0].tolist()
        views = [Grid("image", across * patch, down * patch)]
    else:
        shape = list(getattr(output.get("pixel_values"), "shape", []))
        views = [Grid("view", shape[-1], shape[-2])] * math.prod(shape[:-3]) if shape[-3:-2] == [3] else []

    if len(views) == 1 and patch:
        width, height = views[0].size
        scale = max(width / size[0], height / size[1])
        cropped = getattr(images, "do_center_crop", False)
        content = centred(size[0] * scale, size[1] * scale, width, height) if cropped else WHOLE
        grid = Grid("image", width, height, content=content)
        maybe_padded = getattr(images, "do_pad", False) and width == height
        for cell in (patch, 2 * patch, 3 * patch):  # neighbouring patches may be merged
            columns, rows = width // cell, height // cell
            if counts == (columns * rows,) and not maybe_padded:
                return whole_view(grid, columns, rows)
            if rows > 1 and counts == (columns,) * rows:
                lines = [Patches(0, columns, 1, box=(0, row / rows, 1, (row + 1) / rows)) for row in range(rows)]
                return ImageLayout((grid,), tuple(((columns, line),) for line in lines), f"{columns} × {rows} cells")
    return _unknown_layout(tuple(views), counts)


def _unknown_layout(views: tuple[Grid, ...], counts: tuple[int, ...]) -> ImageLayout:
    """Several views get no grid, since a grid says where in the picture they lie."""
    sizes = f" for {len(views)} views of {views[0].view_width} × {views[0].view_height}" if len(views) > 1 else ""
    arithmetic = f"the processor's own count{sizes}; where these tokens lie on the picture is not known"
    return ImageLayout(() if sizes else views, tuple(((count, None),) for count in counts), arithmetic)

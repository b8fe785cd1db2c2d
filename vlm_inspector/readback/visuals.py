"""What the tensors of one row tell of its images and videos: their features and, where it follows, their grid."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from vlm_inspector.encoding import Grid, Patches, Run, Visual
from vlm_inspector.readback.features import count_features
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.processor import Processor
from vlm_inspector.readback.tensors import GRIDS, PIXELS, Tensors
from vlm_inspector.sample import Media, MediaKind

# Other families use the same tensors with other arithmetic, so for them a count that differs proves no fault.
_COUNTED = ("Qwen", "Glm4", "Llava", "Gemma3P", "InternVL", "Pixtral", "Idefics3", "SmolVLM")


class Pictures:
    """`frames` has those sampled from each video, by its index in `media`."""

    def __init__(
        self,
        media: Sequence[Media],
        inputs: Mapping[str, Any],
        frames: Mapping[int, Sequence[int]],
        processor: Processor,
        lexicon: Lexicon,
    ) -> None:
        self._media, self._frames, self._processor, self._lexicon = media, frames, processor, lexicon
        self._tensors = Tensors({**inputs, "input_ids": [0], "labels": [0]})
        self._has_inputs = bool(inputs)
        self.features: dict[int, int] = {}
        self._cells: dict[int, list[int]] = {}
        self._views: dict[int, tuple[int, int]] = {}
        for kind in PIXELS:
            if files := [index for index, each in enumerate(media) if each.kind == kind]:
                self._read(kind, files)

    def _read(self, kind: MediaKind, files: list[int]) -> None:
        tensors = self._tensors
        found = count_features(kind, tensors, self._processor, self._lexicon)
        if found and len(found.counts) == len(files):
            self.features |= zip(files, found.counts, strict=True)
        if len(cells := tensors.table(GRIDS[kind], 3) or []) == len(files):
            self._cells |= zip(files, cells, strict=True)
        elif kind == "image" and (views := tensors.views(PIXELS[kind])):
            sizes = tensors.table("image_sizes", 2) if self._is_pixtral else None
            if sizes and len(sizes) == len(files):  # the pixels are padded to the largest
                self._views |= {file: (height, width) for file, (height, width) in zip(files, sizes, strict=True)}
            elif len(set(views)) == 1 and (len(views) == len(files) or self._is_tiled):
                self._views |= dict.fromkeys(files, views[0])

    @property
    def _is_pixtral(self) -> bool:
        return self._processor.processor_class == "PixtralProcessor"

    @property
    def _is_tiled(self) -> bool:
        return "<IMG_CONTEXT>" in self._lexicon.vocabulary.added

    def parts(self, index: int, count: int) -> list[int]:
        """The runs to make of a file's one: a thumbnail lies on another grid than the tiles."""
        is_tiled = self._is_tiled and index in self._views and count > self._tile and not count % self._tile
        return [count - self._tile, self._tile] if is_tiled else [count]

    @property
    def _tile(self) -> int:
        return self._processor.image_seq_length or 256

    def visuals(self, runs: Sequence[Run]) -> list[Visual]:
        """Also gives each run its patches, where those are known."""
        owned: dict[int, list[Run]] = {}
        for run in runs:
            owned.setdefault(run.media, []).append(run)
        # With no placeholder at all, the model takes its pictures in some way that the ids do not show.
        is_unmarked = self._has_inputs and not runs
        shown = [index for index in range(len(self._media)) if index in owned or index in self.features or is_unmarked]
        return [self._visual(index, owned.get(index, [])) for index in shown]

    def _visual(self, index: int, runs: list[Run]) -> Visual:
        placed, features = sum(run.count for run in runs), self.features.get(index)
        frames = self._frames.get(index, ())
        visual = Visual(index, (), placed, "not counted", frames, False, self._media[index].kind)
        if features == placed or (features and self._processor.processor_class.startswith(_COUNTED)):
            visual = replace(visual, features=features, arithmetic="by the trainer's tensors", is_counted=True)
        if not runs or visual.features != placed:
            return visual
        if index in self._cells:
            return self._in_cells(visual, runs, *self._cells[index]) if visual.is_counted else visual
        if index not in self._views:
            return visual
        height, width = self._views[index]
        if self._is_pixtral:
            return _in_lines(visual, runs, width, height)
        return self._in_views(visual, runs, width, height)

    def _in_cells(self, visual: Visual, runs: list[Run], steps: int, down: int, across: int) -> Visual:
        patch, merge = self._processor.patch_size, self._processor.merge_size
        columns, rows, fused = across // merge, down // merge, 1
        arithmetic = f"{columns} × {rows} cells of {patch * merge} px"
        if visual.kind == "video":
            fused, frames = self._processor.temporal_patch_size, list(visual.frames)
            frames += frames[-1:] * (-len(frames) % fused)
            if len(frames) != steps * fused:
                return visual
            visual.frames, arithmetic = frames, f"{steps} × {fused} frames, {arithmetic}"
        if not patch:
            return visual
        done = 0
        for run in runs:
            run.patches, run.frame = Patches(0, columns, rows, frames=fused), done // (columns * rows) * fused
            done += run.count
        grid = Grid("frame" if visual.kind == "video" else "image", across * patch, down * patch)
        return replace(visual, grids=(grid,), arithmetic=arithmetic)

    def _in_views(self, visual: Visual, runs: list[Run], width: int, height: int) -> Visual:
        """One view of the whole picture or, for InternVL, tiles and a thumbnail."""
        processor, picture = self._processor, self._media[visual.media]
        each = self._tile if self._is_tiled else visual.features
        side, (views, rest) = math.isqrt(each), divmod(visual.features, each)
        is_reframed = processor.do_center_crop or processor.do_pad
        if rest or side * side != each or width != height or len(runs) != min(views, 2) or not picture.height:
            return visual
        if (is_reframed and picture.width != picture.height) or not (visual.is_counted or self._is_tiled):
            return visual
        grids: tuple[Grid, ...] = (Grid("image", width, height),)
        if views > 1:
            shapes = [(columns, (views - 1) // columns) for columns in range(1, views) if (views - 1) % columns == 0]
            columns, rows = min(shapes, key=lambda shape: abs(shape[0] / shape[1] - picture.width / picture.height))
            grids = Grid("tile", width, height, columns, rows), Grid("thumbnail", width, height)
        for grid, run in enumerate(runs):
            run.patches = Patches(grid, side, side, view=0)
        return replace(visual, grids=grids, arithmetic=f"{views} × {each} tokens a view", is_counted=True)


def _in_lines(visual: Visual, runs: list[Run], width: int, height: int) -> Visual:
    """A run for each line of cells."""
    columns, rows = runs[0].count, len(runs)
    if columns * rows != visual.features:
        return visual
    for row, run in enumerate(runs):
        run.patches = Patches(0, columns, 1, box=(0.0, row / rows, 1.0, (row + 1) / rows))
    return replace(visual, grids=(Grid("image", width, height),), arithmetic=f"{columns} × {rows} cells")

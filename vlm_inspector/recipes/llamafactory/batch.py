"""LLaMA-Factory's packing and its collator."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from vlm_inspector.encoding import IGNORE, Batch, Encoding, Fate, Rejection, Visual
from vlm_inspector.families import qwen_vl
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.kit import mrope, packing
from vlm_inspector.recipes.llamafactory.media import image_size, sampling
from vlm_inspector.recipes.llamafactory.options import MULTIPLE, LlamaFactoryOptions
from vlm_inspector.recipes.padding import padded, round_up
from vlm_inspector.sample import Media, Sample

DUMMY_IMAGE = Media("image", "the dummy image", "", width=64, height=64)


class PackedLine(Struct):
    rows: Sequence[int]
    ids: list[int] = []
    labels: list[int] = []
    mask: list[int] = []

    def add(self, ids: list[int], mask: int, labels: list[int] | None = None) -> None:
        self.ids += ids
        self.labels += [IGNORE] * len(ids) if labels is None else labels
        self.mask += [mask] * len(ids)


class LlamaFactoryCollator:
    def __init__(
        self,
        options: LlamaFactoryOptions,
        ids: Mapping[str, int],
        samples: Sequence[Sample],
        encodings: Sequence[Encoding],
    ) -> None:
        self.options, self.family, self.ids, self.encodings = options, options.family, ids, encodings
        self.pad = self.ids[chatml.END_OF_TEXT]
        self.types = {self.ids[qwen_vl.PADS["image"]]: mrope.IMAGE, self.ids[qwen_vl.PADS["video"]]: mrope.VIDEO}
        self.blocks = [self._blocks(sample.media, row.visuals) for sample, row in zip(samples, encodings, strict=True)]
        self.unpadded = self.options.neat_packing and self.options.flash_attn == "fa2"

    def batch(self) -> Batch:
        lengths = [encoding.length for encoding in self.encodings]
        if not self.options.packs:
            return self._step([[row] for row in range(len(lengths))])
        packs = packing.longest_that_fits(lengths, self.options.max_length - 1)
        batch = (
            packing.one_under_another([self._step([pack]) for pack in packs]) if self.unpadded else self._step(packs)
        )
        batch.placements = packing.placements(packs, lengths)
        return batch

    def _blocks(self, media: Sequence[Media], visuals: Sequence[Visual]) -> list[list[mrope.Block]]:
        def times(visual: Visual) -> list[int]:
            step = self.family.time_steps_a_second * sampling(media[visual.media], self.options).whole_seconds_a_pair
            return [pair * step for pair in range(visual.pictures // 2)]

        return mrope.blocks_of(visuals, self.family, times)

    def _line(self, rows: Sequence[int]) -> PackedLine:
        line, neat = PackedLine(rows), self.options.neat_packing
        for number, row in enumerate(rows, 1):
            line.add(self.encodings[row].input_ids(), number if neat else 1, self.encodings[row].labels())
        if self.options.packs:
            line.add([self.pad] * (self.options.max_length - len(line.ids)), int(not neat))
        return line

    def _step(self, packs: Sequence[Sequence[int]]) -> Batch:
        lines = [self._line(rows) for rows in packs]
        visuals = [visual for rows in packs for row in rows for visual in self.encodings[row].visuals]
        blocks = [self.blocks[row] for rows in packs for row in rows]
        has_dummy = not visuals
        if has_dummy:
            visuals = [self._add_dummy(lines[0])]
            blocks = [self._blocks([], visuals)]
        width = round_up(max(len(line.ids) for line in lines), MULTIPLE)
        tensors: dict[str, Any] = {
            "input_ids": padded([line.ids for line in lines], self.pad, width),
            "attention_mask": padded([line.mask for line in lines], 0, width),
            "labels": padded([line.labels for line in lines], IGNORE, width),
        }
        if self.options.neat_packing:
            self._number_each_row(tensors, lines, has_dummy)
        else:
            self._number_each_line(tensors, lines, blocks)
        tensors["position_ids"].insert(0, tensors["position_ids"][0])
        grids, pixels = qwen_vl.vision_tensors(visuals, self.family.patch)
        return Batch(tensors | grids, pixels)

    def _add_dummy(self, line: PackedLine) -> Visual:
        """A step without media gets a masked image, so that every process runs the vision encoder."""
        dummy = qwen_vl.cell_visual(0, image_size(DUMMY_IMAGE, self.options), self.family.cell)
        pads = [self.ids[qwen_vl.PADS["image"]]] * dummy.features
        line.add([self.ids[qwen_vl.VISION_START], *pads, self.ids[qwen_vl.VISION_END]], 0)
        return dummy

    def _types(self, ids: Sequence[int]) -> list[int]:
        return [self.types.get(token, mrope.TEXT) for token in ids]

    def _number_each_line(
        self, tensors: dict[str, Any], lines: Sequence[PackedLine], blocks: Sequence[Sequence[Sequence[mrope.Block]]]
    ) -> None:
        numbered = mrope.positions([self._types(line.ids[: sum(line.mask)]) for line in lines], blocks)
        width = len(tensors["input_ids"][0])
        tensors["position_ids"] = mrope.by_axis([padded(axes, 0, width) for axes in numbered])
        tensors["rope_deltas"] = [[max(map(max, axes)) + 1 - len(axes[0])] for axes in numbered]

    def _number_each_row(self, tensors: dict[str, Any], lines: Sequence[PackedLine], has_dummy: bool) -> None:
        length, width = self.options.max_length, len(tensors["input_ids"][0])
        if width != length and not has_dummy:
            why = f"with neat_packing, cutoff_len must be a multiple of {MULTIPLE}, and it is {length:,}"
            raise Rejection(Fate.STOPS, why, "trainer-cannot-run")
        numbered = []
        for line in lines:
            axes: mrope.Axes = [[], [], []]
            for row in line.rows:
                (own,) = mrope.positions([self._types(self.encodings[row].input_ids())], [self.blocks[row]])
                for axis, more in zip(axes, own, strict=True):
                    axis += more
            tail = [*range(length - len(axes[0])), *range(width - length)]
            numbered.append([axis + tail for axis in axes])
        if self.unpadded:
            used = len(list(filter(None, tensors.pop("attention_mask")[0])))
            if not has_dummy:
                numbered = [[axis[:used] for axis in numbered[0]]]
                tensors |= {name: [rows[0][:used]] for name, rows in tensors.items()}
        elif has_dummy:
            # The trainer pads the mask once more, so that it no longer fits the ids.
            tensors["attention_mask"] = padded(tensors["attention_mask"], 0, 2 * width - length)
        tensors["position_ids"] = mrope.by_axis(numbered)

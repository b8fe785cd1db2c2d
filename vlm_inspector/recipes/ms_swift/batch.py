"""ms-swift's packing and its collator."""

from collections.abc import Mapping, Sequence
from ctypes import c_float
from itertools import accumulate, chain
from typing import Any

from vlm_inspector.encoding import Batch, Encoding, Visual
from vlm_inspector.families import qwen_vl
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.kit import mrope, packing
from vlm_inspector.recipes.ms_swift.media import sampling_rate
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions
from vlm_inspector.recipes.padding import padded, padded_tensors
from vlm_inspector.sample import Sample


class MsSwiftCollator:
    def __init__(
        self, options: MsSwiftOptions, ids: Mapping[str, int], samples: Sequence[Sample], encodings: Sequence[Encoding]
    ) -> None:
        self.options, self.family, self.ids, self.encodings = options, options.family, ids, encodings
        self.types = [_token_types(encoding) for encoding in encodings]
        self.blocks = [self._blocks(sample, row.visuals) for sample, row in zip(samples, encodings, strict=True)]

    def batch(self, room: int) -> Batch:
        lengths, rows = [encoding.length for encoding in self.encodings], range(len(self.encodings))
        if self.options.packing:
            pack = packing.in_order if self.options.packing_strategy == "sequential" else packing.emptiest_first
            packs = pack(lengths, room)
            batch = packing.one_under_another([self._joined(pack) for pack in packs])
        elif self.options.padding_free:
            packs = [list(rows)]
            batch = self._joined(rows)
        else:
            return self._padded()
        batch.placements = packing.placements(packs, lengths)
        return batch

    def _blocks(self, sample: Sample, visuals: Sequence[Visual]) -> list[list[mrope.Block]]:
        def times(visual: Visual) -> list[int]:
            rate = sampling_rate(sample.media[visual.media], visual.pictures, self.options)
            step = c_float(self.family.time_steps_a_second * (2 / rate)).value  # torch multiplies in float32
            return [int(c_float(pair * step).value) for pair in range(visual.pictures // 2)]

        return mrope.blocks_of(visuals, self.family, times)

    def _padded(self) -> Batch:
        tensors: dict[str, Any] = padded_tensors(self.encodings, self.ids[chatml.END_OF_TEXT])
        width = len(tensors["input_ids"][0])
        numbered = mrope.positions(self.types, self.blocks)
        tensors["mm_token_type_ids"] = padded(self.types, mrope.TEXT)
        tensors["position_ids"] = mrope.by_axis([padded(axes, 0, width) for axes in numbered])
        tensors["text_position_ids"] = [list(range(width)) for _ in self.encodings]
        return self._with_media(tensors | (_edges([width]) if len(self.encodings) == 1 else {}), self.encodings)

    def _joined(self, rows: Sequence[int]) -> Batch:
        encodings = [self.encodings[row] for row in rows]
        numbered = [mrope.positions([self.types[row]], [self.blocks[row]])[0] for row in rows]
        pieces = {
            "input_ids": [encoding.input_ids() for encoding in encodings],
            "labels": [encoding.labels() for encoding in encodings],
            "mm_token_type_ids": [self.types[row] for row in rows],
            "text_position_ids": [list(range(encoding.length)) for encoding in encodings],
        }
        tensors: dict[str, Any] = {name: [list(chain(*values))] for name, values in pieces.items()}
        tensors["position_ids"] = [[list(chain(*axis))] for axis in mrope.by_axis(numbered)]
        return self._with_media(tensors | _edges([encoding.length for encoding in encodings]), encodings)

    def _with_media(self, tensors: dict[str, Any], encodings: Sequence[Encoding]) -> Batch:
        visuals = [visual for encoding in encodings for visual in encoding.visuals]
        grids, pixels = qwen_vl.vision_tensors(visuals, self.family.patch)
        return Batch(tensors | grids, pixels)


def _token_types(encoding: Encoding) -> list[int]:
    """A placeholder that no file was given to counts as text."""
    kinds = {visual.media: mrope.IMAGE if visual.kind == "image" else mrope.VIDEO for visual in encoding.visuals}
    types = [mrope.TEXT] * encoding.full_length
    for run in encoding.runs:
        types[run.start : run.stop] = [kinds.get(run.media, mrope.TEXT)] * run.count
    return encoding.select(types)


def _edges(lengths: Sequence[int]) -> dict[str, Any]:
    """What flash attention needs to keep the rows of one line apart."""
    edges = list(accumulate(lengths, initial=0))
    return {"cu_seq_lens_q": edges, "cu_seq_lens_k": edges, "max_length_q": max(lengths), "max_length_k": max(lengths)}

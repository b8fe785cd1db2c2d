"""Sets a batch's placeholders against the features that its encoder will make."""

from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise

import numpy as np
from msgspec import Struct

from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.checks.words import counted, listed, named_rows
from vlm_inspector.encoding import Visual
from vlm_inspector.findings import Finding
from vlm_inspector.readback.features import Features, count_features
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.processor import Processor
from vlm_inspector.readback.rows import LEAST_NUMBERED_RUN, BatchRows
from vlm_inspector.sample import MediaKind


class PlaceholderBlock(Struct):
    """The placeholders of one image or video."""

    row: int
    visual: Visual
    placeholders: int
    token: int
    ends_row: bool


class FeatureCounts:
    """For a batch's images, or its videos. It gives each Visual its features, where they could be counted."""

    def __init__(self, kind: MediaKind, rows: BatchRows, processor: Processor, lexicon: Lexicon) -> None:
        self.kind, self._rows, self._lexicon = kind, rows, lexicon
        self._blocks = list(_blocks(kind, rows))
        self._features = count_features(kind, rows.tensors, processor, lexicon)
        self._inputs = rows.tensors.vision_inputs(kind)
        self.is_unexpanded = bool(self._blocks) and all(map(self._is_one_id, self._blocks))
        if self.is_unexpanded:
            self._features = None
        elif self._features:
            self._deal(self._features)

    @property
    def reading(self) -> str:
        """What was counted, in a sentence."""
        if self._features:
            return f"The {self.kind} features are counted from {self._features.source}."
        if self.is_unexpanded:
            return f"Each {self.kind} is one id, so the rows' lengths in the model are unknown."
        why = "" if self._inputs else ", as the batch has no pixels or sizes"
        return f"The {self.kind} features are unknown{why}." if self._blocks else ""

    def findings(self, max_length: int | None) -> Iterator[Finding]:
        rows = sorted({block.row for block in self._blocks})
        if self._features:
            yield from self._mismatches(self._features)
        elif self._blocks and self._inputs and not (self.is_unexpanded and self._blocks[0].token < 0):
            message = (
                f"The features of {listed(self._inputs)} could not be counted, "
                f"so the {self.kind} placeholders of {named_rows(rows)} were not checked against them."
            )
            fix = (
                "Pass the processor, or its checkpoint's folder, in place of the tokenizer. "
                "If its family is not one that is counted, ignore not-checked."
            )
            yield CHECKS["not-checked"].finding(Hit(message, fix, rows=rows))
        if self.is_unexpanded and max_length:
            room = max_length - max(self._rows.found[row].encoding.length for row in rows)
            message = (
                f"Each {self.kind} of {named_rows(rows)} is one id, {self._blocks[0].token}, which becomes hundreds of "
                f"tokens in the model. The limit of {max_length:,} leaves room for {max(0, room):,}, "
                "so an answer may be cut."
            )
            yield CHECKS["placeholder-unexpanded"].finding(Hit(message, rows=rows))

    def _is_one_id(self, block: PlaceholderBlock) -> bool:
        """LLaVA's own model puts the features in place of a negative id, however many they are."""
        if block.token < 0:
            return block.placeholders < LEAST_NUMBERED_RUN  # images may touch
        return block.placeholders == 1 and not self._features

    def _deal(self, features: Features) -> None:
        """The model deals the features out in order. A block may hold several views, or images that touch."""
        blocks, counts = self._blocks, features.counts
        edges = {edge: number for number, edge in enumerate(accumulate(counts, initial=0))}
        ends = list(accumulate((block.placeholders for block in blocks), initial=0))
        if ends[-1] == sum(counts) and edges.keys() >= set(ends):
            shares = [counts[edges[low] : edges[high]] for low, high in pairwise(ends)]
        elif self._outside():
            return
        elif len(blocks) == 1:
            shares = [counts]
        elif len(blocks) == len(counts):
            shares = [[count] for count in counts]
        else:
            return
        for block, share in zip(blocks, shares, strict=True):
            visual = block.visual
            visual.features, visual.is_counted = sum(share), True
            visual.arithmetic = f"counted from {counted(len(share), features.unit)} in {features.source}"

    def _outside(self) -> int:
        """The placeholders of a dummy image, which stand in no row."""
        if not self._rows.has_media_outside:
            return 0
        lexicon = self._lexicon
        tokens = [
            token
            for token in lexicon.placeholders - lexicon.only_pads
            if lexicon.is_video(token) == (self.kind == "video")
        ]
        everywhere = int(np.isin(np.concatenate(self._rows.tensors.ids), tokens).sum())
        return max(0, everywhere - sum(block.placeholders for block in self._blocks))

    def _mismatches(self, features: Features) -> Iterator[Finding]:
        blocks, counts = self._blocks, features.counts
        placeholders = sum(block.placeholders for block in blocks)
        wrong = sorted({each.row for each in blocks if each.visual.features != each.placeholders})
        if sum(counts) in (placeholders, placeholders + self._outside()):
            if wrong := wrong or self._astride(counts):
                message = (
                    f"The batch has as many {self.kind} placeholders as features, but those of {named_rows(wrong)} do "
                    f"not line up with {features.source}, so the model sees parts of the wrong {self.kind} there."
                )
                fix = "Keep the pixels and sizes in the order of the placeholders."
                yield CHECKS["features-misplaced"].finding(Hit(message, fix, rows=wrong))
            return
        is_whole = all(block.placeholders % counts[0] == 0 for block in blocks) if counts else True
        is_cut = placeholders < sum(counts) and any(map(self._rows.has_lost_start, self._rows.found))
        if is_cut or any(block.ends_row for block in blocks):
            code = "truncated-media"
        elif is_whole if features.unit == "view" else len(blocks) != len(counts):
            code = "placeholder-mismatch"
        else:
            code = "feature-count-mismatch"
        message = (
            f"The batch has {counted(placeholders, f'{self.kind} placeholder')} in {counted(len(blocks), 'block')}, "
            f"and {features.source} makes {counted(sum(counts), 'feature')} of {counted(len(counts), features.unit)}."
        )
        message += " A row starts inside a turn, so it looks cut from the left." * is_cut
        yield CHECKS[code].finding(Hit(message, rows=wrong or list(range(len(self._rows.found)))))

    def _astride(self, counts: list[int]) -> list[int]:
        """The rows that end inside the features of an image, a video or a view."""
        if self._outside():
            return []
        edges, end, rows = set(accumulate(counts)), 0, []
        for row, blocks in groupby(self._blocks, lambda block: block.row):
            end += sum(block.placeholders for block in blocks)
            rows += [row] * (end not in edges)
        return rows


def _blocks(kind: MediaKind, rows: BatchRows) -> Iterator[PlaceholderBlock]:
    for number, row in enumerate(rows.found):
        encoding = row.encoding
        for media, group in groupby(encoding.runs, lambda run: run.media):
            if row.sample.media[media].kind == kind:
                runs = list(group)
                count, token = sum(run.count for run in runs), encoding.tokens[runs[0].index]
                yield PlaceholderBlock(
                    number, encoding.visuals[media], count, token, runs[-1].stop == encoding.full_length
                )

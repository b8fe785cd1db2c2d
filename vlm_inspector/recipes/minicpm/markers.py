"""How MiniCPM-V's finetune script turns a row's markers into placeholders."""

import re
from itertools import count

from vlm_inspector.encoding import Fate, Grid, Intent, Kind, Patches, Rejection, Visual
from vlm_inspector.recipes.draft import Draft, Fill, Part, content, index_of, media_block, template
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, VIDEO_MARKER, MediaKind, Sample

UNKNOWN = "<unk>"  # the placeholder

_split_at_names = re.compile(r"(<image_\d+>)").split


def opened_media(sample: Sample) -> list[int]:
    """The files that the trainer opens, in its order. With an image in the row it opens no video."""
    indices = sample.indices_of("image") or sample.indices_of("video")
    return sorted(indices, key=lambda index: sample.media[index].listed)


class Placeholders:
    def __init__(self, sample: Sample, visuals: list[Visual], slices_have_own_tags: bool) -> None:
        self._sample = sample
        self._visuals = visuals
        self._slices_have_own_tags = slices_have_own_tags
        self._written: list[tuple[Visual, int]] = []  # the picture of each block, in the order of the text

    def turn_bodies(self) -> list[list[Part]]:
        sample, visuals = self._sample, self._visuals
        texts = [turn.text if turn.written is None else turn.written for turn in sample.turns]
        names = self._name_markers("image", texts) | self._name_markers("video", texts)
        if [names[visual.media] for visual in visuals] == [IMAGE_MARKER]:
            return self._with_one_image(texts)

        pictures = {}
        for visual in visuals:
            if visual.kind == "image":
                pictures[names[visual.media]] = visual, 0
                continue
            frames = {f"<image_{len(pictures) + frame:02}>": (visual, frame) for frame in range(visual.pictures)}
            texts = [text.replace(names[visual.media], "".join(frames)) for text in texts]
            pictures |= frames
        return [self._with_named_pictures(text, turn, pictures) for turn, text in enumerate(texts)]

    def _name_markers(self, kind: MediaKind, texts: list[str]) -> dict[int, str]:
        """Each file's marker. Several files need names, so the k-th bare marker in `texts` becomes number k."""
        indices = self._sample.indices_of(kind)
        own = {index: marker for index in indices if (marker := self._sample.media[index].marker)}
        bare = IMAGE_MARKER if kind == "image" else VIDEO_MARKER
        if len(own) == len(indices):
            return own
        if len(indices) == 1:
            return {indices[0]: bare}
        numbers = count()
        texts[:] = [re.sub(bare, lambda _: f"<{kind}_{next(numbers):02}>", text) for text in texts]
        return {index: f"<{kind}_{number:02}>" for number, index in enumerate(indices)}

    def _with_one_image(self, texts: list[str]) -> list[list[Part]]:
        before, *after = texts[0].split(IMAGE_MARKER)
        if after:
            first = [self._text(before, 0)]
            for piece in after:
                first += [self._block(self._visuals[0], 0, 0), self._text(piece, 0)]
        else:
            first = [self._block(self._visuals[0], 0, 0), template("\n", 0), self._text(before, 0)]
        return [first, *([self._text(text, turn)] for turn, text in enumerate(texts) if turn)]

    def _with_named_pictures(self, text: str, turn: int, pictures: dict[str, tuple[Visual, int]]) -> list[Part]:
        newline = template("\n", turn, Intent.EITHER if self._sample.turns[turn].role == ASSISTANT else Intent.IGNORE)
        parts = []
        for number, piece in enumerate(_split_at_names(text)):
            if number % 2 == 0:
                parts.append(self._text(piece, turn))
            elif piece in pictures:
                parts += [newline, self._block(*pictures[piece], turn), newline]
            else:
                raise Rejection(Fate.SWAPPED, f"the marker {piece} has no image", "placeholder-mismatch")
        return parts

    def _text(self, text: str, turn: int) -> Part:
        return content(text, turn, self._sample.turns[turn].role == ASSISTANT)

    def _block(self, visual: Visual, frame: int, turn: int) -> Part:
        self._written.append((visual, frame))
        slices = self._slices(visual.grids[1]) if len(visual.grids) > 1 else ""
        return media_block(f"<image>{UNKNOWN}</image>{slices}", turn, visual.media)

    def _slices(self, grid: Grid) -> str:
        tag = "slice" if self._slices_have_own_tags else "image"
        rows = "\n".join([f"<{tag}>{UNKNOWN}</{tag}>" * grid.columns] * grid.rows)
        return rows if self._slices_have_own_tags else f"<slice>{rows}</slice>"

    def fills(self, draft: Draft, unknown: int, query_num: int) -> dict[int, list[Fill]]:
        """A run for each placeholder that was written here; a typed one stays a single token."""
        blocks = [span for span in draft.spans if span.kind is Kind.MEDIA]
        indices = [index for span in blocks for index in index_of(draft.tokens, unknown, span.start, span.stop)]
        runs = [
            [Fill(unknown, query_num, visual.media, Patches(number, query_num, 1, view, pooled=True), frame)]
            for visual, frame in self._written
            for number, grid in enumerate(visual.grids)
            for view in range(grid.views)
        ]
        return dict(zip(indices, runs, strict=True))

"""A row's marks on its pictures, as one trainer shows those to its model."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import TypedDict

from msgspec import Struct

from vlm_inspector.encoding import Encoding, Stretch
from vlm_inspector.grounding.frames import BoxFrame, Picture, picture_of
from vlm_inspector.grounding.rows import RowMarks, typed_marks
from vlm_inspector.sample import Mark, Sample
from vlm_inspector.vocab import Vocabulary


class Placed(Struct):
    mark: Mark
    media: int  # an index into Sample.media
    picture: Picture


class DescribedBox(TypedDict):
    media: int
    turn: int
    pixels: list[float] | None  # None where the model's frame is not known


class Grounding(Struct):
    """The marks of one row, in the order of the text. Those whose picture cannot be opened are left out."""

    sample: Sample
    encoding: Encoding | None
    frame: BoxFrame | None  # the model's
    placed: list[Placed]
    faults: list[tuple[int, str]]

    @property
    def is_taught(self) -> bool:
        """An answer that is labelled bad may be bad for its boxes."""
        return self.sample.desirable is not False

    @property
    def follows_size(self) -> bool:
        """Whether a change of the pictures' size moves a mark. The trainer rescales only those that it writes."""
        return self.frame == "resized" and len(self.placed) > len(self.encoding.marks if self.encoding else ())

    def is_moved_in(self, other: "Grounding | None") -> bool:
        pairs = zip(self.placed, other.placed if other else (), strict=False)
        return any(now.picture != then.picture and then.picture.resized for now, then in pairs)

    def shares(self, placed: Placed) -> list[float] | None:
        """Where the model takes it to be."""
        return placed.picture.shares(placed.mark.numbers, self.frame) if self.frame else None

    def described(self) -> list[DescribedBox]:
        boxes: list[DescribedBox] = []
        for each in self.placed:
            shares = self.shares(each)
            pixels = each.picture.stored_pixels(shares, each.mark.shape == "box") if shares else None
            boxes.append({"media": each.media, "turn": each.mark.turn, "pixels": pixels})
        return boxes

    def tokens(self, vocabulary: Vocabulary) -> list[Stretch | None]:
        """Where each mark's numbers stand in the uncut row. Templates respace tool calls, so only digits are sought."""
        turns: dict[int, _Spelling] = {}
        stretches: list[Stretch | None] = []
        for each in self.placed:
            if self.encoding and each.mark.turn not in turns:
                turns[each.mark.turn] = _Spelling(self.encoding, each.mark.turn, vocabulary)
            stretches.append(turns[each.mark.turn].next(each.mark.written) if self.encoding else None)
        return stretches

    def patches(self) -> dict[int, tuple[float, float]]:
        """For each picture, the shares of its width and height that one token sees, where its tokens are finest."""
        return dict(sorted(_patches(self.encoding), key=lambda each: each[1], reverse=True)) if self.encoding else {}


def grounding_of(
    sample: Sample, encoding: Encoding | None, frame: BoxFrame | None, applies_exif: bool
) -> Grounding | None:
    typed = typed_marks(sample)
    filled = encoding.marks if encoding else ()
    if not (typed or filled):
        return None
    typed = typed or RowMarks()
    visuals = {visual.media: visual for visual in encoding.visuals} if encoding else {}
    pictures = {
        number: (index, picture_of(sample.media[index], visuals.get(index), applies_exif))
        for number, index in enumerate(sample.indices_of("image"))
        if sample.media[index].width and sample.media[index].height
    }
    marks = sorted([*typed.marks, *filled], key=lambda mark: (mark.turn, mark.start))
    placed = [Placed(mark, *pictures[mark.image]) for mark in marks if mark.image in pictures]
    return Grounding(sample, encoding, frame, placed, typed.faults)


class _Spelling:
    """The bytes of one turn's tokens, searched from left to right."""

    def __init__(self, encoding: Encoding, turn: int, vocabulary: Vocabulary) -> None:
        spans = [span for span in encoding.spans if span.turn == turn and span.media is None]
        self._positions = [position for span in spans for position in range(span.start, span.stop)]
        pieces = [vocabulary.piece(encoding.token_at(position)) for position in self._positions]
        self._text, self._ends, self._passed = b"".join(pieces), list(accumulate(map(len, pieces))), 0

    def next(self, written: str) -> Stretch | None:
        digits = rb"\D{1,40}".join(re.findall(rb"\d+", written.encode()))
        if not (found := re.compile(rb"(?<!\d)%b(?!\d)" % digits).search(self._text, self._passed)):
            return None
        self._passed = found.end()
        first, last = bisect_right(self._ends, found.start()), bisect_left(self._ends, found.end())
        return self._positions[first], self._positions[last] + 1


def _patches(encoding: Encoding) -> Iterator[tuple[int, tuple[float, float]]]:
    grids = {visual.media: visual.grids for visual in encoding.visuals}
    for run in encoding.runs:
        patches = run.patches
        if patches and not patches.pooled and grids.get(run.media):
            grid = grids[run.media][-1 if patches.grid is None else patches.grid]
            views = (1, 1) if patches.view is None else (grid.columns, grid.rows)
            across, down = (
                (patches.box[axis + 2] - patches.box[axis])
                / (grid.content[axis + 2] - grid.content[axis])
                / views[axis]
                / count
                for axis, count in enumerate((patches.columns, patches.rows))
            )
            yield run.media, (across, down)

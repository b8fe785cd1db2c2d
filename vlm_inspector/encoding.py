"""An Encoding is what one trainer makes of a Sample; a Batch is what its collator makes of several.

Positions count tokens in the *uncut* row, placeholders expanded. `Encoding.kept` says which of them reach the
trainer, and only `Encoding.input_ids` and `Encoding.labels` speak in the trainer's own indices.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from enum import Enum, StrEnum
from itertools import compress, groupby
from typing import Any, TypeAlias

from msgspec import Struct

from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.sample import Mark, MediaKind, Remark

IGNORE = -100
ADDED_TURN = -1  # the turn of text that the trainer adds, such as its own system prompt
NO_MEDIA = -1  # the file of a placeholder that the model will try to fill, but that stands for none

Stretch: TypeAlias = tuple[int, int]  # [start, stop)
Box: TypeAlias = tuple[float, float, float, float]  # left, top, right, bottom, as shares of a grid
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


class Kind(StrEnum):
    TEMPLATE = "template"
    TEXT = "text"
    MEDIA = "media"  # placeholders and the tokens that wrap them
    STOP = "stop"  # ends an answer


class Intent(StrEnum):
    TRAIN = "train"
    IGNORE = "ignore"
    EITHER = "either"  # straddles the edge of an answer, or is the newline after a stop token


class Shift(Enum):
    """How a trainer lays its labels beside its ids."""

    NONE = "none"  # label i is the target for position i; the model shifts
    LEFT = "left"  # label i is the target for position i + 1; the last label is ignored
    LEFT_DROPPING_LAST = "left-dropping-last"  # likewise, and the last token is a label only


class Span(Struct, gc=False):
    start: int
    stop: int
    turn: int  # an index into Sample.turns, or ADDED_TURN
    kind: Kind
    intent: Intent
    media: int | None = None  # an index into Sample.media


class Grid(Struct, frozen=True):
    """One resize of a picture, cut row by row into equal views."""

    name: str  # what the trainer calls one of its views: tile, slice, thumbnail...
    view_width: int
    view_height: int
    columns: int = 1
    rows: int = 1
    content: Box = WHOLE  # where the picture lies; the rest is padding

    @property
    def views(self) -> int:
        return self.columns * self.rows

    @property
    def size(self) -> tuple[int, int]:
        return self.columns * self.view_width, self.rows * self.view_height


class Visual(Struct):
    """What the vision encoder gets of one image or video."""

    media: int
    grids: tuple[Grid, ...]  # in encoder order; the same for every frame
    features: int  # the embeddings that come out
    arithmetic: str  # how that number comes about
    frames: Sequence[int] = ()  # a video's sampled frames
    is_counted: bool = True  # if not, `features` only repeats the placeholders, and is shown as unknown
    kind: MediaKind = "image"

    def __post_init__(self) -> None:
        if self.frames:
            self.kind = "video"

    @property
    def pictures(self) -> int:
        return len(self.frames) if self.kind == "video" else 1

    @property
    def views(self) -> int:
        return self.pictures * sum(grid.views for grid in self.grids)


class Patches(Struct, frozen=True):
    """How placeholders lie on the picture: in blocks of `columns` x `rows`, read row by row.

    A run longer than one block goes on to the next view or, where `view` is None, to the next frames.
    """

    grid: int | None  # an index into Visual.grids; None where a token sees every grid
    columns: int
    rows: int
    view: int | None = None  # the first view within the grid; None where a block covers the whole grid
    box: Box = WHOLE  # the part of that view or grid that a block covers
    frames: int = 1  # frames fused into one block
    pooled: bool = False  # every token sees the whole block
    newline: bool = False  # each row ends in one more token, which sees nothing
    overhang: float = 0.0  # the share of the last column and row that lies outside, on zeros


class Run(Struct, gc=False):
    """One id repeated, each time to be replaced by an embedding from the vision encoder."""

    index: int  # in Encoding.tokens
    start: int
    count: int
    media: int  # an index into Sample.media, or NO_MEDIA
    patches: Patches | None  # None where the geometry is unknown
    frame: int = 0  # an index into Visual.frames

    @property
    def stop(self) -> int:
        return self.start + self.count


class Encoding(Struct):
    tokens: list[int]  # the uncut row, in which a run stands once
    runs: list[Run]
    spans: list[Span]  # cover every position exactly once, in order
    visuals: list[Visual]  # in the order that the encoder gets them
    full_length: int
    kept: list[Stretch]  # what truncation leaves
    trained: list[Stretch] = []  # positions with a label, sorted and apart; they may reach into what is cut
    retargets: dict[int, int] = {}  # trained positions whose target is not their own token
    shift: Shift = Shift.NONE
    remarks: list[Remark] = []
    marks: tuple[Mark, ...] = ()  # those that the trainer itself writes into the text
    rejected: "Encoding | None" = None  # of a preference pair, whose chosen side this is
    room: int | None = None  # of a prompt for RL: the most tokens that its rollout may write

    @property
    def sides(self) -> "tuple[Encoding, ...]":
        return (self, self.rejected) if self.rejected else (self,)

    @property
    def longest(self) -> int:
        """The uncut length of the longer side."""
        return max(self.full_length, self.rejected.full_length) if self.rejected else self.full_length

    def positions(self, indices: Iterable[int]) -> list[int]:
        """Where each of these rising indices of `tokens` starts."""
        positions = []
        at = growth = 0
        for index in indices:
            while at < len(self.runs) and self.runs[at].index < index:
                growth += self.runs[at].count - 1
                at += 1
            positions.append(index + growth)
        return positions

    def token_at(self, position: int) -> int:
        at = bisect_right(self.runs, position, key=lambda run: run.start)
        if not at:
            return self.tokens[position]
        run = self.runs[at - 1]
        return self.tokens[run.index + max(0, position + 1 - run.stop)]

    def cut_at(self, limit: int) -> None:
        self.kept = [(0, min(limit, self.full_length))]

    @property
    def is_cut(self) -> bool:
        return self.kept != [(0, self.full_length)] and total(self.kept) < self.full_length

    @property
    def length(self) -> int:
        """The length of `input_ids`."""
        kept = total(self.kept)
        return max(0, kept - 1) if self.shift is Shift.LEFT_DROPPING_LAST else kept

    @property
    def predicted(self) -> list[Stretch]:
        """The kept positions but the first, which nothing predicts."""
        if not self.kept:
            return []
        (start, stop), *rest = self.kept
        return [(start + 1, stop), *rest]

    @property
    def scored(self) -> list[Stretch]:
        """The positions whose prediction the loss scores."""
        return overlap(self.trained, self.predicted)

    @property
    def trained_count(self) -> int:
        return total(self.scored)

    @property
    def visual_count(self) -> int:
        if not self.is_cut:
            return sum([run.count for run in self.runs])
        return total(overlap([(run.start, run.stop) for run in self.runs], self.kept))

    def full_ids(self) -> list[int]:
        ids: list[int] = []
        done = 0
        for run in self.runs:
            ids += self.tokens[done : run.index]
            ids += [self.tokens[run.index]] * run.count
            done = run.index + 1
        return ids + self.tokens[done:]

    def full_targets(self) -> list[int]:
        """For each position, the id that the model is taught to put there, or IGNORE."""
        ids = self.full_ids()
        targets = [IGNORE] * len(ids)
        for start, stop in self.trained:
            targets[start:stop] = ids[start:stop]
        for position, target in self.retargets.items():
            targets[position] = target
        return targets

    def input_ids(self) -> list[int]:
        return self.select(self.full_ids())[: self.length]

    def labels(self) -> list[int]:
        """As the trainer emits them, shifted or not."""
        targets = self.select(self.full_targets())
        return targets if self.shift is Shift.NONE else [*targets[1:], IGNORE][: self.length]

    def select(self, values: list[int]) -> list[int]:
        """Of one value for each position, those that truncation leaves."""
        selected: list[int] = []
        for start, stop in self.kept:
            selected += values[start:stop]
        return selected

    def view_sizes(self) -> list[list[list[int]]]:
        """For each image or sampled frame, the width and height of each view."""
        return [
            [[grid.view_width, grid.view_height] for grid in visual.grids for _ in range(grid.views)]
            for visual in self.visuals
            if visual.grids
            for _ in range(visual.pictures)
        ]


class Fate(StrEnum):
    """What a trainer does with a row that it cannot use."""

    SWAPPED = "trains on a random other row instead"
    SKIPPED = "skips the row"
    STOPS = "raises, and the run stops"
    UNREAD = "is not reached"  # the row cannot be read, or is past a limit of this program
    UNKNOWN = "may do anything with it"  # a file of the row is out of this program's reach


class Rejection(Exception):
    """The trainer makes nothing of this row, or its collator nothing of this batch."""

    def __init__(
        self, fate: Fate, why: str, cause: str | None = None, encoding: Encoding | None = None, turn: int | None = None
    ) -> None:
        super().__init__(fate, why, cause, encoding, turn)
        self.fate = fate
        self.why = why  # a clause: "the row has no image"
        self.cause = cause  # the code of the finding that explains it; None if the trainer takes no such row
        self.encoding = encoding  # how far the trainer got
        self.turn = turn

    @property
    def is_unchecked(self) -> bool:
        """It is then this program that makes nothing of the row, and the trainer may well take it."""
        return self.cause == NOT_CHECKED

    @property
    def outcome(self) -> str:
        return "unchecked" if self.is_unchecked else "rejected"

    @property
    def explanation(self) -> str:
        if self.is_unchecked:
            return f"The row was not checked: {self.why}."
        if self.fate is Fate.UNREAD:
            return f"The row was not inspected: {self.why}."
        return f"The trainer {self.fate}: {self.why}."


class Placement(Struct, frozen=True):
    """Where a row lies in a batch: `input_ids[line][start:stop]` is its `Encoding.input_ids()`."""

    row: int  # an index into the encodings that were collated
    line: int
    start: int
    stop: int


class Batch(Struct):
    tensors: dict[str, Any]  # integer tensors as nested lists, under the trainer's own names
    pixel_shapes: dict[str, list[tuple[int, ...]]] = {}  # one shape for a tensor, several for a list of them
    ids_name: str = "input_ids"
    sequence_parallel_size: int = 1
    placements: list[Placement] = []  # only if rows are packed or padded on the left; otherwise row i starts line i
    labels_name: str = "labels"
    loss_mask_name: str = "loss_mask"
    mask_name: str = "attention_mask"
    positions_name: str = "position_ids"
    rows: list[int] = []  # the inspection's row for each encoding; rejected rows are not collated

    @property
    def ids(self) -> list[list[int]]:
        return self.lines(self.ids_name) or []

    @property
    def labels(self) -> list[list[int]] | None:
        return self.lines(self.labels_name)

    @property
    def attention_mask(self) -> list[list[int]] | None:
        return self.lines(self.mask_name)

    @property
    def loss_mask(self) -> list[list[int]]:
        """1 where a label counts, whether the trainer says so with a mask or with IGNORE."""
        own = self.lines(self.loss_mask_name)
        return own or [[int(label != IGNORE) for label in line] for line in self.labels or []]

    def lines(self, name: str) -> list[list[int]] | None:
        """The tensor of this name, if it has two dimensions."""
        tensor = self.tensors.get(name)
        if not (isinstance(tensor, list) and tensor and isinstance(tensor[0], list)):
            return None
        return None if tensor[0] and isinstance(tensor[0][0], list) else tensor

    def placed(self, encodings: Sequence[Encoding]) -> list[Placement]:
        """Where each row lies. What none covers is padding."""
        return self.placements or [Placement(row, row, 0, each.length) for row, each in enumerate(encodings)]

    def trained_padding(self, encodings: Sequence[Encoding]) -> list[list[int]]:
        """For each row, the columns of padding that count in the loss. Padding goes with the row before it, if any."""
        counted = self.loss_mask
        columns: list[list[int]] = [[] for _ in encodings]
        ordered = sorted(self.placed(encodings) if counted else [], key=lambda at: (at.line, at.start))
        for line, group in groupby(ordered, key=lambda at: at.line):
            places, flags = list(group), counted[line]
            columns[places[0].row] += compress(range(places[0].start), flags)
            for at, stop in zip(places, [*(each.start for each in places[1:]), len(flags)], strict=True):
                columns[at.row] += compress(range(at.stop, stop), flags[at.stop : stop])
        return columns

    def shards(self) -> list[Stretch]:
        """The columns of each sequence-parallel rank."""
        width = -(-max(map(len, self.ids), default=0) // self.sequence_parallel_size)
        return [(rank * width, (rank + 1) * width) for rank in range(self.sequence_parallel_size)]

    def trained_by_rank(self) -> list[int]:
        counted = self.loss_mask
        return [sum(sum(line[start:stop]) for line in counted) for start, stop in self.shards()]


def shared_length(first: list[Any], second: list[Any]) -> int:
    """How many items both start with. It halves, since slices compare much faster than a loop does."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def total(stretches: Iterable[Stretch]) -> int:
    count = 0
    for start, stop in stretches:
        count += stop - start
    return count


def overlap(first: Sequence[Stretch], second: Sequence[Stretch]) -> list[Stretch]:
    """The positions in both of two sorted lists."""
    shared = []
    at = 0
    for start, stop in first:
        while at < len(second) and second[at][1] <= start:
            at += 1
        for other in range(at, len(second)):
            low, high = second[other]
            if low >= stop:
                break
            if max(start, low) < min(stop, high):
                shared.append((max(start, low), min(stop, high)))
    return shared


def merged(stretches: Iterable[Stretch]) -> list[Stretch]:
    """The same positions, sorted, with stretches that touch made one."""
    result: list[Stretch] = []
    for start, stop in sorted(stretches):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(result[-1][1], stop))
        elif start < stop:
            result.append((start, stop))
    return result


def outside(stretches: Iterable[Stretch], length: int) -> list[Stretch]:
    """The positions below `length` that a sorted list leaves out."""
    edges = [0, *(min(edge, length) for stretch in stretches for edge in stretch), length]
    return [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]

"""Finds the rows in a batch's lines: their extent, their shift and their labels."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from msgspec import Struct

from vlm_inspector.encoding import IGNORE, Batch, Encoding, Intent, Placement, Shift
from vlm_inspector.errors import InspectorError
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.templates import Template, recognised
from vlm_inspector.readback.tensors import Line, Tensors, with_one_ignore_value
from vlm_inspector.readback.turns import UNKNOWN, Text, TurnReader
from vlm_inspector.sample import ASSISTANT, SYSTEM, Sample

LEAST_NUMBERED_RUN = 16  # Phi-3-vision fills image n with the id -n


class FoundRow(Struct):
    sample: Sample
    encoding: Encoding
    place: Placement
    is_open: bool  # its last turn has no stop token


class BatchRows:
    """The rows of one batch. `template` is the one to try first."""

    def __init__(self, tensors: Tensors, lexicon: Lexicon, mask_history: bool, template: Template | None) -> None:
        self.tensors, self._lexicon, self._mask_history = tensors, lexicon, mask_history
        self.template = template
        self.found: list[FoundRow] = []
        self.unparted: list[int] = []  # rows that follow another with no boundary between them
        self.labels_outside = 0
        self.has_media_outside = False  # a dummy image, which keeps every process's vision encoder busy
        self._is_shifted = _is_shifted(tensors)
        for line, starts in enumerate(tensors.starts()):
            self._read_line(line, starts)
        if not self.found:
            raise InspectorError(f"The batch is empty: {tensors.ids_name} holds only padding.")

    def has_lost_start(self, row: FoundRow) -> bool:
        """Whether it begins inside a turn, as a cut from the left leaves it."""
        turns = row.sample.turns
        return bool(self.template and not self.template.is_plain and len(turns) > 1 and turns[0].role == UNKNOWN)

    def as_batch(self) -> Batch:
        batch = self.tensors.as_batch()
        batch.placements = [row.place for row in self.found]
        batch.rows = list(range(len(self.found)))
        return batch

    def _read_line(self, line: int, starts: list[int]) -> None:
        tensors = self.tensors
        ids, labels = tensors.ids[line], tensors.labels[line]
        if not len(ids):
            return
        if ((labels < 0) & (labels != IGNORE)).any():
            labels = tensors.labels[line] = with_one_ignore_value(labels, ids)
        if tensors.loss_mask:
            labels = np.where(tensors.loss_mask[line], labels, IGNORE)
        self._line, self._ids, self._labels = line, ids, labels
        self._mask = tensors.mask[line] if tensors.mask else None
        self.labels_outside += int(np.count_nonzero(labels != IGNORE))
        for low, high in pairwise(sorted({0, *starts, len(ids)})):
            start, stop = self._unpadded(low, high)
            if start < stop:
                self._read_stretch(start, stop, high)
        self._refuse_strange(labels, tensors.labels_name, int(labels.argmax()))

    def _read_stretch(self, start: int, stop: int, limit: int) -> None:
        text = self._text(self._ids[start:stop], start)
        if not (self.template and self.template.header.search(text.spelled)):
            self.template = recognised(text.spelled, self._lexicon.templates) or self.template
        if start and all(token in self._lexicon.media or token in self._lexicon.pads for token in text.tokens):
            self.has_media_outside = True
            return
        edges = [start, *(start + position for position in self._restarts(text)), stop]
        for low, high in pairwise(edges):
            self.unparted += [len(self.found)] * (low > start)
            self._read_row(low, high, limit if high == stop else high, text if len(edges) == 2 else None)

    def _read_row(self, start: int, stop: int, limit: int, text: Text | None) -> None:
        ids = self._ids[start:stop]
        reader = self._reader(text or self._text(ids, start))
        if stop < limit and self._is_real(stop, limit, reader.is_open):
            stop += 1
            ids = self._ids[start:stop]
            reader = self._reader(self._text(ids, start))
        labels = self._labels[start:stop]
        self.labels_outside -= int(np.count_nonzero(labels != IGNORE))
        shift, targets = Shift.NONE, labels
        if self._is_shifted:
            shift, targets = Shift.LEFT, np.concatenate(([IGNORE], labels))
            last = int(self.tensors.labels[self._line][stop - 1])
            if labels[-1] != IGNORE or (last in self._lexicon.stops and reader.is_open):
                self._refuse_strange(self._labels, self.tensors.labels_name, stop - 1)
                shift, ids = Shift.LEFT_DROPPING_LAST, np.append(ids, last)
                reader = self._reader(self._text(ids, start))
        _label(reader.encoding, ids, targets[: len(ids)], shift)
        if self.tensors.trains_completions:
            _ignore_history(reader.encoding, len(reader.sample.turns) - 1)
        place = Placement(len(self.found), self._line, start, stop)
        self.found.append(FoundRow(reader.sample, reader.encoding, place, reader.is_open))

    def _reader(self, text: Text) -> TurnReader:
        return TurnReader(text, self.template, self._lexicon, self._mask_history)

    def _unpadded(self, start: int, stop: int) -> tuple[int, int]:
        """The ids decide, since the mask may be wrong. It only tells of a pad id that is not a usual one."""
        ids, mask, lexicon = self._ids, self._mask, self._lexicon

        def is_pad(at: int, inward: int) -> bool:
            token, is_hidden = int(ids[at]), mask is not None and not mask[at]
            if token in lexicon.media and not is_hidden:
                return False
            is_repeated = start <= at + inward < stop and ids[at + inward] == token
            return token in lexicon.pads or (
                is_hidden and token not in lexicon.bos and (is_repeated or (inward < 0 and token in lexicon.media))
            )

        while start < stop and is_pad(stop - 1, -1):
            pad = int(ids[stop - 1])
            stop -= _run_length(ids[start:stop][::-1])
            self.has_media_outside |= pad in lexicon.media
            if start < stop and not (pad in lexicon.media or int(ids[stop - 1]) in lexicon.media):
                break
        if start < stop and is_pad(start, 1):
            start += _run_length(ids[start:stop])
        return start, stop

    def _is_real(self, at: int, limit: int, is_open: bool) -> bool:
        """Whether the first of the pad ids that follow a row is the row's own last token."""
        token, mask, lexicon = int(self._ids[at]), self._mask, self._lexicon
        if token in lexicon.only_pads or token in lexicon.media:
            return False
        is_last = at + 1 == limit
        if mask is not None and mask[at] and (is_last or not mask[at + 1]):
            return True
        if is_open and self.template and lexicon.pieces[token] in self.template.ends:
            return not (self._is_shifted and mask is not None and not mask[at])
        label = at - self._is_shifted
        is_taught = self._labels[label] == token and (is_last or self._labels[label + 1] == IGNORE)
        return bool(is_taught or (is_last and mask is None and token in lexicon.stops))

    def _text(self, ids: Line, offset: int) -> Text:
        """Only the text's ids become Python numbers: placeholders are most of a row."""
        lexicon = self._lexicon
        for extreme in (ids.argmax(), ids.argmin()):
            self._refuse_strange(ids, self.tensors.ids_name, int(extreme), offset)
        repeats = stretches(ids[1:] == ids[:-1])
        tokens: list[int] = []
        lengths = {}
        done = 0
        for first, last in repeats:
            if (token := int(ids[first])) in lexicon.placeholders or token < 0:
                tokens += ids[done : first + 1].tolist()
                lengths[len(tokens) - 1] = last + 1 - first
                done = last + 1
        tokens += ids[done:].tolist()
        runs = [at for at, token in enumerate(tokens) if token in lexicon.placeholders or token < 0]
        return Text(tokens, {at: lengths.get(at, 1) for at in runs}, lexicon)

    def _refuse_strange(self, values: Line, name: str, at: int, offset: int = 0) -> None:
        token, vocabulary = int(values[at]), self._lexicon.vocabulary
        if 0 <= token < vocabulary.size or token in self._lexicon.placeholders:
            return
        if token < 0 and (
            values is self._labels or (token > IGNORE and _run_length(values[at:]) >= LEAST_NUMBERED_RUN)
        ):
            return
        cause = "Is it the trainer's own tokenizer, with its added tokens?"
        if token == IGNORE:
            cause = "That is the labels' ignore value: the ids were masked in place, or padded like the labels."
        raise InspectorError(
            f"{name}[{self._line}][{offset + at}] is {token}, which is outside the vocabulary of {vocabulary.name} "
            f"(ids 0 to {vocabulary.size - 1}). {cause}"
        )

    def _restarts(self, text: Text) -> Iterator[int]:
        """The positions where the row's own opening, a BOS or a system turn, comes again after an answer."""
        if not self.template or len(headers := text.headers(self.template)) < 4:
            return
        roles = [self.template.role(header) for header in headers]
        bos = text.tokens[0] if text.tokens[0] in self._lexicon.bos else None
        for header, (before, role) in zip(headers[1:], pairwise(roles), strict=True):
            index = text.index(header.start())
            has_bos = text.tokens[index - 1] == bos and not self.template.is_plain
            if before == ASSISTANT and (has_bos or role == SYSTEM == roles[0]):
                index -= has_bos
                yield index + sum(count - 1 for at, count in text.counts.items() if at < index)


def _is_shifted(tensors: Tensors) -> bool:
    """Whether more labels equal the next id than their own."""
    lead = 0
    for ids, labels in zip(tensors.ids, tensors.labels, strict=True):
        lead += int(np.count_nonzero(labels[:-1] == ids[1:]) - np.count_nonzero(labels[1:] == ids[1:]))
    return lead > 0 or (not lead and tensors.labels_name == "shift_labels")


def _label(encoding: Encoding, ids: Line, targets: Line, shift: Shift) -> None:
    counted = targets != IGNORE
    encoding.shift, encoding.trained = shift, stretches(counted)
    # A placeholder may have one id among the inputs and another among the labels.
    others = np.flatnonzero(counted & (targets != ids) & (ids >= 0)).tolist()
    encoding.retargets = {position: int(targets[position]) for position in others}


def _ignore_history(encoding: Encoding, last_turn: int) -> None:
    first = encoding.trained[0][0] if encoding.trained else encoding.full_length
    opening = next((span.turn for span in encoding.spans if span.stop > first), last_turn)
    for span in encoding.spans:
        if span.turn < opening and span.intent is Intent.TRAIN:
            span.intent = Intent.IGNORE


def stretches(flags: np.typing.NDArray[np.bool_]) -> list[tuple[int, int]]:
    edges = ((flags[1:] != flags[:-1]).nonzero()[0] + 1).tolist()
    if len(flags):
        edges = [0] * bool(flags[0]) + edges + [len(flags)] * bool(flags[-1])
    return list(zip(edges[::2], edges[1::2], strict=True))


def _run_length(values: Line) -> int:
    """How often the first value is repeated."""
    return int((values != values[0]).argmax()) or len(values)

"""Remembers the outlines of rows that were checked and found sound, so that a guard need not check their like again.

An outline is a row with each stretch of plain words, and each run of placeholders, cut to one token. It keeps every
marker, and every place where the labels begin or end. The checks see no more than that when they look for an error,
and a dataset has few outlines.
"""

import re
from itertools import pairwise

import numpy as np

from vlm_inspector.encoding import IGNORE, Intent, Kind, Shift
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.rows import BatchRows
from vlm_inspector.readback.tensors import GRIDS, Tensors

REMEMBERED = 20_000

# A token is one byte: its sort, plus what its label is.
_WORD, _IMAGE, _VIDEO, _WRAPPER, _PAD, _STRANGE = range(6)
_MARKERS = range(6, 40)  # each is one id
_MARKER_WORDS = range(40, 64)  # likewise, but a marker only straight after another, as "user" and "\n" are
_IGNORED, _OWN_TOKEN, _STOP_TOKEN, _OTHER_TOKEN = range(0, 256, 64)
_PLACEHOLDERS = {"image": _IMAGE, "video": _VIDEO}
_NEGATIVE_IDS = 1 << 16  # they index the tables from the end


def _repeats(label: int) -> list[str]:
    """Whatever goes on a stretch of words, or a run of placeholders, under the same label."""
    word, first, last, *runs = (
        rf"\x{label + sort:02x}" for sort in (_WORD, _MARKER_WORDS[0], _MARKER_WORDS[-1], _IMAGE, _VIDEO)
    )
    return [f"(?<={word})[{word}{first}-{last}]+", *(f"(?<={run}){run}+" for run in runs)]


_REPEATS = re.compile("|".join([*_repeats(_IGNORED), *_repeats(_OWN_TOKEN)]).encode())


class Outlines:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._sound: set[bytes] = set()
        self._is_shifted = False
        size = lexicon.vocabulary.size
        self._sorts = np.full(size + _NEGATIVE_IDS, _STRANGE, np.uint8)
        self._sorts[:size] = _WORD
        self._sorts[list(lexicon.only_pads)] = _PAD
        self._sorts[list(lexicon.wrappers)] = _WRAPPER
        for token in lexicon.placeholders:
            self._sorts[token] = _VIDEO if lexicon.is_video(token) else _IMAGE
        self._labels = np.full_like(self._sorts, _OTHER_TOKEN)
        self._labels[[IGNORE, -1]] = _IGNORED
        self._labels[list(lexicon.stops)] = _STOP_TOKEN
        self._unused = {True: list(_MARKERS), False: list(_MARKER_WORDS)}
        for token in lexicon.stops | lexicon.bos:
            self._tell_apart(token, True)

    def are_sound(self, tensors: Tensors) -> bool:
        if not self._sound or not (batch := self._bytes(tensors)):
            return False
        for kind, name in GRIDS.items():
            if tensors.features(name, self._lexicon.merge_size) not in (None, batch.count(_PLACEHOLDERS[kind])):
                return False
        return self._sound.issuperset(_outlines(batch, tensors))

    def remember(self, rows: BatchRows) -> None:
        """Takes a batch in which the checks found no error."""
        if not rows.template or any(row.is_open for row in rows.found):  # then its length decides too
            return
        added = set(self._lexicon.vocabulary.added.values())
        for row in rows.found:
            for span in row.encoding.spans:
                if span.kind is Kind.TEXT and span.intent is Intent.EITHER:
                    return
                if span.kind in (Kind.TEMPLATE, Kind.STOP):
                    for token in map(row.encoding.token_at, range(span.start, span.stop)):
                        is_word = rows.template.is_plain and self._lexicon.pieces[token].strip().isalpha()
                        if not self._tell_apart(token, token in added or is_word):
                            return
        is_shifted = rows.found[0].encoding.shift is not Shift.NONE
        if is_shifted != self._is_shifted or len(self._sound) > REMEMBERED:
            self._sound.clear()
        self._is_shifted = is_shifted
        self._sound.update(_outlines(self._bytes(rows.tensors), rows.tensors))

    def _tell_apart(self, token: int, is_marker: bool) -> bool:
        """Gives a token a sort of its own, if any is left."""
        if self._sorts[token] == _WORD and self._unused[is_marker]:
            self._sorts[token] = self._unused[is_marker].pop()
            self._sound.clear()
        return bool(self._sorts[token] != _WORD)

    def _bytes(self, tensors: Tensors) -> bytes:
        """The whole batch, a byte for each position. It is empty if an id is far outside the vocabulary."""
        ids, labels = np.concatenate(tensors.ids), np.concatenate(tensors.labels)
        try:
            sorts, states = self._sorts.take(ids), self._labels.take(labels)
        except IndexError:
            return b""
        if self._is_shifted:
            states[:-1][labels[:-1] == ids[1:]] = _OWN_TOKEN
        else:
            states[labels == ids] = _OWN_TOKEN
        if tensors.loss_mask:
            states[np.concatenate(tensors.loss_mask) == 0] = _IGNORED
        if self._is_shifted:  # each label goes to the token that it is for
            states = np.concatenate((states[-1:], states[:-1]))
        return (sorts | states).tobytes()


def _outlines(batch: bytes, tensors: Tensors) -> set[bytes]:
    outlines = set()
    offset = 0
    for line, starts in zip(tensors.ids, tensors.starts(), strict=True):
        for start, stop in pairwise([0, *starts, len(line)]):
            row = batch[offset + start : offset + stop]
            # Of the padding at each end two are kept, as the first may be a stop token.
            low, high = len(row) - len(row.lstrip(row[:1])), len(row.rstrip(row[-1:]))
            beyond = batch[(offset + stop) % len(batch)] & _OTHER_TOKEN  # the last label, if they are shifted
            outlines.add(_REPEATS.sub(b"", row[max(0, low - 2) : high + 2]) + bytes([beyond]))
        offset += len(line)
    return outlines

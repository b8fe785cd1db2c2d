"""Builds an Encoding: text goes in as parts that know their origin, and comes out as tokens with spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.encoding import (
    NO_MEDIA,
    Encoding,
    Intent,
    Kind,
    Patches,
    Run,
    Span,
    Stretch,
    Visual,
    merged,
    outside,
    overlap,
)
from vlm_inspector.vocab import Vocabulary
from vlm_inspector.vocab.base import FIRM

# Looking a member up on an Enum is slow, and this is the audit's inner loop.
_TEMPLATE, _TEXT, _MEDIA, _STOP = Kind.TEMPLATE, Kind.TEXT, Kind.MEDIA, Kind.STOP
_TRAIN, _IGNORE, _EITHER = Intent.TRAIN, Intent.IGNORE, Intent.EITHER


class Part(Struct, frozen=True, gc=False):
    text: str
    turn: int
    kind: Kind
    intent: Intent
    media: int | None = None


class Fill(Struct, frozen=True, gc=False):
    """Some of what one token is expanded to. Without `media` it is a plain token, such as a newline."""

    token: int
    count: int = 1
    media: int | None = None
    patches: Patches | None = None
    frame: int = 0


def template(text: str, turn: int, intent: Intent = _IGNORE) -> Part:
    return Part(text, turn, _TEMPLATE, intent)


def content(text: str, turn: int, trained: bool = False) -> Part:
    return Part(text, turn, _TEXT, _TRAIN if trained else _IGNORE)


def stop(text: str, turn: int, trained: bool = True) -> Part:
    return Part(text, turn, _STOP, _TRAIN if trained else _IGNORE)


def media_block(text: str, turn: int, media: int | None = None) -> Part:
    return Part(text, turn, _MEDIA, _IGNORE, media)


def stripped(parts: Sequence[Part]) -> list[Part]:
    """Python's `strip` on the text that the parts spell."""
    filled = [number for number, part in enumerate(parts) if part.text.strip()]
    if not filled:
        return []
    result = list(parts[filled[0] : filled[-1] + 1])
    result[0] = replace(result[0], text=result[0].text.lstrip())
    result[-1] = replace(result[-1], text=result[-1].text.rstrip())
    return result


def index_of(tokens: Sequence[int], token: int, start: int = 0, stop: int | None = None) -> Iterator[int]:
    stop = len(tokens) if stop is None else stop
    try:
        while True:
            start = tokens.index(token, start, stop) + 1
            yield start - 1
    except ValueError:
        return


def find(tokens: list[int], pattern: list[int], start: int) -> Stretch | None:
    """The first occurrence of `pattern` from `start` on."""
    size = len(pattern)
    for index in index_of(tokens, pattern[0], start, max(0, len(tokens) - size + 1)) if pattern else ():
        if tokens[index + size - 1] == pattern[-1] and tokens[index : index + size] == pattern:
            return index, index + size
    return None


class Draft:
    """A row before its placeholders are expanded. Here spans count indices of `tokens`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.tokens: list[int] = []
        self.spans: list[Span] = []
        self._added: list[int] = []  # the added tokens among the first `_listed` tokens
        self._listed = 0
        self._filled: list[int] = []  # the indices that were expanded
        self._growth = [0]  # how much longer the row is before each of them, and after the last

    def write(self, parts: Sequence[Part]) -> Stretch:
        """Tokenize the parts as one string: call it once for each string that the trainer tokenizes."""
        offset = len(self.tokens)
        if not self._write_apart(parts):
            self._write_together([part for part in parts if part.text])
        return offset, len(self.tokens)

    def indices(self, token: int) -> list[int]:
        """Where the token stands."""
        if self._listed != len(self.tokens) or token not in self.vocabulary.unspellable:
            return list(index_of(self.tokens, token))
        index = -1
        return [index := self.tokens.index(token, index + 1) for _ in range(self._added.count(token))]

    def _write_apart(self, parts: Sequence[Part]) -> bool:
        """Most parts meet where no token can straddle them, and then nothing needs to be measured."""
        if not (apart := self.vocabulary.apart):
            return False
        added: list[int] = []
        tokens, spans = self.tokens, self.spans
        offset = start = len(tokens)
        first_span, firmness = len(spans), FIRM
        for part in parts:
            if part.text:
                ids, specials, opening, closing = apart(part.text)
                if firmness + opening < FIRM:
                    del tokens[offset:], spans[first_span:]
                    return False
                tokens += ids
                added += specials
                spans.append(Span(start, start := len(tokens), part.turn, part.kind, part.intent, part.media))
                firmness = closing
        self._added += added
        self._listed += start - offset
        return True

    def _write_together(self, parts: Sequence[Part]) -> None:
        ids, token_ends, part_ends = self.vocabulary.encode_parts([part.text for part in parts])
        offset, count, spans = len(self.tokens), len(ids), self.spans
        self.tokens += ids
        done = 0
        last = len(parts) - 1
        for number, part in enumerate(parts):
            edge = part_ends[number]
            end = count if number == last else bisect_right(token_ends, edge, done)
            if end > done:
                spans.append(Span(offset + done, offset + end, part.turn, part.kind, part.intent, part.media))
                done = end
            if done < count and (token_ends[done - 1] if done else 0) < edge:
                shared = parts[number : bisect_left(part_ends, token_ends[done]) + 1]
                spans.append(_straddling(offset + done, shared))
                done += 1

    def without(self, stretches: Sequence[Stretch], indices: Iterable[int]) -> list[Stretch]:
        holes = sorted(indices)
        if not holes or not stretches or holes[-1] < stretches[0][0]:
            return list(stretches)
        return overlap(stretches, outside([(index, index + 1) for index in holes], len(self.tokens)))

    def finish(self, fills: Mapping[int, Sequence[Fill]], visuals: list[Visual]) -> Encoding:
        """Expand the token at each index of `fills`. The row is left uncut and without labels."""
        tokens: list[int] = []
        runs: list[Run] = []
        done = 0
        self._filled = sorted(fills)
        for index in self._filled:
            tokens += self.tokens[done:index]
            position = index + self._growth[-1]
            for fill in fills[index]:
                if fill.media is None:
                    tokens += [fill.token] * fill.count
                elif fill.count:
                    runs.append(Run(len(tokens), position, fill.count, fill.media, fill.patches, fill.frame))
                    tokens.append(fill.token)
                position += fill.count
            done = index + 1
            self._growth.append(position - done)
        tokens += self.tokens[done:]
        length = len(self.tokens) + self._growth[-1]
        spans = self._expanded_spans(fills) if fills else self.spans
        return Encoding(tokens, runs, spans, visuals, length, [(0, length)])

    def position(self, index: int) -> int:
        """After `finish`: where the token at `index` starts in the expanded row."""
        return index + self._growth[bisect_left(self._filled, index)]

    def placed(self, stretches: Iterable[Stretch]) -> list[Stretch]:
        """After `finish`: stretches of indices as positions."""
        filled, growth = self._filled, self._growth
        return merged([(a + growth[bisect_left(filled, a)], b + growth[bisect_left(filled, b)]) for a, b in stretches])

    def _expanded_spans(self, fills: Mapping[int, Sequence[Fill]]) -> list[Span]:
        spans = []
        filled, growth = [*self._filled, len(self.tokens)], self._growth
        at = 0
        for span in self.spans:
            start = span.start + growth[at]
            while filled[at] < span.stop:
                index = filled[at]
                media = next((fill.media for fill in fills[index] if fill.media not in (None, NO_MEDIA)), None)
                if span.kind is _MEDIA:
                    span.media = media
                else:  # a token that the user typed
                    if start < index + growth[at]:
                        spans.append(Span(start, index + growth[at], span.turn, span.kind, span.intent))
                    start = index + growth[at + 1] + 1
                    if fills[index]:
                        spans.append(Span(index + growth[at], start, span.turn, _MEDIA, _IGNORE, media))
                at += 1
            span.start, span.stop = start, span.stop + growth[at]
            if start < span.stop:
                spans.append(span)
        return spans


def _straddling(index: int, parts: Sequence[Part]) -> Span:
    """A token that several parts share goes with the user's text, and is right either way if they disagree."""
    owner = next((part for part in parts if part.kind is _TEXT), parts[-1])
    agreed = all(part.intent is owner.intent for part in parts)
    return Span(index, index + 1, owner.turn, owner.kind, owner.intent if agreed else _EITHER, owner.media)

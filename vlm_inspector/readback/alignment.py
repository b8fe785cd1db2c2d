"""Any trainer's ids and labels as an Encoding of the Sample that they were made from. It knows no model family."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct

from vlm_inspector.encoding import ADDED_TURN, IGNORE, NO_MEDIA, Encoding, Intent, Kind, Run, Span, Stretch
from vlm_inspector.readback.frame import Frame
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.owners import Shares, owners_of
from vlm_inspector.readback.places import Place, TurnFinder, side_of
from vlm_inspector.readback.rows import stretches
from vlm_inspector.readback.turns import Text
from vlm_inspector.readback.visuals import Pictures
from vlm_inspector.sample import ASSISTANT, MediaKind, Sample

LEAST_RUN = 8  # a special token that stands so often in a row is a placeholder, whatever its name
Paint = tuple[int, Kind, Intent, int | None]  # a Span's turn, kind, intent and media


class Meant(Struct, frozen=True):
    """What the user means to be trained."""

    turns: Sequence[Intent]
    template: Intent = Intent.IGNORE


class Aligner:
    """`placeholders` are those that the trainer names, beside the ones that the lexicon knows."""

    def __init__(self, lexicon: Lexicon, frame: Frame, placeholders: Mapping[int, MediaKind]) -> None:
        self.lexicon, self.frame = lexicon, frame
        self.special = frozenset(lexicon.vocabulary.added.values())
        self._finder = TurnFinder(frame, self.special)
        known: dict[int, MediaKind] = {token: self._kind_by_name(token) for token in lexicon.placeholders}
        self.placeholders = {
            token: kind
            for token, kind in (known | dict(placeholders)).items()
            if token not in lexicon.wrappers and token not in frame.tokens
        }

    def encoding(self, sample: Sample, ids: Sequence[int], meant: Meant, pictures: Pictures | None) -> Encoding:
        """Uncut, and without labels."""
        text = self._text(np.asarray(ids, np.int64), bool(sample.media))
        places = self._finder.places(sample.turns, text)
        painter = _Painter(self, sample, text, meant)
        painter.turns(places)
        typed = [piece for place in places if place.is_verbatim for piece in place.pieces]
        edges = sorted([*(start for start, _ in typed), *(place.closed for place in places)])
        kinds = {
            at: self.placeholders.get(text.tokens[at]) or self._kind_by_name(text.tokens[at])
            for at in text.counts
            if not any(start <= text.offsets[at] < stop for start, stop in typed)
        }

        def has_words(before: int, after: int) -> bool:
            return bisect_right(edges, text.offsets[before]) < bisect_left(edges, text.offsets[after])

        shares = owners_of(text, kinds, sample.media, pictures.features if pictures else {}, has_words)
        painter.media(shares, has_words)
        if pictures:
            shares = {
                at: [(media, part) for media, count in own for part in pictures.parts(media, count)]
                for at, own in shares.items()
            }
        encoding = painter.finished(shares)
        encoding.visuals = pictures.visuals(encoding.runs) if pictures else []
        return encoding

    def _kind_by_name(self, token: int) -> MediaKind:
        is_audio = b"audio" in self.lexicon.pieces[token].lower()
        return "video" if self.lexicon.is_video(token) else "audio" if is_audio else "image"

    def _text(self, ids: np.typing.NDArray[np.int64], has_media: bool) -> Text:
        tokens: list[int] = []
        counts, done = {}, 0
        for first, last in stretches(ids[1:] == ids[:-1]):
            token = int(ids[first])
            is_long = has_media and last - first >= LEAST_RUN and token in self.special
            if token in self.placeholders or token < 0 or (is_long and self.lexicon.pieces[token].strip()):
                tokens += ids[done : first + 1].tolist()
                counts[len(tokens) - 1], done = last + 1 - first, last + 1
        tokens += ids[done:].tolist()
        runs = [at for at, token in enumerate(tokens) if token in self.placeholders or token < 0]
        return Text(tokens, {at: counts.get(at, 1) for at in sorted({*runs, *counts})}, self.lexicon)


class _Painter:
    """Gives each token its turn, kind and intent. Later strokes cover earlier ones."""

    def __init__(self, aligner: Aligner, sample: Sample, text: Text, meant: Meant) -> None:
        self._aligner, self._turns, self._text, self._meant = aligner, sample.turns, text, meant
        self._pieces, self._media = aligner.lexicon.pieces, sample.media
        self._written: list[Stretch] = []  # the turns' own text, in bytes
        self._paints: list[Paint] = [(ADDED_TURN, Kind.TEMPLATE, meant.template, None)] * len(text.tokens)

    def turns(self, places: list[Place]) -> None:
        self._written = [piece for place in places for piece in place.pieces]
        done = self._own_opening(places[0]) if places else 0
        answer = None  # the turn that a stop token ends, where an answer and its tool calls are joined
        for place, following in zip(places, [*places[1:], None], strict=False):
            role = self._turns[place.turn].role
            limit = self._at(following.opened) if following else len(self._paints)
            if following:  # where two turns are joined, a token may hold the end of the first
                limit = max(limit, min(self._after(place.stop), self._at(following.start)))
            closed = max(done, min(self._after(place.closed), limit))
            self._paint(done, limit, place.turn, Kind.TEMPLATE, self._meant.template)
            if side_of(role) != ASSISTANT:
                self._paint(
                    max(done, self._at(place.opened)), closed, place.turn, Kind.TEXT, self._meant.turns[place.turn]
                )
                done = self._past_blanks(closed + place.is_closed, limit) if following else limit
                continue
            answer = place.turn if role == ASSISTANT or answer is None else answer
            self._answer(place, done, closed)
            done = closed
            if place.is_closed and closed < len(self._paints):
                self._paint(closed, closed + 1, answer, Kind.STOP, self._meant.turns[place.turn])
                done = self._past_blanks(closed + 1, limit) if following else limit
                self._paint(closed + 1, done, place.turn, Kind.TEMPLATE, Intent.EITHER)
                answer = None

    def _own_opening(self, first: Place) -> int:
        """Where the first turn's header starts, after a system turn of the trainer's own."""
        closers = self._aligner.frame.closers("system")
        end = max((self._text.spelled.rfind(closer, 0, first.opened) for closer in closers), default=-1)
        is_added = end > 0 and self._turns[first.turn].role != "system"
        return self._past_blanks(self._at(end) + 1, self._at(first.opened)) if is_added else 0

    def _answer(self, place: Place, low: int, closed: int) -> None:
        turn, text = self._turns[place.turn], self._text
        intent = self._meant.turns[place.turn]
        edge = Intent.EITHER if intent is Intent.TRAIN else intent
        opened, start = max(low, self._at(place.opened)), max(low, self._at(place.start))
        is_own = turn.role != ASSISTANT or turn.calls or not turn.text.startswith(self._words(place))
        if is_own:
            self._paint(opened, start, place.turn, Kind.TEXT, edge)
        else:  # such as an empty think block; a trainer that labels it is reported
            for at in range(opened, start):
                self._paint(at, at + 1, place.turn, Kind.TEMPLATE, edge if self._is_blank(at) else self._meant.template)
        self._paint(start, closed, place.turn, Kind.TEXT, edge)
        self._paint(self._after(place.start), text.index(place.stop), place.turn, Kind.TEXT, intent)

    def _words(self, place: Place) -> str:
        return self._text.spelled[slice(*place.pieces[0])].decode(errors="replace") if place.pieces else "\0"

    def media(self, shares: Mapping[int, Shares], has_words: Callable[[int, int], bool]) -> None:
        """A file's block reaches from the wrapper before its first run to the one after its last."""
        runs = list(shares)
        for number, at in enumerate(runs):
            media = shares[at][0][0]
            turn, start, stop = self._paints[at][0], at, at + 1
            if media != NO_MEDIA:
                before = runs[number - 1] if number else -1
                after = runs[number + 1] if number + 1 < len(runs) else len(self._paints)
                if number and shares[before][-1][0] == media and not has_words(before, at):
                    start = before + 1
                while start > before + 1 and self._wraps(start - 1) and (start == at or not self._is_media(start - 1)):
                    start -= 1
                if self._media[media].kind == "video" and not (number and shares[before][-1][0] == media):
                    start = self._first_stamp(start, before + 1)
                while stop < after and self._wraps(stop):
                    stop += 1
            if turn == ADDED_TURN and self._turns:  # PaliGemma's pictures stand before everything
                turn = next((paint[0] for paint in self._paints[at:] if paint[0] != ADDED_TURN), turn)
            self._paints[start:stop] = [(turn, Kind.MEDIA, Intent.IGNORE, None if media == NO_MEDIA else media)] * (
                stop - start
            )

    def _first_stamp(self, start: int, limit: int) -> int:
        """What the template writes in a turn just before a video, such as the time of its first frame."""
        while start > limit and self._paints[start - 1][1] is Kind.TEXT and not self._is_blank(start - 1):
            if any(low <= self._text.offsets[start - 1] < high for low, high in self._written):
                break
            start -= 1
        return start

    def _is_media(self, at: int) -> bool:
        return self._paints[at][1] is Kind.MEDIA

    def _wraps(self, at: int) -> bool:
        token, aligner = self._text.tokens[at], self._aligner
        if token in aligner.frame.tokens:
            return False
        spelled = self._pieces[token].lower()
        is_named = any(word in spelled for word in (b"vision", b"image", b"img", b"video", b"audio", b"media"))
        return token in aligner.lexicon.wrappers or (token in aligner.special and is_named)

    def finished(self, shares: Mapping[int, Shares]) -> Encoding:
        tokens, paints = list(self._text.tokens), self._paints
        shared = [(at, share) for at, own in shares.items() for share in own]
        runs: list[Run] = []
        growth = extra = 0
        for number, (at, (media, count)) in enumerate(shared):
            if number and shared[number - 1][0] == at:  # neighbouring pictures share the run
                extra += 1
                tokens.insert(at + extra, tokens[at + extra - 1])
                paints.insert(at + extra, (*paints[at + extra - 1][:3], media))
            runs.append(Run(at + extra, at + extra + growth, count, media, None))
            growth += count - 1
        length = len(tokens) + growth
        encoding = Encoding(tokens, runs, [], [], length, [(0, length)])
        groups = [(paint, len(list(group))) for paint, group in groupby(paints)]
        edges = encoding.positions(np.cumsum([0, *(size for _, size in groups)]).tolist())
        encoding.spans = [Span(edges[at], edges[at + 1], *paint) for at, (paint, _) in enumerate(groups)]
        return encoding

    def _paint(self, start: int, stop: int, turn: int, kind: Kind, intent: Intent) -> None:
        if start < stop:
            self._paints[start:stop] = [(turn, kind, intent, None)] * (stop - start)

    def _at(self, offset: int) -> int:
        return self._text.index(offset)

    def _after(self, offset: int) -> int:
        """The first token that starts at this byte or later."""
        return bisect_left(self._text.offsets, offset)

    def _is_blank(self, at: int) -> bool:
        return not self._pieces[self._text.tokens[at]].strip()

    def _past_blanks(self, at: int, limit: int) -> int:
        while at < limit and (self._is_blank(at) or self._text.tokens[at] in self._aligner.lexicon.stops):
            at += 1
        return at


def label(encoding: Encoding, ids: Sequence[int], labels: Sequence[int]) -> None:
    """Both are of the uncut row."""
    own, targets = np.asarray(ids), np.asarray(labels)
    counted = targets != IGNORE
    encoding.trained = stretches(counted)
    encoding.retargets = {at: labels[at] for at in np.flatnonzero(counted & (targets != own)).tolist()}

"""Reads one row's turns out of its ids: the reverse of a chat template."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

from vlm_inspector.encoding import ADDED_TURN, Encoding, Intent, Kind, Run, Span, Visual
from vlm_inspector.readback.lexicon import Lexicon
from vlm_inspector.readback.templates import Template
from vlm_inspector.sample import ASSISTANT, SYSTEM, USER, Media, MediaKind, Sample, Turn

UNKNOWN = "unknown"  # the role of text that no header opens

# Trainers differ on whether these open the answer or end its header.
_LEAD = re.compile(rb"<think>\s*</think>\s*|<think>\n| ")
# What lies between two runs of placeholders that stand for the same picture or video.
SAME_MEDIA = re.compile(
    rb"<slice>|</image>\n?<image>\Z|seconds>|<row_(?!1_col_1>)|\A\n+<fake_token_around_image><global-img>|\A\[IMG_BREAK\]\Z"
)


class Text:
    """A row's tokens, with a run of placeholders standing once, and what they spell."""

    def __init__(self, tokens: list[int], counts: dict[int, int], lexicon: Lexicon) -> None:
        self.tokens = tokens
        self.counts = counts  # of each run, by its index in `tokens`
        pieces = list(map(lexicon.pieces.__getitem__, tokens))
        self.spelled = b"".join(pieces)
        self.offsets = list(accumulate(map(len, pieces), initial=0))

    def between(self, start: int, stop: int) -> bytes:
        return self.spelled[self.offsets[start] : self.offsets[stop]]

    def index(self, offset: int) -> int:
        """The token that holds this byte."""
        return bisect_right(self.offsets, offset) - 1

    def headers(self, template: Template) -> list[re.Match[bytes]]:
        found = list(template.header.finditer(self.spelled))
        if not template.is_plain or not template.ends or template.ends[0] not in self.spelled:
            return found
        # Words count as a header only where that role is due, and an answer lasts until its stop token.
        kept: list[re.Match[bytes]] = []
        for header, following in zip(found, [*found[1:], None], strict=False):
            if kept and template.role(kept[-1]) == ASSISTANT:
                rest = self.spelled[kept[-1].end() : following.start() if following else None]
                if rest.find(template.ends[0]) >= header.end() - kept[-1].end() and template.role(header) == USER:
                    continue
            if not kept or template.role(header) != template.role(kept[-1]):
                kept.append(header)
        return kept


class TurnReader:
    """Gives `sample` and `encoding`, which still lacks its labels."""

    def __init__(self, text: Text, template: Template | None, lexicon: Lexicon, mask_history: bool) -> None:
        self._text, self._lexicon = text, lexicon
        self._ends = template.ends if template else ()
        self._turns: list[Turn] = []
        self._media: list[Media] = []
        self._spans: list[Span] = []
        self._runs: list[Run] = []
        self._done = self._position = 0
        self.is_open = False  # the last turn has no stop token

        headers = text.headers(template) if template else []
        roles = [template.role(header) for header in headers] if template else []
        starts = [*(text.index(header.start()) for header in headers), len(text.tokens)]
        self._opening(starts[0], roles[0] if roles else "", bool(template and template.is_plain))
        last_answer = max((at for at, role in enumerate(roles) if role == ASSISTANT), default=0)
        for at, (header, role) in enumerate(zip(headers, roles, strict=True)):
            is_trained = role == ASSISTANT and (at == last_answer or not mask_history)
            self._turn(header.end(), starts[at + 1], role, Intent.TRAIN if is_trained else Intent.IGNORE)

        counts = [0] * len(self._media)
        for run in self._runs:
            counts[run.media] += run.count
        visuals = [
            Visual(index, (), count, "not counted", kind=self._media[index].kind, is_counted=False)
            for index, count in enumerate(counts)
        ]
        self.sample = Sample(self._turns, self._media)
        self.encoding = Encoding(text.tokens, self._runs, self._spans, visuals, self._position, [(0, self._position)])

    def _opening(self, stop: int, next_role: str, is_plain: bool) -> None:
        """Before the first header: BOS, a system prompt or images that have none, or what a cut left of a turn."""
        tokens, lexicon, start = self._text.tokens, self._lexicon, 0
        special = lexicon.vocabulary.added
        while (
            start < stop
            and tokens[start] not in lexicon.media
            and self._text.between(start, start + 1).decode(errors="replace") in special
        ):
            start += 1
        worded = any(lexicon.pieces[token].strip() and token not in lexicon.media for token in tokens[start:stop])
        is_prompt = is_plain and next_role == USER and lexicon.stops.isdisjoint(tokens[start:stop])
        self._add(
            start,
            Kind.TEMPLATE,
            Intent.IGNORE if next_role else Intent.EITHER,
            0 if next_role or worded else ADDED_TURN,
        )
        if worded or not next_role:
            self._turns.append(Turn(SYSTEM if is_prompt else UNKNOWN, ""))
            self._turns[0].text = self._body(stop, Intent.IGNORE if is_prompt else Intent.EITHER, 0).strip()
        else:
            self._body(stop, Intent.IGNORE, 0)

    def _turn(self, header_end: int, stop: int, role: str, intent: Intent) -> None:
        text, turn = self._text, len(self._turns)
        self._add(min(stop, text.index(header_end)), Kind.TEMPLATE, Intent.IGNORE, turn)
        end = self._end(stop)
        self.is_open = end == stop
        if role == ASSISTANT:
            self._lead(header_end, end, turn)
        first = self._done
        words = self._body(end, intent, turn)
        straddled = text.spelled[header_end : max(header_end, text.offsets[first])].decode(errors="replace")
        words = straddled + words[max(0, header_end - text.offsets[first]) :]
        self._turns.append(Turn(role, words.strip(" ") if words[:1] == " " else words))
        if end < stop and role == ASSISTANT:
            self._add(end + 1, Kind.STOP, intent, turn)
        self._body(stop, Intent.EITHER if role == ASSISTANT else Intent.IGNORE, turn, Kind.TEMPLATE)

    def _lead(self, header_end: int, end: int, turn: int) -> None:
        """The tokens at the start of an answer that a trainer may or may not count as part of it."""
        text = self._text
        straddler = text.spelled[text.offsets[self._done] : header_end]
        if straddler:
            self._add(min(end, self._done + 1), Kind.TEXT, Intent.EITHER, turn)
        if lead := _LEAD.match(text.spelled, header_end):
            self._add(min(end, text.index(lead.end())), Kind.TEMPLATE, Intent.EITHER, turn)

    def _end(self, stop: int) -> int:
        """The index of the turn's stop token, or `stop` if it has none. An earlier one is part of the text."""
        text, lexicon = self._text, self._lexicon
        low, high = text.offsets[self._done], text.offsets[stop]
        found = max([text.spelled.rfind(end, low, high) for end in self._ends], default=-1)
        end = text.index(found) if found >= 0 else stop
        if end < stop and text.tokens[end] in lexicon.stops:
            while end > self._done and text.tokens[end - 1] == text.tokens[end]:
                end -= 1
            return end
        for index in range(stop - 1, self._done - 1, -1):  # the tokenizer's EOS may stand in for the template's
            if text.tokens[index] in lexicon.stops:
                return index
            if lexicon.pieces[text.tokens[index]].strip():
                break
        return stop

    def _body(self, stop: int, intent: Intent, turn: int, kind: Kind = Kind.TEXT) -> str:
        """Adds text and media, and gives the text with a marker for each image and video."""
        text, lexicon = self._text, self._lexicon
        first, known = self._done, len(self._media)
        marked = [at for at, token in enumerate(text.tokens[first:stop], first) if token in lexicon.media or token < 0]
        runs = [at for at in marked if at in text.counts]
        owners = [self._owner(before, at) for before, at in zip([None, *runs], runs, strict=False)]
        words = []
        for at in marked:
            owner = self._nearest(at, runs, owners)
            if self._done < at:
                gap = text.between(self._done, at)
                is_inside = not gap.strip() and owner is not None and owner < known
                self._add(at, Kind.MEDIA if is_inside else kind, intent, turn, owner if is_inside else None)
                words += [] if is_inside else [gap]
            if owner == known:
                words.append(f"<{self._media[owner].kind}>".encode())
                known += 1
            if count := text.counts.get(at):
                self._runs.append(Run(at, self._position, count, owner or 0, None))
            self._add(at + 1, Kind.MEDIA, Intent.IGNORE, turn, owner, (count or 1) - 1)
        words.append(text.between(self._done, max(stop, self._done)))
        self._add(stop, kind, intent, turn)
        return b"".join(words).decode(errors="replace")

    def _owner(self, before: int | None, at: int) -> int:
        text = self._text
        kind: MediaKind = "video" if self._lexicon.is_video(text.tokens[at]) else "image"
        gap = b"" if before is None else text.between(before + 1, at)
        goes_on = SAME_MEDIA.search(gap) or (kind == "video" and gap == b"\n")
        if not goes_on or self._media[-1].kind != kind:
            self._media.append(Media(kind, "known only by its placeholders", b""))
        return len(self._media) - 1

    def _nearest(self, at: int, runs: list[int], owners: list[int]) -> int | None:
        """A wrapper belongs to the run that it is nearest to."""
        after = bisect_left(runs, at)
        near = [place for place in (after - 1, after) if 0 <= place < len(runs)]
        return owners[min(near, key=lambda place: abs(runs[place] - at))] if near else None

    def _add(self, stop: int, kind: Kind, intent: Intent, turn: int, media: int | None = None, growth: int = 0) -> None:
        """A span from where the last one ended to this index of the tokens."""
        if stop <= self._done:
            return
        end = self._position + stop - self._done + growth
        if kind is Kind.MEDIA and self._spans and self._spans[-1].kind is kind and self._spans[-1].media == media:
            self._spans[-1].stop = end
        else:
            self._spans.append(
                Span(self._position, end, turn, kind, Intent.IGNORE if kind is Kind.MEDIA else intent, media)
            )
        self._done, self._position = stop, end

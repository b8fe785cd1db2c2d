"""What checks look at. Each is worked out in one pass and shared, since the audit makes one for every row."""

import re

from msgspec import Struct

from vlm_inspector.checks.registry import Stage
from vlm_inspector.encoding import Batch, Encoding, Intent, Kind, Span, Stretch, Visual, outside, overlap
from vlm_inspector.families.qwen_tools import CALL, RESULT
from vlm_inspector.readback.thoughts import TAG_ENDING, thoughts_by_turn
from vlm_inspector.recipes.base import Traits
from vlm_inspector.sample import (
    ANSWER_ROLES,
    ASSISTANT,
    IMAGE_MARKER,
    TOOL_ROLES,
    VIDEO_MARKER,
    Media,
    MediaKind,
    Sample,
)
from vlm_inspector.vocab import Vocabulary

MARKERS: dict[MediaKind, str] = {"image": IMAGE_MARKER, "video": VIDEO_MARKER}

_KINDS = {marker: kind for kind, marker in MARKERS.items()}
_TRAIN, _IGNORE, _STOP, _MEDIA = Intent.TRAIN, Intent.IGNORE, Kind.STOP, Kind.MEDIA
_BEYOND = (1 << 62, 1 << 62)
_QUOTED_TOKENS = 12


class Tokens:
    """A trainer's mask beside the intended one. It needs no recipe and no media files."""

    __slots__ = ("_thoughts", "blocks", "encoding", "missing", "sample", "stopped", "surplus", "vocabulary", "written")

    def __init__(self, sample: Sample, encoding: Encoding, vocabulary: Vocabulary) -> None:
        self.sample, self.encoding, self.vocabulary = sample, encoding, vocabulary
        self._thoughts: dict[int, list[Stretch]] | None = None
        self.missing: list[Span] = []  # meant to be trained, and not wholly labelled
        self.surplus: list[Span] = []  # meant to be ignored, and partly labelled
        self.blocks: list[Span] = []  # media
        self.stopped: set[int] = set()  # the turns that have a stop token
        self.written = {span.turn for span in encoding.spans}
        stretches = iter(encoding.trained)
        low = high = 0
        for span in encoding.spans:
            while high <= span.start:
                low, high = next(stretches, _BEYOND)
            if span.intent is _TRAIN:
                if low > span.start or high < span.stop:
                    self.missing.append(span)
            elif low < span.stop and span.intent is _IGNORE:
                self.surplus.append(span)
            if span.kind is _MEDIA:
                self.blocks.append(span)
            elif span.kind is _STOP:
                self.stopped.add(span.turn)

    @property
    def thoughts(self) -> dict[int, list[Stretch]]:
        if self._thoughts is None:
            self._thoughts = thoughts_by_turn(self.sample, self.encoding, self.vocabulary)
        return self._thoughts

    def is_answer(self, span: Span) -> bool:
        return span.turn >= 0 and self.sample.turns[span.turn].role in ANSWER_ROLES

    def unlabelled(self) -> list[Stretch]:
        """The positions that could be scored, and are not."""
        return overlap(self.encoding.predicted, outside(self.encoding.trained, self.encoding.full_length))

    def labelled(self) -> list[Stretch]:
        """The positions whose own token the loss asks for."""
        others = [(position, position + 1) for position in sorted(self.encoding.retargets)]
        return overlap(self.encoding.scored, outside(others, self.encoding.full_length))

    def quote(self, stretch: Stretch) -> str:
        start, stop = stretch
        shown = range(start, min(stop, start + _QUOTED_TOKENS))
        text = self.vocabulary.decode([self.encoding.token_at(position) for position in shown])
        return repr(text + "…" * (shown.stop < stop))


class Conversation:
    """A sample under one recipe. `tokens` is None if the trainer made none."""

    __slots__ = ("markers", "reasons", "recipe", "sample", "tokens", "typed", "uses_tools")

    def __init__(self, sample: Sample, tokens: Tokens | None, recipe: Traits, special: re.Pattern[str]) -> None:
        self.sample, self.tokens, self.recipe = sample, tokens, recipe
        self.markers: dict[MediaKind, list[int]] = {"image": [], "video": []}  # the turn of each marker
        self.typed: list[tuple[int, str]] = []  # each special token in the text, after its turn
        self.reasons = self.uses_tools = False
        for index, turn in enumerate(sample.turns):
            if turn.calls or turn.role in TOOL_ROLES:  # to a trainer without tools, that is an unknown role
                self.uses_tools |= takes_tools(recipe)
            if turn.role in ANSWER_ROLES and "<" in turn.text:
                self.reasons |= TAG_ENDING in turn.text
                self.uses_tools |= CALL in turn.text or RESULT in turn.text
            for text in special.findall(turn.text):
                if kind := _KINDS.get(text):
                    self.markers[kind].append(index)
                if not kind or turn.role == ASSISTANT:
                    self.typed.append((index, text))


def takes_tools(recipe: Traits) -> bool:
    return recipe.is_live or bool(recipe.dialect and "tools" in recipe.dialect.template_keys)


class Encoded(Struct):
    row: Conversation
    tokens: Tokens
    encoding: Encoding
    placeholders: dict[int, int]  # for each file, in the order of the text; NO_MEDIA counts the strays


class File(Struct):
    index: int
    media: Media
    visual: Visual | None
    recipe: Traits


class Collated(Struct):
    batch: Batch
    encodings: list[Encoding]
    rows: list[int]  # what to call each encoding in a finding
    pools_features: bool = False


ROWS: Stage[Conversation] = Stage()
REASONING: Stage[Conversation] = Stage()  # only rows with a think tag in an answer
TOOLS: Stage[Conversation] = Stage()  # only rows with a call or a result
TOKENS: Stage[Tokens] = Stage()
ENCODED: Stage[Encoded] = Stage()
TOO_LONG: Stage[Encoded] = Stage()  # only rows that are cut or over the limit
FILES: Stage[File] = Stage()
BATCHES: Stage[Collated] = Stage()


def within(spans: list[Span], stretches: list[Stretch]) -> tuple[list[Stretch], list[Span]]:
    """The positions of these spans that lie in the stretches, and the spans that have any."""
    positions = overlap([(span.start, span.stop) for span in spans], stretches)
    touched: list[Span] = []
    remaining = iter(spans)
    for start, _ in positions:
        if not touched or start >= touched[-1].stop:
            touched.append(next(span for span in remaining if start < span.stop))
    return positions, touched

"""What goes into a model and what comes out. Positions count as in an Encoding."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from vlm_inspector.encoding import WHOLE, Box, Encoding
from vlm_inspector.errors import InspectorError
from vlm_inspector.pipeline import SCHEMA
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.options import as_typed, describe
from vlm_inspector.render.payload import Overlay

HIGH_LOSS = 5.0  # a probability under 1%


class Sampling(Struct, frozen=True, kw_only=True):
    max_new_tokens: int = 256
    temperature: float = 0.0  # 0 takes the likeliest token
    top_p: float = 1.0
    seed: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.max_new_tokens, int) or self.max_new_tokens < 1:
            raise InspectorError(f"max_new_tokens must be a whole number from 1, not {self.max_new_tokens}.")
        if not 0 <= self.temperature <= 100:
            raise InspectorError(f"temperature must be from 0 to 100, not {self.temperature}.")
        if not 0 < self.top_p <= 1:
            raise InspectorError(f"top_p must be above 0 and at most 1, not {self.top_p}.")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise InspectorError(f"seed must be from 0 to {2**63 - 1}, not {self.seed}.")


class Reply(Struct, frozen=True):
    """An answer so far. Only the last one of a stream has `finish`."""

    text: str
    tokens: tuple[int, ...]
    prompt_tokens: int
    seconds_to_first_token: float | None
    tokens_per_second: float | None  # after the first
    finish: Literal["stop", "length", "cancelled"] | None = None

    @property
    def summary(self) -> str:
        parts = [f"{len(self.tokens):,} tokens after a prompt of {self.prompt_tokens:,}"]
        if self.seconds_to_first_token is not None:
            parts.append(f"first in {self.seconds_to_first_token:.2f} s")
        if self.tokens_per_second is not None:
            parts.append(f"{self.tokens_per_second:,.1f} a second")
        ending = {"length": ". It reached the length limit.", "cancelled": ". It was stopped."}
        return ", ".join(parts) + ending.get(self.finish or "", ".")


class Blank(Struct, frozen=True):
    """A part of a picture to paint grey."""

    media: int  # an index into Sample.media
    box: Box = WHOLE  # as shares of the picture
    frame: int | None = None  # an index into Visual.frames; None for every frame


class Alternative(Struct, frozen=True):
    id: int
    text: str
    probability: float


class TokenScore(Struct):
    position: int
    id: int  # the target
    text: str
    loss: float
    alternatives: list[Alternative]  # the model's likeliest tokens here
    blank_loss: float | None = None  # with every picture grey


class Score(Struct):
    """The loss of each trained token of one Encoding."""

    recipe: Recipe[Any]
    encoding: Encoding
    tokens: list[TokenScore]

    @property
    def loss(self) -> float | None:
        """What the trainer would log for this row alone. None if nothing is trained."""
        return _mean([token.loss for token in self.tokens])

    @property
    def blank_loss(self) -> float | None:
        return _mean([token.blank_loss for token in self.tokens if token.blank_loss is not None])

    @property
    def source(self) -> str:
        """The recipe whose tokens were scored, with the options that are not its defaults."""
        options = self.recipe.options
        changed = [
            f"{name}={as_typed(getattr(options, name))}"
            for name, info in describe(type(options)).items()
            if getattr(options, name) != info.default
        ]
        return ", ".join([f"{self.recipe.name} ({self.recipe.trainer})", *changed])

    def overlay(self, picture: bool = False) -> Overlay:
        """For the viewer: each token's loss or, with `picture`, how much higher it is with a blank one."""
        if picture:
            rises = {each.position: each.blank_loss - each.loss for each in self.tokens if each.blank_loss is not None}
            return Overlay("loss added by a blank picture", rises, HIGH_LOSS)
        likeliest = {each.position: [(it.id, it.probability) for it in each.alternatives] for each in self.tokens}
        return Overlay("loss", {each.position: each.loss for each in self.tokens}, HIGH_LOSS, likeliest)

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "recipe": self.recipe.name,
            "trainer": self.recipe.trainer,
            "options": msgspec.to_builtins(self.recipe.options),
            "loss": self.loss,
            "blank_loss": self.blank_loss,
            "tokens": msgspec.to_builtins(self.tokens),
        }


class TileEffect(Struct, frozen=True):
    """How much one token's loss rises when one tile, or one frame of a video, is grey."""

    tile: Blank
    loss: float
    change: float
    tiles: int  # how many are tried in all


class Difference(Struct, frozen=True):
    """Where the prompt at inference first departs from the training tokens."""

    turn: int  # the answer that is asked for
    position: int  # in the trainer's `input_ids`
    before: str  # the end of what both share
    training: str  # what each has from there on
    serving: str


def _mean(values: list[float]) -> float | None:
    return sum(values) / len(values) if values else None

"""What the Model tab's calls and jobs tell the page."""

from typing import Any, TypedDict

from vlm_inspector.inference.results import Difference, TileEffect, TokenScore
from vlm_inspector.render.payload import Overlay, RowPayload
from vlm_inspector.ui.tabs.model.host import Loaded, Loading


class ModelStatus(TypedDict):
    unavailable: str | None  # why no model can run
    loaded: Loaded | None
    loading: Loading | None


class ModelTokens(TypedDict):
    row: RowPayload
    options: dict[str, Any]
    inspectable: bool
    question: str | None
    serving: Difference | str | None  # a string says why the prompts cannot be compared


class Scored(TypedDict):
    loss: float | None
    blank_loss: float | None
    tokens: list[TokenScore]
    row: RowPayload
    pictureOverlay: Overlay


class JobState(TypedDict, total=False):
    ahead: int  # other requests, until its turn comes
    text: str  # of a chat's answer
    summary: str
    score: Scored
    effects: list[TileEffect]


class Followed(TypedDict):
    done: bool
    state: JobState | None
    error: str | None

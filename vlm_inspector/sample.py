"""A Sample is what the user meant: turns, text and references to media."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.style import Form, Style

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SYSTEM, USER, ASSISTANT = "system", "user", "assistant"
TOOL_CALL, TOOL = "tool_call", "tool"  # a turn that is a call, and one that is its result
TOOL_ROLES = {
    **dict.fromkeys((TOOL_CALL, "function_call"), TOOL_CALL),
    **dict.fromkeys((TOOL, "tool_response", "function_response", "observation", "observations"), TOOL),
}
CALL_ROLES = frozenset(role for role, meant in TOOL_ROLES.items() if meant == TOOL_CALL)
RESULT_ROLES = frozenset(TOOL_ROLES) - CALL_ROLES
ANSWER_ROLES = CALL_ROLES | {ASSISTANT}  # what the model writes
IMAGE_MARKER, VIDEO_MARKER = "<image>", "<video>"

MediaKind: TypeAlias = Literal["image", "video", "audio"]
# A path or URL as the row spells it, the bytes of a file, or H x W x 3 pixels.
Source: TypeAlias = "str | bytes | NDArray[np.uint8]"
Shape: TypeAlias = Literal["box", "point", "polygon"]
VideoDecoder: TypeAlias = Literal["av", "decord", "opencv"]


class Remark(Struct, frozen=True):
    """A fault that only a reader or a recipe can see. It becomes a finding under `code`."""

    code: str
    message: str
    turn: int | None = None
    media: int | None = None


class Task(StrEnum):
    SUPERVISED = "sft"
    PAIRS = "preference"  # a chosen and a rejected answer: DPO and its kin
    LABELLED = "kto"  # one answer, labelled good or bad
    PROMPTS = "rl"  # no answer, but a ground truth for the reward
    TEXT = "pretraining"


class ToolCall(Struct, frozen=True):
    name: str
    arguments: str  # JSON


class Mark(Struct, frozen=True):
    """A box (left, top, right, bottom), a point or a polygon, in the numbers that the row gives."""

    numbers: tuple[float, ...]
    image: int = 0  # which of the row's images
    shape: Shape = "box"
    label: str = ""
    turn: int = 0
    start: int = 0  # among the characters of the turn
    written: str = ""  # its numbers as the text spells them
    ends_drag: bool = False  # from the mark before it
    is_guess: bool = False  # the row does not say which of several images, of different sizes, it means


class Turn(Struct):
    role: str  # SYSTEM, USER or ASSISTANT; or as the row spells it, since some trainers write it into the prompt
    text: str  # with the layout's markers spelled <image> and <video>
    written: str | None = None  # the text as the row has it, where it names its markers
    added: str = ""  # the markers that the reader put first, in a layout that has no way to mark their place
    loss: bool | None = None  # an answer's own say on whether it is trained
    loss_scale: float | None = None  # and on its weight
    calls: tuple[ToolCall, ...] = ()  # those that an answer lists apart from its text

    @property
    def is_call(self) -> bool:
        return bool(self.calls) or self.role in CALL_ROLES


class Media(Struct):
    """One image, video or sound. A reader fills the first fields, and `media.measure` the rest."""

    kind: MediaKind
    name: str  # what to call it in a message
    source: Source | list[Source]  # a list holds a video's frames
    declared_size: tuple[int, int] | None = None
    marker: str | None = None  # a named marker, such as <image_01>
    listed: int = 0  # its place among the row's named markers, as stored
    converted: bool = False  # a trainer's converter has already sampled and resized it

    location: Source | list[Source] | None = None  # the source, once found
    folder: str | None = None  # where its path was taken to start, if no config said so
    width: int = 0  # stored pixels, before any EXIF rotation
    height: int = 0
    frame_count: int = 1
    fps: float = 0.0
    decoder: VideoDecoder | None = None  # a video file has no size or times until `Recipe.measured` sets this
    stated_frames: int | None = None  # what PyAV reads in the header, where it is 0 if the container has no count
    stated_seconds: float | None = None
    orientation: int = 1  # EXIF
    mode: str = "RGB"  # Pillow's
    has_alpha: bool = False
    problem: Remark | None = None  # why it cannot be opened
    loads_in_part: bool = False  # the problem is damage that Pillow's LOAD_TRUNCATED_IMAGES passes over
    keeps: object = None  # the temporary folder that it lies in, which lasts as long as this refers to it


class Origin(Struct):
    """Where a row came from."""

    index: int = 0  # from 0, over the whole dataset
    file: str | None = None
    line: int | None = None
    id: str | int | None = None


class Sample(Struct):
    turns: list[Turn]
    media: list[Media] = []  # in the order of the markers; unmarked media last
    origin: Origin | None = None
    # "llava" (turns of from/value), "qwen-vl" (the same with <img> tags), "minicpm" (`conversations` of role/content),
    # "messages" (any other list of role/content), "swift-pairs", "swift-query", "alpaca", "prompt-completion", "texts"
    # or "question-answer". Empty for a sample that was typed, not read.
    layout: str = ""
    style: Style = Style()
    remarks: list[Remark] = []
    unreadable: str | None = None  # why the row could not be read at all
    task: Task = Task.SUPERVISED
    rejected: list[Turn] = []  # of a preference pair, the whole other side; `turns` is the chosen one
    desirable: bool | None = None  # the label of a Task.LABELLED row
    tools: str = ""  # their definitions, as JSON
    objects: str = ""  # the boxes and their names that the row lists apart from its text, as JSON
    raw: Any = None  # the row as it is stored
    dataset: str | None = None  # the name of the config's or the index's entry that it is read under
    column_types: tuple[tuple[str, str], ...] = ()  # each top-level key that is not null, and its JSON type
    rejected_media: list[Media] | None = None  # the rejected side's, where the row lists them apart

    @property
    def rejected_side(self) -> Sample:
        """A pair's other side, as a sample of its own."""
        shared = [] if Form.REJECTED_MESSAGES in self.style.forms else self.media
        media = shared if self.rejected_media is None else self.rejected_media
        return replace(self, turns=self.rejected, media=media, rejected=[], rejected_media=None, remarks=[])

    @property
    def all_media(self) -> list[Media]:
        return self.media + self.rejected_media if self.rejected_media else self.media

    def indices_of(self, kind: MediaKind) -> list[int]:
        return [index for index, media in enumerate(self.media) if media.kind == kind]

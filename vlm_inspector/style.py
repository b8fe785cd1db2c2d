"""How a row is written, as far as that decides whether a trainer's loader reads it."""

from enum import StrEnum
from typing import TypeAlias

from msgspec import Struct

Names: TypeAlias = tuple[tuple[str, str], ...]  # each a standard name, and the row's own for it


class Form(StrEnum):
    """Ways of writing a row that some trainers read and others do not. Each completes "does not read ..."."""

    BARE_LIST = "a row that is a bare list of turns"
    TURNS_AS_STRING = "turns that are stored as a JSON string"
    TURNS_AS_COLUMNS = "turns that are stored as one list for each key"
    PROMPT_AS_TURNS = "`prompt` and `completion` as lists of turns"
    ANSWER_LIST = "a list of answers"
    TURN_LOSS = "a turn's own `loss` or `loss_scale`"
    PARTS = "content that is a list of parts"
    PART_MEDIA = "files that are named in content parts"
    PART_KEY = "a part's content under another key than the one that its `type` names"
    TYPED_MARKERS = "<image> typed in the text as a marker"
    NO_MARKERS = "rows that have media but no place for a marker"
    NAMED_MARKERS = "named markers"
    IMG_TAGS = "the marker <img>"
    IMAGE_HERE = "the marker <ImageHere>"
    CONTEXT_MARKERS = "the markers <IMG_CONTEXT> and <VIDEO_CONTEXT>"
    INLINE_MEDIA = "media in base64"
    FILE_URLS = "file:// URLs"
    PAIR_ANSWERS = "`chosen` and `rejected` as one answer each"  # a turn beside turns, or text beside text
    PAIR_LISTS = "`chosen` and `rejected` as lists of turns"
    PAIR_EXCHANGES = "several turns under `chosen` or `rejected`"
    PAIR_MIXED = "`chosen` and `rejected` that are written otherwise than their prompt"
    REJECTED_RESPONSE = "a rejected side under `rejected_response` or `rejected_images`"
    REJECTED_MESSAGES = "a rejected side under `rejected_messages`"


class Style(Struct, frozen=True, cache_hash=True):
    """Most rows of a dataset have the same one."""

    columns: Names = ()  # the keys that were read
    tags: Names = ()  # a turn's keys and roles, as `role_tag`, `content_tag`, `user_tag`, `assistant_tag`, `system_tag`
    forms: frozenset[Form] = frozenset()
    declared: frozenset[str] | None = None  # the row's own names that a config or an index maps; None without one

    def has(self, column: str) -> bool:
        return any(standard == column for standard, _ in self.columns)

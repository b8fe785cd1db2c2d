"""The chat template that most Qwen models share."""

from collections.abc import Sequence
from functools import lru_cache

from vlm_inspector.encoding import ADDED_TURN, Intent
from vlm_inspector.families.qwen_vl import END, END_OF_TEXT, FIRST_ADDED_ID, HELPFUL, START
from vlm_inspector.recipes.draft import Part, content, stop, template
from vlm_inspector.sample import ASSISTANT, SYSTEM

__all__ = ["END", "END_OF_TEXT", "FIRST_ADDED_ID", "HELPFUL", "HELPFUL_TURN", "START", "header", "turn_parts"]


def header(role: str, turn: int) -> Part:
    return template(f"{START}{role}\n", turn)


def turn_parts(role: str, body: Sequence[Part], turn: int) -> list[Part]:
    opening, closing = _frame(role, turn)
    return [opening, *body, *closing]


@lru_cache(maxsize=256)
def _frame(role: str, turn: int) -> tuple[Part, tuple[Part, ...]]:
    if role == ASSISTANT:
        return header(role, turn), (stop(END, turn), template("\n", turn, Intent.EITHER))
    return header(role, turn), (template(f"{END}\n", turn),)


HELPFUL_TURN = tuple(turn_parts(SYSTEM, [content(HELPFUL, ADDED_TURN)], ADDED_TURN))

"""The chat template that most Qwen models share."""

from collections.abc import Sequence

from vlm_inspector.encoding import Intent
from vlm_inspector.recipes.draft import Part, stop, template
from vlm_inspector.sample import ASSISTANT

END_OF_TEXT, START, END = "<|endoftext|>", "<|im_start|>", "<|im_end|>"
FIRST_ADDED_ID = 151643
HELPFUL = "You are a helpful assistant."


def header(role: str, turn: int) -> Part:
    return template(f"{START}{role}\n", turn)


def turn_parts(role: str, body: Sequence[Part], turn: int) -> list[Part]:
    if role == ASSISTANT:
        return [header(role, turn), *body, stop(END, turn), template("\n", turn, Intent.EITHER)]
    return [header(role, turn), *body, template(f"{END}\n", turn)]

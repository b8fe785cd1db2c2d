"""What ms-swift does to think blocks."""

import re

from vlm_inspector.families.qwen_vl import EMPTY_THOUGHT, THINK, THINK_END
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions

_empty_thought = re.compile(r"(<think>\s*)?</think>\s*").match


def laid_out(answer: str) -> tuple[str, str]:
    """A trimmed answer as a hybrid model's chat template writes it, and the text that this drops."""
    if THINK not in answer or THINK_END not in answer:
        return answer, ""
    before, _, after = answer.partition(THINK_END)
    dropped, _, reasoning = before.rpartition(THINK)
    return f"{THINK}\n{reasoning.strip()}\n{THINK_END}\n\n" + after.lstrip("\n"), dropped


def without_thought(answer: str) -> str:
    return answer.rpartition(THINK_END)[2].strip()


def masked_length(answer: str) -> int:
    """How much ignore_empty_think masks. What follows the block is masked whole if it starts like one too."""
    if not (thought := _empty_thought(answer)):
        return 0
    return len(answer) if _empty_thought(answer[thought.end() :]) else thought.end()


def prompt_ending(options: MsSwiftOptions) -> str:
    """What follows a last question that has no answer."""
    if options.enable_thinking:
        return f"{THINK}\n" if options.family.thinking_template else ""
    return EMPTY_THOUGHT if options.family.hybrid else ""

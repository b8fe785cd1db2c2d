"""Where TRL parts a row into its prompt and its completion."""

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.recipes.trl.messages import Message, image_turns
from vlm_inspector.recipes.trl.template import ChatTemplate
from vlm_inspector.sample import ASSISTANT, SYSTEM


def prompt_text(template: ChatTemplate, messages: list[Message]) -> str:
    """What comes before the completion, which is the last turn."""
    *prompt, completion = messages
    if image_turns([completion]):
        raise Rejection(Fate.STOPS, "the completion, which is the last turn, holds an image", "special-token-in-text")
    if not prompt or prompt[-1]["role"] == SYSTEM:
        raise Rejection(Fate.STOPS, "no question comes before the completion, which is the last turn", "role-order")
    continues = prompt[-1]["role"] == ASSISTANT
    return template.text(prompt, add_generation_prompt=not continues, continue_final_message=continues)

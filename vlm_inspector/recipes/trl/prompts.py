"""TRL's GRPOTrainer. It sets a prompt no limit."""

from msgspec.structs import replace

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.recipes.kit.dialect import Dialect
from vlm_inspector.recipes.kit.prompts import without_answer
from vlm_inspector.sample import Sample, Task
from vlm_inspector.style import Form


def with_prompts(dialect: Dialect) -> Dialect:
    own = replace(dialect, layouts=("prompt-completion",), described="`prompt` as a list of turns, and `images`")
    return replace(dialect, by_task=(*dialect.by_task, (Task.PROMPTS, replace(own, by_task=()))))


def unmodelled_prompt(sample: Sample) -> str | None:
    if sample.task is Task.PROMPTS and _is_plain(sample) and not sample.media:
        return "its prompt is plain text, which TRL gives no chat template, and this recipe models lists of turns"
    return None


def prompt_of(sample: Sample) -> Sample:
    """An answer that stands in `prompt` itself stays."""
    if _is_plain(sample):
        raise Rejection(Fate.STOPS, "a prompt with images must be a list of turns", "unsupported-row")
    is_whole = sample.layout == "prompt-completion" and not sample.style.has("completion")
    return sample if is_whole else without_answer(sample)


def _is_plain(sample: Sample) -> bool:
    return sample.layout == "prompt-completion" and Form.PROMPT_AS_TURNS not in sample.style.forms

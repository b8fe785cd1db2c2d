"""TRL's DPO and KTO collators for vision data: a prompt and each answer, tokenized apart and then joined."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import replace

from vlm_inspector.encoding import Encoding, Fate, Intent, Rejection
from vlm_inspector.recipes.kit.dialect import Dialect
from vlm_inspector.recipes.kit.pairs import on_rejected_side, require_label, require_sides
from vlm_inspector.recipes.trl.completions import prompt_text
from vlm_inspector.recipes.trl.marks import shared
from vlm_inspector.recipes.trl.messages import messages_of
from vlm_inspector.recipes.trl.row import RowBuilder
from vlm_inspector.recipes.trl.template import ChatTemplate
from vlm_inspector.sample import Sample, Task
from vlm_inspector.style import Form

_COLUMNS = {
    Task.PAIRS: "`prompt`, `chosen` and `rejected` as lists of turns, and `images`",
    Task.LABELLED: "`prompt` and `completion` as lists of turns, `label` and `images`",
}


def with_preference(dialect: Dialect) -> Dialect:
    """The option dataset_format has no say in these tasks."""
    own = replace(dialect, layouts=("prompt-completion",), forms=(*dialect.forms, Form.PAIR_LISTS))
    by_task = tuple((task, replace(own, described=described)) for task, described in _COLUMNS.items())
    return replace(dialect, by_task=dialect.by_task + by_task)


def unmodelled_preference(sample: Sample) -> str | None:
    if sample.task not in _COLUMNS:
        return None
    if sample.layout == "prompt-completion" and Form.PROMPT_AS_TURNS not in sample.style.forms:
        return "its prompt is plain text, which TRL gives no chat template, and this recipe models lists of turns"
    if Form.PAIR_EXCHANGES in sample.style.forms:
        return "a side of the pair has several turns, and this recipe models one answer a side"
    return None


def encode_preference(
    sample: Sample, template: ChatTemplate, row_of: Callable[[Sample], RowBuilder], limit: int | None
) -> Encoding:
    if sample.task is Task.LABELLED:
        require_label(sample, Fate.STOPS)
        if sample.style.has("kto_tag"):
            raise Rejection(Fate.STOPS, "its label is under `kto_tag`, and TRL reads only `label`", "needs-conversion")
        sides = [sample]
    else:
        require_sides(sample, Fate.STOPS)
        sides = [sample, sample.rejected_side]
        if sample.rejected[:-1] != sample.turns[:-1] or sides[1].media != sample.media:
            raise Rejection(Fate.STOPS, "its sides differ in more than the last answer", "unsupported-row")
    places: tuple[Callable[[], AbstractContextManager[None]], ...] = nullcontext, on_rejected_side
    rendered, prompts = [], []
    for side, place in zip(sides, places, strict=False):
        with place():
            messages = messages_of(side)
            asked = prompt_text(template, messages)
            rendered.append(template.render(messages))
            prompts.append(shared(asked, rendered[-1].text))
    encodings = []
    for side, text, place in zip(sides, rendered, places, strict=False):
        with place():
            row = row_of(side)
            encoding = row.encode(text, split=min(map(len, prompts)))
        for span in encoding.spans:
            if span.turn < len(side.turns) - 1:
                span.intent = Intent.IGNORE
        start, end = row.completion_start, encoding.full_length
        encoding.trained = [(start, end)] if start < end else []
        encoding.cut_at(limit or end)
        encodings.append(encoding)
    encodings[0].rejected = encodings[1] if encodings[1:] else None
    return encodings[0]

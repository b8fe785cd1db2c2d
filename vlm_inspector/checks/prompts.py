"""Prompts for reinforcement learning"""

from vlm_inspector.checks.length import raise_limit
from vlm_inspector.checks.registry import CHECKS, WARNING, Hit, Stage, declared
from vlm_inspector.checks.subjects import Conversation, within
from vlm_inspector.checks.words import counted, named_turns, trainer_name
from vlm_inspector.encoding import Encoding, Kind, merged, outside, total
from vlm_inspector.findings import Finding
from vlm_inspector.recipes.base import Traits
from vlm_inspector.sample import USER, Sample, Task

PROMPTS: Stage[Conversation] = Stage()


@PROMPTS.check(WARNING)
def ground_truth_missing(row: Conversation) -> Hit | None:
    """A prompt has nothing under `solution`, `answer`, `ground_truth` or `reward_model.ground_truth`. A reward that
    compares with it raises, or scores all rollouts alike, and they then teach nothing.

    Fix: Fill it in. If it is in another column, map that to `solution`. If no reward needs one, ignore this code.
    """
    style = row.sample.style
    if not row.sample.layout or any(map(style.has, ("ground_truth", "answer"))):
        return None
    return Hit("The prompt has no ground truth for the reward.")


@declared(WARNING, ("over-length",))
def answer_room_short() -> None:
    """A prompt leaves less of the model's context than max_completion_length, so its rollouts are cut early.

    Fix: Shorten the prompt, lower the pixels or frames, or give the rollout a longer context.
    """


def rollout_layout(sample: Sample) -> str | None:
    """The trainer whose layout a prompt has, if that trainer has no recipe and no config names another."""
    if sample.task is not Task.PROMPTS or sample.style.declared is not None:
        return None
    return "verl" if sample.style.has("reward_model") else "EasyR1" if sample.layout == "problem" else None


def as_prompt(row: Conversation, found: list[Finding]) -> list[Finding]:
    """The findings of a row that needs no answer and has no labels."""
    turns = row.sample.turns
    last = len(turns) - 1
    is_due = last < 1 or turns[last - 1].role != USER
    expected = {("turn-dropped", last), ("empty-answer", last)}
    expected |= {("role-order", last)} if turns[last].role == USER and is_due else set()
    unwanted = {"no-labels", "needs-conversion"} if rollout_layout(row.sample) else {"no-labels"}
    found = [each for each in found if each.code not in unwanted and (each.code, each.turn) not in expected]
    if row.tokens and row.tokens.encoding.is_cut:
        cut = _cut(row.tokens.encoding, row.recipe)
        found = [each for each in found if not (cut.code == "over-length" and each.code == "truncated-media")] + [cut]
    PROMPTS.run(row, found)
    return found


def _cut(encoding: Encoding, recipe: Traits) -> Finding:
    lost = outside(encoding.kept, encoding.full_length)
    limit, fix = recipe.length_limit or 0, raise_limit(encoding, recipe)
    if encoding.visual_count >= limit:
        message = (
            f"The prompt has {encoding.full_length:,} tokens, and its {encoding.visual_count:,} visual ones alone fill "
            f"{trainer_name(recipe, 'max_length')} {limit:,}. The rollout gets those and none of the text."
        )
        return CHECKS["over-length"].finding(Hit(message, fix, positions=lost))
    _, spans = within([span for span in encoding.spans if span.kind is not Kind.MEDIA], lost)
    where = f" of {named_turns(span.turn for span in spans)}" if spans else ""
    message = (
        f"The prompt is cut from {encoding.full_length:,} tokens to {encoding.length:,}, "
        f"so the rollout does not see {counted(total(lost), 'token')}{where}."
    )
    return CHECKS["truncated-prompt"].finding(Hit(message, fix, positions=merged(lost)))

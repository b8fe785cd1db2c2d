"""ms-swift's GRPO. A prompt is encoded only at its rollout, in the template's mode for inference."""

from collections.abc import Callable

from vlm_inspector.encoding import Encoding, Fate, Rejection, merged
from vlm_inspector.recipes.kit.prompts import as_rollout, without_answer
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions
from vlm_inspector.sample import ASSISTANT, Sample, Task

WRONG_SIDE = "GRPO takes the truncation_strategy left or delete"


def unmodelled_prompt(sample: Sample, options: MsSwiftOptions) -> str | None:
    if sample.task is not Task.PROMPTS:
        return None
    turns = without_answer(sample).turns
    if turns and turns[-1].role == ASSISTANT:
        return "it ends in two answers, so the rollout goes on with the first, which this recipe does not model"
    if options.loss_scale and not options.last_round_only and any(turn.role == ASSISTANT for turn in turns):
        return "it has earlier answers, whose place in a prompt this recipe models only with the loss_scale last_round"
    if options.use_vllm and sample.indices_of("video"):
        return "vLLM samples the frames of its video, and this recipe does not model that"
    return None


def encode_prompt(sample: Sample, options: MsSwiftOptions, encode: Callable[[Sample], Encoding]) -> Encoding:
    """`encode` is that of a supervised row."""
    if options.cutting == "right":
        raise Rejection(Fate.STOPS, WRONG_SIDE, "trainer-cannot-run")
    context = (options.use_vllm and options.vllm_max_model_len) or options.family.context
    try:
        encoding = encode(without_answer(sample))
    except Rejection as rejection:
        if rejection.encoding:
            as_rollout(rejection.encoding, options.max_completion_length)
        raise Rejection(_fate(rejection, options), *rejection.args[1:]) from None
    if options.use_vllm and encoding.is_cut:
        _cut_unexpanded(encoding, options.max_length or options.family.context)
    return as_rollout(encoding, options.max_completion_length, context)


def _fate(rejection: Rejection, options: MsSwiftOptions) -> Fate:
    """Only `delete` tries a prompt before its rollout, and draws another if that fails."""
    if rejection.fate is Fate.SWAPPED:
        return Fate.SWAPPED if options.cutting == "delete" else Fate.STOPS
    return Fate.STOPS if options.strict and rejection.fate is Fate.SKIPPED else rejection.fate


def _cut_unexpanded(encoding: Encoding, limit: int) -> None:
    """vLLM expands the placeholders itself, so each image counts as one token against the limit."""
    surplus = len(encoding.tokens) - limit
    kept, runs = [], {run.index: run for run in encoding.runs}
    for index, start in enumerate(encoding.positions(range(len(encoding.tokens)))):
        if index in runs or surplus <= 0:
            kept.append((start, runs[index].stop if index in runs else start + 1))
        else:
            surplus -= 1
    encoding.kept = merged(kept)

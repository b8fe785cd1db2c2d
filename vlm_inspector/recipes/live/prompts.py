"""Prompts for RL under a live ms-swift."""

from typing import Any

from vlm_inspector.encoding import Encoding, Fate, Rejection
from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.recipes.kit.prompts import as_rollout
from vlm_inspector.sample import Sample


def live_rollout(sample: Sample, encoding: Encoding, options: Any) -> Encoding:
    """The trainer has encoded it as for a rollout without vLLM. Its driver gives the context in either case."""
    if options.use_vllm and sample.media and (encoding.is_cut or sample.indices_of("video")):
        why = "vLLM cuts a prompt and samples a video in its own way, and it is not run here"
        raise Rejection(Fate.UNKNOWN, why, NOT_CHECKED)
    return as_rollout(encoding, options.max_completion_length, options.vllm_max_model_len)

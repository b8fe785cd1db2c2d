"""One file a family of faults. A check never knows a recipe's name, and its docstring is its help text."""

from vlm_inspector.checks import (
    batches,
    boxes,
    datasets,
    labels,
    length,
    media,
    pairs,
    placeholders,
    prompts,
    reading,
    reasoning,
    text,
    tools,
    trainers,
)
from vlm_inspector.checks.registry import CHECKS, Check, Hit, finding_of, is_said_once
from vlm_inspector.checks.runner import (
    Checker,
    check_batch,
    check_recipe,
    check_tokens,
    checker_for,
    known_codes,
    ordered,
)

__all__ = [
    "CHECKS",
    "FAMILIES",
    "Check",
    "Checker",
    "Hit",
    "check_batch",
    "check_recipe",
    "check_tokens",
    "checker_for",
    "finding_of",
    "is_said_once",
    "known_codes",
    "ordered",
]

# In the order of the manual. Each module's docstring is its heading there.
FAMILIES = (
    labels,
    length,
    placeholders,
    text,
    reasoning,
    tools,
    boxes,
    media,
    pairs,
    prompts,
    batches,
    datasets,
    reading,
    trainers,
)

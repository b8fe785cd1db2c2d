"""Phrases that several checks use."""

from collections.abc import Iterable

from vlm_inspector.encoding import ADDED_TURN
from vlm_inspector.recipes.base import Traits
from vlm_inspector.recipes.options import describe

LISTED = 5


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    names = [str(item) for item in dict.fromkeys(items)]
    if len(names) > LISTED:
        names[LISTED - 1 :] = [f"{len(names) - LISTED + 1:,} more"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else "".join(names)


def named_turns(indices: Iterable[int]) -> str:
    """People count turns from 1."""
    numbers = sorted({index + 1 for index in indices if index != ADDED_TURN})
    return f"turn{'s' * (len(numbers) > 1)} {listed(numbers)}" if numbers else "the system prompt"


def named_rows(rows: list[int]) -> str:
    return f"row{'s' * (len(rows) > 1)} {listed(rows)}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def trainer_name(recipe: Traits, option: str) -> str:
    info = describe(recipe.options_type).get(option)
    return info.trainer_name if info and info.trainer_name else option

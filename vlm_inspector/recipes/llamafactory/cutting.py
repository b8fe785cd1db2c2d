"""How LLaMA-Factory fits a round into the room that is left."""

from msgspec import Struct

from vlm_inspector.encoding import Encoding


class UncutRow(Struct):
    """A row before it is labelled and cut."""

    encoding: Encoding
    rounds: list[tuple[int, int, int]]  # where each starts, where its target starts, and where it ends
    prompt_thinks: bool | None  # as in RoundWriter


def shares(source: int, target: int, room: int) -> tuple[int, int]:
    """How many tokens of a round's source and target stay."""
    if 2 * target < room:
        cap = room
    elif 2 * source < room:
        cap = room - source
    else:
        cap = int(room * (target / (source + target)))
    target = min(target, cap)
    return min(source, room - target), target

"""What a chat template writes around turns, learnt from how it encodes two made-up conversations."""

import re

from msgspec import Struct

from vlm_inspector.sample import ASSISTANT, SYSTEM, USER, Turn

PROBE = [Turn(SYSTEM, "Sqzx"), Turn(USER, "Aqzx"), Turn(ASSISTANT, "Bqzx"), Turn(USER, "Cqzx"), Turn(ASSISTANT, "Dqzx")]

_THOUGHT = re.compile(r"\s*(<|◁|\[)[^<>\s]*(think|thought|channel)".encode(), re.IGNORECASE)
_FIRST_MARK = re.compile(rb"<[^<>]+>|\[[^\[\]]+\]|\S+")


class Frame(Struct, frozen=True):
    """The text between turns, by the roles on either side; the row's ends have the role "". It may be empty."""

    gaps: dict[tuple[str, str], bytes] = {}
    tokens: frozenset[int] = frozenset()

    def closers(self, role: str) -> set[bytes]:
        """What follows a turn of this role at once."""
        marks = (_FIRST_MARK.search(gap) for (before, _), gap in self.gaps.items() if before == role)
        return {mark[0] for mark in marks if mark}


def frame_of(probes: list[bytes], tokens: frozenset[int]) -> Frame:
    """`probes` spell `PROBE` without and with its system turn, as far as the trainer takes those."""
    gaps: dict[tuple[str, str], bytes] = {}
    for spelled in probes:
        before, done = "", 0
        for turn in PROBE:
            if (start := spelled.find(turn.text.encode(), done)) >= 0:
                gap = spelled[done:start]
                if turn.role == ASSISTANT and (thought := _THOUGHT.search(gap)):  # only some answers get one
                    gap = gap[: thought.start()]
                gaps.setdefault((before, turn.role), gap.lstrip() if before else gap)
                before, done = turn.role, start + len(turn.text)
        gaps.setdefault((before, ""), spelled[done:].lstrip())
    return Frame(gaps, tokens)

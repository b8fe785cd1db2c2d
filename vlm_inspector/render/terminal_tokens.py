"""A row's tokens in the terminal. Each line names the state of its tokens, so colour is only a second cue."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from rich.cells import cell_len
from rich.text import Text

from vlm_inspector.checks.pairs import SIDES, first_difference
from vlm_inspector.encoding import ADDED_TURN, NO_MEDIA, Encoding, Run, Stretch
from vlm_inspector.readback.thoughts import thoughts_of, trained_thoughts
from vlm_inspector.render.pairs import fork_of
from vlm_inspector.render.text import printable
from vlm_inspector.render.words import media_title, thought_share
from vlm_inspector.sample import Sample
from vlm_inspector.vocab import Vocabulary

LEGEND = "Tokens are parted by │. · is a space, ↵ a newline, → a tab, ‹F0 9F› part of a character."
STYLES = {
    "TRAINED": "bold bright_blue",
    "ignored": "",
    "cut": "dim red",
    "THOUGHT": "italic bright_blue",
    "thought": "italic",
}
_IN_THOUGHT = {"TRAINED": "THOUGHT", "ignored": "thought"}
_MARKS = str.maketrans({" ": "·", "\n": "↵", "\t": "→"})


def spell(piece: bytes) -> str:
    try:
        return printable(piece.decode().translate(_MARKS))
    except UnicodeDecodeError:
        return f"‹{piece.hex(' ').upper()}›"


def token_name(vocabulary: Vocabulary, token: int, target: int | None = None) -> str:
    name = spell(vocabulary.piece(token)) or f"‹id {token}›"
    return name if target is None or target == token else f"{name} (target: {token_name(vocabulary, target)})"


def token_lines(sample: Sample, encoding: Encoding, vocabulary: Vocabulary, width: int) -> Iterator[Text]:
    if encoding.rejected:
        yield from _pair_lines(sample, encoding, encoding.rejected, vocabulary, width)
    else:
        yield from _part_lines(sample, encoding, vocabulary, width, (0, encoding.full_length))
    if thoughts := trained_thoughts(sample, encoding, vocabulary):
        trained = sum(side.trained_count for side in encoding.sides)
        yield Text(f"{thought_share(thoughts, trained)}, marked THOUGHT.")


def _pair_lines(
    sample: Sample, encoding: Encoding, rejected: Encoding, vocabulary: Vocabulary, width: int
) -> Iterator[Text]:
    fork, at = fork_of(sample, encoding, rejected), first_difference(encoding, rejected)
    if fork:
        yield Text("Shared by both sides", "bold underline")
        yield from _part_lines(sample, encoding, vocabulary, width, (0, fork))
    for name, side, own in zip(SIDES, (sample, sample.rejected_side), encoding.sides, strict=True):
        yield Text(f"{name.capitalize()} side", "bold underline")
        yield from _part_lines(side, own, vocabulary, width, (fork, own.full_length))
    if at == encoding.longest:
        yield Text("The sides are the same tokens.")
        return
    tokens = [token_name(vocabulary, own.token_at(at)) if at < own.full_length else "the end" for own in encoding.sides]
    yield Text(f"The sides first differ at token {at}: {tokens[0]} against {tokens[1]}")


def _part_lines(
    sample: Sample, encoding: Encoding, vocabulary: Vocabulary, width: int, part: Stretch
) -> Iterator[Text]:
    """`part` starts and ends between turns."""
    ids = encoding.full_ids()
    digits = len(str(encoding.full_length))
    margin = 2 * digits + 13
    thoughts = thoughts_of(sample, encoding, vocabulary)
    shown = (piece for piece in _pieces(encoding, thoughts) if part[0] <= piece[2][0] < part[1])
    for turn, pieces in groupby(shown, key=lambda piece: piece[0]):
        role = "added by the trainer" if turn == ADDED_TURN else f"turn {turn + 1}: {sample.turns[turn].role}"
        yield Text(printable(role), "bold")
        for state, group in groupby(pieces, key=lambda piece: piece[1]):
            stretches = [stretch for *_, stretch in group]
            start, stop = stretches[0][0], stretches[-1][1]
            where = f"{start}-{stop - 1}"
            for line in _wrap(_cells(sample, encoding, ids, vocabulary, start, stop), max(20, width - margin)):
                yield Text.assemble((f"  {where:>{2 * digits + 1}} ", "dim"), (f"{state:<8} {line}", STYLES[state]))
                where = ""


def _pieces(encoding: Encoding, thoughts: list[Stretch]) -> Iterator[tuple[int, str, Stretch]]:
    """The row, broken wherever the turn or the state changes."""
    scored, starts = encoding.scored, [span.start for span in encoding.spans]
    stretches = (*scored, *encoding.kept, *thoughts)
    edges = {*starts, encoding.full_length, *(edge for stretch in stretches for edge in stretch)}
    for start, stop in pairwise(sorted(edges)):
        state = "TRAINED" if _holds(scored, start) else "ignored" if _holds(encoding.kept, start) else "cut"
        if _holds(thoughts, start):
            state = _IN_THOUGHT.get(state, state)
        yield encoding.spans[bisect_right(starts, start) - 1].turn, state, (start, stop)


def _holds(stretches: Sequence[Stretch], position: int) -> bool:
    at = bisect_right(stretches, position, key=lambda stretch: stretch[0])
    return at > 0 and position < stretches[at - 1][1]


def _cells(
    sample: Sample, encoding: Encoding, ids: list[int], vocabulary: Vocabulary, start: int, stop: int
) -> Iterator[str]:
    runs = encoding.runs
    at = bisect_right(runs, start, key=lambda run: run.stop)
    while start < stop:
        if at < len(runs) and runs[at].start <= start:
            end = min(stop, runs[at].stop)
            yield f"[{token_name(vocabulary, ids[start])} × {end - start:,}, {_owner(sample, runs[at])}]"
            start, at = end, at + 1
            continue
        yield token_name(vocabulary, ids[start], encoding.retargets.get(start))
        start += 1


def _owner(sample: Sample, run: Run) -> str:
    return "no file" if run.media == NO_MEDIA else media_title(sample, run.media)


def _wrap(cells: Iterator[str], width: int) -> Iterator[str]:
    line: list[str] = []
    used = 0
    for cell in cells:
        size = cell_len(cell) + 1
        if line and used + size > width:
            yield "│".join(line)
            line, used = [], 0
        line.append(cell)
        used += size
    yield "│".join(line)

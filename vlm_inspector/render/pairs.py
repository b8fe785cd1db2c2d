"""A preference pair as it is shown: the chosen side whole, then the rejected one from where they part."""

from itertools import pairwise

from msgspec.structs import replace

from vlm_inspector.checks.pairs import REJECTED, first_difference, media_differ
from vlm_inspector.encoding import ADDED_TURN, NO_MEDIA, Encoding, Stretch, merged, overlap
from vlm_inspector.findings import Finding
from vlm_inspector.pipeline import Row
from vlm_inspector.sample import Sample


def fork_of(sample: Sample, chosen: Encoding, rejected: Encoding) -> int:
    """The start of the first turn in which the sides differ: in tokens, labels, cut or files."""
    limits = [first_difference(chosen, rejected), chosen.full_length - 1, rejected.full_length - 1]
    for own, other in ((chosen.kept, rejected.kept), (chosen.trained, rejected.trained)):
        limits += {edge for each in own for edge in each} ^ {edge for each in other for edge in each}
    if media_differ(sample):
        limits += [side.runs[0].start for side in (chosen, rejected) if side.runs]
    return max((start for start in _turn_starts(chosen) & _turn_starts(rejected) if start <= min(limits)), default=0)


def rejected_row(row: Row) -> Row:
    assert row.encoding
    return Row(row.sample.rejected_side, row.encoding.rejected, row.rejection, [])


def rows_with_media(row: Row) -> list[Row]:
    """The row and, if it is a pair whose rejected side has other files, that side."""
    has_others = row.encoding and row.encoding.rejected and media_differ(row.sample)
    return [row, rejected_row(row)] if has_others else [row]


class Joined:
    """Both sides as one row. Positions, turns and files of the rejected side are numbered on from the chosen one's."""

    def __init__(self, sample: Sample, chosen: Encoding, rejected: Encoding) -> None:
        self.fork = fork_of(sample, chosen, rejected)
        self._chosen, self._rejected = chosen, rejected
        self._shift, self._turns = chosen.full_length - self.fork, len(sample.turns)
        self._has_own_files = media_differ(sample)
        self._files = len(sample.media) if self._has_own_files else 0

    @property
    def encoding(self) -> Encoding:
        chosen, rejected, fork, shift = self._chosen, self._rejected, self.fork, self._shift
        shared_tokens = fork - sum(run.count - 1 for run in rejected.runs if run.start < fork)
        further = len(chosen.tokens) - shared_tokens
        runs = [
            replace(run, index=run.index + further, start=run.start + shift, media=self._file(run.media))
            for run in rejected.runs
            if run.start >= fork
        ]
        spans = [
            replace(span, start=span.start + shift, stop=span.stop + shift, turn=self._turn(span.turn))
            for span in rejected.spans
            if span.start >= fork
        ]
        own_visuals = [replace(each, media=self._file(each.media)) for each in rejected.visuals]
        return Encoding(
            chosen.tokens + rejected.tokens[shared_tokens:],
            chosen.runs + runs,
            chosen.spans + spans,
            chosen.visuals + own_visuals if self._has_own_files else chosen.visuals,
            rejected.full_length + shift,
            merged(chosen.kept + self._moved(rejected.kept)),
            merged(chosen.trained + self._moved(rejected.trained)),
        )

    def finding(self, finding: Finding) -> Finding:
        if finding.side != REJECTED:
            return finding
        return replace(
            finding,
            turn=None if finding.turn is None else self._turn(finding.turn),
            media=None if finding.media is None else self._file(finding.media),
            positions=overlap(finding.positions, [(0, self.fork)]) + self._moved(finding.positions),
        )

    def _moved(self, stretches: list[Stretch]) -> list[Stretch]:
        own = overlap(stretches, [(self.fork, self._rejected.full_length)])
        return [(start + self._shift, stop + self._shift) for start, stop in own]

    def _turn(self, turn: int) -> int:
        return turn if turn == ADDED_TURN else turn + self._turns

    def _file(self, media: int) -> int:
        return media if media == NO_MEDIA else media + self._files


def _turn_starts(encoding: Encoding) -> set[int]:
    return {span.start for before, span in pairwise(encoding.spans) if before.turn != span.turn}

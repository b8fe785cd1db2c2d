"""Chooses rows to collate together, and tells the faults that none of them has alone."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, cycle, islice
from random import Random

from vlm_inspector.checks import CHECKS, Hit
from vlm_inspector.checks.words import named_rows
from vlm_inspector.findings import Finding
from vlm_inspector.preflighting.failures import Result, failure_of, findings_of, unchecked
from vlm_inspector.preflighting.judge import Judge, Judged

SORTS = 5
ROWS_FOR_A_SHUFFLED_BATCH = 20  # times the batch size, so that these batches add a twentieth to the work
SHUFFLED_BATCHES = 32


def chosen_batches(rows: Sequence[Judged], size: int) -> list[list[int]]:
    """The rows that are least alike in length and in media, in both orders, and then some as a shuffle gives them."""
    read = [number for number, row in enumerate(rows) if row.refusal is None]
    if size < 2 or len(read) < 2:
        return []
    sorts: dict[Hashable, list[int]] = {}
    for number in read:
        sorts.setdefault(rows[number].sort, []).append(number)
    commonest = sorted(sorts.values(), key=len, reverse=True)[:SORTS]
    ends = [[pick(sort, key=lambda number: rows[number].length) for pick in (min, max)] for sort in commonest]
    pairs = [*ends, *([one[0], other[0]] for one, other in combinations(ends, 2))]
    batches = [order for pair in pairs if pair[0] != pair[1] for order in (pair, pair[::-1])]
    random, count = Random(0), min(SHUFFLED_BATCHES, 1 + len(read) // (ROWS_FOR_A_SHUFFLED_BATCH * size))
    return batches + [list(islice(cycle(random.sample(read, min(size, len(read)))), size)) for _ in range(count)]


def batch_findings(judge: Judge, result: Result, rows: list[Judged], numbers: list[int]) -> Iterator[Finding]:
    """`numbers` are those of `rows` in the report."""
    if failure := failure_of(result, judge.seconds):
        hit = Hit(failure.explanation, "Have the collator pad or join what differs between rows, or keep them apart.")
        found = findings_of(failure) if failure.is_unchecked else [CHECKS["batch-rejected"].finding(hit)]
    else:
        batch = judge.judge({**result, "media": []})
        alone = {finding.code for row in rows for finding in row.findings + (row.if_uncut or [])}
        found = [finding for finding in batch.findings if finding.code not in alone]
        if batch.refusal is None and batch.answers < (answers := sum(row.answers for row in rows)) and not found:
            found = [unchecked(f"it holds {batch.answers:,} of their {answers:,} answers")]
    for finding in found:
        finding.message = f"With {named_rows(numbers)} as one batch, numbered from 0 in it: {finding.message}"
        finding.rows, finding.positions, finding.turn, finding.media = numbers, [], None, None
        yield finding

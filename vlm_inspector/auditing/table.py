"""Every row's numbers as columns, for filtering and sorting millions of rows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vlm_inspector.auditing.ledger import Ledger
from vlm_inspector.auditing.tally import COLUMNS, OUTCOMES
from vlm_inspector.checks.diagnose import Diagnosis
from vlm_inspector.errors import unknown_name

Numbers: TypeAlias = NDArray[np.int64]


class Table:
    """`table["length"]` is a column; see `tally.COLUMNS`."""

    def __init__(self, ledger: Ledger) -> None:
        self._records = np.frombuffer(ledger.records, "<i8").reshape(-1, len(COLUMNS))
        self._code_sets = list(ledger.code_sets)
        self._row_codes = np.frombuffer(ledger.row_codes, np.uint32)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, column: str) -> Numbers:
        if column not in COLUMNS:
            raise unknown_name("column", column, COLUMNS)
        return self._records[:, COLUMNS.index(column)]

    def row(self, number: int) -> dict[str, Any]:
        values = dict(zip(COLUMNS, self._records[number].tolist(), strict=True))
        codes = sorted(self._code_sets[self._row_codes[number]])
        return {"row": int(number), **values, "outcome": OUTCOMES[values["outcome"]], "codes": codes}

    def having(self, *codes: str) -> NDArray[np.bool_]:
        """Whether each row has any of these findings."""
        return np.array([not each.isdisjoint(codes) for each in self._code_sets])[self._row_codes]

    def select(
        self,
        *,
        code: str | None = None,
        outcome: str | None = None,
        diagnosis: Diagnosis | None = None,
        sort: str | None = None,
        descending: bool = False,
    ) -> Numbers:
        """The numbers of the rows that meet every condition. Rows that tie keep the dataset's order."""
        wanted = self.having(code) if code else np.ones(len(self), bool)
        if outcome:
            if outcome not in OUTCOMES:
                raise unknown_name("outcome", outcome, OUTCOMES)
            wanted &= self["outcome"] == OUTCOMES.index(outcome)
        if diagnosis:
            wanted &= self._giving(diagnosis.numbers)
        rows = np.flatnonzero(wanted)
        if not sort:
            return rows[::-1] if descending else rows
        keys = self[sort][rows]
        return rows[np.argsort(-keys if descending else keys, kind="stable")]

    def _giving(self, numbers: dict[str, int]) -> Any:
        """Whether each row gives an error's numbers among sound rows or, if none does, with a second faulty one."""
        if "tokens" not in numbers:
            length = numbers.get("length") or -1
            return (self["full_length"] == length) | (self["length"] == length)
        features, wanted = self["features"], numbers["features"] - numbers["tokens"]
        gaps = features - self["placeholders"]
        faulty = (gaps != 0) & (features <= numbers["features"])
        giving = faulty & (gaps == wanted)
        if wanted and not giving.any():
            giving[faulty] = _have_partners(gaps[faulty], features[faulty], wanted, numbers["features"])
        return giving


def _have_partners(gaps: Numbers, features: Numbers, gap: int, most_features: int) -> NDArray[np.bool_]:
    """Whether each row and another add up to `gap`, within so many features."""
    order = np.lexsort((features, gaps))
    places = np.searchsorted(gaps[order], gap - gaps)  # of the smallest row with the gap that is lacking
    places += places == np.argsort(order)  # no row is its own partner
    partners = order[np.minimum(places, len(order) - 1)]
    fits: NDArray[np.bool_] = (gaps + gaps[partners] == gap) & (features + features[partners] <= most_features)
    return fits & (places < len(order))

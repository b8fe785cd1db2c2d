"""An inspection whose batch a visitor cannot make too large."""

from typing import Any

from vlm_inspector.errors import InspectorError
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import Recipe


class BoundedInspection(Inspection):
    """Refuses a batch of more than `most` positions before the collator pads it."""

    def __init__(self, *arguments: Any, most: int, **named: Any) -> None:
        self._most = most
        super().__init__(*arguments, **named)

    @property
    def lengths(self) -> list[int]:
        return [row.encoding.length for row in self.rows if row.encoding and not row.rejection]

    def _collate(self, recipe: Recipe[Any]) -> None:
        rows, width = len(self.rows), max(self.lengths, default=0)
        if rows * width > self._most:
            raise InspectorError(f"This batch has {rows:,} × {width:,} positions, and the limit is {self._most:,}.")
        super()._collate(recipe)

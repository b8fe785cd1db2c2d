"""The Compare tab: the sample in Inspect, under several recipes or sets of options."""

import base64
from io import BytesIO
from typing import Annotated, Any, TypedDict

from msgspec import Meta, Struct

from vlm_inspector import limits
from vlm_inspector.comparing import Comparison
from vlm_inspector.errors import InspectorError
from vlm_inspector.render.diff import DiffPayload, diff_payload
from vlm_inspector.render.payload import RowPayload, row_payload
from vlm_inspector.ui import editing
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import EditorSample
from vlm_inspector.ui.tabs.inspect.tab import picture_call
from vlm_inspector.ui.views import View

MOST_COLUMNS = 12
OPENING_RIVALS = ("qwen2-vl", "nvila", "internvl")  # the first two that are not the header's
LIGHT_INK, DARK_INK = "#5F5F68", "#A8A8B1"


class RecipeChoice(Struct):
    recipe: str
    options: dict[str, Any]


class CompareRequest(Struct):
    draft: EditorSample
    columns: Annotated[list[RecipeChoice], Meta(min_length=1, max_length=MOST_COLUMNS)]
    against: Annotated[int, Meta(ge=0)] = 1  # the column whose tokens are set beside the first one's
    dark: bool = False
    narrow: bool = False


class CompareData(Struct):
    rivals: tuple[str, ...] = OPENING_RIVALS
    row_bytes: int = limits.ROW_CHARACTERS


class Compared(TypedDict):
    """A string in place of a part says why it is missing."""

    columns: list[RowPayload | str]
    diff: DiffPayload | str


def view(policy: Policy) -> View:
    own = _CompareCalls(policy)
    return View("compare", [own.compare, own.curves, picture_call(policy), *editing.calls()], CompareData())


class _CompareCalls:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def compare(self, request: CompareRequest) -> Compared:
        comparison, errors = self._comparison(request)
        rows = iter(comparison.columns)
        columns = [error or row_payload(next(rows).inspection) for error in errors]
        return {"columns": columns, "diff": _diff(comparison, errors, request.against)}

    def curves(self, request: CompareRequest) -> str:
        from vlm_inspector.render.curves import draw_curves

        figure = draw_curves(self._comparison(request)[0], request.narrow, DARK_INK if request.dark else LIGHT_INK)
        file = BytesIO()
        figure.savefig(file, format="svg", transparent=True)
        return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"

    def _comparison(self, request: CompareRequest) -> tuple[Comparison, list[str | None]]:
        """Of the columns that work; and for each column, why it does not."""
        comparison = Comparison(request.draft.sample(self._policy))
        errors: list[str | None] = []
        for choice in request.columns:
            try:
                comparison.add(self._policy.recipe(choice.recipe, choice.options))
                errors.append(None)
            except InspectorError as error:
                errors.append(str(error))
        return comparison, errors


def _diff(comparison: Comparison, errors: list[str | None], against: int) -> DiffPayload | str:
    if not 0 < against < len(errors) or errors[0] or errors[against]:
        return "A diff needs two columns that work."
    other = errors[:against].count(None)
    left, right = comparison.columns[0], comparison.columns[other]
    try:
        hunks = comparison.diff(0, other)
    except InspectorError as error:
        return str(error)
    return diff_payload(hunks, (left.label, right.label), (left.recipe.vocabulary, right.recipe.vocabulary))

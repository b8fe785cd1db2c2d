"""The Inspect tab: an editor beside the viewer."""

from collections.abc import Callable
from io import BytesIO
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta, Struct

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.json_text import json_bytes
from vlm_inspector.media.previews import Look, preview_urls
from vlm_inspector.pipeline import Inspection
from vlm_inspector.render.html import standalone_html
from vlm_inspector.render.payload import RowPayload, row_payload
from vlm_inspector.ui import editing
from vlm_inspector.ui.delta import Delta, Deltas, Edit, Natural
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import Current, EditorSample
from vlm_inspector.ui.views import SavedFile, View, parsed, saved_as

QUICK_CHARACTERS = 5_000

Positive = Annotated[int, Meta(ge=1)]


class PictureRequest(Struct):
    draft: EditorSample
    media: Natural
    frames: Annotated[list[Natural], Meta(max_length=16)]
    size: tuple[Positive, Positive] | None
    look: Look


class DownloadRequest(Struct):
    current: Current
    format: Literal["json", "png", "svg", "html"]


class InspectData(Struct):
    row_bytes: int = limits.ROW_CHARACTERS


class InspectedRow(RowPayload):
    remedied: bool  # if not, the page asks for `remedies`


class Remedied(TypedDict):
    findings: list[Finding]
    recipeFindings: list[Finding]


def view(policy: Policy) -> View:
    own = _InspectCalls(policy)
    calls: list[Callable[[Any], object]] = [own.inspect, own.remedies, own.download, picture_call(policy)]
    return View("inspect", [*calls, *editing.calls()], InspectData())


def picture_call(policy: Policy) -> Callable[[PictureRequest], list[str]]:
    """The call that `pictureLoader` in calls.js needs, for any view that shows a Viewer."""

    def pictures(request: PictureRequest) -> list[str]:
        media = request.draft.sample(policy).all_media
        if request.media >= len(media):
            raise InspectorError("The row no longer has this file.")
        return preview_urls(media[request.media], request.frames, request.size, request.look)

    return pictures


class _InspectCalls:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._deltas = Deltas(lambda request: self._row(parsed(request, Current)))

    def inspect(self, edit: Edit) -> Delta | None:
        return self._deltas.answer(edit)

    def _row(self, current: Current) -> InspectedRow:
        draft = current.draft
        quick = (sum(len(turn.text) for turn in draft.turns) or len(draft.text)) < QUICK_CHARACTERS
        return {**row_payload(self._inspection(current, remedies=quick)), "remedied": quick}

    def remedies(self, current: Current) -> Remedied:
        """Trying options takes many encodings, so for a long row the page asks once it has drawn it."""
        inspection = self._inspection(current, remedies=True)
        return {"findings": inspection.rows[0].findings, "recipeFindings": inspection.recipe_findings}

    def download(self, request: DownloadRequest) -> SavedFile:
        from vlm_inspector.render.figure import save_figure

        inspection = self._inspection(request.current, remedies=True)
        file = BytesIO()
        if request.format == "json":
            file.write(json_bytes(inspection.to_dict()))
        elif request.format == "html":
            file.write(standalone_html(inspection).encode())
        else:
            save_figure(inspection, file, file_format=request.format)
        return saved_as(f"{inspection.recipe.name}.{request.format}", file.getvalue())

    def _inspection(self, current: Current, remedies: bool) -> Inspection:
        recipe = current.load_recipe(self._policy)
        inspection = Inspection([current.draft.sample(self._policy)], recipe, remedies=remedies)
        row = inspection.rows[0]
        own = {finding.code for finding in inspection.findings}
        if audited := [finding for finding in current.found if finding.code not in own]:
            row.findings = sorted(audited + row.findings, key=lambda finding: finding.severity.rank)
        return inspection

"""The Batch tab: several rows through a recipe's collator, or a batch that someone's own trainer saved."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from vlm_inspector import limits
from vlm_inspector.dumps.against import diff_rows
from vlm_inspector.dumps.files import READERS, read_dump
from vlm_inspector.dumps.inspection import BatchInspection
from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import EXAMPLES
from vlm_inspector.findings import Finding
from vlm_inspector.formats.layouts.rewriting import llava_row
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import Recipe, recipe_names
from vlm_inspector.render.batch import DRAWN_POSITIONS, BatchPayload, batch_payload
from vlm_inspector.render.diff import DiffPayload, diff_payload
from vlm_inspector.render.html import standalone_html
from vlm_inspector.render.payload import RowPayload, row_payload
from vlm_inspector.sample import Sample
from vlm_inspector.ui import editing, uploads
from vlm_inspector.ui.bounded import BoundedInspection
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import Current, EditorSample
from vlm_inspector.ui.tabs.inspect.tab import picture_call
from vlm_inspector.ui.views import SavedFile, View, saved_as

MOST_ROWS = 512
OPENING_ROWS = ("chart", "receipt", "panorama", "photo")
SETUPS: tuple[tuple[str, str, dict[str, object]], ...] = (
    ("Padded to the longest row", "internvl", {}),
    ("Four ranks, and one trains on nothing", "internvl", {"sequence_parallel_size": 4}),
    ("A cut image lands on the next row", "internvl", {"max_length": 2048}),
    ("Packed rows, kept apart", "llamafactory", {"neat_packing": True}),
    ("No padding, with varlen boundaries", "ms-swift", {"padding_free": True}),
)


class Dump(Struct, frozen=True):
    path: str
    tokenizer: str = ""  # the recipe's, if empty
    ranks: Annotated[int, Meta(ge=1)] = 1
    mask_history: bool = False


class BatchRequest(Struct):
    current: Current  # its draft holds the rows, and which of them is picked
    dump: Dump | None = None


class BatchData(Struct):
    draft: EditorSample
    setups: tuple[tuple[str, str, dict[str, object]], ...] = SETUPS
    dump_endings: tuple[str, ...] = tuple(READERS)
    row_bytes: int = limits.ROW_BYTES


class DumpDiff(TypedDict):
    notes: list[str]
    diff: DiffPayload | None


class PickedRow(TypedDict):
    row: RowPayload
    against: NotRequired[DumpDiff]


def view(policy: Policy) -> View:
    own = _BatchCalls(policy)
    return View(
        "batch", [own.batch, own.row, own.report, picture_call(policy), *editing.calls()], BatchData(_opening_draft())
    )


def _opening_draft() -> EditorSample:
    drafts = [EditorSample.of(EXAMPLES[name].sample()) for name in OPENING_ROWS]
    rows = [llava_row(draft.turns, draft.edited_media()) for draft in drafts]
    files = [file for draft in drafts for file in draft.files]
    return EditorSample(files=files, mode="row", text=msgspec.json.Encoder().encode_lines(rows).decode())


class _BatchCalls:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def batch(self, request: BatchRequest) -> BatchPayload:
        payload = batch_payload(self._inspection(request))
        if dump := request.dump:
            tokenizer = dump.tokenizer.strip() or request.current.recipe
            payload["findings"] = [_pointing_to_field(finding, tokenizer) for finding in payload["findings"]]
        return payload

    def row(self, request: BatchRequest) -> PickedRow:
        """The picked row for the viewer and, if it is a dump's, its diff."""
        current = request.current
        recipe = current.load_recipe(self._policy)
        if not request.dump:
            return {"row": row_payload(Inspection([current.draft.sample(self._policy)], recipe))}
        own = self._inspection(request)
        if current.draft.row >= len(own.rows):
            raise InspectorError(f"The batch has no row {current.draft.row}.")
        return {"row": row_payload(own, current.draft.row), "against": self._against(own, recipe, current.draft)}

    def report(self, request: BatchRequest) -> SavedFile:
        return saved_as("batch.html", standalone_html(self._inspection(request)).encode())

    def _against(self, own: Inspection, recipe: Recipe[Any], draft: EditorSample) -> DumpDiff:
        try:
            (found,) = diff_rows(own, [draft.row], recipe, self._samples(draft))
        except InspectorError as error:  # the dump is still worth seeing
            return {"notes": [str(error)], "diff": None}
        names = f"your batch, row {found.row}", f"{recipe.name}, row {found.dataset_row}"
        vocabularies = own.recipe.vocabulary, recipe.vocabulary
        diff = diff_payload(found.hunks, names, vocabularies) if found.hunks is not None else None
        return {"notes": found.notes, "diff": diff}

    def _inspection(self, request: BatchRequest) -> Inspection:
        recipe, dump = request.current.load_recipe(self._policy), request.dump
        if dump is None:
            samples = self._samples(request.current.draft)
            return BoundedInspection(samples, recipe, collate=True, remedies=False, most=DRAWN_POSITIONS)
        name = dump.tokenizer.strip()
        tokenizer: str | Recipe[Any] = recipe
        if name:
            tokenizer = self._policy.recipe(name, {}) if name in recipe_names() else self._policy.checkpoint(name)
        if uploads.has_expired(dump.path):
            raise InspectorError(f"The upload {Path(dump.path).name} has expired. Drop it again.")
        path = self._policy.path(dump.path)
        return _read(path, path.stat().st_mtime_ns if path.is_file() else 0, tokenizer, dump)

    def _samples(self, draft: EditorSample) -> list[Sample]:
        samples = draft.pasted(self._policy) if draft.text.strip() else []
        if not samples:
            raise InspectorError("Paste some rows of your dataset, and drop the files that they name.")
        if len(samples) > MOST_ROWS:
            raise InspectorError(f"There are {len(samples):,} rows, and the page makes a batch of at most {MOST_ROWS}.")
        return samples


def _pointing_to_field(finding: Finding, tokenizer: str) -> Finding:
    """In the page, the likeliest cause is a tokenizer that nobody chose for this batch."""
    if finding.code != "template-unknown":
        return replace(finding, fix="") if finding.caused_by == "template-unknown" else finding
    message = (
        f"{finding.message} They were read with the tokenizer of {tokenizer}. "
        "If that is not your model's, the text below is nonsense."
    )
    return replace(finding, message=message, fix="Name your model's Hub id or folder in the Tokenizer field.")


@lru_cache(maxsize=2)
def _read(path: Path, modified: int, tokenizer: str | Recipe[Any], dump: Dump) -> Inspection:
    """Picking another row does not read the file again."""
    return BatchInspection(read_dump(path), tokenizer, ranks=dump.ranks, mask_history=dump.mask_history)

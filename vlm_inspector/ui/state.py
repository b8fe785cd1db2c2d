"""What the page is looking at. The browser holds it and sends it with each call, so visitors share nothing."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, msgpack
from msgspec.structs import asdict, replace
from PIL import Image

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.formats.layouts import MEDIA_KEYS, Reading, to_sample
from vlm_inspector.formats.layouts.rewriting import EditedMedia, EditedTurn, marked_media, rewritten
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.formats.pasted import PastedRows
from vlm_inspector.media import Locator
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import TOOL_ROLES, Media, Origin, Remark, Sample, Task, Turn
from vlm_inspector.style import Style
from vlm_inspector.ui import uploads
from vlm_inspector.ui.editor_files import CARRIED, EditorFile, Matching, matched, path_of, paths_in
from vlm_inspector.ui.policy import Policy

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

__all__ = ["Current", "EditorFile", "EditorSample", "RowFacts", "editable"]

Files = Annotated[list[EditorFile], Meta(max_length=limits.ROW_MEDIA)]


class RowFacts(Struct):
    """What a reader knew of a sample, beside its turns and media."""

    layout: str = ""
    style: Style = Style()
    task: Task = Task.SUPERVISED
    remarks: list[Remark] = []
    unreadable: str | None = None
    rejected: list[Turn] = []
    desirable: bool | None = None
    tools: str = ""
    objects: str = ""
    column_types: tuple[tuple[str, str], ...] = ()
    dataset: str | None = None


def _rows(text: str, reading: bytes) -> PastedRows:
    return PastedRows(text, msgpack.decode(reading, type=Reading))


# While a turn is typed, the text that it came from stays the same. Nothing may measure or change these samples.
_remembered_rows = lru_cache(maxsize=8)(_rows)


class EditorSample(Struct):
    """The user's rows and files. `mode` says what was edited last, whichever view is on show.

    In "row" mode, `text` is all there is, and `files` are those of every row. In "turns" mode, `turns` and `files` are
    an edit of the chosen row of `text`, or were typed if there is no text. `others` then has the files of the other
    rows, and those of a pair's rejected side.
    """

    turns: list[EditedTurn] = []
    files: Files = []
    mode: Literal["turns", "row"] = "turns"
    text: str = ""
    row: Annotated[int, Meta(ge=0)] = 0  # which of the rows in `text`
    others: Files = []
    origin: Origin | None = None  # in a dataset
    reading: Reading = Reading()
    facts: RowFacts | None = None
    as_read: bool = False  # it is a dataset's row and not yet edited, so `facts` hold
    from_link: bool = False  # any site can link to the app, so such a row opens no file but the user's uploads

    @classmethod
    def of(cls, sample: Sample) -> "EditorSample":
        """Media that exist only in memory, or in a temporary folder, become uploads."""
        files = [
            EditorFile(media.kind, media.name, _stored(media), **{name: getattr(media, name) for name in CARRIED})
            for media in sample.all_media
        ]
        if not sample.layout and not sample.unreadable:
            return editable(sample, files, cls(origin=sample.origin))
        for number, (file, media) in enumerate(zip(files, sample.all_media, strict=True), 1):
            file.path = _path_in_text(media, number)
        facts = RowFacts(**{name: getattr(sample, name) for name in RowFacts.__struct_fields__})
        reading = _reading_of(sample)
        draft = cls(text=_text_of(sample, files, reading), origin=sample.origin, reading=reading, facts=facts)
        own = len(sample.media)
        return editable(sample, files[:own], replace(draft, others=files[own:], as_read=True))

    def sample(self, policy: Policy) -> Sample:
        """With its media measured."""
        if self.mode == "row":
            samples = self.rows().samples
            sample = self.matching(policy, samples).measure(samples[self.row])
        elif self.text and not self.as_read:
            sample = self.edited_row(self.rows(_remembered_rows if len(self.text) <= limits.ROW_CHARACTERS else _rows))
            self.matching(policy, [sample]).measure(sample)
        else:
            return self._own_turns(policy)
        sample.origin = self.origin or sample.origin
        sample.dataset = self.facts.dataset if self.facts else sample.dataset
        return sample

    def pasted(self, policy: Policy) -> list[Sample]:
        """Every row in `text`."""
        samples = PastedRows(self.text, self.reading).samples
        return list(map(self.matching(policy, samples).measure, samples))

    def rows(self, read: Callable[[str, bytes], PastedRows] = _rows) -> PastedRows:
        """They include the chosen one."""
        if not self.text.strip():
            raise InspectorError("Paste a row of your dataset, and drop the files that it names.")
        rows = read(self.text, msgpack.encode(self.reading))
        if self.row >= (count := len(rows.samples)):
            raise InspectorError(f"There is no row {self.row}: the pasted text has {count}, counted from 0.")
        return rows

    def edited_row(self, rows: PastedRows) -> Sample:
        """The chosen row with the edit in it, not yet measured."""
        stored = rows.samples[self.row]
        if why := stored.unreadable:
            raise InspectorError(f"The row cannot be read: {why}.")
        try:
            return rewritten(rows.row(self.row), stored, self.reading, self.turns, self.edited_media())
        except RowError as error:
            raise InspectorError(
                f"This row has no place for that edit: {error}. Undo it, or make it in the dataset row."
            ) from None

    def edited_media(self) -> list[EditedMedia]:
        return [EditedMedia(file.kind, file.was, file.path or file.name) for file in self.files]

    def matching(self, policy: Policy, samples: list[Sample]) -> Matching:
        paths = paths_in(samples)
        if self.mode == "turns":
            return Matching(self.files + self.others, paths, self.locator(policy))
        for file in self.files:
            for path in file.paths if not (file.problem or file.has_expired) else ():
                policy.path(path)
        return Matching(matched(self.files, paths), paths, self.locator(policy))

    def locator(self, policy: Policy) -> Locator:
        allowing = Policy(local=False) if self.from_link else policy
        return allowing.locator(path for file in self.files + self.others for path in file.paths)

    def _own_turns(self, policy: Policy) -> Sample:
        facts = self.facts or RowFacts()
        if not self.as_read:
            facts = replace(facts, remarks=[], unreadable=None)
        sample = Sample([*self.turns], [file.media() for file in self.files], self.origin, **asdict(facts))
        sample.raw = self.rows().row(self.row) if self.text else None
        locator = self.locator(policy)
        rejected = self.others if facts.rejected else []
        sample.rejected_media = [file.media() for file in rejected] or None
        for index, (file, media) in enumerate(zip(self.files + rejected, sample.all_media, strict=True)):
            own = index if index < len(self.files) else None
            remarks = [replace(remark, media=own) for remark in file.fill(media, locator)]
            sample.remarks = sample.remarks + [remark for remark in remarks if remark not in sample.remarks]
        return sample


class Current(Struct):
    """The part of the state in static/state.js that the server needs."""

    recipe: str
    options: dict[str, Any]  # only those that were set
    draft: EditorSample
    found: list[Finding] = []  # by an audit, which sees more than the row alone shows

    def load_recipe(self, policy: Policy) -> Recipe[Any]:
        return policy.recipe(self.recipe, self.options)


def editable(sample: Sample, files: list[EditorFile], draft: EditorSample) -> EditorSample:
    """The draft with this sample's turns. `files` has one for each of its media."""
    marked = [index for turn in marked_media(sample) for index in turn]
    places = {index: place for place, index in enumerate(marked)}
    return replace(
        draft,
        mode="turns",
        turns=[replace(EditedTurn(**asdict(turn)), was=index) for index, turn in enumerate(sample.turns)],
        files=[replace(file, was=index, place=places.get(index)) for index, file in enumerate(files)],
    )


def _reading_of(sample: Sample) -> Reading:
    """One that reads the sample's row as its dataset did."""
    style, keys = sample.style, sample.raw if isinstance(sample.raw, dict) else ()
    read = {own for _, own in style.columns}
    unread = tuple(key for names in MEDIA_KEYS.values() for key in names if key in keys and key not in read)
    columns = {standard: own for standard, own in style.columns if standard != own}
    as_spelled = TOOL_ROLES.keys() & {turn.role for turn in sample.turns}  # a tag would rename them
    tags = {tag: own for tag, own in style.tags if own not in as_spelled}
    return Reading(columns=columns, tags=tags, declared=style.declared, unread=unread)


def _path_in_text(media: Media, number: int) -> str:
    """Bytes get a name. A data URL needs none, since the text holds its pixels."""
    if isinstance(media.source, list):
        names = [each if isinstance(each, str) else f"{number}-{at}.png" for at, each in enumerate(media.source)]
        return path_of(replace(media, source=[*names]))
    if isinstance(media.source, str):
        return "" if media.source.startswith("data:") else media.source
    return f"{media.kind}-{number}"


def _text_of(sample: Sample, files: list[EditorFile], reading: Reading) -> str:
    """The stored row as JSON, with names in place of bytes. Empty if that would not read as the same turns."""
    names: dict[object, str] = {}
    for file, media in zip(files, sample.all_media, strict=True):
        sources = media.source if isinstance(media.source, list) else [media.source]
        names |= {each: name for each, name in zip(sources, file.path.split("\n"), strict=False) if type(each) is bytes}

    def named(value: object) -> str:
        return names.get(value, f"({len(value):,} bytes)") if isinstance(value, bytes) else str(value)

    with suppress(RowError, TypeError):
        text = json.dumps(sample.raw, indent=2, ensure_ascii=False, default=named)
        read = to_sample(json.loads(text), reading, Origin())
        if len(text) <= limits.ROW_CHARACTERS and (read.turns, len(read.media)) == (sample.turns, len(sample.media)):
            return text
    return ""


def _stored(media: Media) -> str | list[str]:
    found = media.source if media.location is None else media.location
    return [_path_of(frame, media) for frame in found] if isinstance(found, list) else _path_of(found, media)


def _path_of(source: "Source", media: Media) -> str:
    if isinstance(source, str):
        if not media.keeps or media.problem:
            return source
        with open(source, "rb") as stored:
            return uploads.store(source, stored)
    if not isinstance(source, bytes):
        file = BytesIO()
        Image.fromarray(source).save(file, "PNG")
        source = file.getvalue()
    return uploads.store("media", BytesIO(source))

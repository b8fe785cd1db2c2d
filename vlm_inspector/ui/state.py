"""What the page is looking at. The browser holds it and sends it with each call, so visitors share nothing."""

from io import BytesIO
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct
from PIL import Image

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Finding
from vlm_inspector.formats import samples_from_text
from vlm_inspector.media import measure
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import Media, MediaKind, Origin, Remark, Sample, Task, Turn
from vlm_inspector.style import Style
from vlm_inspector.ui import namesakes, uploads
from vlm_inspector.ui.policy import Policy

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

_CARRIED = ("declared_size", "marker", "listed", "converted", "problem")


class EditorFile(Struct):
    """A Media whose source is a path, or the paths of its frames."""

    kind: MediaKind
    name: str
    source: str | list[str]
    declared_size: tuple[int, int] | None = None
    marker: str | None = None
    listed: int = 0
    converted: bool = False
    problem: Remark | None = None

    @property
    def paths(self) -> list[str]:
        return self.source if isinstance(self.source, list) else [self.source]


class EditorSample(Struct):
    """A sample as the editor holds it: turns and files, or dataset rows that name those files."""

    turns: list[Turn] = []
    files: Annotated[list[EditorFile], Meta(max_length=limits.ROW_MEDIA)] = []
    mode: Literal["turns", "row"] = "turns"
    text: str = ""
    row: Annotated[int, Meta(ge=0)] = 0  # which of the rows in `text`
    # What a reader knew of a sample that came from a dataset.
    origin: Origin | None = None
    layout: str = ""
    style: Style = Style()
    task: Task = Task.SUPERVISED
    remarks: list[Remark] = []
    unreadable: str | None = None

    @classmethod
    def of(cls, sample: Sample) -> "EditorSample":
        """Media that exist only in memory, or in a temporary folder, become uploads."""
        files = [
            EditorFile(media.kind, media.name, _stored(media), **{name: getattr(media, name) for name in _CARRIED})
            for media in sample.media
        ]
        return cls(
            sample.turns,
            files,
            origin=sample.origin,
            layout=sample.layout,
            style=sample.style,
            task=sample.task,
            remarks=sample.remarks,
            unreadable=sample.unreadable,
        )

    def sample(self, policy: Policy) -> Sample:
        """With its media measured."""
        if self.mode == "row":
            return self._chosen_row(policy)
        locator = policy.locator(path for file in self.files for path in file.paths)
        media = []
        for file in self.files:
            source: Source | list[Source] = file.source if isinstance(file.source, str) else [*file.source]
            media.append(Media(file.kind, file.name, source, **{name: getattr(file, name) for name in _CARRIED}))
            if not file.problem:
                measure(media[-1], locator)
        return Sample(self.turns, media, self.origin, self.layout, self.style, self.remarks, self.unreadable, self.task)

    def pasted(self, policy: Policy) -> list[Sample]:
        """Every row in `text`."""
        named = [(file.name, file.source) for file in self.files if not file.problem]
        files = namesakes.by_name((name, policy.path(path)) for name, path in named if isinstance(path, str))
        samples = samples_from_text(self.text, policy.locator(files=files))
        namesakes.check_one_path_each(samples, files)
        return samples

    def _chosen_row(self, policy: Policy) -> Sample:
        if not self.text.strip():
            raise InspectorError("Paste a row of your dataset, and drop the files that it names.")
        samples = self.pasted(policy)
        if self.row >= len(samples):
            raise InspectorError(f"There is no row {self.row}: the pasted text has {len(samples)}, counted from 0.")
        return samples[self.row]


class Current(Struct):
    """The state in static/state.js."""

    recipe: str
    options: dict[str, Any]  # only those that were set
    draft: EditorSample
    found: list[Finding] = []  # by an audit, which sees more than the row alone shows

    def load_recipe(self, policy: Policy) -> Recipe[Any]:
        return policy.recipe(self.recipe, self.options)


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

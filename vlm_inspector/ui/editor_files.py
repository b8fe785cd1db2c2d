"""The files of the editor, and which of a row's paths each stands for.

A browser tells only a file's name. So files of one name take the paths that end in it in order, one path each, and a
file that has taken a path keeps it.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.media import Locator, measure
from vlm_inspector.media.problems import MediaMissing
from vlm_inspector.media.stand_ins import StandIn
from vlm_inspector.sample import Media, MediaKind, Remark, Sample
from vlm_inspector.ui import uploads
from vlm_inspector.ui.namesakes import plain

CARRIED = ("declared_size", "marker", "listed", "converted", "problem")


class EditorFile(Struct):
    kind: MediaKind
    name: str
    source: str | list[str] = ""  # its identity: where it or its frames lie. Empty if only a row names it
    path: str = ""  # what the rows call it, once that is known
    place: int | None = None  # which of the turns' markers is its own
    last_turn: int | None = None  # where its marker was, if that was deleted
    was: int | None = None  # its index among the media of the stored row
    stand_in: StandIn | None = None  # what a link brought in its place
    declared_size: tuple[int, int] | None = None
    marker: str | None = None
    listed: int = 0
    converted: bool = False
    problem: Remark | None = None

    @property
    def paths(self) -> list[str]:
        return self.source if isinstance(self.source, list) else [self.source] if self.source else []

    @property
    def has_expired(self) -> bool:
        return any(map(uploads.has_expired, self.paths))

    @property
    def is_lacking(self) -> bool:
        """Whether a file of its name would mend it."""
        return (
            not self.source or self.has_expired or (self.problem is not None and self.problem.code == MediaMissing.code)
        )

    def media(self) -> Media:
        """Not yet measured. It is spelled as its row spelled it, since some trainers tell a folder from a list."""
        source: Any = self.path or self.name if "\n" not in self.path else self.path.split("\n")[:-1]
        return Media(self.kind, self.name, source, **{name: getattr(self, name) for name in CARRIED})

    def fill(self, media: Media, locator: Locator) -> list[Remark]:
        """Measures this file in place of the one that `media` names."""
        if self.problem:
            media.problem = self.problem
        elif self.stand_in:
            return self.stand_in.fill(media)
        elif self.has_expired:
            media.problem = Remark(MediaMissing.code, f"The upload {self.name} has expired. Drop it again")
        else:
            return measure_at(media, self.source or media.source, locator)
        return []


def path_of(media: Media) -> str:
    """What its row calls it. Frames are listed with a newline after each."""
    if isinstance(media.source, list):
        return "".join(f"{frame if isinstance(frame, str) else ''}\n" for frame in media.source)
    return media.source if isinstance(media.source, str) else ""


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def paths_in(samples: Iterable[Sample]) -> list[str]:
    """Each once, in order. A list of frames comes whole and frame by frame."""
    paths = [path_of(media) for sample in samples for media in sample.all_media]
    return list(dict.fromkeys(each for path in paths for each in (path, *path.split("\n")) if each))


def matched(files: Sequence[EditorFile], paths: Sequence[str]) -> list[EditorFile]:
    """The files, each with its `path` among these, or with none."""
    free = dict.fromkeys(map(_key, paths), True)
    kept = [bool(file.path) and free.pop(_key(file.path), False) for file in files]
    waiting: dict[str, deque[str]] = defaultdict(deque)
    for path in paths:
        if not path.startswith("data:") and "\n" not in path and free.pop(_key(path), False):
            waiting[base_name(path)].append(path)

    def next_path(file: EditorFile) -> str:
        namesakes = waiting[base_name(file.name)]
        return namesakes.popleft() if namesakes else ""

    return [file if keeps else replace(file, path=next_path(file)) for file, keeps in zip(files, kept, strict=True)]


class Matching:
    """Measures media with the files that stand for their paths. `paths` are those of all the rows."""

    def __init__(self, files: Sequence[EditorFile], paths: Sequence[str], locator: Locator) -> None:
        self._locator = locator
        self._by_path = {_key(file.path): file for file in files if file.path}
        loose = {(file.name, repr(file.source)) for file in files if _is_loose(file)}
        self._files_named = Counter(name for name, _ in loose)
        self._paths_named = Counter(map(base_name, set(map(_key, paths))))

    def file_of(self, media: Media) -> EditorFile | None:
        return self._by_path.get(_key(path_of(media)))

    def measure(self, sample: Sample) -> Sample:
        for index, media in enumerate(sample.media):
            sample.remarks += [replace(remark, media=index) for remark in self.fill(media)]
        for media in sample.rejected_media or ():
            sample.remarks += self.fill(media)
        return sample

    def fill(self, media: Media) -> list[Remark]:
        if file := self.file_of(media):
            return file.fill(media, self._locator) + self._doubts(file)
        if not isinstance(media.source, list):
            return measure_at(media, media.source, self._locator)
        files = [self._by_path.get(_key(str(frame))) for frame in media.source]
        frames = [
            file.source if file and file.source else frame for file, frame in zip(files, media.source, strict=True)
        ]
        doubts = [doubt for file in files if file for doubt in self._doubts(file)]
        return measure_at(media, frames, self._locator) + doubts[:1]

    def _doubts(self, file: EditorFile) -> list[Remark]:
        if not _is_loose(file) or max(self._paths_named[file.name], self._files_named[file.name]) < 2:
            return []
        why = "A browser tells only a file's name, so namesakes go to their paths in the order they were dropped"
        return [Remark("media-ambiguous", f"Check that this picture is {file.path}. {why}")]


def measure_at(media: Media, source: Any, locator: Locator) -> list[Remark]:
    spelled, media.source = media.source, source
    remarks = measure(media, locator)
    media.source = spelled
    if media.problem and media.problem.code == MediaMissing.code and isinstance(source, str):
        media.problem = Remark(MediaMissing.code, f"{media.name} was not found among the uploaded files. Drop it here")
    return remarks


def _is_loose(file: EditorFile) -> bool:
    """Whether it is an upload that can be matched only by its name."""
    return bool(file.source) and file.name == base_name(file.path or file.name)


def _key(path: str) -> str:
    return path if path.startswith("data:") or "\n" in path else plain(path)

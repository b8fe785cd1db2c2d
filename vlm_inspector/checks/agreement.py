"""What the rows of one file must agree on: the mapping of their columns and roles, and their media folder."""

from collections import Counter

from vlm_inspector.checks.registry import CHECKS, Hit
from vlm_inspector.checks.words import listed
from vlm_inspector.findings import Finding
from vlm_inspector.recipes.kit.dialect import Dialect, needs
from vlm_inspector.sample import Sample
from vlm_inspector.style import Names

MOST_NOTES = 5
_FOLDER = " folder"
_ANY_NUMBER = 1 << 30


def needs_of(sample: Sample, dialect: Dialect | None) -> Names:
    folders = [(media.kind + _FOLDER, media.folder) for media in sample.media if media.folder]
    return (*(needs(dialect, sample.layout, sample.style) if dialect else ()), *dict.fromkeys(folders))


class Agreement:
    """A trainer has one mapping and one media folder for a file. The first rows settle them."""

    def __init__(self, dialect: Dialect | None) -> None:
        self._dialect = dialect
        self._settled: dict[str | None, dict[str, list[str]]] = {}

    def add(self, file: str | None, needed: Names) -> list[Finding]:
        """The findings of a row that needs this."""
        settled, found = self._settled.setdefault(file, {}), []
        for name, own in needed:
            taken = settled.setdefault(name, [])
            if own not in taken and len(taken) < self._room(name):
                taken.append(own)
            elif own not in taken:
                found.append(_disagreement(name, own, taken))
        return found

    def notes(self) -> list[str]:
        """What was assumed. Files that need the same share a note."""
        folders: dict[str, None] = {}
        mappings: Counter[str] = Counter()
        first_files: dict[str, str | None] = {}
        for file, settled in self._settled.items():
            folders |= {folder: None for name in settled if name.endswith(_FOLDER) for folder in settled[name]}
            needed = {name: taken[0] for name, taken in settled.items() if not name.endswith(_FOLDER)}
            if self._dialect and needed and (explained := self._dialect.explain(needed)):
                mappings[explained] += 1
                first_files.setdefault(explained, file)
        notes = [
            f"The trainer reads {_files(first_files[explained], count)} only with {explained}"
            for explained, count in mappings.most_common(MOST_NOTES)
        ]
        if folders:
            notes.append(f"Assumed media folder: {listed(folders)}. The trainer must look there too.")
        return notes

    def _room(self, name: str) -> int:
        if not name.endswith(_FOLDER):
            return 1
        return self._dialect.media_folders if self._dialect else _ANY_NUMBER


def _files(first: str | None, count: int) -> str:
    return "these rows" if first is None else first + f" and {count - 1:,} more" * (count > 1)


def _disagreement(name: str, own: str, taken: list[str]) -> Finding:
    if name.endswith(_FOLDER):
        message = f"The path starts at {own}, but others in its file start at {listed(taken)}."
        return CHECKS["media-folders-differ"].finding(Hit(message))
    message = f"The trainer takes one `{name}` for a whole file. This row needs {own!r}, and others {taken[0]!r}."
    return CHECKS["needs-conversion"].finding(Hit(message, f"Write {taken[0]!r} in every row."))

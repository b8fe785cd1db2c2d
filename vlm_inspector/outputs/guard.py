"""What an output may replace."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from vlm_inspector.errors import InspectorError
from vlm_inspector.outputs.record import RECORD_NAME, Records

FilePath: TypeAlias = str | os.PathLike[str]

_NEVER_MEDIA = (".html", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".arrow", ".tar", ".gz", ".zip")


class Guard:
    """An input is never replaced. Nor, without `force`, is any file that is not as this program wrote it.

    `media` lists the whole dataset's media files. That is slow, so it is called only where one could be lost.
    """

    def __init__(
        self, inputs: Iterable[FilePath] = (), force: bool = False, media: Callable[[], Iterable[str]] = tuple
    ) -> None:
        self._inputs, self._force, self._media = list(inputs), force, media

    def check(self, *paths: Path) -> None:
        """For all the outputs of one run."""
        if len({os.path.realpath(path) for path in paths}) < len(paths):
            raise InspectorError("Two outputs would be the same file.")
        records = Records()
        for path in paths:
            if path.name == RECORD_NAME:
                raise InspectorError(f"{path} is where outputs are recorded. Choose another name.")
            if os.path.exists(path):
                self._check_existing(path, is_own=records.find(path) is not None)

    def _check_existing(self, path: Path, is_own: bool) -> None:
        if not path.is_file():
            raise InspectorError(f"{path} is not a regular file. Name a file to write.")
        identity = _identities([path])
        may_be_media = self._force and not is_own and path.suffix.lower() not in _NEVER_MEDIA
        if identity <= self._input_identities or (may_be_media and identity <= _identities(self._media())):
            raise InspectorError(f"{path} is an input of this run, and is never overwritten. Choose another name.")
        if not (is_own or self._force):
            raise InspectorError(
                f"{path} exists, and VLM Inspector did not write what it holds. "
                "Choose another name, or replace it with --force (force=True in Python)."
            )

    @cached_property
    def _input_identities(self) -> set[tuple[int, int]]:
        return _identities(self._inputs)


def _identities(paths: Iterable[FilePath]) -> set[tuple[int, int]]:
    """The same for every link to a file, and every spelling of its path."""
    found = set()
    for path in paths:
        with suppress(OSError, ValueError):
            status = os.stat(path)
            found.add((status.st_dev, status.st_ino))
    return found

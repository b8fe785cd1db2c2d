"""Files that appear whole and together, or not at all."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.outputs.guard import FilePath, Guard
from vlm_inspector.outputs.record import Role, Written, add_to_record, hash_of


@contextmanager
def failing_as(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InspectorError(f"{path} cannot be written: {error.strerror or error}.") from None


def check_folder_of(path: Path) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    with failing_as(path), suppress(FileNotFoundError):
        path.stat()  # a name that is too long, or a link that leads to itself
    if not os.path.isdir(folder):
        raise InspectorError(f"{path} cannot be written: its folder does not exist.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InspectorError(f"{path} cannot be written: its folder is read-only.")


class _Draft(Struct):
    file: Path
    target: Path  # where links lead
    home: Path  # the folder whose record names it
    role: Role
    source: str | None

    def written(self) -> Written:
        source = self.source and os.path.relpath(os.path.realpath(self.source), self.home)
        return Written(self.target.relative_to(self.home).as_posix(), hash_of(self.file), self.role, source)


class Writer:
    """Keeps hidden drafts until `commit`. Whatever is not committed goes at the end of its `with` block."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._drafts: dict[Path, _Draft] = {}
        self._folders: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for draft in self._drafts.values():
            with suppress(OSError):
                draft.file.unlink()
        for folder in reversed(self._folders):
            with suppress(OSError):
                folder.rmdir()  # only if it is empty

    @contextmanager
    def open(
        self, path: Path, role: Role = "report", source: str | None = None, home: Path | None = None
    ) -> Iterator[BinaryIO]:
        """With `home`, folders below it are made as needed. They get no record, which a trainer might read as data."""
        target = Path(os.path.realpath(path))
        home = home and Path(os.path.realpath(home))
        home = home if home and home in target.parents else target.parent
        draft = target.with_name(f".vlm-inspector-{os.urandom(6).hex()}.part")
        self._drafts[path] = _Draft(draft, target, home, role, source)
        with failing_as(path):
            for folder in reversed(target.parents):
                if home in folder.parents and not folder.is_dir():
                    self._folders.append(folder)
                    folder.mkdir()
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())

    def commit(self, *paths: Path) -> None:
        self._guard.check(*paths)  # a file may have appeared since the work began
        records = defaultdict(list)
        for path in paths:
            draft = self._drafts[path]
            with failing_as(path):
                records[draft.home].append(draft.written())
                if draft.target.exists():
                    shutil.copymode(draft.target, draft.file)  # a private file stays private
        for home, written in records.items():
            with failing_as(f"The record of outputs in {home}"):
                add_to_record(home, written)
        for path in paths:
            with failing_as(path):
                self._drafts[path].file.replace(self._drafts[path].target)


@contextmanager
def writing(path: FilePath, guard: Guard) -> Iterator[BinaryIO]:
    """One report or figure."""
    target = Path(path)
    check_folder_of(target)
    guard.check(target)
    with Writer(guard) as writer:
        with writer.open(target) as file:
            yield file
        writer.commit(target)

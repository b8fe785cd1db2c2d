"""Writing a dataset as two: the rows that are kept and those that are removed, unchanged."""

import gzip
import json
import os
import secrets
from collections.abc import Container as Members
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.containers.base import Container, Extent
from vlm_inspector.formats.dataset import Dataset
from vlm_inspector.formats.indexes import Index
from vlm_inspector.formats.sources import Shard
from vlm_inspector.media.locate import Pathname


def check_destinations(dataset: Dataset, *paths: Pathname) -> None:
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InspectorError("Two outputs would be the same file.")
    for path in map(Path, paths):
        if path.exists() and any(path.samefile(source) for source in dataset.paths if os.path.exists(source)):
            raise InspectorError(f"{path} is part of the dataset, and is never overwritten. Choose another name.")
        if path.exists() and not path.is_file():
            raise InspectorError(f"{path} is not a regular file. Name a file to write.")
        if not path.parent.is_dir():
            raise InspectorError(f"{path} cannot be written: its folder does not exist.")


def split_dataset(dataset: Dataset, removed: Members[int], kept_path: Pathname, removed_path: Pathname) -> list[Path]:
    """Returns the files written. No file appears until all are complete.

    Files of one kind become one file. Any of another kind are written beside it, and so are the entries of an
    index, whose place the named file takes.
    """
    sources = dataset.sources
    index = next(iter(sources.indexes.values())) if len(sources.indexes) == 1 else None
    groups = _groups(sources.parts)
    if not all(parts[0].entry for parts in groups):
        index = None
    plans = [(Path(kept_path), False), (Path(removed_path), True)]
    targets = {path: _targets(path, groups, bool(index)) for path, _ in plans}
    written = [file for path, _ in plans for file in [path] * bool(index) + targets[path]]
    check_destinations(dataset, *written)
    try:
        with ExitStack() as stack:
            for path, side in plans:
                counts = [
                    _write(dataset, parts, removed, side, stack.enter_context(_atomic(target)), target)
                    for parts, target in zip(groups, targets[path], strict=True)
                ]
                if index:
                    with open(stack.enter_context(_atomic(path)), "w") as file:
                        json.dump(_rewritten(index, groups, targets[path], counts), file, indent=2)
    except OSError as error:
        raise InspectorError(f"{kept_path} cannot be written: {error.strerror or error}.") from error
    return written


def _groups(parts: list[Shard]) -> list[list[Shard]]:
    groups: list[tuple[object, list[Shard]]] = []
    for part in parts:
        key = part.entry, part.container.shape()
        if same := next((members for other, members in groups if other == key), None):
            same.append(part)
        else:
            groups.append((key, [part]))
    return [members for _, members in groups]


def _targets(path: Path, groups: list[list[Shard]], indexed: bool) -> list[Path]:
    beside = [path.with_name(f"{path.stem}.{n}{parts[0].container.suffix}") for n, parts in enumerate(groups, 1)]
    return beside if indexed else [path, *beside[1:]]


def _write(dataset: Dataset, parts: list[Shard], removed: Members[int], side: bool, draft: Path, target: Path) -> int:
    members = set(map(id, parts))
    counts = []

    def pieces() -> Iterator[tuple[Container, Extent, list[int]]]:
        for chunk in dataset.chunks():
            if id(chunk.part) in members:
                chosen = [number for number in range(chunk.rows) if (chunk.first + number in removed) == side]
                counts.append(len(chosen))
                if chosen:
                    yield chunk.part.container, chunk.extent, chosen

    with gzip.open(draft, "wb", 6) if target.suffix in (".gz", ".tgz") else open(draft, "wb") as file:
        parts[0].container.write(cast(BinaryIO, file), pieces())
    return sum(counts)


def _rewritten(index: Index, groups: list[list[Shard]], targets: list[Path], counts: list[int]) -> dict[str, object]:
    """Entries that were not read stay as they are."""
    entries, seen = dict(index.written), set()
    for parts, target, count in zip(groups, targets, counts, strict=True):
        assert parts[0].entry
        name = parts[0].entry.name
        # InternVL's paths start at the trainer's working folder, and LLaMA-Factory's at the index.
        file = str(target.absolute()) if index.file_key == "annotation" else target.name
        entry = index.written[name] | {index.file_key: file}
        entries[f"{name}.{target.name}" if name in seen else name] = (
            entry | {"length": count} if "length" in entry else entry
        )
        seen.add(name)
    return entries


@contextmanager
def _atomic(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        yield draft
        with open(draft, "ab") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

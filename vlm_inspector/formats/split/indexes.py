"""An index that lists the new files in place of the old."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from vlm_inspector.formats.dataset import Dataset
from vlm_inspector.formats.indexes import REMOTE_KEYS, Index, read_index
from vlm_inspector.formats.split.rows import DataFile, RowSet


def indexes_of_config(dataset: Dataset) -> dict[str, Index]:
    """Without the local entries that the config does not select, since those have no clean rows."""
    selected = {part.entry.name for part in dataset.sources.parts if part.entry}
    found = {}
    for path in dataset.config_files:
        if (index := read_index(Path(path).read_bytes())) and selected & index.written.keys():
            kept = {
                name: entry for name, entry in index.written.items() if name in selected or entry.keys() & REMOTE_KEYS
            }
            found[path] = Index(kept, index.file_key)
    return found


def rewritten(
    path: str,
    index: Index,
    files: Sequence[DataFile],
    side: RowSet,
    place: Callable[[DataFile], str] | None = None,
    whole_roots: bool = False,
) -> bytes:
    """`place` says where each file is now, if it has moved. Entries that were not read stay as they are."""
    own = {(entry.name, entry.file) for entry in index.entries}
    listed: dict[str, list[DataFile]] = defaultdict(list)
    for file in files:
        for read in (part.entry for part in file.parts if part.entry):
            if read.name in index.written and (not own or (read.name, read.file) in own):
                listed[read.name].append(file)
    entries: dict[str, Any] = dict(index.written)
    for name, its_files in listed.items():
        entries[name] = entry = dict(entries[name])
        if place:
            entry[index.file_key] = os.path.commonpath([place(file) for file in its_files])
        if "length" in entry:
            entry["length"] = sum(file.count(side) for file in its_files)
        if whole_roots and isinstance(entry.get("root"), str):
            entry["root"] = _whole_root(entry["root"], path, its_files[0])
    return json.dumps(entries, indent=2).encode() + b"\n"


def _whole_root(root: str, index_path: str, file: DataFile) -> str:
    """The media stay where they are, so their folder must be found from anywhere."""
    tried = [os.path.abspath(home / root) for home in [*Path(index_path).parents[:3], Path.cwd()]]
    found = next((folder for folder in tried if folder in file.parts[0].locator.folders), None)
    return os.path.join(found, "") if found else root

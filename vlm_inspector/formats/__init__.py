"""Dataset files, read as they are."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias, cast

from vlm_inspector.errors import InspectorError, unknown_name
from vlm_inspector.formats.containers import CONTAINERS
from vlm_inspector.formats.containers.memory import Memory
from vlm_inspector.formats.dataset import Chunk, Dataset
from vlm_inspector.formats.indexes import Entry, Selection
from vlm_inspector.formats.layouts import COLUMNS, LAYOUTS, Reading
from vlm_inspector.formats.layouts.conversations import TAGS, is_turn
from vlm_inspector.formats.sources import Shard, Sources, checked_media_root
from vlm_inspector.media import Locator
from vlm_inspector.media.locate import Pathname
from vlm_inspector.sample import Remark, Sample

__all__ = [
    "FORMATS",
    "Chunk",
    "Dataset",
    "Rows",
    "open_dataset",
    "read_samples",
]

Rows: TypeAlias = Pathname | Selection | Mapping[str, Any] | Iterable[Any]

# These all list their turns, and one reader tells them apart.
_TURN_LISTS = dict.fromkeys(("llava", "sharegpt", "internvl", "minicpm", "qwen-vl", "swift-pairs"), "messages")
FORMATS = (*_TURN_LISTS, *LAYOUTS, *CONTAINERS)


def open_dataset(
    source: Rows,
    media_root: Pathname | None = None,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    allowed: Iterable[Pathname] | None = None,
    files: Mapping[str, Pathname] | None = None,
    read_as: Entry | None = None,
    prompt: str | None = None,
) -> Dataset:
    """A file, folder, glob, zip or Hub id, rows in Python, or what a trainer's config selects.

    `columns` maps a standard key to the dataset's own. `files` gives uploaded media by name. With `allowed`,
    nothing outside those folders is opened, and nothing is downloaded. `read_as` gives the source the columns and
    media folders of a config that does not list it. With `prompt`, captions are read as the answers to it.
    """
    given = Locator((), files, allowed)
    reading, root = _reading(format, columns or {}, prompt or ""), checked_media_root(media_root, given)
    sources = Sources(given, root, reading, format if format in CONTAINERS else None)
    sources.read_as = read_as
    if prompt:
        sources.remarks.append(Remark("prompt-assumed", f"Captions were read as the answers to {prompt[:200]!r}."))
    if isinstance(source, Selection):
        sources.add_selection(source)
        return Dataset(sources)
    if not isinstance(source, str | os.PathLike):
        locator = Locator([root] if root else given.allowed or (), files, given.allowed)
        sources.parts.append(Shard(None, Memory("", _rows_of(source)), reading, locator))
        return Dataset(sources)
    if not os.fspath(source):
        raise InspectorError("No dataset was named.")
    sources.add(os.fspath(source))
    dataset = Dataset(sources)
    if not dataset:
        raise InspectorError(f"{sources.parts[0].name} has no rows.")
    return dataset


def read_samples(
    source: Rows,
    media_root: Pathname | None = None,
    *,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    allowed: Iterable[Pathname] | None = None,
) -> Iterator[Sample]:
    """Each row as a Sample with its media measured. The arguments are those of `open_dataset`."""
    return open_dataset(source, media_root, format=format, columns=columns, allowed=allowed).samples()


def _reading(format: str | None, columns: Mapping[str, str], prompt: str) -> Reading:
    if format and format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    for standard in columns:
        if standard not in COLUMNS + TAGS:
            raise unknown_name("column", standard, COLUMNS + TAGS)
    return Reading(
        _TURN_LISTS.get(format, format) if format and format not in CONTAINERS else None,
        {standard: own for standard, own in columns.items() if standard not in TAGS},
        {tag: own for tag, own in columns.items() if tag in TAGS},
        prompt=prompt,
    )


def _rows_of(source: Any) -> Iterable[Any]:
    if isinstance(source, Mapping) and source and all(hasattr(rows, "cache_files") for rows in source.values()):
        raise InspectorError(f"Choose one of the dataset's splits: {', '.join(map(str, source))}.")
    if isinstance(source, Mapping) or (isinstance(source, list) and source and is_turn(source[0])):
        return [source]
    is_arrow_table = hasattr(source, "to_batches")
    if not (isinstance(source, Iterable) or is_arrow_table) or isinstance(source, bytes):
        raise InspectorError(f"A dataset is a path or rows, not {type(source).__name__}.")
    return cast(Iterable[Any], source)

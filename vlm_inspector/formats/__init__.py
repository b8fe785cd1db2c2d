"""Dataset files, read as they are."""

import json
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from vlm_inspector.media import Locator, measure
from vlm_inspector.sample import ASSISTANT, USER, Media, Origin, Sample, Turn

Rows: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Sequence[Any]


def read_samples(source: Rows, media_root: str | PathLike[str] | None = None) -> Iterator[Sample]:
    """Each row as a Sample with its media measured."""
    folders = [media_root] if media_root else []
    rows: Any = source
    if isinstance(source, str | PathLike):
        folders.append(Path(source).parent)
        rows = json.loads(Path(source).read_bytes())
    locator = Locator(folders)
    for index, row in enumerate([rows] if isinstance(rows, Mapping) else rows):
        roles = {"human": USER, "gpt": ASSISTANT}
        turns = [Turn(roles.get(turn["from"], turn["from"]), turn["value"]) for turn in row["conversations"]]
        media = [
            Media(kind, name, name)
            for kind in ("image", "video")
            for name in ([row[kind]] if isinstance(row.get(kind), str) else row.get(kind) or [])
        ]
        for item in media:
            measure(item, locator)
        yield Sample(turns, media, Origin(index), "llava")

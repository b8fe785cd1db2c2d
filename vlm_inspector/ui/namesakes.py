"""A browser tells only the name of a loose file, so rows find it by that name. It may then stand for one path only."""

import filecmp
import posixpath
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from vlm_inspector.errors import InspectorError
from vlm_inspector.media import Locator
from vlm_inspector.media.problems import MediaError
from vlm_inspector.sample import Sample


def by_name(uploads: Iterable[tuple[str, Path]]) -> dict[str, str]:
    """The same file may come twice."""
    paths: dict[str, str] = {}
    for name, path in uploads:
        first = paths.setdefault(name.replace("\\", "/"), str(path))
        with suppress(OSError):  # a row that names it says that it is gone
            if first != str(path) and not filecmp.cmp(first, path, shallow=False):
                raise InspectorError(f"Two of the files are named {name}. Remove one.")
    return paths


def check_one_path_each(samples: Iterable[Sample], uploads: Mapping[str, str]) -> None:
    locator = Locator(files=uploads, allowed=())
    takers: dict[object, str] = {}
    for media in (media for sample in samples for media in sample.media):
        for source in media.source if isinstance(media.source, list) else [media.source]:
            if not isinstance(source, str) or source.startswith("data:"):
                continue
            with suppress(MediaError):
                first = takers.setdefault(locator.find(source, media.kind).location, source)
                if first != source and plain(first) != plain(source):
                    raise InspectorError(
                        f"{first} and {source} are different paths, but one upload has the name of both. "
                        "Audit the files in their folders or in a zip, or give each a name of its own."
                    )


def plain(path: str) -> str:
    return posixpath.normpath(path.removeprefix("file://").replace("\\", "/"))

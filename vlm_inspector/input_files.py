"""The files that a run reads, which none of its outputs may replace."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from vlm_inspector.formats import Dataset
from vlm_inspector.formats.media_files import media_files
from vlm_inspector.media.locate import Pathname
from vlm_inspector.outputs import Guard
from vlm_inspector.outputs.record import Records
from vlm_inspector.recipes import Recipe, own
from vlm_inspector.recipes.options import describe
from vlm_inspector.sample import Sample


def guard_of(
    dataset: Dataset | None,
    made_with: Iterable[object],
    force: bool,
    samples: Iterable[Sample] = (),
) -> Guard:
    """`made_with` holds recipes, and the paths of further files or folders. `samples` are the rows that are shown."""
    named = [path for each in made_with for path in _files_of(each)]
    for media in (media for sample in samples for media in sample.all_media):
        places = media.location if isinstance(media.location, list) else [media.location]
        named += [place for place in places if isinstance(place, str)]
    if dataset is None:
        return Guard(_with_contents(named), force)
    inputs = [*dataset.paths, *dataset.sources.unread_paths, *dataset.config_files, *_with_contents(named)]
    return Guard(inputs, force, partial(_all_media, dataset))


def _files_of(source: object) -> Iterator[Pathname]:
    if isinstance(source, str | os.PathLike):
        yield os.path.expanduser(source)
    elif isinstance(source, Recipe):
        if file := own.file_of(source.name):
            yield file
        for name, info in describe(source.options_type).items():
            if info.checkpoint and (folder := getattr(source.options, name)):
                yield from (os.path.expanduser(folder), os.path.expanduser(f"{folder}/llm"))


def _all_media(dataset: Dataset) -> Iterator[str]:
    for chunk in dataset.chunks():
        yield from _with_contents(media_files(chunk.samples(measured=False), chunk.part.locator))


def _with_contents(paths: Iterable[Pathname]) -> Iterator[str]:
    """A folder, such as a checkpoint, stands for its files, but not for a report that was saved among them."""
    records = Records()
    for path in paths:
        if os.path.isdir(path):
            yield from (str(file) for file in Path(path).glob("*") if not records.find(file))
        else:
            yield os.fspath(path)

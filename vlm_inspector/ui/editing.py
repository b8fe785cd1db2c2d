"""The editor's two views of one sample, and where a dropped file goes."""

import json
import posixpath
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any, TypedDict

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.layouts.rewriting import llava_row
from vlm_inspector.formats.pasted import PastedRows
from vlm_inspector.media import Locator
from vlm_inspector.sample import Media
from vlm_inspector.ui.editor_files import EditorFile, Matching, base_name, matched, path_of, paths_in
from vlm_inspector.ui.state import EditorSample, Files, editable


class Dropped(Struct):
    draft: EditorSample
    files: Files


class Taken(TypedDict):
    draft: EditorSample
    unmarked: list[EditorFile]  # they are new to the turns, where the page gives each a marker


def calls() -> list[Callable[[Any], object]]:
    """What static/drafts.js needs."""
    return [as_turns, as_rows, take_files]


def as_turns(draft: EditorSample) -> EditorSample:
    if draft.mode == "turns":
        return draft
    if not draft.text.strip():
        return EditorSample(files=draft.files, from_link=draft.from_link)
    samples = draft.rows().samples
    sample, files = samples[draft.row], matched(draft.files, paths_in(samples))
    if sample.unreadable:
        raise InspectorError(f"The row cannot be read: {sample.unreadable}.")
    matching = Matching(files, [], Locator(allowed=()))
    own = [_own_file(media, matching.file_of(media)) for media in sample.media]
    of_others = set(paths_in(samples[: draft.row] + samples[draft.row + 1 :]))
    of_others.update(map(path_of, sample.rejected_media or ()))
    taken = [matching.file_of(media) for media in sample.media]
    others = [file for file in files if file not in taken or file.path in of_others]
    return editable(sample, own, replace(draft, others=others))


def as_rows(draft: EditorSample) -> EditorSample:
    """Each file has the path that it stands for."""
    files, text = draft.files, draft.text
    if draft.mode == "turns" and text:
        rows = draft.rows()
        if (row := draft.edited_row(rows).raw) != rows.row(draft.row):
            text = rows.with_row(draft.row, row)
    elif draft.mode == "turns":
        draft = replace(draft, files=(files := _named_apart(files, ())), row=0)
        text = json.dumps(llava_row(draft.turns, draft.edited_media()), indent=2, ensure_ascii=False)
    held = [replace(file, place=None, was=None) for file in files + draft.others if file.source or file.stand_in]
    once = {(repr(file.source), file.path): file for file in held}
    fresh = replace(draft, mode="row", text=text, turns=[], others=[], as_read=False)
    return replace(fresh, files=matched([*once.values()], _paths(fresh)))


def take_files(dropped: Dropped) -> Taken:
    """A file mends the first of its name that is missing, expired or a stand-in. Else it is added."""
    draft, left = dropped.draft, []
    files, others, paths = [*draft.files], [*draft.others], _paths(draft)
    if draft.mode == "row":
        files = matched(files, paths)
    for file in dropped.files:
        if _mend(file, files, others):
            continue
        held = {each.path for each in files + others}
        wanted = [path for path in paths if base_name(path) == file.name and path not in held]
        if draft.mode == "row":
            files = matched([*files, file], paths)
        elif wanted:
            others.append(replace(file, path=wanted[0]))
        else:
            left.append(file)
    draft = replace(draft, files=files, others=others, as_read=False)
    return {"draft": draft, "unmarked": _named_apart(left, [*paths, *(file.path for file in files + others)])}


def _mend(file: EditorFile, *groups: list[EditorFile]) -> bool:
    lacking = (each for group in groups for each in group if each.is_lacking)
    first = next((each for each in lacking if file.name in (base_name(each.name), base_name(each.path))), None)
    for group in groups if first else ():
        for at, each in enumerate(group):
            if first and (each is first or (first.path and each.path == first.path)):
                group[at] = replace(each, source=file.source, stand_in=None, problem=None)
    return first is not None


def _own_file(media: Media, file: EditorFile | None) -> EditorFile:
    if file:
        return replace(file, kind=media.kind)
    path = path_of(media)
    return EditorFile(media.kind, media.name, path="" if "data:" in path else path)


def _paths(draft: EditorSample) -> list[str]:
    with suppress(InspectorError):  # the text is half typed
        return paths_in(PastedRows(draft.text, draft.reading).samples)
    return []


def _named_apart(files: list[EditorFile], taken: Iterable[str]) -> list[EditorFile]:
    """A row can tell two files of one name apart only if it calls them otherwise."""
    used, named = {*taken, *(file.path for file in files)}, []
    for file in files:
        stem, suffix = posixpath.splitext(file.name)
        names = (f"{stem} ({number}){suffix}" if number > 1 else file.name for number in count(1))
        named.append(replace(file, path=file.path or next(name for name in names if name not in used)))
        used.add(named[-1].path)
    return named

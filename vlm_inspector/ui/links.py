"""A sample on its way into a link, and out of one. static/links.js writes and reads the address."""

import re
from collections.abc import Callable
from itertools import count
from typing import Any, get_args

from msgspec.structs import replace

from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import EXAMPLES
from vlm_inspector.formats.pasted import PastedRows
from vlm_inspector.media.stand_ins import StandIn
from vlm_inspector.media.video import measured_video
from vlm_inspector.media.video_facts import VideoFacts
from vlm_inspector.sample import Media, Remark, VideoDecoder
from vlm_inspector.ui.editing import as_rows
from vlm_inspector.ui.editor_files import EditorFile, path_of
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import EditorSample
from vlm_inspector.ui.views import View

# Every app has these, so they go by name.
_EXAMPLE_FILES = {file.name: str(file) for example in EXAMPLES.values() for file in example.files}
_EXAMPLE_NAMES = {path: name for name, path in _EXAMPLE_FILES.items()}
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\[/n])"
_INLINE = re.compile(rf'(data:[\w+.\\/-]*);base64,{_BASE64}+|(?<=")(?:\\?/9j|iVBORw0KGgo|UklGR|R0lGOD){_BASE64}{{60,}}')


def view(policy: Policy) -> View:
    def for_link(draft: EditorSample) -> EditorSample:
        """With each file's size in place of its pixels, and nothing about where it lies."""
        if draft.mode == "turns" and (draft.as_read or not draft.text):
            return _turns_for_link(draft, policy)
        return _rows_for_link(as_rows(draft), policy)

    calls: list[Callable[[Any], object]] = [for_link, from_link]
    return View("header", calls)


def from_link(draft: EditorSample) -> EditorSample:
    def received(file: EditorFile) -> EditorFile:
        return replace(file, source=_EXAMPLE_FILES.get(str(file.source), ""))

    files, others = ([received(file) for file in group] for group in (draft.files, draft.others))
    return replace(draft, files=files, others=others, origin=None, from_link=True)


def _turns_for_link(draft: EditorSample, policy: Policy) -> EditorSample:
    text, locator, files = _without_pixels(draft.text), draft.locator(policy), []
    spelled = PastedRows(text, draft.reading).samples[draft.row].all_media if text else []
    for number, file in enumerate(draft.files + draft.others):
        media = file.media()
        path = path_of(spelled[number]) if number < len(spelled) else _without_pixels(file.path)
        files.append(_travelling(replace(file, path=path), media, file.fill(media, locator)))
    own = len(draft.files)
    return replace(draft, text=text, files=files[:own], others=files[own:], origin=None)


def _rows_for_link(draft: EditorSample, policy: Policy) -> EditorSample:
    text, files = _without_pixels(draft.text), {}
    try:
        samples, shared = (PastedRows(each, draft.reading).samples for each in (draft.text, text))
    except InspectorError:  # text that is no rows is worth reporting too
        samples = shared = []
    matching = draft.matching(policy, samples)
    for sample, travelling in zip(samples, shared, strict=True):
        for media, path in zip(sample.all_media, map(path_of, travelling.all_media), strict=False):
            if path not in files:
                file = matching.file_of(media) or EditorFile(media.kind, media.name)
                files[path] = _travelling(replace(file, path=path), media, matching.fill(media))
    return replace(draft, text=text, files=[*files.values()], origin=None)


def _without_pixels(text: str) -> str:
    """Base64 gives way to a short data URL, so that a trainer that reads none still refuses the row."""
    numbers = count(1)
    return _INLINE.sub(lambda found: f"{found[1] or 'data:image'},stand-in-{next(numbers)}", text)


def _travelling(file: EditorFile, media: Media, remarks: list[Remark]) -> EditorFile:
    if name := _EXAMPLE_NAMES.get(str(file.source)):
        return replace(file, source=name)
    return replace(file, source="", problem=None, stand_in=file.stand_in or _stand_in(media, remarks))


def _stand_in(media: Media, remarks: list[Remark]) -> StandIn:
    stand_in = StandIn(media.width, media.height, media.orientation, media.mode, media.has_alpha, remarks=remarks)
    stand_in.problem, stand_in.loads_in_part = media.problem, media.loads_in_part
    if isinstance(media.location, list):
        stand_in.frames, stand_in.fps = media.frame_count, media.fps
    elif media.kind == "video" and not media.problem:
        for decoder in get_args(VideoDecoder):
            seen = measured_video(media, decoder)
            if seen.problem:
                stand_in.refusals[decoder] = seen.problem
            else:
                stand_in.video[decoder] = VideoFacts(*(getattr(seen, name) for name in VideoFacts.__struct_fields__))
    return stand_in

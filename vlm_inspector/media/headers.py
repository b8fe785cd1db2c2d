"""Measuring a row's media: where each file is, its size, and whether it is damaged."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from vlm_inspector.media.images import ImageFacts, image_facts
from vlm_inspector.media.locate import SUFFIXES, Locator
from vlm_inspector.media.problems import MediaError, MediaNotChecked
from vlm_inspector.media.video import check_container
from vlm_inspector.sample import Media, Remark, Sample

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

ASSUMED_FPS = 1.0  # for a video that is stored as frames


def measure_sample(sample: Sample, locator: Locator, headers_only: bool = False) -> None:
    for index, media in enumerate(sample.media):
        for remark in measure(media, locator, headers_only):
            sample.remarks.append(Remark(remark.code, remark.message, media=index))
    for media in sample.rejected_media or ():
        sample.remarks += measure(media, locator, headers_only)


def measure(media: Media, locator: Locator, headers_only: bool = False) -> list[Remark]:
    """Fill in the location and size of `media`, or its problem. Returns what had to be assumed."""
    remarks: list[Remark] = []
    try:
        location = media.location = _locate(media, locator, remarks)
        if isinstance(location, list):
            _measure_frames(media, location, remarks, headers_only)
        elif media.kind == "video" and isinstance(location, str | bytes):
            remarks += check_container(media, location, headers_only)
        else:
            _note_damage(media, _measure_image(media, location, headers_only))
    except MediaError as error:
        media.problem, media.loads_in_part = Remark(error.code, f"{media.name} {error}"), False
    return remarks


def _locate(media: Media, locator: Locator, remarks: list[Remark]) -> Source | list[Source]:
    if media.kind == "audio":
        raise MediaNotChecked("is audio, which is not inspected")
    if isinstance(media.source, list):
        return [_locate_frame(frame, locator, remarks) if isinstance(frame, str) else frame for frame in media.source]
    if not isinstance(media.source, str):
        return media.source
    found = locator.find(media.source, media.kind)
    location, media.folder = found.location, found.folder
    if found.remark:
        remarks.append(found.remark)
    if media.kind == "video" and isinstance(location, str) and os.path.isdir(location):
        return _frames_in(location, locator)
    return location


def _locate_frame(frame: str, locator: Locator, remarks: list[Remark]) -> Source:
    try:
        found = locator.find(frame, "image")
    except MediaError as error:
        raise type(error)(f"has a frame, {frame[:200]}, that {error}") from error
    if found.remark and all(remark.code != found.remark.code for remark in remarks):
        remarks.append(found.remark)
    return found.location


def numeric_order(name: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]


def _frames_in(folder: str, locator: Locator) -> list[Source]:
    try:
        names = [name for name in os.listdir(folder) if name.lower().endswith(SUFFIXES["image"]) and name[0] != "."]
    except OSError as error:
        raise MediaError(f"cannot be opened: {error.strerror}") from error
    paths = [os.path.join(folder, name) for name in sorted(names, key=numeric_order)]
    return [path for path in paths if locator.permits(path)]


def _measure_frames(media: Media, frames: list[Source], remarks: list[Remark], headers_only: bool) -> None:
    if not frames:
        raise MediaError("has no frames")
    sizes = set()
    for number in reversed(range(len(frames))):  # so that the first frame's size stays
        where = f"has a frame, number {number + 1}, that "
        try:
            _note_damage(media, _measure_image(media, frames[number], headers_only), where)
        except MediaError as error:
            raise type(error)(f"{where}{error}") from error
        if media.problem and not media.loads_in_part:
            return
        sizes.add((media.width, media.height))
    media.frame_count, media.fps = len(frames), ASSUMED_FPS
    if len(sizes) > 1:
        assumed = (
            f"{media.name} has frames of {len(sizes)} sizes; the first, {media.width} × {media.height}, was assumed"
        )
        remarks.append(Remark("frame-sizes-differ", assumed))


def _measure_image(media: Media, location: Source, headers_only: bool) -> ImageFacts:
    if isinstance(location, str | bytes):
        facts = image_facts(location, headers_only)
    else:
        facts = ImageFacts(location.shape[1], location.shape[0])
    media.width, media.height, media.mode = facts.width, facts.height, facts.mode
    media.orientation, media.has_alpha = facts.orientation, facts.has_alpha
    return facts


def _note_damage(media: Media, facts: ImageFacts, where: str = "") -> None:
    """Of several damaged frames, one that no trainer can load matters most."""
    if facts.problem and (not media.problem or media.loads_in_part):
        media.problem = Remark(facts.problem.code, f"{media.name} {where}{facts.problem.message}")
        media.loads_in_part = facts.loads_in_part

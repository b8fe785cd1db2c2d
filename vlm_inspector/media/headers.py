"""Sizes, not pixels: what a file's header says."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from PIL import ExifTags, Image

from vlm_inspector.media.files import first_bytes, open_image
from vlm_inspector.media.jpeg import jpeg_header
from vlm_inspector.media.locate import SUFFIXES, Locator
from vlm_inspector.media.problems import MediaError
from vlm_inspector.media.video import measure_video
from vlm_inspector.sample import Media, Remark, Sample

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

ASSUMED_FPS = 1.0  # for a video that is stored as frames
_HEADER_BYTES = 8192


def measure_sample(sample: Sample, locator: Locator, headers_only: bool = False) -> None:
    for index, media in enumerate(sample.media):
        for remark in measure(media, locator, headers_only):
            sample.remarks.append(Remark(remark.code, remark.message, media=index))


def measure(media: Media, locator: Locator, headers_only: bool = False) -> list[Remark]:
    """Fill in the location and size of `media`, or its problem. Returns what had to be assumed."""
    remarks: list[Remark] = []
    try:
        location = media.location = _locate(media, locator, remarks)
        if isinstance(location, list):
            _measure_frames(media, location, remarks)
        elif media.kind == "video" and isinstance(location, str | bytes):
            measure_video(media, location)
        else:
            _measure_image(media, location)
    except MediaError as error:
        media.problem = Remark(error.code, f"{media.name} {error}")
    return remarks


def _locate(media: Media, locator: Locator, remarks: list[Remark]) -> Source | list[Source]:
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


def _measure_frames(media: Media, frames: list[Source], remarks: list[Remark]) -> None:
    if not frames:
        raise MediaError("has no frames")
    sizes = set()
    for number in reversed(range(len(frames))):  # so that the first frame's size stays
        try:
            _measure_image(media, frames[number])
        except MediaError as error:
            raise type(error)(f"has a frame, number {number + 1}, that {error}") from error
        sizes.add((media.width, media.height))
    media.frame_count, media.fps = len(frames), ASSUMED_FPS
    if not media.converted:
        assumed = f"{media.name} is made of frames and has no frame rate; {ASSUMED_FPS:g} a second was assumed"
        remarks.append(Remark("frame-rate-assumed", assumed))
    if len(sizes) > 1:
        assumed = (
            f"{media.name} has frames of {len(sizes)} sizes; the first, {media.width} × {media.height}, was assumed"
        )
        remarks.append(Remark("frame-sizes-differ", assumed))


def _measure_image(media: Media, location: Source) -> None:
    if not isinstance(location, str | bytes):
        media.height, media.width = location.shape[:2]
        return
    header = jpeg_header(location if isinstance(location, bytes) else first_bytes(location, _HEADER_BYTES))
    if header:
        media.width, media.height, media.mode, media.orientation = header
        if media.width * media.height <= (Image.MAX_IMAGE_PIXELS or 0):
            return
    with open_image(location) as image:
        media.width, media.height = image.size
        media.mode = image.mode
        media.has_alpha = image.mode != "RGB" and image.has_transparency_data
        if "exif" in image.info:  # without it, getexif() would decode a PNG
            media.orientation = _orientation(image)


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except Exception:  # trainers never read the tag, so a broken one is no fault
        return 1
    return int(orientation) if orientation in range(1, 9) else 1

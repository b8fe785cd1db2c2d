"""Sizes, not pixels: what a file's header says."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from PIL import ExifTags, Image

from vlm_inspector.media.files import open_image, open_video
from vlm_inspector.media.locate import Locator
from vlm_inspector.media.problems import MediaError
from vlm_inspector.sample import Media, Remark

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

ASSUMED_FPS = 1.0  # for a video that is stored as frames


def measure(media: Media, locator: Locator) -> None:
    """Fill in the location and size of `media`, or its problem."""
    try:
        location = media.location = _locate(media, locator)
        if isinstance(location, list):
            if not location:
                raise MediaError("has no frames")
            _measure_image(media, location[0])
            media.frame_count, media.fps = len(location), ASSUMED_FPS
        elif media.kind == "video" and isinstance(location, str | bytes):
            _measure_video(media, location)
        else:
            _measure_image(media, location)
    except MediaError as error:
        media.problem = Remark(error.code, f"{media.name} {error}")


def _locate(media: Media, locator: Locator) -> Source | list[Source]:
    if isinstance(media.source, list):
        return [locator.find(frame, "image") if isinstance(frame, str) else frame for frame in media.source]
    if not isinstance(media.source, str):
        return media.source
    location = locator.find(media.source, media.kind)
    if media.kind == "video" and isinstance(location, str) and os.path.isdir(location):
        return _frames_in(location)
    return location


def _frames_in(folder: str) -> list[Source]:
    def numeric_order(name: str) -> list[str]:
        return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]

    suffixes = tuple(Image.registered_extensions())
    names = [name for name in os.listdir(folder) if name.lower().endswith(suffixes) and not name.startswith(".")]
    return [os.path.join(folder, name) for name in sorted(names, key=numeric_order)]


def _measure_image(media: Media, location: Source) -> None:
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


def _measure_video(media: Media, location: str | bytes) -> None:
    reader = open_video(location)
    media.frame_count, media.fps = len(reader), float(reader.get_avg_fps())
    if not media.fps > 0:
        raise MediaError("has no frame rate")
    try:
        media.height, media.width, _ = reader.next().shape
    except Exception as error:
        raise MediaError("has no frame that can be decoded") from error

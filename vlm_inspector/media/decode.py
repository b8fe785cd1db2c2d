"""Pixels, for a preview, a deep check or a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from PIL import Image

from vlm_inspector.media.files import open_image
from vlm_inspector.media.isolation import is_guarded, isolated
from vlm_inspector.media.problems import MediaError
from vlm_inspector.media.stand_ins import GreyVideo, grey
from vlm_inspector.media.video import decoder_for
from vlm_inspector.sample import Media

if TYPE_CHECKING:
    from vlm_inspector.sample import Source

_FRAMES_AT_ONCE = 16


@isolated
def decode_image(media: Media, at_least: tuple[int, int] | None = None) -> Image.Image:
    """A measured image as stored: in its own mode, not rotated. With `at_least`, a JPEG may come out smaller."""
    location = _location(media)
    return _decode(media, location[0] if isinstance(location, list) else location, at_least)


def decode_frames(
    media: Media, indices: Sequence[int], size: tuple[int, int] | None = None, in_full: bool = False
) -> Iterator[Image.Image]:
    """Frames of a video, one at a time, from the decoder that measured it. With `size`, they may come out that small.

    `in_full` also decodes the frames that the trainer passes through on its way to these.
    """
    if isinstance(media.location, GreyVideo):
        yield from (grey(*size or (media.width, media.height)).convert("RGB") for _ in indices)
        return
    if is_guarded():
        for start in range(0, len(indices), _FRAMES_AT_ONCE):
            yield from _some_frames(media, indices[start : start + _FRAMES_AT_ONCE], size)
        return
    location = _location(media)
    if isinstance(location, list):
        for index in indices:
            yield _decode(media, location[index], size)
        return
    assert isinstance(location, str | bytes) and media.decoder, "Recipe.measured comes first"
    done = 0
    try:
        for frame in decoder_for(media.decoder, location).frames(location, indices, size, in_full):
            yield frame
            done += 1
    except Exception as error:  # the libraries raise many kinds
        where = f"frame {indices[done]}" if done < len(indices) else "its end"
        raise MediaError(f"{media.name}: {where} cannot be decoded") from error


@isolated
def _some_frames(media: Media, indices: Sequence[int], size: tuple[int, int] | None) -> list[Image.Image]:
    return list(decode_frames(media, indices, size))


def _location(media: Media) -> Source | list[Source]:
    if media.problem or media.location is None:
        raise MediaError(media.problem.message if media.problem else f"{media.name} has not been measured")
    return media.location


def _decode(media: Media, location: Source, at_least: tuple[int, int] | None) -> Image.Image:
    try:
        with open_image(location) as image:
            if at_least:
                image.draft(None, at_least)
            image.load()
            return image
    except Exception as error:  # Pillow's decoders raise many kinds
        raise MediaError(f"{media.name} does not decode: {error}") from error

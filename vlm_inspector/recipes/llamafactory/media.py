"""The sizes and frames that LLaMA-Factory takes."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import cast

from msgspec import Struct

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.geometry.qwen_trainers import evenly_spaced_rounding_down, scaled_into
from vlm_inspector.geometry.smart_resize import smart_resize
from vlm_inspector.recipes.kit.family import is_frame_list
from vlm_inspector.recipes.llamafactory.options import LlamaFactoryOptions
from vlm_inspector.recipes.padding import round_up
from vlm_inspector.sample import Media


class TakenFrames(Struct, frozen=True):
    frames: Sequence[int]  # those that decode; an odd last one is repeated
    asked: int  # how many the trainer asks for, made even
    seconds: Sequence[float]  # the times that the trainer gives those
    rate: float  # frames a second, as the trainer reckons it

    @property
    def whole_seconds_a_pair(self) -> int:
        return int(2 / self.rate)


def stated_seconds(video: Media) -> float | None:
    """The duration in a video file's header. One that no decoder has read is taken to have a true header."""
    if is_frame_list(video):
        return None
    return video.frame_count / video.fps if video.stated_frames is None else video.stated_seconds


def sampling(video: Media, options: LlamaFactoryOptions) -> TakenFrames:
    """The trainer chooses frames by the header, and gets those of them that exist."""
    count, rate, duration = video.frame_count, options.video_fps, stated_seconds(video)
    stated = count if video.stated_frames is None else video.stated_frames
    if is_frame_list(video):
        asked, seconds = list(range(count)), [frame / rate for frame in range(count)]
    else:
        if not stated:  # it takes the video to be endless
            asked = list(range(options.video_maxlen))
        elif duration:
            wanted = min(stated, options.video_maxlen, max(1, math.floor(duration * rate)))
            asked = evenly_spaced_rounding_down(stated, wanted)
        else:
            raise Rejection(Fate.STOPS, f"the video {video.name} states no duration", "media-corrupt")
        # Multiplying and dividing again moves some times across a rounding edge.
        seconds = [frame / video.fps * rate / rate for frame in asked]
    frames = [frame for frame in asked if frame < count]
    frames += frames[-1:] * (len(frames) % 2)
    return TakenFrames(frames, round_up(len(asked), 2), seconds, len(asked) / duration if duration else rate)


def image_size(image: Media, options: LlamaFactoryOptions) -> tuple[int, int]:
    family, size = options.family, _first_size(image, options.image_min_pixels, options.image_max_pixels)
    least, most = family.image_area
    return smart_resize(
        *size, family.cell, options.processor_image_min_pixels or least, options.processor_image_max_pixels or most
    )


def frame_size(video: Media, frames: int, options: LlamaFactoryOptions) -> tuple[int, int]:
    family, size = options.family, _first_size(video, options.video_min_pixels, options.video_max_pixels)
    least = options.processor_video_min_pixels or family.video_area[0]
    most = options.processor_video_max_pixels or family.video_area[1]
    if not family.video_area_is_shared:
        return smart_resize(*size, family.cell, least, most)
    if min(size) < family.cell:
        why = f"the frames of {video.name} come to {size[0]} × {size[1]}, and a side under {family.cell} px is refused"
        raise Rejection(Fate.STOPS, why, "tiny-image")
    # The limits hold for all frames together. As fractions, they round as the processor's products do.
    return smart_resize(*size, family.cell, cast(float, Fraction(least, frames)), cast(float, Fraction(most, frames)))


def _first_size(media: Media, min_pixels: int, max_pixels: int) -> tuple[int, int]:
    if size := scaled_into(media.width, media.height, min_pixels, max_pixels):
        return size
    why = f"the {media.kind} {media.name} is {media.width} × {media.height}, and its short side shrinks to 0 px"
    raise Rejection(Fate.STOPS, why, "extreme-aspect-ratio")

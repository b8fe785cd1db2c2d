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
from vlm_inspector.sample import Media


class TakenFrames(Struct, frozen=True):
    frames: Sequence[int]  # an odd last one is repeated
    seconds: Sequence[float]  # the times that the trainer gives them
    rate: float  # frames a second, as the trainer reckons it

    @property
    def whole_seconds_a_pair(self) -> int:
        return int(2 / self.rate)


def states_no_frame_count(video: Media) -> bool:
    """Matroska has no such field, and the trainer then takes the video to be endless."""
    return video.name.lower().endswith((".webm", ".mkv")) and not is_frame_list(video)


def sampling(video: Media, options: LlamaFactoryOptions) -> TakenFrames:
    count, rate = video.frame_count, options.video_fps
    if is_frame_list(video):
        frames, seconds = list(range(count)), [frame / rate for frame in range(count)]
        return TakenFrames(frames + frames[-1:] * (count % 2), seconds, rate)
    if states_no_frame_count(video):
        frames = list(range(options.video_maxlen))
    else:
        duration = count / video.fps
        frames = evenly_spaced_rounding_down(
            count, min(count, options.video_maxlen, max(1, math.floor(duration * rate)))
        )
        rate = len(frames) / duration
    # Multiplying and dividing again moves some times across a rounding edge.
    seconds = [frame / video.fps * options.video_fps / options.video_fps for frame in frames]
    del frames[count:]
    return TakenFrames(frames + frames[-1:] * (len(frames) % 2), seconds, rate)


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

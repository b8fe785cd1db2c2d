"""What a decoder makes of a video."""

from msgspec import Struct

from vlm_inspector import limits
from vlm_inspector.media.problems import MediaError


class VideoFacts(Struct, frozen=True):
    """The fields of Media that a decoder fills."""

    width: int
    height: int
    frame_count: int
    fps: float
    orientation: int = 1  # only a turn that the decoder leaves undone
    stated_frames: int | None = None
    stated_seconds: float | None = None


def refuse_past_limits(frame_count: int, fps: float) -> None:
    if frame_count > limits.VIDEO_FRAMES:
        raise MediaError(f"has {frame_count:,} frames, and the limit is {limits.VIDEO_FRAMES:,}")
    if frame_count > limits.VIDEO_HOURS * 3600 * fps > 0:
        raise MediaError(f"is longer than the limit of {limits.VIDEO_HOURS} hours")

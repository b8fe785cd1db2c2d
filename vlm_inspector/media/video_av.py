"""PyAV: its frames are those that are shown, as they are stored and not turned."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import dropwhile, islice

import av
from av.container import InputContainer
from PIL import Image

from vlm_inspector import limits
from vlm_inspector.media.video_facts import VideoFacts, refuse_past_limits

_CONTAINERS = {"format_whitelist": "mov,matroska,avi,gif,flv,ogg,asf,mpeg,mpegts"}  # none names other files
_INDEXED = ("mov", "matroska")  # their frames have exact times to seek to
_WORTH_A_SEEK = 250  # frames
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}  # by degrees anticlockwise, as EXIF numbers them


def probe(location: str | bytes) -> VideoFacts:
    with _open(location) as container:
        stream = container.streams.video[0]
        fps = float(stream.average_rate or 0)
        refuse_past_limits(stream.frames, fps)
        first = next(container.decode(stream))
        seconds = None if stream.duration is None else float(stream.duration * (stream.time_base or 0))
        orientation = _ORIENTATIONS.get(round(first.rotation) % 360, 1)
        return VideoFacts(first.width, first.height, len(_times(location)), fps, orientation, stream.frames, seconds)


def frames(
    location: str | bytes, indices: Sequence[int], size: tuple[int, int] | None, in_full: bool
) -> Iterator[Image.Image]:
    decoded, at, times = _from(location), -1, list[int]()
    for index in indices:
        if index < at:
            decoded, at = _from(location), -1
        if index - at > _WORTH_A_SEEK and not in_full and _is_indexed(location):
            times = times or sorted(_times(location))
            decoded, at = _from(location, times[index]), index - 1
        if index > at:
            frame, at = next(islice(decoded, index - at - 1, None)), index
        yield frame.reformat(size[0], size[1], "rgb24").to_image() if size else frame.to_image()
    for _ in decoded if in_full else ():
        pass


def _open(location: str | bytes) -> InputContainer:
    source = BytesIO(location) if isinstance(location, bytes) else location
    return av.open(source, "r", container_options=_CONTAINERS)


def _is_indexed(location: str | bytes) -> bool:
    with _open(location) as container:
        return container.format.name.startswith(_INDEXED)


def _from(location: str | bytes, time: int | None = None) -> Iterator[av.VideoFrame]:
    with _open(location) as container:
        stream = container.streams.video[0]
        if time is None:
            yield from container.decode(stream)
        else:
            container.seek(time, stream=stream)
            yield from dropwhile(lambda frame: (frame.pts or 0) < time, container.decode(stream))


def _times(location: str | bytes) -> list[int]:
    """When each frame is shown. Packets before the first key frame give none, nor do those that an edit list hides."""
    with _open(location) as container:
        packets = dropwhile(lambda packet: not packet.is_keyframe, container.demux(container.streams.video[0]))
        shown = (packet.pts or 0 for packet in packets if packet.size and not packet.is_discard)
        return list(islice(shown, limits.VIDEO_FRAMES + 1))

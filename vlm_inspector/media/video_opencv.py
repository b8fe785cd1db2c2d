"""OpenCV, as VILA uses it: it estimates the number of frames, and turns them upright."""

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import cv2
from PIL import Image

from vlm_inspector.media.problems import MediaError
from vlm_inspector.media.video_facts import VideoFacts, refuse_past_limits


def probe(location: str | bytes) -> VideoFacts:
    with _open(location) as capture:

        def is_missing(index: int) -> bool:
            capture.set(cv2.CAP_PROP_POS_FRAMES, index)
            return not capture.grab()

        count, fps = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), capture.get(cv2.CAP_PROP_FPS)
        if count <= 0:
            raise MediaError("states no length, as a live recording does, and OpenCV needs one")
        refuse_past_limits(count, fps)
        if is_missing(count - 1):
            count = bisect_left(range(count - 1), True, key=is_missing)
        width, height = (int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        return VideoFacts(width, height, count, fps)


def frames(
    location: str | bytes, indices: Sequence[int], size: tuple[int, int] | None, in_full: bool
) -> Iterator[Image.Image]:
    with _open(location) as capture:
        for index in indices:
            capture.set(cv2.CAP_PROP_POS_FRAMES, index)
            yield Image.fromarray(cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2RGB))


@contextmanager
def _open(location: str | bytes) -> Iterator[Any]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # its only switch for FFmpeg's messages
    source: Any = BytesIO(location) if isinstance(location, bytes) else location
    capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    try:
        if not capture.isOpened():
            raise OSError("OpenCV cannot open it")
        yield capture
    finally:
        capture.release()

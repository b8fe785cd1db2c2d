"""decord: it counts packets, also those that an edit list hides, and turns frames upright."""

import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from io import BytesIO
from typing import Any

from PIL import Image

from vlm_inspector.media.files import first_bytes
from vlm_inspector.media.problems import MediaError
from vlm_inspector.media.video_facts import VideoFacts, refuse_past_limits


def _without_cuda() -> Any:
    """It would load each of torch's CUDA libraries, 650 MB in every worker, although its build uses none."""
    installed = sys.modules.get("nvidia")
    sys.modules["nvidia"] = None  # type: ignore[assignment]
    try:
        return import_module("decord")
    finally:
        del sys.modules["nvidia"]
        if installed:
            sys.modules["nvidia"] = installed


decord = _without_cuda()


def probe(location: str | bytes) -> VideoFacts:
    # Trainers install decord 0.6, which has no wheels for Arm. Its successor here reads two formats more.
    head = first_bytes(location, 4096)
    if (is_gif := head.startswith(b"GIF8")) or b"av01" in head or b"V_AV1" in head:
        raise MediaError(f"is {'a GIF' if is_gif else 'in AV1'}, which the trainer's decord 0.6 cannot read")
    reader = _open(location)
    _, height, width, _ = reader.get_batch([]).shape  # an empty batch has the size, and decodes nothing
    return VideoFacts(int(width), int(height), len(reader), float(reader.get_avg_fps()))


def frames(
    location: str | bytes, indices: Sequence[int], size: tuple[int, int] | None, in_full: bool
) -> Iterator[Image.Image]:
    reader = _open(location, *(size or ()))
    for index in indices:
        yield Image.fromarray(reader[index].asnumpy())


def _open(location: str | bytes, width: int = -1, height: int = -1) -> Any:
    source = BytesIO(location) if isinstance(location, bytes) else location
    try:
        reader = decord.VideoReader(source, width=width, height=height, num_threads=1)
    except decord.DECORDError as error:
        if "duration/frame-count" in str(error):
            raise MediaError("states no length, as a live recording does, and decord needs one") from error
        raise
    refuse_past_limits(len(reader), reader.get_avg_fps())
    return reader

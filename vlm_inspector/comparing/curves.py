"""How a recipe's visual tokens grow with a picture's size and a video's length. No file is read."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from vlm_inspector.pipeline import encode
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import ASSISTANT, USER, Media, MediaKind, Sample, Turn

POINTS = 72
LONG_SIDES = 56, 8192
SECONDS = 1, 3600
USUAL = {
    "image": Media("image", "a 4:3 image", "", width=1024, height=768),
    "video": Media("video", "a 640 × 360 video", "", width=640, height=360, frame_count=300, fps=30.0),
}


def subject(sample: Sample, kind: MediaKind) -> Media | None:
    """The sample's first readable file of this kind."""
    return next((media for media in sample.media if media.kind == kind and not media.problem), None)


def extent(media: Media) -> float:
    """An image's long side, or a video's seconds."""
    return max(media.width, media.height) if media.kind == "image" else media.frame_count / media.fps


def visual_tokens(recipe: Recipe[Any], media: Media) -> int | None:
    """What this file alone costs before any cut; None if the trainer makes no tokens of it."""
    encoding, _ = encode(Sample([Turn(USER, f"<{media.kind}>"), Turn(ASSISTANT, "Yes.")], [media]), recipe)
    return sum(run.count for run in encoding.runs) or None if encoding else None


def scaled(media: Media) -> Iterator[Media]:
    """Files of the same shape over the whole range, the file's own extent among them."""
    low, high = LONG_SIDES if media.kind == "image" else SECONDS
    for wanted in sorted([extent(media), *(low * (high / low) ** (step / (POINTS - 1)) for step in range(POINTS))]):
        factor = wanted / extent(media)
        if media.kind == "image":
            yield replace(media, width=max(1, round(media.width * factor)), height=max(1, round(media.height * factor)))
        else:
            yield replace(media, frame_count=max(1, round(media.frame_count * factor)))

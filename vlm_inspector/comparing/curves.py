"""How a sample's visual tokens grow with its pictures' size and its videos' length. No file is read."""

from typing import Any

from msgspec.structs import replace

from vlm_inspector.pipeline import encode
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import ASSISTANT, USER, Media, MediaKind, Sample, Turn

FEWEST_POINTS, MOST_POINTS = 4, 72
# Each point encodes the whole sample, so a large one gets fewer. A file takes about as long as this many characters.
CHARACTERS_A_CURVE, CHARACTERS_A_FILE = 400_000, 500
RANGES = {"image": (56, 8192), "video": (1, 3600)}  # pixels and seconds
USUAL = {
    "image": Media("image", "a 4:3 image", "", width=1024, height=768),
    "video": Media("video", "a 640 × 360 video", "", width=640, height=360, frame_count=300, fps=30.0),
}


def readable(sample: Sample, kind: MediaKind) -> list[Media]:
    return [media for media in sample.media if media.kind == kind and media.width and not media.problem]


def usual_sample(kind: MediaKind) -> Sample:
    """Stands in for a sample that has no file of this kind."""
    return Sample([Turn(USER, f"<{kind}>"), Turn(ASSISTANT, "Yes.")], [USUAL[kind]])


def extent(sample: Sample, kind: MediaKind) -> float:
    """The longest side of its images, or the seconds of its longest video."""
    files = readable(sample, kind)
    return max(max(each.width, each.height) if kind == "image" else each.frame_count / each.fps for each in files)


def visual_tokens(recipe: Recipe[Any], sample: Sample) -> int | None:
    """What a column shows; None if the row is rejected, and for a live recipe, whose trainer reads the real files."""
    if recipe.is_live:
        return None
    encoding, rejection = encode(sample, recipe)
    return encoding.visual_count if encoding and not rejection else None


def scaled(sample: Sample, kind: MediaKind) -> dict[float, Sample]:
    """The sample by extent, with all its files of this kind scaled alike. Its own extent is among them."""
    low, high = RANGES[kind]
    work = sum(len(turn.text) for turn in sample.turns) + CHARACTERS_A_FILE * len(sample.media)
    points = max(FEWEST_POINTS, min(MOST_POINTS, CHARACTERS_A_CURVE // work))
    own = extent(sample, kind)
    extents = sorted([own, *(low * (high / low) ** (step / (points - 1)) for step in range(points))])
    return {
        wanted: replace(sample, media=[_resized(media, kind, wanted / own) for media in sample.media])
        for wanted in extents
    }


def _resized(media: Media, kind: MediaKind, factor: float) -> Media:
    if media.kind != kind or media.problem or not media.width:
        return media
    if kind == "image":
        return replace(media, width=max(1, round(media.width * factor)), height=max(1, round(media.height * factor)))
    return replace(
        media,
        frame_count=max(1, round(media.frame_count * factor)),
        stated_frames=media.stated_frames and max(1, round(media.stated_frames * factor)),
        stated_seconds=media.stated_seconds and media.stated_seconds * factor,
    )

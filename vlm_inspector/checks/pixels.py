"""The deep check: what only decoded pixels show."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace
from PIL import Image

from vlm_inspector.checks.media import DEEP_MODES
from vlm_inspector.encoding import Encoding
from vlm_inspector.media import decode_frames, decode_image
from vlm_inspector.media.problems import MediaError
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import Media, Remark, Sample


def decoded(sample: Sample, encoding: Encoding | None, recipe: Recipe[Any]) -> Sample:
    """The sample with what its pixels show: a problem for each file that fails, and a remark for each that loses
    some.
    """
    frames = {visual.media: visual.frames for visual in encoding.visuals} if encoding else {}
    files, remarks = list(sample.media), list(sample.remarks)
    for index, media in enumerate(files):
        if media.problem or media.loads_in_part or media.location is None:
            continue
        try:
            if media.kind == "image":
                losses = _losses(decode_image(media), media, recipe.drops_alpha)
                remarks += [Remark("pixels-lost", loss, media=index) for loss in losses]
            else:
                for _ in decode_frames(
                    media, sorted(set(frames.get(index) or (0, media.frame_count - 1))), in_full=True
                ):
                    pass
        except MediaError as error:
            files[index] = replace(media, problem=Remark(error.code, str(error)))
    return replace(sample, media=files, remarks=remarks)


def filled_in(sample: Sample) -> Sample:
    """The sample for a trainer that loads broken images: they are still faults, but do not stop the row."""
    files, remarks = list(sample.media), list(sample.remarks)
    for index, media in enumerate(files):
        if media.problem and media.loads_in_part:
            message = f"{media.problem.message}. The trainer fills in the rest and trains on it."
            remarks.append(Remark(media.problem.code, message, media=index))
            files[index] = replace(media, problem=None)
    return replace(sample, media=files, remarks=remarks)


def _losses(image: Image.Image, media: Media, drops_alpha: bool) -> Iterator[str]:
    if media.mode in DEEP_MODES:
        _, highest = image.convert("F").getextrema()
        if isinstance(highest, float) and highest > 255:
            yield f"{media.name} has values up to {highest:,.0f}, and all over 255 are clipped to white."
    elif media.has_alpha and drops_alpha:
        levels = image.convert("RGBA").getchannel("A").histogram()
        if clear := sum(levels[:255]):
            share = clear / sum(levels)
            yield f"{media.name} is transparent in {share:.1%} of its pixels; the trainer shows what lies under them."

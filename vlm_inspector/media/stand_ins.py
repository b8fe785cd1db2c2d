"""Grey pictures in place of real ones. Sizes decide tokens, so a trainer makes the same of them."""

from functools import lru_cache
from io import BytesIO
from typing import Annotated

from msgspec import Meta, Struct
from PIL import ExifTags, Image

from vlm_inspector import limits
from vlm_inspector.media.video_facts import VideoFacts, refuse_past_limits
from vlm_inspector.sample import Media, Remark, VideoDecoder

GREY = (160, 160, 160)
MOST_FRAMES = 20_000  # of a video that is stored as pictures
MOST_PIXELS = 2048 * 2048  # that are drawn; a larger picture still counts with its own size

Side = Annotated[int, Meta(ge=0, le=1 << 20)]


class StandIn(Struct):
    """What measuring a file gave."""

    width: Side = 0
    height: Side = 0
    orientation: Annotated[int, Meta(ge=1, le=8)] = 1
    mode: str = "RGB"
    has_alpha: bool = False
    frames: Annotated[int, Meta(ge=0, le=MOST_FRAMES)] = 0
    fps: float = 0.0
    video: dict[VideoDecoder, VideoFacts] = {}  # a video file, as each decoder sees it
    refusals: dict[VideoDecoder, Remark] = {}  # of the decoders that do not open it
    problem: Remark | None = None
    loads_in_part: bool = False
    remarks: list[Remark] = []

    def __post_init__(self) -> None:
        for facts in self.video.values():
            refuse_past_limits(facts.frame_count, facts.fps)
            if min(facts.width, facts.height, facts.frame_count, facts.fps) <= 0:
                raise ValueError("a video's size, frame count and rate are positive")

    def fill(self, media: Media) -> list[Remark]:
        """Does what `measure` did."""
        media.problem, media.loads_in_part = self.problem, self.loads_in_part
        if self.video or self.refusals:
            media.location = grey_video = GreyVideo(repr(self.video).encode())
            grey_video.stand_in = self
        elif self.width and self.height:
            picture = _grey_file(self.width, self.height, self.orientation)
            media.location = [picture] * self.frames if self.frames else picture
            media.width, media.height, media.orientation = self.width, self.height, self.orientation
            media.mode, media.has_alpha = self.mode, self.has_alpha
            media.frame_count, media.fps = self.frames or 1, self.fps
        elif not self.problem:
            media.problem = Remark("media-missing", f"{media.name} came without its size")
        return self.remarks


class GreyVideo(bytes):
    """The location of a video's stand-in. No row can spell one, so none passes an audit."""

    stand_in: StandIn


def grey(width: int, height: int) -> Image.Image:
    scale = min(1.0, (MOST_PIXELS / max(width * height, 1)) ** 0.5)
    picture = Image.new("P", (max(1, round(width * scale)), max(1, round(height * scale))))
    picture.putpalette(GREY)
    return picture


@lru_cache(maxsize=limits.ROW_MEDIA)
def _grey_file(width: int, height: int, orientation: int) -> bytes:
    file, exif = BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    grey(width, height).save(file, "PNG", exif=exif)
    return file.getvalue()

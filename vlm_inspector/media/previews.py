"""Pictures to look at, as the trainer gets them."""

import base64
import hashlib
import os
from collections.abc import Iterator, Sequence
from io import BytesIO

from msgspec import Struct
from PIL import Image, ImageOps

from vlm_inspector import limits
from vlm_inspector.media.decode import decode_frames, decode_image
from vlm_inspector.media.isolation import isolated
from vlm_inspector.media.problems import MediaError
from vlm_inspector.media.video import measured_video
from vlm_inspector.sample import Media, VideoDecoder

IMAGE_SIDE, FRAME_SIDE = 1024, 384

Size = tuple[int, int]


class Look(Struct, frozen=True):
    """What a few trainers do to a picture. Most take its stored pixels and drop its alpha."""

    upright: bool = False  # rotated as its EXIF tag says
    on_white: bool = False
    decoder: VideoDecoder | None = None


AS_STORED = Look()


def previews(
    media: Media, frames: Sequence[int] | None = None, size: Size | None = None, look: Look = AS_STORED
) -> Iterator[Image.Image]:
    """An image, or these frames of a video: resized to `size`, or else small enough for a screen."""
    if size and (pixels := size[0] * size[1] * len(frames or [0])) > limits.PREVIEW_PIXELS:
        raise MediaError(f"This is too large to draw: {pixels:,} pixels, and the limit is {limits.PREVIEW_PIXELS:,}")
    if media.kind == "video" and not media.decoder:  # a page names the file and the look, but no recipe
        media = measured_video(media, look.decoder or "av")
    if media.problem:
        raise MediaError(media.problem.message)
    if any(frame >= media.frame_count for frame in frames or ()):
        raise MediaError(f"{media.name} has only {media.frame_count:,} frames")
    is_video = media.kind == "video"
    side = FRAME_SIDE if is_video else IMAGE_SIDE
    # Decoders shrink quickly but not as a trainer does, so only a screen preview lets them.
    shortcut = None if size else _fitted((media.width, media.height), side)
    for picture in decode_frames(media, frames or [0], shortcut) if is_video else [decode_image(media, shortcut)]:
        if look.upright:
            picture = ImageOps.exif_transpose(picture)
        if look.on_white:
            picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
        yield picture.convert("RGB").resize(size or _fitted(picture.size, side), Image.Resampling.BICUBIC)


@isolated
def preview_urls(media: Media, frames: Sequence[int], size: Size | None, look: Look) -> list[str]:
    """The same as data URLs."""
    urls = []
    for picture in previews(media, frames, size, look):
        file = BytesIO()
        picture.save(file, "JPEG", quality=95 if size else 85, subsampling=0)
        urls.append("data:image/jpeg;base64," + base64.b64encode(file.getbuffer()).decode())
    return urls


def fingerprint(media: Media, look: Look = AS_STORED) -> str:
    """Equal for equal pixels, so that a page asks for each picture once."""
    digest = hashlib.sha256(f"{media.kind} {look}".encode())
    for source in media.location if isinstance(media.location, list) else [media.location]:
        if isinstance(source, str):
            changed = os.path.getmtime(source) if os.path.exists(source) else None
            digest.update(ascii((source, changed)).encode())
        elif source is not None:
            digest.update(source if isinstance(source, bytes) else source.tobytes())
    return digest.hexdigest()[:16]


def _fitted(size: Size, side: int) -> Size:
    scale = min(1, side / max(*size, 1))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

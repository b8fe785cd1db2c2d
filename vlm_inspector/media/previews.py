"""Pictures to look at, as the trainer gets them: stored pixels, no EXIF rotation, converted to RGB."""

import base64
import hashlib
import os
from collections.abc import Iterator, Sequence
from io import BytesIO

from PIL import Image

from vlm_inspector.media.decode import decode_frames, decode_image
from vlm_inspector.media.problems import MediaError
from vlm_inspector.sample import Media

IMAGE_SIDE, FRAME_SIDE = 1024, 384
MOST_PIXELS = 64_000_000


def previews(
    media: Media, frames: Sequence[int] | None = None, size: tuple[int, int] | None = None
) -> Iterator[Image.Image]:
    """An image, or these frames of a video: resized to `size`, or else small enough for a screen."""
    if size and size[0] * size[1] > MOST_PIXELS:
        raise MediaError(f"{size[0]:,} × {size[1]:,} is too large to draw; the limit is {MOST_PIXELS:,} pixels")
    # Decoders shrink quickly but not as a trainer does, so only a screen preview lets them.
    shortcut = None if size else _fitted(media)
    decoded = (
        decode_frames(media, frames or [0], shortcut) if media.kind == "video" else [decode_image(media, shortcut)]
    )
    for picture in decoded:
        yield picture.convert("RGB").resize(size or _fitted(media), Image.Resampling.BICUBIC)


def preview_urls(media: Media, frames: Sequence[int] | None = None, size: tuple[int, int] | None = None) -> list[str]:
    """The same as data URLs."""
    urls = []
    for picture in previews(media, frames, size):
        file = BytesIO()
        picture.save(file, "JPEG", quality=95 if size else 85, subsampling=0)
        urls.append("data:image/jpeg;base64," + base64.b64encode(file.getbuffer()).decode())
    return urls


def fingerprint(media: Media) -> str:
    """Equal for equal pixels, so that a page asks for each picture once."""
    digest = hashlib.sha256(media.kind.encode())
    for source in media.location if isinstance(media.location, list) else [media.location]:
        if isinstance(source, str):
            changed = os.path.getmtime(source) if os.path.exists(source) else None
            digest.update(ascii((source, changed)).encode())
        elif source is not None:
            digest.update(source if isinstance(source, bytes) else source.tobytes())
    return digest.hexdigest()[:16]


def _fitted(media: Media) -> tuple[int, int]:
    side = FRAME_SIDE if media.kind == "video" else IMAGE_SIDE
    scale = min(1, side / max(media.width, media.height, 1))
    return max(1, round(media.width * scale)), max(1, round(media.height * scale))

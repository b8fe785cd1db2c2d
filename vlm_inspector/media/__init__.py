"""Finding media files, reading their headers, and decoding them."""

from vlm_inspector.media.decode import decode_frames, decode_image
from vlm_inspector.media.headers import measure
from vlm_inspector.media.locate import Locator

__all__ = ["Locator", "decode_frames", "decode_image", "measure"]

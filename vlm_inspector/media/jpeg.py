"""The header of a plain JPEG, several times quicker than Pillow reads it. EXIF and all else is left to Pillow."""

import struct

from PIL import Image

_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_FRAMES = (0xC0, 0xC1, 0xC2)
_HUFFMAN, _SCAN, _QUANTIZATION, _JFIF, _PROFILE, _COMMENT = 0xC4, 0xDA, 0xDB, 0xE0, 0xE2, 0xFE

_segment = struct.Struct(">BBH").unpack_from
_frame = struct.Struct(">BHHB").unpack_from


def jpeg_header(head: bytes) -> tuple[int, int, str] | None:
    """Width, height and mode, if `head` holds all of a plain header."""
    if not head.startswith(b"\xff\xd8"):
        return None
    position = 2
    bits = width = height = layers = 0
    try:
        while True:
            lead, marker, length = _segment(head, position)
            body, position = position + 4, position + 2 + length
            if lead != 0xFF or length < 2 or position > len(head):
                return None
            if marker == _SCAN:
                break
            if marker in _FRAMES and not bits:
                bits, height, width, layers = _frame(head, body)
                if length != 8 + 3 * layers:
                    return None
            elif not _is_plain(head, marker, body, length):
                return None
    except struct.error:
        return None
    if bits != 8 or not width or not height or layers not in _MODES:
        return None
    if Image.MAX_IMAGE_PIXELS and width * height > Image.MAX_IMAGE_PIXELS:
        return None
    return width, height, _MODES[layers]


def _is_plain(head: bytes, marker: int, body: int, length: int) -> bool:
    if marker == _QUANTIZATION:
        return length % 65 == 2 and max(head[body : body + length - 2 : 65], default=0) < 16
    if marker == _PROFILE:
        return length > 16 and head.startswith(b"ICC_PROFILE\0", body)
    return marker in (_HUFFMAN, _COMMENT) or (marker == _JFIF and length >= 16)

"""Proofs that Pillow will decode a file whose header it has read. They cost a part of decoding, and may only err
towards doubt.
"""

import re
import struct
import zlib
from functools import lru_cache

from PIL import Image

_FRAMES = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive, all with Huffman codes
_TABLES = (0xC4, 0xDB, 0xDD)  # Huffman, quantization, restart interval
_NOTES = (*range(0xE0, 0xF0), 0xFE)  # application data and comments
_SCAN, _END = 0xDA, b"\xff\xd9"
_LONGEST_SIDE = (65_500).to_bytes(2)  # libjpeg's
_ONE_BLOCK = struct.pack(">HH", 8, 8)
_next_marker = re.compile(rb"\xff[^\x00\xd0-\xd7]").search  # any but an escaped byte or a restart

_CHANNELS = {0: 1, 2: 3, 4: 2, 6: 4}  # by colour type; a palette is left to the decoder
_LAST_FILTER = 4


def is_proven_sound(data: bytes, image: Image.Image) -> bool:
    """`image` is `data`, opened."""
    if image.format in ("JPEG", "MPO"):
        return jpeg_is_sound(data, image.mode)
    try:
        return image.format == "PNG" and _png_is_sound(data)
    except (struct.error, zlib.error):
        return False


def jpeg_is_sound(data: bytes, mode: str) -> bool:
    """libjpeg only warns of damage inside a scan. It fails on a bad segment, or where the data ends too early.

    So a file is sound if it reaches its end marker, and its segments load as a picture of one block with empty scans.
    """
    segments, position = [data[:2]], 2
    while not data.startswith(_END, position):
        if position + 4 > len(data):
            return False
        lead, marker, length = struct.unpack_from(">BBH", data, position)
        start, position = position, position + 2 + length
        if lead != 0xFF or length < 2:
            return False
        if marker in _FRAMES:
            if max(data[start + 5 : start + 7], data[start + 7 : start + 9]) > _LONGEST_SIDE:
                return False
            segments += data[start : start + 5], _ONE_BLOCK, data[start + 9 : position]
        elif marker in _TABLES:
            segments.append(data[start:position])
        elif marker == _SCAN and (after := _next_marker(data, position)):
            segments.append(data[start:position])
            position = after.start()
        elif marker not in _NOTES:
            return False
    return _loads(b"".join([*segments, _END]), mode)


@lru_cache(maxsize=256)  # the pictures of one encoder share their tables
def _loads(jpeg: bytes, mode: str) -> bool:
    try:
        Image.frombytes(mode, (8, 8), jpeg, "jpeg", mode, "")
    except (OSError, ValueError):
        return False
    return True


def _png_is_sound(data: bytes) -> bool:
    """Whether it inflates to just the rows that its header promises, and nothing but the end comes after them.

    Checksums alone would not do: they also hold in a file that has lost a whole chunk.
    """
    first, width, height, bits, colour, _, _, is_interlaced = struct.unpack_from(">4sIIBBBBB", data, 12)
    if first != b"IHDR" or bits != 8 or colour not in _CHANNELS or is_interlaced:
        return False
    pixels, position = list[bytes](), 20 + int.from_bytes(data[8:12])
    while True:
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            break
        if kind == b"IDAT":
            pixels.append(data[position + 8 : position + 8 + length])
        elif pixels or kind in (b"IHDR", b"acTL", b"fcTL", b"fdAT"):
            return False
        position += 12 + length
    stride, inflater = 1 + width * _CHANNELS[colour], zlib.decompressobj()
    rows = inflater.decompress(b"".join(pixels), stride * height + 1)
    return inflater.eof and len(rows) == stride * height and max(rows[::stride]) <= _LAST_FILTER

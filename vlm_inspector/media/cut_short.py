"""Whether a video file ends before its container says that it does. No decoder is used.

A stream that states no length and is cut exactly between two of its parts cannot be told from a shorter one.
"""

import os
import struct
from collections.abc import Callable
from io import BytesIO
from typing import BinaryIO, TypeAlias

Read: TypeAlias = Callable[[int, int], bytes]  # from where, and how many

_TAIL = 1 << 17  # holds the last page of an Ogg file, or the last pack of an MPEG one
_MOST_PARTS = 1 << 22
_MP4_DATA = (b"moov", b"moof", b"mdat", b"mfra", b"sidx")
_SEGMENT = b"\x18\x53\x80\x67"
_TS_PACKET = 188


def is_cut_short(location: str | bytes) -> bool:
    with BytesIO(location) if isinstance(location, bytes) else open(location, "rb") as file:
        return _is_cut(file)


def _is_cut(file: BinaryIO) -> bool:
    size = file.seek(0, os.SEEK_END)

    def read(start: int, count: int) -> bytes:
        file.seek(max(0, min(start, size)))
        return file.read(count)

    head = read(0, 4)
    test = next((test for start, test in _TESTS.items() if head.startswith(start)), _mp4)
    try:
        return test(read, size)
    except (struct.error, IndexError):  # it ends within a part's header
        return True


def _mp4(read: Read, size: int) -> bool:
    at, seen, last = 0, set[bytes](), b""
    for _ in range(_MOST_PARTS):
        if size - at < 8:
            return last == b"moof" or not {b"moov", b"mdat"} <= seen or (at < size and b"moof" in seen)
        length, last = struct.unpack(">I4s", read(at, 8))
        if length == 1:
            (length,) = struct.unpack(">Q", read(at + 8, 8))
        seen.add(last)
        if length < 8:  # it runs to the end, as a recorder leaves it until it has finished
            break
        if (at := at + length) > size:  # some phones append data of their own, which is no box
            return last in _MP4_DATA or not {b"moov", b"mdat"} <= seen
    return b"moov" not in seen


def _matroska(read: Read, size: int) -> bool:
    """An element of unknown length, as a live stream has them, is entered instead of passed."""
    at = 0
    for _ in range(_MOST_PARTS):
        if at >= size:
            return at > size
        header = read(at, 12)
        name_width = 9 - header[0].bit_length()
        if name_width > 4 or (width := 9 - header[name_width].bit_length()) > 8:
            break  # padding
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(header[name_width : name_width + width]) & unknown
        at += name_width + width + (0 if length == unknown else length)
        if header.startswith(_SEGMENT) and length != unknown:
            return at > size
    return False


def _avi(read: Read, size: int) -> bool:
    """Likewise."""
    at = 0
    for _ in range(_MOST_PARTS):
        if at >= size:
            return at > size + 1  # the last chunk may lack its padding
        name, length = struct.unpack("<4sI", read(at, 8))
        if name in (b"RIFF", b"LIST") and length in (0, 0xFFFF_FFFF):
            at += 12
            continue
        at += 8 + length + length % 2
        if name == b"RIFF" and read(at, 4) != b"RIFF":
            return bool(at > size + 1)
    return False


def _gif(read: Read, size: int) -> bool:
    def palette(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    if read(size - 2, 2) == b"\0;":
        return False
    at = 13 + palette(read(10, 1)[0])
    while (block := read(at, 10))[0] in b"!,":
        at += 2 if block.startswith(b"!") else 11 + palette(block[9])
        while length := read(at, 1)[0]:
            at += 1 + length
        at += 1
    return False


def _flv(read: Read, size: int) -> bool:
    """Each tag is followed by its own length."""
    stated = read(0, 4096).partition(b"\0\x08filesize\0")[2]
    if stated and struct.unpack_from(">d", stated)[0] > size:
        return True
    length = int.from_bytes(read(size - 4, 4))
    return length > size or int.from_bytes(read(size - length - 3, 3)) + 11 != length


def _ogg(read: Read, size: int) -> bool:
    """The last page is whole, and is marked as the last."""
    page = read(size - _TAIL, _TAIL).rpartition(b"OggS\0")[2]
    flags, segments = page[0], page[21]
    return not flags & 4 or len(page) < 22 + segments + sum(page[22 : 22 + segments])


def _asf(read: Read, size: int) -> bool:
    (header,) = struct.unpack("<Q", read(16, 8))
    (data,) = struct.unpack("<Q", read(header + 16, 8))
    return bool(header + data > size)


def _mpeg_program(read: Read, size: int) -> bool:
    pack = read(size - _TAIL, _TAIL).rpartition(b"\0\0\1\xba")[2]
    at = 10 + (pack[9] & 7) if pack[0] >> 6 == 1 else 8  # the header of MPEG-2, or of MPEG-1
    while pack.startswith(b"\0\0\1", at) and pack[at + 3] > 0xBA:
        at += 6 + struct.unpack_from(">H", pack, at + 4)[0]
    return at > len(pack)


def _mpeg_transport(read: Read, size: int) -> bool:
    return read(_TS_PACKET, 1) == b"G" and size % _TS_PACKET != 0


_TESTS: dict[bytes, Callable[[Read, int], bool]] = {
    b"\x1aE\xdf\xa3": _matroska,
    b"RIFF": _avi,
    b"GIF8": _gif,
    b"FLV": _flv,
    b"OggS": _ogg,
    b"0&\xb2u": _asf,
    b"\0\0\1\xba": _mpeg_program,
    b"G@": _mpeg_transport,
}

"""Compressed files and zips, unpacked into a temporary folder."""

import bz2
import gzip
import lzma
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable
from typing import Any

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError

_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\0": lzma.open}
COMPRESSED = tuple(_OPENERS)  # how such files start


class Scratch:
    """A temporary folder that goes when nothing refers to it any more. A copy in another process does not own it."""

    def __init__(self, prefix: str = "vlm-inspector-") -> None:
        self.path = os.path.realpath(tempfile.mkdtemp(prefix=prefix))
        self.origin = ""  # the zip that was unpacked here, if any
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


def check_unpacked_size(name: str, unpacked: float, packed: int) -> None:
    if unpacked > limits.UNPACKED_BYTES:
        raise InspectorError(f"{name} unpacks to more than the limit of {limits.UNPACKED_BYTES >> 30} GB.")
    if unpacked > max(limits.UNPACKED_FREELY, packed * limits.UNPACKED_RATIO):
        raise InspectorError(f"{name} unpacks to more than the limit of {limits.UNPACKED_RATIO} times its size.")


def decompress(path: str, name: str, head: bytes, scratch: Scratch) -> str:
    opener = next(opener for start, opener in _OPENERS.items() if head.startswith(start))
    target, size = os.path.join(scratch.path, "unpacked"), os.path.getsize(path)
    try:
        with open(path, "rb") as packed, opener(packed) as source, open(target, "wb") as file:
            while block := source.read(1 << 20):
                file.write(block)
                if file.tell() > limits.UNPACKED_FREELY:  # it does not state its size, so project it
                    check_unpacked_size(name, file.tell() * size / packed.tell(), size)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InspectorError(f"{name} cannot be unpacked: {error}.") from error
    return target


def unpack_zip(path: str, name: str, scratch: Scratch) -> None:
    """`zipfile` keeps every member inside the folder, writes links as plain files, and stops at the stated size."""
    scratch.origin = path
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.filename.startswith("__MACOSX/")]
            if len(members) > limits.ZIP_MEMBERS:
                raise InspectorError(f"{name} has more than the limit of {limits.ZIP_MEMBERS:,} files.")
            check_unpacked_size(name, sum(member.file_size for member in members), os.path.getsize(path))
            for member in members:
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # these unpack unbounded
                    raise InspectorError(f"{name} uses an unusual compression. Zip it with the default, deflate.")
                member.filename = _name_of(member)
                archive.extract(member, scratch.path)
    except InspectorError:
        raise
    except (zipfile.BadZipFile, OSError, EOFError, RuntimeError, ValueError, zlib.error) as error:
        raise InspectorError(f"{name} cannot be unpacked: {getattr(error, 'strerror', None) or error}.") from error


def names_in_zip(path: str) -> list[str] | None:
    """None if it is damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, OSError, RuntimeError, ValueError):
        return None


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without saying so, and Windows may write backslashes."""
    name = member.filename.replace("\\", "/")
    try:
        return name if member.flag_bits & 0x800 else name.encode("cp437").decode()
    except UnicodeError:
        return name

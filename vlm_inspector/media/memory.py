"""What was learnt about each file, so that no later run or other process reads it again while it is unchanged.

It is kept in the user's cache folder. Whatever goes wrong with that costs only time.
"""

import atexit
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import msgspec
import PIL
from xxhash import xxh3_128_digest

from vlm_inspector import limits

Facts = TypeVar("Facts")
Entry = tuple[bytes, bytes]  # the stamp of the file as it was read, and what was found

_AT_HAND = 4096  # entries that stay in this process
_SAVED_AT_ONCE = 512
_WAIT_SECONDS = 1.0  # for another process's write
# A second change within one tick of a file system's clock would leave a file's times as they are.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_100_000_000
_pack = msgspec.msgpack.Encoder().encode


def remembered(location: str | bytes, question: str, kind: type[Facts], read: Callable[[str | bytes], Facts]) -> Facts:
    """`read(location)`. `question` names what is read, with any setting or version that decides the answer.

    What `read` raises is not remembered, since a disk's error or a lack of memory may pass.
    """
    stamp = _stamp(location)
    if stamp is None:
        return read(location)
    store = _store(os.getpid())
    key = question.encode() + b"\0" + (os.fsencode(location) if isinstance(location, str) else stamp)
    known_stamp, known = store.get(key)
    if known_stamp == stamp:
        with suppress(msgspec.DecodeError):
            return msgspec.msgpack.decode(known, type=kind)
    found = read(location)
    store.put(key, (stamp, _pack(found)))
    return found


def save_memory() -> None:
    """Lets other processes see what this one has learnt. A process that ends in order does so by itself."""
    _store(os.getpid()).save()


@cache
def build_of(module: str) -> int:
    """For a question: it changes when this decoder is installed anew, and is had without importing it."""
    spec = find_spec(module)
    return os.stat(spec.origin).st_mtime_ns if spec and spec.origin else 0


def _stamp(location: str | bytes) -> bytes | None:
    """Differs whenever the content or its reader does. None where that cannot be promised."""
    if isinstance(location, bytes):
        return xxh3_128_digest(location, _readers())
    now = time.time_ns()
    try:
        status = os.stat(location)
    except OSError:
        return None
    changed = status.st_ctime_ns  # unlike the time of modification, no program can set it back
    if not changed or os.name == "nt" or now - changed < (_TICK_NS if changed % 10**9 else _COARSE_TICK_NS):
        return None
    return xxh3_128_digest(b"%d %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns, changed), _readers())


@cache
def _readers() -> int:
    """A digest of Pillow's version and of the code that reads media."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return int.from_bytes(xxh3_128_digest(code + PIL.__version__.encode())[:8])


def _folder() -> Path:
    if chosen := os.environ.get("VLM_INSPECTOR_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "vlm-inspector")


class _Store:
    def __init__(self) -> None:
        self._at_hand: dict[bytes, Entry] = {}
        self._unsaved: list[tuple[bytes, bytes, bytes]] = []
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        with suppress(OSError, RuntimeError):  # a home that is read-only, or none
            folder = _folder()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path = folder / "media.sqlite"
            self._connect()

    def get(self, key: bytes) -> Entry:
        with self._lock:
            entry = self._at_hand.get(key)
            if not entry and self._database:
                try:
                    entry = self._database.execute("SELECT stamp, facts FROM files WHERE key = ?", (key,)).fetchone()
                except sqlite3.Error as error:
                    self._give_up(error)
            return entry or (b"", b"")

    def put(self, key: bytes, entry: Entry) -> None:
        with self._lock:
            if len(self._at_hand) >= _AT_HAND:
                self._at_hand.clear()
            self._at_hand[key] = entry
            self._unsaved.append((key, *entry))
            if len(self._unsaved) >= _SAVED_AT_ONCE:
                self.save()

    def save(self) -> None:
        with self._lock:
            entries, self._unsaved = self._unsaved, []
            if entries and self._database:
                try:
                    with self._database:
                        self._database.executemany("REPLACE INTO files VALUES (?, ?, ?)", entries)
                except sqlite3.Error as error:
                    self._give_up(error)

    def _connect(self) -> None:
        """Not in WAL mode, which is unsafe in a home that several machines share."""
        try:
            self._database = sqlite3.connect(self._path, _WAIT_SECONDS, check_same_thread=False)
            self._database.executescript(f"""
                PRAGMA synchronous = OFF;
                PRAGMA max_page_count = {limits.MEDIA_CACHE_BYTES // 4096};
                CREATE TABLE IF NOT EXISTS files (key BLOB PRIMARY KEY, stamp BLOB, facts BLOB) WITHOUT ROWID;
            """)
        except sqlite3.Error as error:
            self._give_up(error)

    def _give_up(self, error: sqlite3.Error) -> None:
        """This process goes on without the file. One that is full or damaged is removed, so the next starts afresh."""
        self._database = None
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with suppress(OSError):
                self._path.unlink()


@cache
def _store(pid: int) -> _Store:
    """A forked process must not use its parent's connection."""
    store = _Store()

    def save_own() -> None:
        if pid == os.getpid():
            store.save()

    atexit.register(save_own)
    return store

"""Which files of a folder hold rows, and which of those cannot be reached."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from vlm_inspector.media import Locator

READABLE = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".pq", ".arrow", ".feather", ".tar", ".tgz")
PACKED = (".gz", ".bz2", ".xz")
_UNREAD_KINDS = {
    "is compressed in a way that is not read. Unpack it first": ".zst .zstd .lz4 .br .7z .rar",
    "is a spreadsheet. Save it as CSV": ".xlsx .xlsm .xls .ods",
    "is a pickle, which could run code. Save its rows as JSONL or Parquet": ".pkl .pickle",
    "is in a format that is not read. Save its rows as JSONL or Parquet": (
        ".h5 .hdf5 .tfrecord .tfrecords .mds .avro .orc .lance .msgpack .db .sqlite .sqlite3 .mdb .lmdb"
    ),
}
_UNREAD = {suffix: why for why, suffixes in _UNREAD_KINDS.items() for suffix in suffixes.split()}
_DATA = (*READABLE, ".zip", *_UNREAD)
_is_piece = re.compile(r"\.(a[a-z]|part\w*|incomplete|crdownload)").fullmatch  # of `split`, or of a download
_is_bookkeeping = re.compile(
    r"~\$.*|random_states_\d+\.pkl|(trainer_log|logging)\.jsonl"
    r"|((.*_)?config|args|tokenizer|vocab|(trainer_)?state|dataset_(infos|dict)|.*\.index)\.json"
).fullmatch
_starts_as_rows = re.compile(rb'(\xef\xbb\xbf)?[\[\s]*+\{\s*"|PAR1').match
_numbered = re.compile(r"(.*-)(\d{5})-of-(\d{5})\b").match


def why_unread(path: str) -> str | None:
    """For a kind of data file that no container reads, as a clause."""
    return _UNREAD.get(_suffixes(path)[1])


def is_data_name(path: str) -> bool:
    inner, suffix = _suffixes(path)
    if suffix in _DATA:
        return not _is_bookkeeping(os.path.basename(path).lower())
    if suffix[1:].isdigit() or not suffix:
        return inner in _DATA or path.lower().endswith(PACKED)
    return inner in _DATA and bool(_is_piece(suffix))


def _may_hold_rows(path: str) -> bool:
    """By its name or, if that says nothing, by its first bytes."""
    if is_data_name(path):
        return True
    suffix = _suffixes(path)[1]
    if (suffix and not suffix[1:].isdigit()) or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return bool(_starts_as_rows(file.read(256)))
    except OSError:
        return True


def _suffixes(path: str) -> tuple[str, str]:
    """The last two, leaving out that of the compression."""
    stem, suffix = os.path.splitext(path.lower())
    if suffix in PACKED:
        stem, suffix = os.path.splitext(stem)
    return os.path.splitext(stem)[1], suffix


class Listing:
    """The data files at and under some paths. Links are followed, and no folder is entered twice."""

    def __init__(self, paths: Iterable[str], given: Locator, name: Callable[[str], str]) -> None:
        self.files: list[str] = []
        self.unread: list[str] = []  # a sentence for each thing that may hide rows
        self._given, self._name = given, name
        self._entered: set[str] = set()
        self._folders: deque[str] = deque()
        for path in paths:
            self._take(path)
        while self._folders:
            self._enter(self._folders.popleft())
        self.files = list(dict.fromkeys(self.files))

    def _take(self, path: str) -> None:
        if not (self._given.permits(path) and os.path.exists(path)):
            if is_data_name(path) or not _suffixes(path)[1]:
                reach = "is missing or cannot be opened" if self._given.allowed is None else "may not be opened"
                self.unread.append(f"{self._name(path)} leads to a file or folder that {reach}.")
        elif not os.path.isdir(path):
            if _may_hold_rows(path):
                self.files.append(path)
        elif not os.path.islink(path):
            self._folders.appendleft(path)  # before any link, so that its files keep their own names
        elif not _leads_back(path):
            self._folders.append(path)

    def _enter(self, folder: str) -> None:
        if (real := os.path.realpath(folder)) in self._entered:
            return
        self._entered.add(real)
        try:
            with os.scandir(folder) as found:
                entries = {entry.name: entry for entry in found if not entry.name.startswith(".")}
        except OSError as error:
            self.unread.append(f"The folder {self._name(folder)} cannot be opened: {error.strerror}.")
            return
        is_saved = "state.json" in entries and any(name.startswith("data-") for name in entries)
        for name, entry in sorted(entries.items()):
            if is_saved and name.startswith("cache-"):  # what later steps left beside `save_to_disk`'s files
                continue
            if not entry.is_file(follow_symlinks=False):
                self._take(entry.path)
            elif _may_hold_rows(entry.path):
                self.files.append(entry.path)
        self._miss_shards(folder, entries)

    def _miss_shards(self, folder: str, names: Iterable[str]) -> None:
        """Names such as train-00001-of-00003.parquet say how many there should be."""
        sets: defaultdict[tuple[str, int, str], set[int]] = defaultdict(set)
        for name in names:
            if (found := _numbered(name)) and _suffixes(name)[1] in READABLE:
                sets[found[1], int(found[3]), _suffixes(name)[1]].add(int(found[2]))
        for (start, total, suffix), numbers in sets.items():
            if len(numbers) < total:
                first = min(set(range(total in numbers, len(numbers) + 2)) - numbers)
                name = self._name(os.path.join(folder, f"{start}{first:05}-of-{total:05}{suffix}"))
                self.unread.append(f"{name} is missing: the folder has {len(numbers):,} of the {total:,} shards.")


def _leads_back(link: str) -> bool:
    """Whether it points at a folder that it lies in."""
    here = os.path.join(os.path.realpath(os.path.dirname(link)), "")
    return here.startswith(os.path.join(os.path.realpath(link), ""))

"""Which files this program wrote. A hidden file beside them holds each one's name and hash.

A name alone proves nothing, since anyone may put other content there. The record is only ever added to, so that runs
at the same time cannot lose each other's lines.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from xxhash import xxh3_128

RECORD_NAME = ".vlm-inspector-outputs"

Role = Literal["report", "clean", "removed"]

# How findings, reasons and reports start. These may come from the app or from stdout, with no record.
_starts_a_report = re.compile(
    rb'\{"row":(null|\d+,"file":.*,"line":\w+,"id":.*),("findings":\[\{)?"code":"[\w-]+","severity":'
    rb'|\{"schema":\d+,"(files":\[|recipe":")'
).match


class Written(Struct, frozen=True):
    name: str  # from the record's folder, as is `source`
    hash: str
    role: Role
    source: str | None = None  # the file whose rows it holds

    def line(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self)).encode() + b"\n"  # json keeps a name that is not UTF-8


def hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxh3_128).hexdigest()


def add_to_record(folder: Path, files: Iterable[Written]) -> None:
    known = {each for lines in _read(folder).values() for each in lines}
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
    with open(os.open(folder / RECORD_NAME, flags, 0o666), "ab") as record:
        record.write(b"".join(each.line() for each in files if each not in known))


class Records:
    """Reads each folder's record once."""

    def __init__(self) -> None:
        self._folders: dict[Path, list[tuple[Path, dict[str, list[Written]]]]] = {}

    def find(self, path: str | Path) -> Written | None:
        """What the file was written as, if it is still as it was written. Its `source` is a whole path."""
        file = Path(os.path.realpath(path))
        for folder, record in self._at_or_above(file.parent):
            if lines := record.get(file.relative_to(folder).as_posix()):
                with suppress(OSError):
                    now = hash_of(file) if file.is_file() else None
                    if found := next((each for each in reversed(lines) if each.hash == now), None):
                        source = found.source and os.path.realpath(folder / found.source)
                        return msgspec.structs.replace(found, source=source)
        return None

    def _at_or_above(self, folder: Path) -> list[tuple[Path, dict[str, list[Written]]]]:
        if folder not in self._folders:
            above = self._at_or_above(folder.parent) if folder != folder.parent else []
            record = _read(folder)
            self._folders[folder] = [(folder, record), *above] if record else above
        return self._folders[folder]


def earlier_outputs(paths: Sequence[str]) -> list[str]:
    """Those of a folder's files that are no data of its own: reports, removed rows, and clean copies of the others."""
    records = Records()
    written = {path: found for path in paths if (found := records.find(path))}
    present = set(map(os.path.realpath, paths)) if written else set()
    reports = [path for path in paths if (written[path].role == "report" if path in written else _is_report(path))]
    copies = [path for path, each in written.items() if each.role == "clean" and each.source in present]
    removed = [path for path, each in written.items() if each.role == "removed"]
    only_removed = len(reports) + len(removed) == len(paths)  # then they are what was asked for
    return reports + copies + ([] if only_removed else removed)


def _is_report(path: str) -> bool:
    if not (path.endswith((".json", ".jsonl")) and os.path.isfile(path)):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return bool(_starts_a_report(file.readline(2048)))
    return False


def _read(folder: Path) -> dict[str, list[Written]]:
    record: dict[str, list[Written]] = {}
    path = folder / RECORD_NAME
    if os.path.isfile(path) and not os.path.islink(path):
        with suppress(OSError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, RecursionError):
                    written = msgspec.convert(json.loads(line), Written)
                    if "\0" not in (written.source or ""):
                        record.setdefault(written.name, []).append(written)
    return record

"""Visitors' files. Each lies in a folder of its own with a random name, which only its owner is told.

Gradio's own upload route names a folder after the content, so two visitors with the same file would share one.
"""

import os
import secrets
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from vlm_inspector import limits
from vlm_inspector.formats.unpack import Scratch
from vlm_inspector.ui.gradio_adapter import safe_file_name, upload_folder

PREFIX = "vlm-inspector-uploads-"
SWEEP_SECONDS = 60
SPARE_BYTES = 1 << 30  # of the disk, which uploads leave free

_kept_hours: list[float] = []  # of each app in this process, which share Gradio's one folder


def folder() -> Path:
    return upload_folder().resolve()


def start(kept_hours: float) -> None:
    """Uploads now go to a folder that only this user can list, and that goes when the program ends."""
    _kept_hours.append(kept_hours)
    os.environ["GRADIO_TEMP_DIR"] = _swept_folder().path


def owner_of(path: str) -> Path | None:
    """The upload's folder that a path spells out. No link is followed: /proc has one to each file that is open."""
    spelled, root = Path(os.path.abspath(path)), folder()
    return root / spelled.relative_to(root).parts[0] if root in spelled.parents else None


def has_expired(path: str) -> bool:
    """Whether it was an upload, of this run of the app or an earlier one, and is gone."""
    return PREFIX in path and "\0" not in path and not (owner_of(path) and os.path.exists(os.path.abspath(path)))


def store(name: str, content: BinaryIO) -> str:
    own = folder() / secrets.token_hex(16)
    own.mkdir(parents=True)
    path = own / (safe_file_name(Path(name).name).strip(".") or "file")
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    return str(path)


async def receive(request: Request) -> Response:
    """Answers as Gradio's upload route does."""
    # A file is on the disk twice while it is stored.
    if shutil.disk_usage(folder()).free < 2 * int(request.headers.get("content-length", 0)) + SPARE_BYTES:
        return PlainTextResponse("The app's disk is too full for this file.", 507)
    async with request.form(max_files=limits.ROW_MEDIA, max_fields=0) as form:
        files = [file for file in form.getlist("files") if isinstance(file, UploadFile)]
        return JSONResponse([await run_in_threadpool(store, file.filename or "", file.file) for file in files])


def sweep(root: str, kept_hours: float, prefix: str = "") -> None:
    for path in Path(root).glob(f"{prefix}*"):
        with suppress(OSError):
            if time.time() - path.lstat().st_mtime > kept_hours * 3600:
                shutil.rmtree(path)


@cache
def _swept_folder() -> Scratch:
    scratch = Scratch(PREFIX)

    def keep_sweeping() -> None:
        while True:
            with suppress(OSError):
                os.utime(scratch.path)  # a folder that nobody touches is what a killed app left
            sweep(tempfile.gettempdir(), limits.KEPT_HOURS_LOCALLY, PREFIX)
            sweep(scratch.path, min(_kept_hours))
            time.sleep(SWEEP_SECONDS)

    threading.Thread(target=keep_sweeping, daemon=True).start()
    return scratch

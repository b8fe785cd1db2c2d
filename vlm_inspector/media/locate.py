"""From a source as a row spells it to a file or its bytes."""

import binascii
import os
from collections.abc import Sequence
from urllib.parse import unquote, unquote_to_bytes

from vlm_inspector.media.problems import MediaError, MediaMissing
from vlm_inspector.sample import MediaKind


class Locator:
    """Looks in each folder in turn: for the path itself, then under `images/` or `videos/`."""

    def __init__(self, folders: Sequence[str | os.PathLike[str]] = ()) -> None:
        self.folders = list(dict.fromkeys(os.path.abspath(folder) for folder in folders))

    def find(self, source: str, kind: MediaKind) -> str | bytes:
        if source.startswith("data:"):
            return _decode_data_url(source)
        if source.startswith("file://"):
            source = unquote(source.removeprefix("file://"))
        elif "://" in source:
            raise MediaMissing("is remote and was not downloaded")
        path = source.replace("\\", "/")
        for folder in self.folders or [os.getcwd()]:
            for candidate in (os.path.join(folder, path), os.path.join(folder, f"{kind}s", path)):
                if os.path.exists(candidate):
                    return candidate
        where = "" if os.path.isabs(path) else f" in {', '.join(self.folders)}"
        raise MediaMissing(f"was not found{where}")


def _decode_data_url(url: str) -> bytes:
    header, _, payload = url.partition(",")
    try:
        return binascii.a2b_base64(payload) if header.endswith(";base64") else unquote_to_bytes(payload)
    except ValueError as error:
        raise MediaError(f"is a data URL with bad base64 ({error})") from error

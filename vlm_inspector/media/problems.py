"""Why a file cannot be used."""

from vlm_inspector.errors import InspectorError


class MediaError(InspectorError):
    code = "media-corrupt"


class MediaMissing(MediaError):
    code = "media-missing"


class MediaNotChecked(MediaError):
    code = "not-checked"


class MediaHuge(MediaError):
    code = "huge-image"


def explain_unreadable(head: bytes, otherwise: str) -> str:
    """The cause that the first bytes of a file show, as a clause."""
    if not head:
        return "is empty"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the file itself (run `git lfs pull`)"
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "is a web page, perhaps from a failed download"
    return otherwise

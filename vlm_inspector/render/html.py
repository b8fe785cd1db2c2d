"""The viewer as self-contained HTML: for a notebook, or a file to send to someone."""

import uuid
from contextlib import suppress
from functools import cache
from typing import TypedDict

from vlm_inspector.errors import InspectorError
from vlm_inspector.geometry.regions import content_size
from vlm_inspector.json_text import json_bytes
from vlm_inspector.media.previews import preview_urls
from vlm_inspector.pipeline import Inspection
from vlm_inspector.render.batch import BatchPayload, batch_payload
from vlm_inspector.render.modules import STATIC, joined
from vlm_inspector.render.pairs import rows_with_media
from vlm_inspector.render.payload import DrawnMedia, RowPayload, row_payload
from vlm_inspector.sample import Media

NOTEBOOK_ROWS = 50
# How many pixels are embedded at the model's resolution. Past that, the switch enlarges the screen preview.
NOTEBOOK_PIXELS, FILE_PIXELS = 12_000_000, 100_000_000


class SavedRows(TypedDict):
    rows: list[RowPayload]
    numbers: list[int]  # of those rows, in their file
    total: int
    pictures: dict[str, str]
    batch: BatchPayload | None


@cache
def viewer_script() -> str:
    """A JavaScript expression whose value has the exports of the viewer and of its parts."""
    parts = ("dom", "sequence", "spelling", "pictures", "findings", "summary", "diff", "batch", "viewer")
    return joined(*(STATIC / f"{name}.js" for name in parts))


@cache
def viewer_style() -> str:
    return "\n".join(
        (STATIC / name).read_text(encoding="utf-8") for name in ("theme.css", "viewer.css", "diff.css", "batch.css")
    )


def notebook_html(inspection: Inspection) -> str:
    """A fragment with the first rows."""
    return _fragment(inspection, min(len(inspection.rows), NOTEBOOK_ROWS), NOTEBOOK_PIXELS)


def standalone_html(inspection: Inspection) -> str:
    """A whole page with every row. It needs no other file and no network."""
    return page("VLM Inspector", _fragment(inspection, len(inspection.rows), FILE_PIXELS))


def page(title: str, body: str) -> str:
    """A document that follows the system's theme. Both arguments are markup, so neither may hold users' text."""
    return (
        '<!doctype html><html lang="en" class="vi vi-document"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title></head>'
        f"<body><main>{body}</main></body></html>"
    )


def script_literal(value: object) -> str:
    """JSON that is safe inside a script element."""
    return json_bytes(value).decode().replace("<", "\\u003c")


def _fragment(inspection: Inspection, count: int, pixels: int) -> str:
    rows = [row_payload(inspection, number) for number in range(count)]
    gallery = _Gallery(pixels)
    for row, payload in zip(inspection.rows, rows, strict=False):
        files = [media for side in rows_with_media(row) for media in side.sample.media]
        for media, described in zip(files, payload["media"], strict=True):
            gallery.add(media, described)
    report: SavedRows = {
        "rows": rows,
        "numbers": [row.sample.origin.index if row.sample.origin else 0 for row in inspection.rows[:count]],
        "total": len(inspection.rows),
        "pictures": gallery.urls,
        "batch": batch_payload(inspection) if inspection.collated else None,
    }
    name = f"vi-{uuid.uuid4().hex}"
    return (
        f'<style>{viewer_style()}</style><div id="{name}" class="vi vi-report">This view needs JavaScript.</div>'
        f'<script>{viewer_script()}.drawReport(document.getElementById("{name}"), {script_literal(report)})</script>'
    )


class _Gallery:
    """Data URLs under the keys that `pictureKey` in pictures.js makes."""

    def __init__(self, pixels: int) -> None:
        self.urls: dict[str, str] = {}
        self._pixels_left = pixels

    def add(self, media: Media, described: DrawnMedia) -> None:
        frames = described["frames"] or [0]
        self._embed(media, described, frames, None)
        for grid in described["grids"]:
            width, height = content_size(grid)
            if len(frames) * width * height <= self._pixels_left:
                self._pixels_left -= len(frames) * width * height
                self._embed(media, described, frames, (width, height))

    def _embed(self, media: Media, described: DrawnMedia, frames: list[int], size: tuple[int, int] | None) -> None:
        key, ending = described["key"], f"{size[0]}x{size[1]}" if size else "screen"
        if wanted := [frame for frame in frames if f"{key}/{frame}/{ending}" not in self.urls]:
            with suppress(InspectorError):  # the viewer says that it has no picture
                for frame, url in zip(wanted, preview_urls(media, wanted, size, described["look"]), strict=False):
                    self.urls[f"{key}/{frame}/{ending}"] = url

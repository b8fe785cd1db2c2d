"""The pixels of an Encoding's views, cut in threads. They equal one bicubic Pillow resize for each grid."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vlm_inspector.encoding import Grid, Visual
from vlm_inspector.inference.engine import Request
from vlm_inspector.inference.pictures import Recent, decoded, fingerprint, painted
from vlm_inspector.inference.results import Blank
from vlm_inspector.sample import Media

Views = NDArray[np.uint8]  # [views, height, width, 3]

KEPT_VIEWS = 256  # 150 MB
THREADS = min(16, os.cpu_count() or 1)


class Cutter:
    def __init__(self) -> None:
        self._process = 0

    def _threads(self) -> None:
        if self._process != os.getpid():  # threads do not survive ZeroGPU's fork
            self._files, self._strips = ThreadPoolExecutor(4), ThreadPoolExecutor(THREADS)
            self._recent: Recent[Future[Views]] = Recent(KEPT_VIEWS)
            self._process = os.getpid()

    def start(self, request: Request, visual: Visual) -> "Future[Views]":
        self._threads()
        media, blanks = request.media[visual.media], request.blanks_of(visual)
        return self._recent.get(
            fingerprint(request, visual), visual.views, lambda: self._files.submit(self._views, media, visual, blanks)
        )

    def views(self, request: Request, visual: Visual) -> Views:
        started = self.start(request, visual)
        if started.exception():
            self._recent.forget(fingerprint(request, visual))
        return started.result()

    def clear(self) -> None:
        self._threads()
        self._recent.clear()

    def _views(self, media: Media, visual: Visual, blanks: Sequence[Blank]) -> Views:
        views = []
        for frame, picture in enumerate(decoded(media, visual.frames)):
            picture = painted(picture, [blank for blank in blanks if blank.frame in (None, frame)])
            views += cut(picture, visual.grids, self._strips)
        return np.stack(views)


def cut(picture: Image.Image, grids: Sequence[Grid], pool: ThreadPoolExecutor) -> list[Views]:
    """Pillow resizes across and then down, so rows can be shared among threads in one pass and columns in the next."""
    edges = sorted({picture.height * part // THREADS for part in range(THREADS + 1)})
    in_strips = [grid for grid in grids if _goes_across_first(picture.size, grid.size)]
    whole = {grid: pool.submit(picture.resize, grid.size) for grid in grids if grid not in in_strips}

    def across(rows: tuple[int, int]) -> dict[Grid, Image.Image]:
        strip = picture.crop((0, rows[0], picture.width, rows[1]))
        return {grid: strip.resize((grid.size[0], strip.height)) for grid in in_strips}

    def down(grid: Grid, column: int) -> Views:
        left, width, height = column * grid.view_width, grid.view_width, grid.size[1]
        if grid in whole:
            return np.asarray(whole[grid].result().crop((left, 0, left + width, height)))
        joined = Image.new("RGB", (width, picture.height), None)
        for top, strip in zip(edges, strips, strict=False):
            joined.paste(strip[grid], (-left, top))
        return np.asarray(joined.resize((width, height)))

    strips = list(pool.map(across, pairwise(edges))) if in_strips else []
    columns = [[pool.submit(down, grid, column) for column in range(grid.columns)] for grid in grids]
    return [
        column.result()[row * grid.view_height : (row + 1) * grid.view_height]
        for grid, started in zip(grids, columns, strict=True)
        for row in range(grid.rows)
        for column in started
    ]


def _goes_across_first(source: tuple[int, int], target: tuple[int, int]) -> bool:
    """Pillow goes down first where that saves much more; those sizes are left to one call."""
    narrower, shorter = source[0] - target[0], source[1] - target[1]
    return shorter <= max(0, 2 * narrower) and source[1] <= 100 * source[0]

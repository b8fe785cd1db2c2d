"""The numbers behind the report's plots. Their size does not depend on the dataset's."""

import numpy as np

from vlm_inspector.auditing.payload import Histogram, SizeCell
from vlm_inspector.auditing.table import Numbers

BINS = 48
CELLS_AN_OCTAVE = 4


def histogram(values: Numbers, reach: int = 0) -> Histogram | None:
    """Bins of `step` values each, from 0. `beyond` counts the few outliers that would squeeze the rest together."""
    if not len(values):
        return None
    median, high = np.percentile(values, [50, 99], method="inverted_cdf")
    largest = int(values.max())
    bulk = min(largest, 3 * max(1, int(high)))
    top = max(bulk, reach if reach <= 4 * bulk else 0)
    step = top // BINS + 1
    bins = top // step + 1
    counts = np.bincount(np.minimum(values // step, bins), minlength=bins + 1).tolist()
    return {
        "step": step,
        "counts": counts[:bins],
        "beyond": counts[bins],
        "least": int(values.min()),
        "median": int(median),
        "p99": int(high),
        "most": largest,
    }


def size_cells(sizes: Numbers) -> list[SizeCell]:
    """Images of about one size, with their mean width and height."""
    if not len(sizes):
        return []
    across, down = np.rint(np.log2(np.maximum(sizes, 1)) * CELLS_AN_OCTAVE).astype(np.int64).T
    cells = across * (int(down.max()) + 1) + down
    counts = np.bincount(cells)
    widths, heights = np.bincount(cells, sizes[:, 0]), np.bincount(cells, sizes[:, 1])
    return [
        {"width": round(widths[cell] / count), "height": round(heights[cell] / count), "images": count}
        for cell, count in enumerate(counts.tolist())
        if count
    ]

"""Visual tokens against image size and against video length, for each column of a comparison."""

from __future__ import annotations

from itertools import cycle
from math import nan
from typing import TYPE_CHECKING

from vlm_inspector.comparing import Column, Comparison
from vlm_inspector.comparing.curves import RANGES, extent, readable, scaled, usual_sample, visual_tokens
from vlm_inspector.errors import require
from vlm_inspector.render.fonts import set_fonts
from vlm_inspector.render.text import wrapped
from vlm_inspector.sample import MediaKind

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, and a dash for each as the second cue. The grey reads on light and on dark.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#8E8E96")
DASHES = ("-", "--", "-.", ":")
INK = "#77777F"


def draw_curves(comparison: Comparison, stacked: bool = False, ink: str = INK) -> Figure:
    require("matplotlib", "A plot")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.6, 7.6) if stacked else (12, 4.2), layout="constrained")
    images, videos = (figure.add_subplot(*((2, 1) if stacked else (1, 2)), at) for at in (1, 2))
    _draw(images, comparison, "image", "Long side, pixels", ink)
    _draw(videos, comparison, "video", "Length, seconds", ink)
    lines = [line for line in images.lines if line.get_gid() == "curve"]
    labels = [_label(column, 26 if stacked else 40) for column in comparison.columns]
    columns = 2 if stacked else 5
    legend = figure.legend(lines, labels, loc="outside lower center", ncols=columns, frameon=False, labelcolor=ink)
    for text in legend.get_texts():
        text.set(parse_math=False, fontsize=9)
    set_fonts(figure)
    return figure


def _label(column: Column, width: int) -> str:
    lines = wrapped(column.label, width, most=4)
    if rejection := column.row.rejection:
        lines.append("(not checked)" if rejection.is_unchecked else "(rejects this sample)")
    elif column.recipe.is_live:
        lines.append("(this sample only)")
    return "\n".join(lines)


def _draw(axes: Axes, comparison: Comparison, kind: MediaKind, across: str, ink: str) -> None:
    # A column's own sample has its videos as that trainer's decoder measured them.
    measured = [column.row.sample for column in comparison.columns if readable(column.row.sample, kind)]
    sample = measured[0] if measured else usual_sample(kind)
    own = readable(sample, kind) if measured else []
    at = extent(sample, kind)
    for column, colour, dash in zip(comparison.columns, cycle(COLOURS), cycle(DASHES)):
        seen = column.row.sample if readable(column.row.sample, kind) else sample
        samples = scaled(seen, kind)
        counts = [visual_tokens(column.recipe, each) or nan for each in samples.values()]
        axes.plot(list(samples), counts, dash, color=colour, linewidth=1.6, gid="curve")
        if own and column.encoding and column.encoding.visual_count:
            axes.plot(extent(seen, kind), column.encoding.visual_count, "o", color=colour, markersize=6, gid="dot")
    if own:
        axes.axvline(at, color=ink, linewidth=0.8)
        axes.text(at, 0.02, " this sample", transform=axes.get_xaxis_transform(), color=ink, fontsize=9)
    files = kind if len(own) == 1 else f"{len(own):,} {kind}s"
    subject = f"this sample, with its {files} scaled" if own else sample.media[0].name
    axes.set_title(f"Visual tokens for {subject}", loc="left", fontsize=10, color=ink)
    axes.set_xlabel(across + ", of the largest" * (len(own) > 1), color=ink, fontsize=9)
    low, high = RANGES[kind]
    axes.set(xscale="log", xlim=(min(at, low), max(at, high)), facecolor="none")
    axes.set_ylim(*_range(axes))
    axes.set_yscale("log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.minorticks_off()
    axes.tick_params(colors=ink, labelsize=9)
    axes.grid(color=ink, alpha=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(ink)


def _range(axes: Axes) -> tuple[float, float]:
    """Whole decades, so that a flat line or none still gets a scale."""
    low, high = axes.dataLim.intervaly
    if not 0 < low <= high:
        return 10, 10_000
    return 10 ** (len(str(int(low))) - 1) * 0.9, 10 ** len(str(int(high)))

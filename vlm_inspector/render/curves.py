"""Visual tokens against image size and against video length, for each column of a comparison."""

from __future__ import annotations

from itertools import cycle
from math import nan
from typing import TYPE_CHECKING

from vlm_inspector.comparing import Comparison
from vlm_inspector.comparing.curves import USUAL, extent, scaled, subject, visual_tokens
from vlm_inspector.errors import require
from vlm_inspector.render.text import printable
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
    labels = [printable(column.label)[:60] for column in comparison.columns]
    columns = 2 if stacked else 5
    legend = figure.legend(lines, labels, loc="outside lower center", ncols=columns, frameon=False, labelcolor=ink)
    for text in legend.get_texts():
        text.set(parse_math=False, fontsize=9)
    return figure


def _draw(axes: Axes, comparison: Comparison, kind: MediaKind, across: str, ink: str) -> None:
    own = subject(comparison.sample, kind)
    media = own or USUAL[kind]
    files = list(scaled(media))
    for column, colour, dash in zip(comparison.columns, cycle(COLOURS), cycle(DASHES)):
        counts = [visual_tokens(column.recipe, file) or nan for file in files]
        axes.plot([extent(file) for file in files], counts, dash, color=colour, linewidth=1.6, gid="curve")
        if own:
            axes.plot(extent(own), visual_tokens(column.recipe, own) or nan, "o", color=colour, markersize=6)
    if own:
        axes.axvline(extent(own), color=ink, linewidth=0.8)
        axes.text(extent(own), 0.02, " this sample", transform=axes.get_xaxis_transform(), color=ink, fontsize=9)
    shape = f"{kind}s of this one's shape" if own else media.name
    axes.set_title(f"Visual tokens for {shape}", loc="left", fontsize=10, color=ink)
    axes.set_xlabel(across, color=ink, fontsize=9)
    axes.set(xscale="log", xlim=(extent(files[0]), extent(files[-1])), facecolor="none")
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

"""One row as a matplotlib figure: its slicing grids, its token mask to scale, and its counts."""

from __future__ import annotations

import textwrap
from itertools import groupby, islice
from os import PathLike
from typing import IO, TYPE_CHECKING, Any

from vlm_inspector.encoding import Encoding, Grid, Stretch, Visual, outside, overlap, total
from vlm_inspector.errors import InspectorError, require
from vlm_inspector.geometry.regions import view_box
from vlm_inspector.media.previews import previews
from vlm_inspector.pipeline import Inspection, Row
from vlm_inspector.recipes.base import Traits
from vlm_inspector.render.payload import look_of, media_payload
from vlm_inspector.render.text import printable
from vlm_inspector.render.words import count_words, grid_words, headline
from vlm_inspector.sample import Media

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from PIL import Image

# As in static/theme.css.
TRAINED, VISUAL, IGNORED, FAULT, TEXT = "#0072B2", "#E69F00", "#D4D4D8", "#8A1538", "#18181B"
WIDTH, PANELS_ACROSS, MOST_PANELS, MOST_LINES = 12, 4, 16, 16
NUMBER_STYLE: dict[str, Any] = {"va": "top", "color": "w", "size": 8, "bbox": {"fc": "black", "ec": "none", "pad": 2}}

Panel = tuple[str, "Image.Image | None", Grid, int]  # a title, the picture, its grid, and its first view's number


def save_figure(
    inspection: Inspection, path: str | PathLike[str] | IO[bytes], row: int = 0, file_format: str | None = None
) -> None:
    """The format is `file_format`, or else the path's suffix: png, svg, pdf..."""
    figure = draw_figure(inspection, row)
    try:
        figure.savefig(path, format=file_format, dpi=130)
    except (OSError, ValueError) as error:
        raise InspectorError(f"The figure cannot be saved: {error}") from error


def draw_figure(inspection: Inspection, row: int = 0) -> Figure:
    require("matplotlib", "A figure")
    from matplotlib.figure import Figure

    if not 0 <= row < len(inspection.rows):
        raise InspectorError(f"There is no row {row} to draw: there are {len(inspection.rows)}, counted from 0.")
    recipe, shown = inspection.recipe, inspection.rows[row]
    panels, lines = _panels(shown, recipe), _lines(shown, recipe)
    bands = [panels[at : at + PANELS_ACROSS] for at in range(0, len(panels), PANELS_ACROSS)]
    heights = [4.2 if len(bands) == 1 else 2.8] * len(bands) + [1.2, 0.2 * len(lines) + 0.1]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.9), layout="constrained")
    counts = textwrap.fill(printable(headline(shown, recipe.length_limit)), 120, max_lines=2)
    title = f"{recipe.model} · {recipe.trainer}\n{counts}"
    figure.suptitle(title, x=0.01, ha="left", color=TEXT, parse_math=False)
    layout = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    for number, band in enumerate(bands):
        widths = [grid.size[0] ** 0.7 for _, _, grid, _ in band]
        # An empty last column keeps a few panels together, and no taller than their band.
        inches = min(
            heights[number] * grid.size[0] / grid.size[1] / width
            for (_, _, grid, _), width in zip(band, widths, strict=True)
        )
        widths.append(max(1e-3, WIDTH / inches - sum(widths)))
        cells = layout[number].subgridspec(1, len(widths), width_ratios=widths)
        for at, panel in enumerate(band):
            _draw_panel(figure.add_subplot(cells[at]), *panel)
    if shown.encoding and shown.encoding.full_length:
        _draw_mask(figure.add_subplot(layout[-2]), shown, shown.encoding)
    notes = figure.add_subplot(layout[-1])
    notes.set_axis_off()
    notes.text(0, 1, "\n".join(lines), va="top", fontsize=9, linespacing=1.5, color=TEXT, parse_math=False)
    return figure


def _lines(row: Row, recipe: Traits) -> list[str]:
    lines = [f"{media['name']}: {count_words(media)}" for media in media_payload(row)]
    if row.encoding and row.encoding.scored:
        targets = row.encoding.full_targets()
        taught = [recipe.vocabulary.decode(targets[start:stop][:200]) for start, stop in row.encoding.scored[:20]]
        lines.append("Trained on: " + " … ".join(taught).replace("\n", "↵"))
    lines += [f"{found.severity} {found.code}: {found.message}" for found in row.findings if not found.caused_by]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"and {len(lines) - MOST_LINES:,} more"]
    visuals = row.encoding.visuals if row.encoding else []
    if (count := sum(visual.pictures * len(visual.grids) for visual in visuals)) > MOST_PANELS:
        lines.append(f"The first {MOST_PANELS} of {count:,} grids are drawn.")
    return [wrapped for line in lines for wrapped in textwrap.wrap(printable(line), 165, max_lines=3)]


def _panels(row: Row, recipe: Traits) -> list[Panel]:
    visuals = row.encoding.visuals if row.encoding else []
    panels: list[Panel] = []
    for visual in visuals:
        if visual.grids and len(panels) < MOST_PANELS:
            panels += _panels_of(row.sample.media[visual.media], visual, recipe)
    return panels[:MOST_PANELS]


def _panels_of(media: Media, visual: Visual, recipe: Traits) -> list[Panel]:
    frames = list(islice(visual.frames or [0], MOST_PANELS))
    try:
        pictures: list[Image.Image | None] = list(previews(media, frames, look=look_of(media, recipe)))
    except InspectorError:  # the grid is still worth drawing
        pictures = [None] * len(frames)
    panels: list[Panel] = []
    for frame, picture in zip(frames, pictures, strict=True):
        name = printable(media.name)[-28:] if visual.kind == "image" else f"frame {frame}, {frame / media.fps:.2f} s"
        first = 1
        for grid in visual.grids:
            panels.append((f"{name}\n{textwrap.fill(grid_words(grid), 24)}", picture, grid, first))
            first += grid.views
    return panels


def _draw_panel(axes: Axes, title: str, picture: Image.Image | None, grid: Grid, first: int) -> None:
    from matplotlib.patches import Rectangle
    from matplotlib.patheffects import withStroke

    axes.add_patch(Rectangle((0, 0), 1, 1, facecolor="black", edgecolor="#555", hatch="//", linewidth=0, zorder=-1))
    if picture:
        left, top, right, bottom = grid.content
        axes.imshow(picture, extent=(left, right, bottom, top))
    outlined = [withStroke(linewidth=2.5, foreground="black")]
    for view in range(grid.views):
        left, top, right, bottom = view_box(grid, view)
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, ec="w", path_effects=outlined))
        axes.annotate(str(first + view), (left, top), (3, -3), textcoords="offset points", **NUMBER_STYLE)
    axes.set(xlim=(0, 1), ylim=(1, 0), aspect=grid.size[1] / grid.size[0], anchor="NW")
    axes.set_title(title, loc="left", fontsize=9, color=TEXT, parse_math=False)
    axes.set_axis_off()


def _draw_mask(axes: Axes, row: Row, encoding: Encoding) -> None:
    """Each state has a lane of its own, so the figure reads in greyscale."""
    length = encoding.full_length
    lanes: list[tuple[str, str, list[Stretch]]] = [
        ("trained", TRAINED, encoding.scored),
        ("visual", VISUAL, overlap([(run.start, run.stop) for run in encoding.runs], encoding.kept)),
    ]
    if encoding.is_cut:
        lanes.append(("cut", FAULT, outside(encoding.kept, length)))
    for lane, (_, colour, stretches) in enumerate(lanes):
        bars = [(start, stop - start) for start, stop in stretches]
        axes.broken_barh([(0, length)], (lane - 0.35, 0.7), color=IGNORED, alpha=0.4, linewidth=0)
        axes.broken_barh(bars, (lane - 0.35, 0.7), color=colour, linewidth=0.6)
    for turn, spans in groupby(encoding.spans, lambda span: span.turn):
        edges = [edge for span in spans for edge in (span.start, span.stop)]
        axes.axvline(edges[0], color=TEXT, linewidth=0.4, ymin=0.94)
        if turn >= 0 and edges[-1] - edges[0] > length / 14:
            role = printable(row.sample.turns[turn].role)[:12]
            axes.text(edges[0], -0.65, f" {role}", fontsize=8, color=TEXT, parse_math=False)
    axes.set_yticks(range(len(lanes)), [f"{name} {total(stretches):,}" for name, _, stretches in lanes])
    axes.set(xlim=(0, length), ylim=(len(lanes) - 0.5, -0.6), xlabel="position")
    axes.tick_params(labelsize=9, left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)

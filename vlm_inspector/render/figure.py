"""One row as a matplotlib figure: its slicing grids, its token mask to scale, and its counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from os import PathLike
from typing import IO, TYPE_CHECKING, Any

from rich.cells import cell_len

from vlm_inspector.encoding import Encoding, Grid, Stretch, outside, overlap, total
from vlm_inspector.errors import InspectorError, require
from vlm_inspector.geometry.regions import view_box
from vlm_inspector.media.previews import Look, previews
from vlm_inspector.pipeline import Inspection, Row
from vlm_inspector.recipes.base import Recipe, Traits
from vlm_inspector.recipes.options import changed_options
from vlm_inspector.render.fonts import set_fonts
from vlm_inspector.render.marks import draw_marks
from vlm_inspector.render.payload import limit_of, look_of, media_payload
from vlm_inspector.render.text import printable, wrapped
from vlm_inspector.render.words import count_words, grid_words, headline
from vlm_inspector.sample import Media

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from PIL import Image

# As in static/theme.css.
TRAINED, VISUAL, IGNORED, FAULT, TEXT = "#0072B2", "#E69F00", "#D4D4D8", "#8A1538", "#18181B"
WIDTH, PANELS_ACROSS, MOST_PANELS, MOST_LINES = 12, 4, 16, 16
AS_STORED = "as stored"
NUMBER_STYLE: dict[str, Any] = {"va": "top", "color": "w", "size": 8, "bbox": {"fc": "black", "ec": "none", "pad": 2}}

# A title, the picture, its grid, its first view's number, and its file.
Panel = tuple[str, "Image.Image | None", Grid, int, Media]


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
    encoding, title = shown.encoding, _title(shown, recipe)
    mask_height = 1.2 if encoding and encoding.full_length else 0.01
    heights = [4.2 if len(bands) == 1 else 2.8] * len(bands) + [mask_height, 0.2 * len(lines) + 0.1]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.25 * len(title) + 0.4), layout="constrained")
    figure.suptitle("\n".join(title), x=0.01, ha="left", color=TEXT, linespacing=1.4, parse_math=False)
    layout = figure.add_gridspec(len(heights), 1, height_ratios=heights)
    for number, band in enumerate(bands):
        widths = [grid.size[0] ** 0.7 for _, _, grid, _, _ in band]
        # An empty last column keeps a few panels together, and no taller than their band.
        inches = min(
            heights[number] * grid.size[0] / grid.size[1] / width
            for (_, _, grid, _, _), width in zip(band, widths, strict=True)
        )
        widths.append(max(1e-3, WIDTH / inches - sum(widths)))
        cells = layout[number].subgridspec(1, len(widths), width_ratios=widths)
        for at, (name, picture, grid, first, media) in enumerate(band):
            axes = figure.add_subplot(cells[at])
            _draw_panel(axes, name, picture, grid, first)
            if shown.grounding:
                draw_marks(axes, shown.grounding, media, grid)
    if encoding and encoding.full_length:
        _draw_mask(figure.add_subplot(layout[-2]), shown, encoding)
    notes = figure.add_subplot(layout[-1])
    notes.set_axis_off()
    notes.text(0, 1, "\n".join(lines), va="top", fontsize=9, linespacing=1.5, color=TEXT, parse_math=False)
    set_fonts(figure)
    return figure


def _title(row: Row, recipe: Traits) -> list[str]:
    title = f"{recipe.model_title} · {recipe.trainer}"
    if isinstance(recipe, Recipe):  # someone's own batch has no options
        title += f" · {recipe.name} with {', '.join(changed_options(recipe.options)) or 'its default options'}"
    return wrapped(title, 115, most=12) + wrapped(headline(row, limit_of(recipe, row.sample)), 115, most=2)


def _lines(row: Row, recipe: Traits) -> list[str]:
    lines = [f"{media['name']}: {count_words(media)}" for media in media_payload(row) if row.encoding]
    if row.encoding and row.encoding.scored:
        targets = row.encoding.full_targets()
        taught = [recipe.vocabulary.decode(targets[start:stop][:200]) for start, stop in row.encoding.scored[:20]]
        lines.append(
            ("The chosen side, drawn above, is trained on: " if row.encoding.rejected else "Trained on: ")
            + " … ".join(taught).replace("\n", "↵")
        )
    lines += [f"{found.severity} {found.code}: {found.message}" for found in row.findings if not found.caused_by]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"and {len(lines) - MOST_LINES:,} more"]
    if (count := sum(len(frames) * len(grids) for _, frames, grids in _pictures(row))) > MOST_PANELS:
        lines.append(f"The first {MOST_PANELS} of {count:,} grids are drawn.")
    return [part for line in lines for part in wrapped(line, 160, most=3)]


def _pictures(row: Row) -> Iterator[tuple[Media, Sequence[int], Sequence[Grid]]]:
    """Each file with its frames and grids. One that the trainer does not cut, as in a rejected row, is shown whole."""
    visuals = {visual.media: visual for visual in row.encoding.visuals} if row.encoding else {}
    for index, media in enumerate(row.sample.media):
        if (visual := visuals.get(index)) and visual.grids:
            yield media, visual.frames or [0], visual.grids
        elif media.width and media.height and not media.problem:
            yield media, [0], [Grid(AS_STORED, media.width, media.height)]


def _panels(row: Row, recipe: Traits) -> list[Panel]:
    panels: list[Panel] = []
    for media, frames, grids in _pictures(row):
        if len(panels) < MOST_PANELS:
            look = Look(decoder=media.decoder) if grids[0].name == AS_STORED else look_of(media, recipe)
            panels += _panels_of(media, list(frames[:MOST_PANELS]), grids, look)
    return panels[:MOST_PANELS]


def _panels_of(media: Media, frames: list[int], grids: Sequence[Grid], look: Look) -> list[Panel]:
    try:
        pictures: list[Image.Image | None] = list(previews(media, frames, look=look))
    except InspectorError:  # the grid is still worth drawing
        pictures = [None] * len(frames)
    panels: list[Panel] = []
    for frame, picture in zip(frames, pictures, strict=True):
        name = _short_name(media) if media.kind == "image" else f"frame {frame}, {frame / media.fps:.2f} s"
        first = 1
        for grid in grids:
            panels.append(("\n".join([name, *wrapped(grid_words(grid), 24, most=3)]), picture, grid, first, media))
            first += grid.views
    return panels


def _short_name(media: Media) -> str:
    """Its end, which tells files apart."""
    name = printable(media.name[-28:])
    while cell_len(name) > 28:
        name = name[1:]
    return name


def _draw_panel(axes: Axes, title: str, picture: Image.Image | None, grid: Grid, first: int) -> None:
    from matplotlib.patches import Rectangle
    from matplotlib.patheffects import withStroke

    axes.add_patch(Rectangle((0, 0), 1, 1, facecolor="black", edgecolor="#555", hatch="//", linewidth=0, zorder=-1))
    if picture:
        left, top, right, bottom = grid.content
        axes.imshow(picture, extent=(left, right, bottom, top))
    outlined = [withStroke(linewidth=2.5, foreground="black")]
    views = 0 if grid.name == AS_STORED else grid.views
    for view in range(views):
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

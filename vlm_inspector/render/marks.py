"""A row's boxes and points, as the viewer and the figure draw them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypedDict

from vlm_inspector.encoding import Grid, Stretch
from vlm_inspector.grounding.frames import FRAME_NAMES, BoxFrame
from vlm_inspector.grounding.placing import Grounding
from vlm_inspector.render.text import printable
from vlm_inspector.sample import Media, Shape
from vlm_inspector.vocab import Vocabulary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DRAWN = 300
COLOUR = "#FF5FD2"  # as in static/viewer.css


class MarkPayload(TypedDict):
    media: int
    turn: int
    shape: Shape
    label: str
    numbers: list[float]
    endsDrag: bool
    tokens: Stretch | None
    places: list[list[float] | None]  # for each of `frames`, x and y in turn as shares of the picture


class MarksPayload(TypedDict):
    frames: list[str]
    wanted: int | None  # the model's, if it is known
    marks: list[MarkPayload]
    total: int


def marks_payload(grounding: Grounding | None, vocabulary: Vocabulary) -> MarksPayload | None:
    if not (grounding and grounding.placed):
        return None
    frames: list[BoxFrame] = list(FRAME_NAMES)
    marks: list[MarkPayload] = [
        {
            "media": each.media,
            "turn": each.mark.turn,
            "shape": each.mark.shape,
            "label": each.mark.label,
            "numbers": list(each.mark.numbers),
            "endsDrag": each.mark.ends_drag,
            "tokens": tokens,
            "places": [each.picture.shares(each.mark.numbers, frame) for frame in frames],
        }
        for each, tokens in zip(grounding.placed[:MOST_DRAWN], grounding.tokens(vocabulary), strict=False)
    ]
    wanted = frames.index(grounding.frame) if grounding.frame else None
    return {"frames": list(FRAME_NAMES.values()), "wanted": wanted, "marks": marks, "total": len(grounding.placed)}


def draw_marks(axes: Axes, grounding: Grounding, media: Media, grid: Grid) -> None:
    """On a panel that runs from 0 to 1 over the grid."""
    from matplotlib.patheffects import withStroke

    line: dict[str, Any] = {"color": COLOUR, "path_effects": [withStroke(linewidth=3.5, foreground="black")]}
    chip: dict[str, Any] = {"size": 8, "bbox": {"fc": COLOUR, "ec": "none", "pad": 1.5}, "parse_math": False}
    left, top, right, bottom = grid.content
    last = None
    for each in grounding.placed[:MOST_DRAWN]:
        if grounding.sample.media[each.media] is not media or not (shares := grounding.shares(each)):
            continue
        xs = [left + share * (right - left) for share in shares[::2]]
        ys = [top + share * (bottom - top) for share in shares[1::2]]
        if each.mark.shape == "box":
            xs, ys = [xs[0], xs[1], xs[1], xs[0]], [ys[0], ys[0], ys[1], ys[1]]
        axes.plot([*xs, xs[0]], [*ys, ys[0]], marker="o" if each.mark.shape == "point" else "", **line)
        if each.mark.ends_drag and last:
            axes.plot([last[0], xs[0]], [last[1], ys[0]], linestyle="--", **line)
        elif each.mark.label:
            axes.annotate(
                printable(each.mark.label[:24]),
                (min(xs), min(ys)),
                (3, -3),
                textcoords="offset points",
                va="top",
                **chip,
            )
        last = xs[0], ys[0]

"""Which frame the numbers of a file fit.

Each frame is scored by how likely it makes the far corner of a picture's marks. A corner outside the frame is very
unlikely, one on its edge is likely, and a frame much larger than the marks spreads its likelihood thin.
"""

import heapq
from collections.abc import Iterable, Iterator
from math import inf, log, sqrt

from msgspec import Struct

from vlm_inspector.grounding.frames import FRAME_NAMES, BoxFrame, Picture, Size
from vlm_inspector.grounding.placing import Grounding, Placed
from vlm_inspector.sample import Mark, Remark

KEPT = 1024  # sightings for each file
FEWEST = 3
RIVALS: tuple[BoxFrame, ...] = ("stored", "thousandths", "resized", "unit", "percent")  # the first wins a tie
LAYOUTS = ("", " with width and height in place of the second corner", " as centre, width and height")
STRAY = 0.005  # how likely a mark is to lie outside its own frame
NEAR_EDGE, ON_EDGE, EDGE_WIDTH = 0.10, 0.05, 0.03  # how likely it is to end there, and the share that counts as near
ROUNDING = 14  # frames that differ by no more pixels than this, or than EDGE_WIDTH, cannot be told apart
ODDS_WITH_MISFITS, ODDS_IN_RANGE = 6, 8  # the natural logarithm of the odds that a rival needs


class Sighting(Struct, frozen=True, array_like=True):
    """The marks of one row on one picture."""

    picture: Picture
    corners: tuple[tuple[float, float], ...]  # how far they reach in each of LAYOUTS; infinite if it cannot hold them


class Fit(Struct):
    """A rival frame beside the model's, on the sightings where the two differ."""

    frame: BoxFrame
    layout: int
    count: int = 0
    odds: float = 0.0
    misfits: int = 0  # outside or inverted in the model's frame
    own_misfits: int = 0
    expected_misfits: float = 0.0  # were the rival right, and the marks spread evenly
    reach: tuple[float, float] = (0.0, 0.0)  # as shares of the rival
    model_reach: tuple[float, float] = (0.0, 0.0)

    @property
    def overflows(self) -> bool:
        """More marks misfit than a few bad rows explain, and about as many as the rival predicts."""
        margin = max(0.05, 0.5 / sqrt(self.count))
        return self.misfits - self.own_misfits >= max(margin * self.count, 0.4 * self.expected_misfits)

    @property
    def is_convincing(self) -> bool:
        if self.count < FEWEST or self.own_misfits > 0.15 * self.count:
            return False
        if self.overflows and self.odds >= ODDS_WITH_MISFITS:
            return True
        fills = self.frame == "unit" or min(self.reach) >= 1 - max(0.1, 1 / sqrt(self.count))
        is_smaller = self.odds - (self.misfits - self.own_misfits) * -log(STRAY) >= ODDS_IN_RANGE
        return not self.layout and fills and is_smaller and self.odds >= ODDS_IN_RANGE


class FrameEvidence:
    """Distinct sightings for each file. Those with the lowest hashes are kept, so the order of rows does not matter."""

    def __init__(self) -> None:
        self.files: dict[str | None, set[Sighting]] = {}

    def add(self, file: str | None, sightings: Iterable[Sighting]) -> None:
        kept = self.files.setdefault(file, set())
        kept.update(sightings)
        if len(kept) > 2 * KEPT:
            self.files[file] = set(_sampled(kept))

    def remarks(self, wanted: BoxFrame | None) -> list[Remark]:
        remarks = []
        for file, kept in self.files.items():
            sightings = _sampled(kept)
            if wanted and (fit := best_rival(sightings, wanted)):
                remarks.append(Remark("box-frame-mismatch", _message(file, fit, wanted, sightings)))
        return remarks


def sightings_of(grounding: Grounding) -> Iterator[Sighting]:
    by_picture: dict[int, list[Placed]] = {}
    for each in grounding.placed if grounding.is_taught else ():
        if not each.mark.is_guess and any(each.mark.numbers):
            by_picture.setdefault(each.media, []).append(each)
    for placed in by_picture.values():
        layouts = zip(*(_corners(each.mark) for each in placed), strict=True)
        corners = tuple((max(x for x, _ in layout), max(y for _, y in layout)) for layout in layouts)
        yield Sighting(placed[0].picture, corners)


def best_rival(sightings: list[Sighting], wanted: BoxFrame) -> Fit | None:
    """The frame that the numbers fit, if they tell that it is not the wanted one."""
    if len(sightings) < FEWEST:
        return None
    frames = dict.fromkeys((wanted, *RIVALS))
    fits = [_fit(sightings, wanted, frame, layout) for layout in range(len(LAYOUTS)) for frame in frames]
    convincing = [fit for fit in fits if fit.is_convincing]
    best = max((fit.odds for fit in convincing), default=0.0)
    return next(
        (fit for fit in convincing if fit.odds >= 0.9 * best and (fit.odds == best or fit.frame == "stored")), None
    )


def _sampled(sightings: set[Sighting]) -> list[Sighting]:
    return heapq.nsmallest(KEPT, sightings, key=lambda each: hash((each.corners, each.picture.size)))


def _corners(mark: Mark) -> list[tuple[float, float]]:
    nowhere, numbers = (inf, inf), mark.numbers
    if min(numbers) < 0:
        return [nowhere] * len(LAYOUTS)
    if mark.shape != "box":
        return [(max(numbers[::2]), max(numbers[1::2]))] * len(LAYOUTS)
    x, y, third, fourth = numbers
    return [
        (third, fourth) if x <= third and y <= fourth else nowhere,
        (x + third, y + fourth),
        (x + third / 2, y + fourth / 2) if third <= 2.02 * x and fourth <= 2.02 * y else nowhere,
    ]


def _fit(sightings: list[Sighting], wanted: BoxFrame, frame: BoxFrame, layout: int) -> Fit:
    fit = Fit(frame, layout)
    for each in sightings:
        model, rival = each.picture.extent(wanted), each.picture.extent(frame)
        as_corners, as_rival = each.corners[0], each.corners[layout]
        if not (model and rival) or (_are_alike(model, rival) and as_corners == as_rival):
            continue
        of_model, of_rival = _density(as_corners, model), _density(as_rival, rival)
        stray = STRAY / max(model[0] * model[1], rival[0] * rival[1])
        fit.count += 1
        fit.odds += log((of_rival or stray) / (of_model or stray))
        fit.misfits += not of_model
        fit.own_misfits += not of_rival
        fit.expected_misfits += 0.5 if layout else 1 - min(1, model[0] / rival[0]) * min(1, model[1] / rival[1])
        if of_rival:
            fit.reach = _further(fit.reach, as_rival, rival)
            fit.model_reach = _further(fit.model_reach, as_rival, model)
    return fit


def _are_alike(first: Size, second: Size) -> bool:
    return all(abs(one - other) <= max(ROUNDING, EDGE_WIDTH * one) for one, other in zip(first, second, strict=True))


def _density(corner: tuple[float, float], extent: Size) -> float:
    """0 outside the frame."""
    density = 1.0
    for number, length in zip(corner, extent, strict=True):
        step = 1 if length > 1 else 0.001  # the smallest that such numbers are written with
        if number > length + step:
            return 0.0
        near = NEAR_EDGE / EDGE_WIDTH * (number >= length * (1 - EDGE_WIDTH))
        density *= (1 - NEAR_EDGE - ON_EDGE + near) / length + ON_EDGE / step * (number >= length - step)
    return density


def _further(reach: tuple[float, float], corner: tuple[float, float], extent: Size) -> tuple[float, float]:
    return max(reach[0], corner[0] / extent[0]), max(reach[1], corner[1] / extent[1])


def _message(file: str | None, fit: Fit, wanted: BoxFrame, sightings: list[Sighting]) -> str:
    def reach(shares: tuple[float, float]) -> str:
        return f"{shares[0]:.0%} of the width and {shares[1]:.0%} of the height"

    found, model = (
        FRAME_NAMES[fit.frame] + LAYOUTS[fit.layout],
        FRAME_NAMES[wanted] + " as two corners" * bool(fit.layout),
    )
    message = (
        f"The coordinates{f' in {file}' if file else ''} fit {found}, but the model wants {model}. "
        f"Of {fit.count:,} marked pictures that were compared, marks are outside or inverted on {fit.misfits:,} "
        f"in the model's frame, and on {fit.own_misfits:,} in the other. The marks reach "
        f"{reach(fit.model_reach)} of the model's frame, and {reach(fit.reach)} of the other."
    )
    pictures = (each.picture for each in sightings if {wanted, fit.frame} == {"resized", "stored"})
    for picture in pictures:
        if picture.resized and not _are_alike(picture.size, picture.resized):
            (width, height), (new_width, new_height) = picture.size, picture.resized
            resize = f"{width} × {height} to {new_width} × {new_height}"
            return f"{message} The trainer resizes {resize}, and leaves typed numbers alone."
    return message

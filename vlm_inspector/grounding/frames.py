"""A frame says what a mark's numbers count. This finds where they lie on a picture, in each frame."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from vlm_inspector.encoding import Visual
from vlm_inspector.geometry.regions import content_size
from vlm_inspector.sample import Media

BoxFrame: TypeAlias = Literal[
    "thousandths", "resized", "stored", "unit", "percent", "thousandths-yx", "unit-padded", "1024ths"
]
Size: TypeAlias = tuple[int, int]

FRAME_NAMES: dict[BoxFrame, str] = {
    "thousandths": "0 to 1000",
    "stored": "stored pixels",
    "resized": "resized pixels",
    "unit": "0 to 1",
    "percent": "0 to 100",
    "thousandths-yx": "0 to 1000, y first",
    "unit-padded": "0 to 1 of the padded square",
    "1024ths": "0 to 1023",
}
_SCALES = {"thousandths": 1000, "thousandths-yx": 1000, "1024ths": 1024, "percent": 100, "unit": 1, "unit-padded": 1}
# For each EXIF orientation, from the upright picture to the stored one: swap the axes, then mirror x, then y.
_TO_STORED = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 0, 1), 7: (1, 1, 1), 8: (1, 1, 0)}


class Picture(Struct, frozen=True, array_like=True):
    """An image as the model is shown it."""

    size: Size  # before any resize, but after any rotation
    resized: Size | None  # None if the trainer did not get that far
    orientation: int = 1  # the EXIF orientation that the trainer applied

    def extent(self, frame: BoxFrame) -> Size | None:
        """The numbers of the bottom right corner."""
        if scale := _SCALES.get(frame):
            return scale, scale
        return self.size if frame == "stored" else self.resized

    def shares(self, numbers: Sequence[float], frame: BoxFrame) -> list[float] | None:
        """x and y in turn, from 0 to 1 across the picture that the model is shown."""
        if not (extent := self.extent(frame)):
            return None
        shares = []
        for first, second in zip(numbers[::2], numbers[1::2], strict=True):
            x, y = (second, first) if frame == "thousandths-yx" else (first, second)
            point = [x / extent[0], y / extent[1]]
            if frame == "unit-padded":
                point = [
                    0.5 + (share - 0.5) * max(self.size) / side for share, side in zip(point, self.size, strict=True)
                ]
            shares += point
        return shares

    def stored_pixels(self, shares: Sequence[float], is_box: bool) -> list[float]:
        swaps, mirrors_x, mirrors_y = _TO_STORED.get(self.orientation, (0, 0, 0))
        width, height = self.size[::-1] if swaps else self.size
        xs, ys = (shares[1::2], shares[::2]) if swaps else (shares[::2], shares[1::2])
        xs, ys = _along(xs, width, mirrors_x, is_box), _along(ys, height, mirrors_y, is_box)
        return [number for point in zip(xs, ys, strict=True) for number in point]


def _along(shares: Sequence[float], length: int, mirrored: int, is_box: bool) -> list[float]:
    pixels = [round((1 - share if mirrored else share) * length, 2) for share in shares]
    return pixels[::-1] if mirrored and is_box else pixels


def picture_of(media: Media, visual: Visual | None, applies_exif: bool) -> Picture:
    orientation = media.orientation if applies_exif else 1
    size = (media.height, media.width) if orientation > 4 else (media.width, media.height)
    return Picture(size, max(map(content_size, visual.grids)) if visual and visual.grids else None, orientation)

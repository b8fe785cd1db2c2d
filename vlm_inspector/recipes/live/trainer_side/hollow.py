"""Images that have a size and no pixels. Whatever asks for their pixels all the same gets black ones."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PIL import Image

REMEMBERED = 50_000
_ORIENTATION = 274
_open = Image.open


class Hollow(Image.Image):
    def __init__(self, mode: str, size: tuple[int, int]) -> None:
        super().__init__()
        self._mode, self._size, self._is_filled = mode, (int(size[0]), int(size[1])), False

    def load(self) -> Any:
        if not self._is_filled:
            self.im, self._is_filled = Image.new(self.mode, self.size).im, True
        return super().load()

    def resize(self, size: Any, *_: Any, **__: Any) -> Hollow:
        if min(size) < 1:
            raise ValueError("height and width must be > 0")
        return Hollow(self.mode, size)

    def convert(self, mode: str | None = None, *_: Any, **__: Any) -> Hollow:
        return Hollow(mode or self.mode, self.size)

    def crop(self, box: Any = None) -> Hollow:
        left, top, right, bottom = map(round, box or (0, 0, *self.size))
        return Hollow(self.mode, (right - left, bottom - top))

    def copy(self) -> Hollow:
        return Hollow(self.mode, self.size)

    def __deepcopy__(self, _: Any) -> Hollow:
        return self.copy()


class Sizes:
    """Within `only()`, files open as hollow images, and the image processor's output is remembered by size."""

    def __init__(self, processor: Any) -> None:
        self.opened: list[tuple[int, int]] = []
        self._is_on = False
        self._outputs: dict[Any, Any] = {}
        Image.open = self._open
        if functional := sys.modules.get("torchvision.transforms.v2.functional"):
            self._make_tensors_hollow(functional)
        if images := getattr(processor, "image_processor", None):
            self._remember_outputs(type(images))

    @contextmanager
    def only(self) -> Iterator[None]:
        self._is_on, self.opened = True, []
        try:
            yield
        finally:
            self._is_on = False

    def _open(self, *arguments: Any, **named: Any) -> Any:
        image = _open(*arguments, **named)
        if not self._is_on or ("exif" in image.info and image.getexif().get(_ORIENTATION, 1) != 1):
            return image
        with image:
            self.opened.append(image.size)
            return Hollow(image.mode, image.size)

    def _make_tensors_hollow(self, functional: Any) -> None:
        import torch

        real = functional.pil_to_tensor

        def pil_to_tensor(image: Any) -> Any:
            if not isinstance(image, Hollow):
                return real(image)
            return torch.empty((len(image.getbands()), image.height, image.width), dtype=torch.uint8, device="meta")

        functional.pil_to_tensor = pil_to_tensor

    def _remember_outputs(self, kind: Any) -> None:
        real = kind.__call__

        def call(processor: Any, *arguments: Any, **named: Any) -> Any:
            key = self._is_on and _key((id(processor), arguments, named))
            if not key:
                return real(processor, *arguments, **named)
            if key not in self._outputs:
                if len(self._outputs) == REMEMBERED:
                    self._outputs.clear()
                output = real(processor, *arguments, **named)
                output.update({name: _weightless(value) for name, value in output.items()})
                self._outputs[key] = output
            return copy.copy(self._outputs[key])

        kind.__call__ = call


def _key(value: Any) -> Any:
    """None if anything in it has pixels, or is of an unknown kind."""
    if isinstance(value, Hollow):
        return value.mode, value.size
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, (list, tuple)):
        keys = tuple(map(_key, value))
        return None if None in keys else keys
    return repr(value) if value is None or isinstance(value, (str, int, float)) else None


def _weightless(value: Any) -> Any:
    """A processor that works in numpy makes real black pixels, which must not be kept."""
    if isinstance(value, list):
        return list(map(_weightless, value))
    if hasattr(value, "is_floating_point") and not value.is_meta and value.numel() > 4096:
        return value.to("meta")
    if hasattr(value, "strides") and value.size > 4096:
        import numpy

        return numpy.broadcast_to(value.flat[0], value.shape)
    return value

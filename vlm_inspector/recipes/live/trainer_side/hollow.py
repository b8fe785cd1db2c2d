"""Images that have a size and no pixels. Whatever asks for their pixels all the same gets black ones."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from PIL import Image

REMEMBERED, RECENT_TEXTS = 50_000, 512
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
    """Within `only()`, files open as hollow images, and the image processor's output is remembered by size.

    So are the ids of recent texts, since a row is encoded under several settings, and a template repeats itself.
    """

    def __init__(self, processor: Any, tokenizer: Any) -> None:
        self.opened: list[tuple[int, int]] = []
        self._is_on = False
        self._outputs: dict[Any, Any] = {}
        self._headers: dict[Any, Any] = {}
        Image.open = self._open
        if functional := sys.modules.get("torchvision.transforms.v2.functional"):
            self._make_tensors_hollow(functional)
        if images := getattr(processor, "image_processor", None):
            self._remember_outputs(type(images))
        for name in ("encode", "__call__"):
            self._remember_ids(type(tokenizer), name)

    @contextmanager
    def only(self) -> Iterator[None]:
        self._is_on, self.opened = True, []
        try:
            yield
        finally:
            self._is_on = False

    def _open(self, *arguments: Any, **named: Any) -> Any:
        file = arguments[0] if arguments else None
        if (
            self._is_on
            and isinstance(file, str)
            and (known := self._headers.get(key := (file, os.stat(file).st_mtime_ns)))
        ):
            self.opened.append(known[1])
            return Hollow(*known)
        image = _open(*arguments, **named)
        if not self._is_on or ("exif" in image.info and image.getexif().get(_ORIENTATION, 1) != 1):
            return image
        with image:
            if isinstance(file, str):
                _keep(self._headers, key, (image.mode, image.size))
            self.opened.append(image.size)
            return Hollow(image.mode, image.size)

    def _make_tensors_hollow(self, functional: Any) -> None:
        import torch

        real = functional.pil_to_tensor

        def pil_to_tensor(image: Any) -> Any:
            if not isinstance(image, Hollow):
                return real(image)
            return torch.empty((len(image.getbands()), image.height, image.width), dtype=torch.uint8, device="meta")

        # On tensors without data, torch works these two out in Python, which takes milliseconds.
        def resize(pixels: Any, size: Any, *arguments: Any, **named: Any) -> Any:
            if (
                getattr(pixels, "is_meta", False)
                and isinstance(size, (list, tuple))
                and len(size) == 2
                and min(size) > 0
            ):
                return torch.empty((*pixels.shape[:-2], *size), dtype=pixels.dtype, device="meta")
            return real_resize(pixels, size, *arguments, **named)

        def normalize(pixels: Any, *arguments: Any, **named: Any) -> Any:
            return pixels if getattr(pixels, "is_meta", False) else real_normalize(pixels, *arguments, **named)

        real_resize, real_normalize = functional.resize, functional.normalize
        functional.pil_to_tensor, functional.resize, functional.normalize = pil_to_tensor, resize, normalize

    def _remember_ids(self, kind: Any, name: str) -> None:
        real = getattr(kind, name)

        @lru_cache(maxsize=RECENT_TEXTS)
        def remembered(tokenizer: Any, text: str, named: tuple[tuple[str, Any], ...]) -> Any:
            return real(tokenizer, text, **dict(named))

        def tokenize(tokenizer: Any, *arguments: Any, **named: Any) -> Any:
            is_plain = len(arguments) == 1 and isinstance(arguments[0], str)
            if not (self._is_on and is_plain and all(isinstance(value, bool) for value in named.values())):
                return real(tokenizer, *arguments, **named)
            made = remembered(tokenizer, arguments[0], tuple(named.items()))
            return list(made) if isinstance(made, list) else type(made)({key: list(made[key]) for key in made})

        setattr(kind, name, tokenize)

    def _remember_outputs(self, kind: Any) -> None:
        real = kind.__call__

        def call(processor: Any, *arguments: Any, **named: Any) -> Any:
            key = self._is_on and _key((id(processor), arguments, named))
            if not key:
                return real(processor, *arguments, **named)
            if key not in self._outputs:
                output = real(processor, *arguments, **named)
                output.update({name: _weightless(value) for name, value in output.items()})
                _keep(self._outputs, key, output)
            return copy.copy(self._outputs[key])

        kind.__call__ = call


def _keep(memory: dict[Any, Any], key: Any, value: Any) -> None:
    if len(memory) == REMEMBERED:
        memory.clear()
    memory[key] = value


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

"""Runs a processor on images that have a size and no pixels."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from importlib.util import find_spec
from typing import Any, TypeAlias

from PIL import Image

from vlm_inspector.encoding import Fate, Rejection

Size: TypeAlias = tuple[int, int]  # width, height

_COLOUR_STEPS = ("do_rescale", "do_normalize")  # they change no size


class _Overheard:
    """Stands in for a part of a processor, and hands its calls to `call`."""

    def __init__(self, part: Any, call: Callable[..., Any]) -> None:
        self._part, self._call = part, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self._part, name)

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        return self._call(*arguments, **settings)


class _HeardEnough(Exception):
    pass


def expand(processor: Any, text: str, sizes: Sequence[Size]) -> tuple[str, dict[str, Any]]:
    """The text with every image expanded, and the images' tensors. It stops short of tokenizing, the slow part."""
    heard: list[str] = []
    tensors: dict[str, Any] = {}

    def process(*arguments: Any, **settings: Any) -> Any:
        skipped = {name: False for name in _COLOUR_STEPS if getattr(processor.image_processor, name, None)}
        output = processor.image_processor(*arguments, **settings | skipped)
        for name, value in output.items():
            if getattr(value, "is_meta", False):  # some processors turn it into an array to read its size
                output[name] = value.new_zeros((), device="cpu").expand(value.shape)
        tensors.update(output)
        return output

    def tokenize(text: str | list[str], **settings: Any) -> Any:
        heard.append(text if isinstance(text, str) else text[0])
        if tensors:
            raise _HeardEnough
        return processor.tokenizer(text, **settings)

    listening = copy(processor)
    listening.image_processor = _Overheard(processor.image_processor, process)
    listening.tokenizer = _Overheard(processor.tokenizer, tokenize)

    def run(**arguments: Any) -> Any:
        with suppress(_HeardEnough):
            listening(**arguments)

    dry_run(run, [text], [sizes])
    return heard[-1], tensors


def dry_run(processor: Any, texts: Sequence[str], sizes: Sequence[Sequence[Size]], **settings: Any) -> Any:
    """The processor's output for a batch. Its pixels are only a shape."""
    has_torch = find_spec("torch") is not None
    settings |= {"add_special_tokens": False, "verbose": False, "return_tensors": "pt" if has_torch else "np"}

    def run(make_image: Callable[[Size], Any]) -> Any:
        images = [[make_image(size) for size in row] for row in sizes] if any(sizes) else None
        with _silent_on_resampling():
            return processor(text=list(texts), images=images, **settings)

    if has_torch:
        with suppress(Exception):  # some processors need real pixels, and those give the real error
            return run(_shape_only)
    try:
        return run(lambda size: Image.new("RGB", size))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200]
        if "text_replacement_offsets" in reason:
            reason = "with assistant_only_loss, a batch with images must not start with a text row"
        cause = "extreme-aspect-ratio" if "aspect ratio" in reason else None
        raise Rejection(Fate.STOPS, f"the processor fails ({reason})", cause) from None


@contextmanager
def _silent_on_resampling() -> Iterator[None]:
    """transformers warns that resampling differs off the CPU, and nothing is resampled here."""
    logger = logging.getLogger("transformers.image_processing_backends")
    logger.addFilter(is_wanted := lambda record: "LANCZOS" not in str(record.msg))
    try:
        yield
    finally:
        logger.removeFilter(is_wanted)


def _shape_only(size: Size) -> Any:
    import torch

    if size[0] <= 4:
        raise ValueError("transformers would take so narrow a side for the channels")
    return torch.empty(3, size[1], size[0], device="meta")  # bytes would be clamped and rounded, which is slow here

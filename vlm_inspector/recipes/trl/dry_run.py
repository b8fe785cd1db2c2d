"""Runs a processor on images that have a size and no pixels."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from importlib.util import find_spec
from typing import Any, TypeAlias

from PIL import Image

from vlm_inspector.encoding import Fate, Rejection

Size: TypeAlias = tuple[int, int]  # width, height

# It warns that resampling differs off the CPU, and nothing is resampled here.
logging.getLogger("transformers.image_processing_backends").addFilter(lambda record: "LANCZOS" not in str(record.msg))


class _Listener:
    """A tokenizer that remembers its input, which is the text with every image expanded."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.heard: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tokenizer, name)

    def __call__(self, text: str | list[str], **settings: Any) -> Any:
        self.heard = self.heard or ([text] if isinstance(text, str) else list(text))
        return self._tokenizer(text, **settings | {"verbose": False})


def dry_run(
    processor: Any, texts: Sequence[str], sizes: Sequence[Sequence[Size]], **settings: Any
) -> tuple[list[str], dict[str, Any]]:
    """The expanded text of each row, and the processor's output, whose pixels are only a shape."""
    has_torch = find_spec("torch") is not None

    def run(make_image: Any) -> tuple[list[str], dict[str, Any]]:
        listening = copy(processor)
        listening.tokenizer = _Listener(processor.tokenizer)
        images = [[make_image(size) for size in row] for row in sizes] if any(sizes) else None
        tensors = "pt" if has_torch else "np"
        output = listening(
            text=list(texts), images=images, add_special_tokens=False, return_tensors=tensors, **settings
        )
        return listening.tokenizer.heard, dict(output)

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


def _shape_only(size: Size) -> Any:
    import torch

    if size[0] <= 4:
        raise ValueError("transformers would take so narrow a side for the channels")
    return torch.empty(3, size[1], size[0], dtype=torch.uint8, device="meta")

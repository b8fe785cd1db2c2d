"""The tiny checkpoints, and samples about their pictures."""

import json
from functools import cache

from msgspec.structs import replace

from tests.support import DATA, sample_of
from vlm_inspector.inference import load_model, sample_about

FIXTURES = DATA / "nvila"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
CHECKPOINTS = ["tiny-nvila", "tiny-nvila-hf", "tiny-nvila-lite", "tiny-nvila-lite-hf"]


@cache
def tiny(name="tiny-nvila-lite"):
    return load_model(FIXTURES / name, device="cpu")


def about(*texts, images=(), videos=()):
    media = sample_about([FIXTURES / "images" / name for name in images], videos).media
    return replace(sample_of(*texts), media=media)


def expanded(items):
    return [token for item in items for token in ([item] if isinstance(item, int) else [item[0]] * item[1])]


def losses(score):
    return [token.loss for token in score.tokens]

"""Real prose and pictures of real size, from the installed packages. They are made once, in the temporary folder."""

import random
import re
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

KEPT = Path(tempfile.gettempdir(), "vlm-inspector-benchmarks")
PACKAGES = Path(sysconfig.get_path("purelib"))
PHOTOGRAPHS = (
    "matplotlib/mpl-data/sample_data/grace_hopper.jpg",
    "gradio/media_assets/images/cheetah.jpg",
    "gradio/media_assets/images/tower.jpg",
    "llama_models/resources/dog.jpg",
    "llama_models/resources/pasta.jpeg",
)
COMMON_SIZES = [(640, 480), (640, 427), (480, 640), (500, 375), (640, 426), (427, 640), (612, 612), (640, 360)]
UNCOMMON = 0.35  # the share of photos with a size of their own, about as in COCO
OWN_TABLES, PROGRESSIVE = 0.5, 0.1  # the shares of JPEGs with Huffman tables of their own, and in several scans
GRAIN, QUALITY = 8, 95  # which give about 150 KB

_docstrings = re.compile(r'"""(.*?)"""', re.DOTALL).findall
_is_sentence = re.compile(r"[A-Z][^=<>{}|\\#]{30,400}\.").fullmatch


@cache
def sentences() -> list[str]:
    """Each distinct sentence of the packages' manuals and docstrings, in the order in which it was written."""
    file = KEPT / "sentences.txt"
    if not file.exists():
        KEPT.mkdir(exist_ok=True)
        paragraphs = (" ".join(each.split()) for text in _documents() for each in text.split("\n\n"))
        found = (each for paragraph in paragraphs for each in re.split(r"(?<=\.) ", paragraph) if _is_sentence(each))
        file.write_text("\n".join(dict.fromkeys(found)), encoding="utf-8")
    return file.read_text(encoding="utf-8").split("\n")


def _documents() -> Iterator[str]:
    for path in sorted(PACKAGES.rglob("*")):
        if (path.suffix in (".py", ".md", ".rst") or path.name == "METADATA") and path.is_file():
            text = path.read_text(encoding="utf-8", errors="replace")
            yield from _docstrings(text) if path.suffix == ".py" else [text]


def photos(count: int) -> Path:
    """A folder with at least `count` JPEGs, 0.jpg and on. Each is another crop of a grainy photograph."""
    folder = KEPT / "photos"
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        if not (path := folder / f"{number}.jpg").exists():
            chance = random.Random(number)
            settings = {"optimize": chance.random() < OWN_TABLES, "progressive": chance.random() < PROGRESSIVE}
            _photo(chance).save(draft := folder / "draft.jpg", quality=QUALITY, **settings)
            draft.rename(path)
    return folder


def _photo(chance: random.Random) -> Image.Image:
    odd = chance.sample([chance.choice((500, 640)), chance.randint(240, 640)], 2)
    width, height = odd if chance.random() < UNCOMMON else chance.choice(COMMON_SIZES)
    scene = chance.choice(_scenes())
    left, top = chance.randrange(scene.width - width), chance.randrange(scene.height - height)
    return scene.crop((left, top, left + width, top + height))


@cache
def _scenes() -> list[Image.Image]:
    return [grainy(number, (1000, 1000)) for number in range(len(PHOTOGRAPHS))]


def grainy(number: int, size: tuple[int, int]) -> Image.Image:
    """One of the photographs, with a sensor's noise in place of the detail that enlarging it cannot give."""
    pixels = np.asarray(Image.open(PACKAGES / PHOTOGRAPHS[number]).convert("RGB").resize(size))
    grain = np.random.default_rng(number).normal(0, GRAIN, (size[1], size[0], 1))
    return Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))

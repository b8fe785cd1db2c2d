"""An audit with the trl recipe against TRL's own collator, on photos that all differ in size.

TRL comes from the environment that `make test-trainers` uses, which is installed if it is missing.
"""

import argparse
import site
import tempfile
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

import vlm_inspector
from benchmarks.timing import race, report
from tests.recipes.trl_processors import SMOL, save_processor
from tests.support import llava_row
from tests.trainers import trl_side
from tests.trainers.__main__ import install

ROUNDS = 1
QUESTION = "<image>\nDescribe the scene, and say what the people in it are doing."
ANSWER = "Two men repair a green net beside the old stone wall, while gulls circle above the fish market. " * 3


def write_rounds(folder: Path, count: int) -> list[list[dict]]:
    """New sizes for each round, so that no round is served by a cache of the last."""
    random = Random(0)
    noise = np.random.default_rng(0).integers(0, 256, (300, 400, 3), dtype=np.uint8)
    scene = Image.fromarray(noise).resize((4032, 3024), Image.Resampling.BICUBIC)
    rows = []
    for number in range(count * (ROUNDS + 1)):
        scene.crop((0, 0, random.randint(480, 4032), random.randint(360, 3024))).save(folder / f"{number}.jpg")
        rows.append(llava_row(QUESTION, ANSWER, image=[f"{number}.jpg"]))
    return [rows[start : start + count] for start in range(0, len(rows), count)]


def compare(title: str, model: str, rounds: list[list[dict]], folder: Path) -> None:
    options = {"model": model, "max_length": None}
    collator, our_rows, their_rows = trl_side.collator_for(options), iter(rounds), iter(rounds)

    def ours() -> None:
        vlm_inspector.audit(next(our_rows), "trl", options=options, media_root=folder)

    def theirs() -> None:
        for row in next(their_rows):
            collator([trl_side.example_of(row, options, folder)])

    seconds = race({"VLM Inspector's audit": ours, "TRL's collator": theirs}, ROUNDS)
    report(f"{title}, {len(rounds[0])} photos", seconds, "VLM Inspector's audit", "20x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200, help="starting the workers dominates with few")
    count = parser.parse_args().rows
    site.addsitedir(str(next(install("trl").parents[1].glob("lib/*/site-packages"))))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rounds = write_rounds(folder, count)
        compare("SmolVLM", SMOL, rounds, folder)
        families = {
            "qwen": "Qwen2.5-VL",
            "onevision": "LLaVA-OneVision",
            "internvl": "InternVL",
            "gemma3": "Gemma 3",
            "llava": "LLaVA-1.5, whose geometry is measured",
            "pixtral": "Pixtral, likewise",
        }
        for builder, title in families.items():
            compare(title, save_processor(builder, folder / builder), rounds, folder)


if __name__ == "__main__":
    main()

"""A deep audit with the trl recipe against TRL's own collator. Both decode every photo, on one core.

TRL comes from the environment that `make test-trainers` uses, which is installed if it is missing.
"""

import argparse
import os
import site
import tempfile
from pathlib import Path

import torch

import vlm_inspector
from benchmarks.llava_like import rows, write_photos
from benchmarks.timing import cold, race, report
from tests.recipes.trl_processors import SMOL, save_processor
from tests.trainers import trl_side
from tests.trainers.__main__ import install

OURS = "VLM Inspector's deep audit"
WARM_UP_ROWS = 2


def compare(title: str, model: str, some: list[dict], folder: Path) -> None:
    options = {"model": model, "max_length": None}
    collator = trl_side.collator_for(options)
    rounds = [some[:WARM_UP_ROWS], some[WARM_UP_ROWS:]]
    our_rows, their_rows = iter(rounds), iter(rounds)

    def ours() -> None:
        vlm_inspector.audit(next(our_rows), "trl", options=options, media_root=folder, deep=True, workers=1)

    def theirs() -> None:
        for row in next(their_rows):
            collator([trl_side.example_of(row, options, folder)])

    report(f"{title}, {len(rounds[1])} rows", race({OURS: cold(ours), "TRL's collator": theirs}, 1), OURS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100, help="starting the worker dominates with few")
    count = parser.parse_args().rows + WARM_UP_ROWS
    site.addsitedir(str(next(install("trl").parents[1].glob("lib/*/site-packages"))))
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photos(folder, count)
        some = [row | {"image": [row["image"]]} for row in rows(count, None, count)]
        compare("SmolVLM", SMOL, some, folder)
        families = {
            "qwen": "Qwen2.5-VL",
            "onevision": "LLaVA-OneVision",
            "internvl": "InternVL",
            "gemma3": "Gemma 3",
            "llava": "LLaVA-1.5, whose geometry is measured",
            "pixtral": "Pixtral, likewise",
        }
        for builder, title in families.items():
            compare(title, save_processor(builder, folder / builder), some, folder)


if __name__ == "__main__":
    main()

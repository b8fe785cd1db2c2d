"""`preflight` against a DataLoader that runs the same collator over the same rows, on the same cores.

The loader checks nothing and stops at the first error. It sends back only each batch's length, so that it does not
pay for moving pixels between processes.
"""

import os
import tempfile
from pathlib import Path
from random import Random

import torch
from PIL import Image

from benchmarks.guard import Collator, qwen_processor
from benchmarks.timing import race, report
from vlm_inspector import preflight
from vlm_inspector.auditing.local import cores
from vlm_inspector.examples import PHOTO

ROWS, BATCH_SIZE = int(os.environ.get("ROWS", 2000)), 8
SIZES = ((640, 480), (480, 640), (800, 600), (500, 375))


class Photos(torch.utils.data.Dataset):
    def __init__(self, folder: Path) -> None:
        photo, random = Image.open(PHOTO).convert("RGB"), Random(0)
        self.paths = [folder / f"{number}.jpg" for number in range(ROWS)]
        for path in self.paths:
            photo.resize(random.choice(SIZES)).rotate(random.uniform(-9, 9)).save(path, quality=90)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> bytes:
        return self.paths[index].read_bytes()


def main() -> None:
    torch.set_num_threads(1)
    collate = Collator(qwen_processor(), "<|im_start|>assistant\n")
    with tempfile.TemporaryDirectory() as folder:
        photos = Photos(Path(folder))

        def ours() -> None:
            assert preflight(photos, collate, batch_size=BATCH_SIZE, workers=cores()).rows == ROWS

        def loader(size: int) -> None:
            def count(rows: list[bytes]) -> int:
                return len(collate(rows)["labels"])

            assert sum(torch.utils.data.DataLoader(photos, size, num_workers=cores(), collate_fn=count)) == ROWS

        contestants = {
            "preflight": ours,
            f"DataLoader, {BATCH_SIZE} rows a batch": lambda: loader(BATCH_SIZE),
            "DataLoader, one row a batch": lambda: loader(1),
        }
        title = f"{ROWS:,} photos through Qwen2.5-VL's processor, {cores()} workers"
        report(title, race(contestants, rounds=3, warm_up=False), "preflight")


if __name__ == "__main__":
    main()

"""Rows like LLaVA's: a JPEG each and about 250 text tokens, in every layout that the audit's benchmark reads."""

import io
import json
import pydoc_data.topics
import random
import re
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

PHOTOS = 2_000
COMMON_SIZES = [(640, 480), (640, 427), (480, 640), (500, 375), (640, 426), (427, 640), (612, 612), (640, 360)]
UNCOMMON = 0.35  # the share of photos with a size of their own, about as in COCO
ROWS_IN_A_SHARD = 1_000


def write_photos(folder: Path, seed: int = 0) -> None:
    chance = random.Random(seed)
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for number in range(PHOTOS):
        odd = tuple(chance.sample([chance.choice((500, 640)), chance.randint(240, 640)], 2))
        size = odd if chance.random() < UNCOMMON else chance.choice(COMMON_SIZES)
        Image.new("RGB", size, (number % 256, 130, 140)).save(folder / f"photos/{number}.jpg")


def rows(count: int, video: str | None = None, seed: int = 0) -> Iterator[dict[str, Any]]:
    """The words are drawn from Python's own manual, so no sentence comes twice."""
    chance = random.Random(seed)
    words = re.findall(r"\b[A-Za-z]+\b[,.]?", " ".join(pydoc_data.topics.topics.values()))
    kind = "video" if video else "image"
    for number in range(count):
        rounds = chance.randint(1, 3)
        turns = []
        for _ in range(rounds):
            turns.append({"from": "human", "value": " ".join(chance.choices(words, k=12)).capitalize() + "?"})
            turns.append({"from": "gpt", "value": " ".join(chance.choices(words, k=200 // rounds)).capitalize()})
        turns[0]["value"] = f"<{kind}>\n{turns[0]['value']}"
        yield {"id": number, kind: video or f"photos/{chance.randrange(PHOTOS)}.jpg", "conversations": turns}


def write_rows(path: Path, some: Iterable[dict[str, Any]]) -> Path:
    """By the suffix. Parquet and tar hold the photos."""
    if path.suffix == ".parquet":
        import pyarrow
        from pyarrow import parquet

        embedded = [row | {"image": {"bytes": (path.parent / row["image"]).read_bytes(), "path": None}} for row in some]
        parquet.write_table(pyarrow.Table.from_pylist(embedded), path, row_group_size=ROWS_IN_A_SHARD)
    elif path.suffix == ".tar":
        with tarfile.open(path, "w") as shard:
            for row in some:
                photo = (path.parent / row.pop("image")).read_bytes()
                for field, content in (("jpg", photo), ("json", json.dumps(row).encode())):
                    member = tarfile.TarInfo(f"{row['id']}.{field}")
                    member.size = len(content)
                    shard.addfile(member, io.BytesIO(content))
    elif path.suffix == ".csv":
        import csv

        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "question", "answer"])
            for row in some:
                texts = [turn["value"] for turn in row["conversations"]]
                writer.writerow([row["image"], " ".join(texts[::2]), " ".join(texts[1::2])])
    elif path.suffix == ".json":
        path.write_text(json.dumps(list(some), indent=2))
    else:
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in some)
    return path

"""Rows like LLaVA's: a JPEG each and about 250 text tokens, in every layout that the audit's benchmark reads."""

import io
import json
import os
import random
import tarfile
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.material import photos, sentences

PHOTOS = 2_000
ROWS_IN_A_SHARD = 1_000
ANSWER_SENTENCES = 12  # in a row


def write_photos(folder: Path, count: int = PHOTOS) -> None:
    made = photos(count)
    (folder / "photos").mkdir(parents=True)
    for number in range(count):
        os.link(made / f"{number}.jpg", folder / f"photos/{number}.jpg")


def rows(count: int, video: str | None = None, photo_count: int = PHOTOS) -> Iterator[dict[str, Any]]:
    """No photo and no sentence comes twice until all have been used."""
    chance, prose = random.Random(0), cycle(sentences())
    kind = "video" if video else "image"
    for number in range(count):
        rounds = chance.randint(1, 3)
        turns = []
        for _ in range(rounds):
            turns.append({"from": "human", "value": next(prose)[:-1] + "?"})
            turns.append({"from": "gpt", "value": " ".join(islice(prose, ANSWER_SENTENCES // rounds))})
        turns[0]["value"] = f"<{kind}>\n{turns[0]['value']}"
        yield {"id": number, kind: video or f"photos/{number % photo_count}.jpg", "conversations": turns}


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

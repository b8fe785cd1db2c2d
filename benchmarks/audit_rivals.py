"""What the audit is measured against: a short script on every core, with Pillow and tiktoken.

    python -m benchmarks.audit_rivals decode|draft|header DATASET RANKS PATTERN

It sums text tokens and pixels. It applies no template, builds no mask and makes no other check.
"""

import base64
import csv
import io
import json
import os
import sys
import tarfile
from collections.abc import Iterator
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import tiktoken
from PIL import Image


def count_share(depth: str, dataset: Path, share: int, shares: int) -> tuple[int, int]:
    tokens = pixels = 0
    for row in _rows(dataset, share, shares):
        source = row["image"]
        with Image.open(
            f"{dataset.parent}/{source}" if isinstance(source, str) else io.BytesIO(source["bytes"])
        ) as image:
            pixels += image.width * image.height
            if depth == "draft":  # the least decoding that still finds a damaged JPEG
                image.draft("L", (1, 1))
            if depth != "header":
                image.load()
        tokens += len(encoding.encode_ordinary("\n".join([turn["value"] for turn in row["conversations"]])))
    return tokens, pixels


def _rows(dataset: Path, share: int, shares: int) -> Iterator[dict[str, Any]]:
    if dataset.suffix == ".parquet":
        from pyarrow import parquet

        file = parquet.ParquetFile(dataset)
        for group in range(share, file.num_row_groups, shares):
            yield from file.read_row_group(group, use_threads=False).to_pylist()
    elif dataset.suffix == ".tar":
        with tarfile.open(dataset) as shard:
            members = iter(shard)
            for photo, text in islice(zip(members, members, strict=True), share, None, shares):
                yield json.load(shard.extractfile(text)) | {"image": {"bytes": shard.extractfile(photo).read()}}
    elif dataset.suffix == ".csv":
        with dataset.open(newline="") as file:
            for image, *texts in islice(csv.reader(file), 1 + share, None, shares):
                yield {"image": image, "conversations": [{"value": text} for text in texts]}
    elif dataset.suffix == ".json":
        yield from json.loads(dataset.read_bytes())[share::shares]
    else:
        with dataset.open("rb") as file:
            yield from map(json.loads, islice(file, share, None, shares))


if __name__ == "__main__":
    depth, dataset, ranks_file, pattern = sys.argv[1:]
    ranks = {base64.b64decode(piece): rank for rank, piece in enumerate(Path(ranks_file).read_bytes().split()[::2])}
    encoding = tiktoken.Encoding("qwen", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    cores = len(os.sched_getaffinity(0))
    with get_context("fork").Pool(cores) as pool:
        print(pool.starmap(count_share, [(depth, Path(dataset), share, cores) for share in range(cores)], 1))

"""What the audit is measured against. Each reads a dataset, and prints the number of rows.

python -m benchmarks.audit_rivals expert|trainer|floor DATASET TOKENIZER
"""

import csv
import io
import json
import os
import sys
import tarfile
from collections.abc import Callable, Iterator
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from PIL import Image

BATCH = 1_000
PIXELS = {"min_pixels": 3136, "max_pixels": 1_003_520}
BLOCK = "<|vision_start|><|image_pad|><|vision_end|>"
TEMPLATE = (
    "{{ '<|im_start|>system\\nYou are a helpful assistant.<|im_end|>\\n' }}"
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}{% endfor %}"
)
ROLES = {"human": "user", "gpt": "assistant"}


def chats(dataset: Path, tokenizer: Any) -> Iterator[tuple[str, Path]]:
    with dataset.open() as file:
        for row in map(json.loads, file):
            turns = [{"role": ROLES[turn["from"]], "content": turn["value"]} for turn in row["conversations"]]
            text = tokenizer.apply_chat_template(turns, chat_template=TEMPLATE, tokenize=False)
            yield text.replace("<image>", BLOCK), dataset.parent / row["image"]


def expert(dataset: Path, tokenizer_file: str) -> int:
    """Lengths only: Pillow's headers, transformers' size arithmetic and chat template, and batched tokenizers."""
    sys.modules["torch"] = None  # it would take seconds to load
    from transformers import PreTrainedTokenizerFast
    from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize

    tokenizer, lengths = PreTrainedTokenizerFast(tokenizer_file=tokenizer_file), []
    rows = chats(dataset, tokenizer)
    while batch := list(islice(rows, BATCH)):
        encoded = tokenizer.backend_tokenizer.encode_batch([text for text, _ in batch], add_special_tokens=False)
        for (_, path), tokens in zip(batch, encoded, strict=True):
            with Image.open(path) as image:
                height, width = smart_resize(image.height, image.width, 28, **PIXELS)
            lengths.append(len(tokens) - 1 + height * width // 28**2)
    return len(lengths)


def trainer(dataset: Path, tokenizer_file: str) -> int:
    """Decodes and processes each image, and tokenizes the expanded text."""
    sys.modules["torch"] = None
    from transformers import PreTrainedTokenizerFast, Qwen2VLImageProcessorPil

    tokenizer, processor = PreTrainedTokenizerFast(tokenizer_file=tokenizer_file), Qwen2VLImageProcessorPil(**PIXELS)
    lengths = []
    for text, path in chats(dataset, tokenizer):
        count = processor(Image.open(path).convert("RGB"), return_tensors="np")["image_grid_thw"].prod() // 4
        lengths.append(len(tokenizer(text.replace("<|image_pad|>", "<|image_pad|>" * count))["input_ids"]))
    return len(lengths)


def floor(dataset: Path, tokenizer_file: str) -> int:
    """Parsing, the media's header and the quickest tokenizer, on every core. It computes nothing."""
    global encode
    if tokenizer_file.endswith(".json"):
        os.environ["RAYON_NUM_THREADS"] = "1"
        from fastokens import Tokenizer

        encode = Tokenizer.from_file(tokenizer_file).encode
    else:  # fastokens reads no SentencePiece model
        from sentencepiece import SentencePieceProcessor

        encode = SentencePieceProcessor(model_file=tokenizer_file).encode
    cores = len(os.sched_getaffinity(0))
    with get_context("fork").Pool(cores) as pool:
        return sum(pool.starmap(_floor_share, [(dataset, share, cores) for share in range(cores)], 1))


encode: Callable[[str], object]


def _floor_share(dataset: Path, share: int, shares: int) -> int:
    count = 0
    for row in _rows(dataset, share, shares):
        if "video" in row:
            from decord import VideoReader

            len(VideoReader(str(dataset.parent / row["video"]), num_threads=1))
        else:
            image = row["image"]
            Image.open(f"{dataset.parent}/{image}" if isinstance(image, str) else io.BytesIO(image["bytes"])).close()
        encode("\n".join([turn["value"] for turn in row["conversations"]]))
        count += 1
    return count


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
    print({"expert": expert, "trainer": trainer, "floor": floor}[sys.argv[1]](Path(sys.argv[2]), sys.argv[3]))

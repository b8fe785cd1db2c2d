"""What `guard` adds to a collator that processes images.

The guard is timed where it runs, straight after the collator has pushed it out of the CPU's caches. Both are timed
in CPU seconds on one thread, as in a worker of a DataLoader.
"""

import statistics
import tempfile
import time
from io import BytesIO
from pathlib import Path
from pydoc_data.topics import topics
from random import Random

import torch
import transformers
from PIL import Image

from benchmarks.timing import report
from tests.recipes.trl_processors import QWEN, SMOL
from tests.trainers.qwen_checkpoints import prepare
from vlm_inspector import guard
from vlm_inspector.examples import PHOTO

ROWS, ROUNDS = 8, 15
QUESTION = "Describe this picture in detail, and say what the person is wearing."
PROSE = [" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n") if 150 < len(part) < 900]


class Collator:
    """What fine-tuning guides write: decode, apply the template, process, and label the answers."""

    def __init__(self, processor, header: str) -> None:
        self.processor = processor
        self.header = processor.tokenizer.encode(header, add_special_tokens=False)
        self.seconds = 0.0
        self.random = Random(0)

    def answer(self) -> str:
        return "\n\n".join(self.random.sample(PROSE, self.random.randint(1, 3)))

    def __call__(self, files: list[bytes]):
        start = time.process_time()
        chats = [
            [
                {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]},
                {"role": "assistant", "content": [{"type": "text", "text": self.answer()}]},
            ]
            for _ in files
        ]
        images = [[Image.open(BytesIO(file)).convert("RGB")] for file in files]
        batch = self.processor(
            images=images, text=self.processor.apply_chat_template(chats), padding=True, return_tensors="pt"
        )
        batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        for labels in batch["labels"]:
            answer = (labels.unfold(0, len(self.header), 1) == labels.new_tensor(self.header)).all(1).nonzero()[-1]
            labels[: answer + len(self.header)] = -100
        self.seconds = time.process_time() - start
        return batch


def qwen_processor():
    """Qwen2.5-VL's processor at its published size, around the Qwen vocabulary."""
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), ["qwen2.5-vl"])
        processor = transformers.AutoProcessor.from_pretrained(Path(folder) / "qwen2.5-vl")
    processor.chat_template = QWEN
    return processor


def photo(width: int, height: int) -> bytes:
    file = BytesIO()
    Image.open(PHOTO).resize((width, height)).save(file, "JPEG", quality=90)
    return file.getvalue()


def measure(title: str, collator: Collator, files: list[bytes]) -> None:
    guarded = guard(collator, collator.processor, strict=True)
    times = []
    for _ in range(ROUNDS + 1):
        start = time.process_time()
        batch = guarded(files)
        times.append((collator.seconds, time.process_time() - start - collator.seconds))
        del batch
    theirs, ours = map(statistics.mean, zip(*times[1:], strict=True))
    seconds = {"guard": ours, "collator": theirs}
    report(f"{title}: the guard adds {ours / theirs:.2%}", seconds, "guard", "under a tenth")


def main() -> None:
    torch.set_num_threads(1)
    qwen = Collator(qwen_processor(), "<|im_start|>assistant\n")
    for size in ((640, 480), (1280, 960)):
        measure(f"Qwen2.5-VL, {ROWS} photos of {size[0]} × {size[1]}", qwen, [photo(*size)] * ROWS)
    smol = Collator(transformers.AutoProcessor.from_pretrained(SMOL), "Assistant:")
    measure("SmolVLM, 2 photos of 640 × 480", smol, [photo(640, 480)] * 2)


if __name__ == "__main__":
    main()

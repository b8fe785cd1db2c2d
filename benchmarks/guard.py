"""What `guard` adds to a collator that processes images.

The guard is timed where it runs, straight after the collator has pushed it out of the processor's caches.
"""

import statistics
import tempfile
import time
from io import BytesIO
from pathlib import Path

import transformers
from PIL import Image

from benchmarks.timing import report
from tests.recipes.trl_processors import QWEN, SMOL
from tests.trainers.qwen_checkpoints import prepare
from vlm_inspector import guard
from vlm_inspector.examples import PHOTO

ROWS, ROUNDS = 8, 9
QUESTION = "Describe this picture in detail, and say what the person is wearing."
ANSWER = "The picture shows an officer in a dark naval uniform, with a white cap and glasses, before a flag. " * 3


class Collator:
    """What fine-tuning guides write: decode, apply the template, process, and label the answers."""

    def __init__(self, processor, header: str) -> None:
        self.processor = processor
        self.header = processor.tokenizer.encode(header, add_special_tokens=False)
        self.seconds = 0.0

    def __call__(self, files: list[bytes]):
        start = time.perf_counter()
        chats = [
            [
                {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]},
                {"role": "assistant", "content": [{"type": "text", "text": f"{ANSWER}{'Yes. ' * row}Done."}]},
            ]
            for row in range(len(files))
        ]
        images = [[Image.open(BytesIO(file)).convert("RGB")] for file in files]
        batch = self.processor(
            images=images, text=self.processor.apply_chat_template(chats), padding=True, return_tensors="pt"
        )
        batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        for labels in batch["labels"]:
            answer = (labels.unfold(0, len(self.header), 1) == labels.new_tensor(self.header)).all(1).nonzero()[-1]
            labels[: answer + len(self.header)] = -100
        self.seconds = time.perf_counter() - start
        return batch


def qwen_processor():
    """Qwen2.5-VL's processor at its published size, around the Qwen vocabulary."""
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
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
        start = time.perf_counter()
        batch = guarded(files)
        times.append((collator.seconds, time.perf_counter() - start - collator.seconds))
        del batch
    theirs, ours = map(statistics.median, zip(*times[1:], strict=True))
    report(f"{title}: the guard adds {ours / theirs:.2%}", {"guard": ours, "collator": theirs}, "guard", "under 1%")


def main() -> None:
    qwen = Collator(qwen_processor(), "<|im_start|>assistant\n")
    for size in ((640, 480), (1280, 960)):
        measure(f"Qwen2.5-VL, {ROWS} photos of {size[0]} × {size[1]}", qwen, [photo(*size)] * ROWS)
    smol = Collator(transformers.AutoProcessor.from_pretrained(SMOL), "Assistant:")
    measure("SmolVLM, 2 photos of 640 × 480", smol, [photo(640, 480)] * 2)


if __name__ == "__main__":
    main()

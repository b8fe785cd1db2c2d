"""A user's training script, for Python 3.10 and later and for transformers 4 and 5. It knows nothing of preflight."""

import sys
from pathlib import Path

import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

# No built-in template has these markers, so they must be learnt from the processor.
TEMPLATE = (
    "{% for m in messages %}<turn>{{ m.role }}\n{% for part in m.content %}"
    "{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}<over>{% endfor %}"
)


def build_processor():
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: number for number, letter in enumerate(letters)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    backend.add_special_tokens(["<pad>", "<turn>", "<over>", "<image>"])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", eos_token="<over>")
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 56}, crop_size={"height": 56, "width": 56})
    return transformers.LlavaProcessor(
        images, tokenizer, 14, "default", chat_template=TEMPLATE, num_additional_image_tokens=1
    )


class Pictures(torch.utils.data.Dataset):
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        try:
            image = Image.open(self.paths[index]).convert("RGB")
        except OSError:
            return self[0]
        return {"image": image, "answer": f"It is {self.paths[index].stem}."}


class Model(torch.nn.Linear):
    def forward(self, input_ids, labels, attention_mask=None, pixel_values=None):
        return {"loss": self.weight.sum()}


def build_trainer(folder, device="cpu", **arguments):
    processor = build_processor()

    def collate(rows):
        question = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What is it?"}]}
        answers = [{"role": "assistant", "content": [{"type": "text", "text": row["answer"]}]} for row in rows]
        texts = [processor.apply_chat_template([question, answer]) for answer in answers]
        batch = processor(text=texts, images=[row["image"] for row in rows], padding=True, return_tensors="pt")
        batch["labels"] = torch.full_like(batch["input_ids"], -100)
        for line, (row, end) in enumerate(zip(rows, batch["attention_mask"].sum(1), strict=True)):
            start = end - len(row["answer"]) - 1
            batch["labels"][line, start:end] = batch["input_ids"][line, start:end]
        return batch.to(device)

    defaults = {"remove_unused_columns": False, "use_cpu": True, "report_to": [], "per_device_train_batch_size": 2}
    return transformers.Trainer(
        Model(1, 1),
        transformers.TrainingArguments(str(folder / "output"), **defaults | arguments),
        collate,
        Pictures(sorted(folder.glob("train*.png"))),
        {"held_out": Pictures(sorted(folder.glob("eval*.png")))},
        processing_class=processor.tokenizer,
    )


if __name__ == "__main__":
    trainer = build_trainer(Path(sys.argv[1]))
    print("loaded:", sorted({"vlm_inspector", "msgspec"} & set(sys.modules)))
    try:
        trainer.train()
    finally:
        Path(sys.argv[1], "saved").touch()

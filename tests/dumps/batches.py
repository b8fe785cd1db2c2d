"""Hand-made batches, as a trainer of one's own would make them."""

import numpy as np

from vlm_inspector import inspect_batch
from vlm_inspector.recipes import load_recipe

QWEN = load_recipe("qwen2-vl").vocabulary
PAD, END, IMAGE = (QWEN.added[text] for text in ("<|endoftext|>", "<|im_end|>", "<|image_pad|>"))
PICTURE = f"<|vision_start|>{'<|image_pad|>' * 24}<|vision_end|>"
TEXTS = [
    [f"{PICTURE}What is it?", "A cat.", "And now?", "It sleeps on the mat."],
    [f"{PICTURE}How many?", "There are three."],
    ["Say hello.", "Hello!"],
]


def chat(*texts, ending="\n"):
    """The ids and the sound labels of a ChatML row."""
    ids, labels = [], []
    for number, text in enumerate(texts):
        role = "assistant" if number % 2 else "user"
        newline = ending if number == len(texts) - 1 else "\n"
        for part, is_answer in ((f"<|im_start|>{role}\n", 0), (f"{text}<|im_end|>", number % 2), (newline, 0)):
            ids += (tokens := QWEN.encode(part))
            labels += tokens if is_answer else [-100] * len(tokens)
    return ids, labels


def padded(rows=None, pad=PAD, left=False):
    rows = rows or [chat(*texts) for texts in TEXTS]
    width = max(len(ids) for ids, _ in rows)

    def filled(values, filler):
        room = [filler] * (width - len(values))
        return room + values if left else values + room

    return {
        "input_ids": np.array([filled(ids, pad) for ids, _ in rows]),
        "labels": np.array([filled(labels, -100) for _, labels in rows]),
        "attention_mask": np.array([filled([1] * len(ids), 0) for ids, _ in rows]),
    }


def shifted(batch):
    return batch | {"labels": np.pad(batch["labels"][:, 1:], [(0, 0), (0, 1)], constant_values=-100)}


def codes(batch, tokenizer="qwen2-vl", **options):
    return {finding.code for finding in inspect_batch(batch, tokenizer, **options).findings}


def texts_of(result):
    return [[turn.text.replace("<image>", PICTURE) for turn in row.sample.turns] for row in result.rows]

"""Run in a trainer's environment, with a checkpoint's folder: guards a collator that uses the trainer's tokenizer."""

import json
import sys
from pathlib import Path

from transformers import AutoTokenizer

import vlm_inspector

assert Path(vlm_inspector.__file__).is_relative_to(sys.prefix), "The checkout was imported, not the installed copy"
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
prompt = tokenizer.encode("<|im_start|>user\nWhat is it?<|im_end|>\n<|im_start|>assistant\n")
answer = tokenizer.encode("A cat.<|im_end|>")


def collate(targets):
    return {"input_ids": [prompt + answer], "labels": [[-100] * len(prompt) + targets]}


found = []
guarded = vlm_inspector.guard(collate, tokenizer, on_finding=found.append)
assert guarded(answer) == collate(answer) and not found, found
guarded([-100] * len(answer))
assert "no-labels" in [finding.code for finding in found], found

result = vlm_inspector.inspect_batch(collate(answer), tokenizer)
assert result.rows[0].encoding.trained_count == len(answer)
assert "drawReport" in result._repr_html_()
Path("batch.json").write_text(json.dumps(collate(answer)))

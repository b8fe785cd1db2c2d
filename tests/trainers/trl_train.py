"""TRL's SFTTrainer as its guide sets it up, on a tiny random SmolVLM. It knows nothing of preflight.

With a second argument, it writes the lengths and labels that the trainer's own loader gives, and does not train.
"""

import json
import sys
from pathlib import Path

from datasets import Dataset, Image, List
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor
from trl import SFTConfig, SFTTrainer

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"

folder = Path(sys.argv[1])
config = AutoConfig.from_pretrained(MODEL)
config.text_config.num_hidden_layers = config.vision_config.num_hidden_layers = 1
processor = AutoProcessor.from_pretrained(MODEL, size={"longest_edge": 1024})
rows = Dataset.from_list(json.loads((folder / "rows.json").read_text())).cast_column("images", List(Image()))
trainer = SFTTrainer(
    AutoModelForImageTextToText.from_config(config),
    SFTConfig(str(folder / "output"), use_cpu=True, bf16=False, report_to=[], per_device_train_batch_size=2),
    train_dataset=rows,
    processing_class=processor,
)
if sys.argv[2:]:
    counts = []
    for number in range(len(rows)):
        try:
            labels = trainer.data_collator([trainer.train_dataset[number]])["labels"]
            counts.append([labels.numel(), int((labels != -100).sum())])
        except Exception:
            counts.append(None)
    Path(sys.argv[2]).write_text(json.dumps(counts))
else:
    trainer.train()

"""TRL's own collator, set up as SFTTrainer sets it up for a dataset with an `images` column."""

from functools import cache
from pathlib import Path

REQUIREMENTS = ("trl==1.21.0", "transformers==5.27.1", "torchvision", "pillow")
HAS_VIDEO = False
ROLES = {"human": "user", "gpt": "assistant", "system": "system"}
# Folders whose chat template is a published one, which TRL carries: the builder and the template's name.
PUBLISHED = {
    "qwen2.5-vl": ("qwen", "qwen2_5_vl"),
    "qwen3-vl": ("qwen", "qwen3_vl"),
    "gemma-3": ("gemma3", "gemma3"),
    "llava-1.6": ("llava_next", "llava_next"),
}


def prepare(folder):
    from tests.recipes.trl_processors import BUILDERS, save_processor

    (templates,) = Path(__file__).parents[2].glob(".venv-trl/lib/*/site-packages/trl/chat_templates")
    for name in BUILDERS:
        save_processor(name, folder / name)
    for name, (builder, template) in PUBLISHED.items():
        save_processor(builder, folder / name, template=(templates / f"{template}.jinja").read_text("utf-8"))


def random_options(random, folder):
    from tests.recipes.trl_processors import BUILDERS, SMOL

    folders = [str(folder / name) for name in (*BUILDERS, *PUBLISHED)]
    completion = random.random() < 0.3
    return {
        "model": random.choice([SMOL, SMOL, *folders]),
        "max_length": random.choice([None, None, None, 4096, 2048, 1024, 1024, 384, random.randint(1, 2000)]),
        "dataset_format": "prompt_completion" if completion else "messages",
        "assistant_only_loss": random.random() < (0.02 if completion else 0.4),
        "completion_only_loss": random.choices([None, False, True], [70, 20, 10 if completion else 2])[0],
        "pad_to_multiple_of": random.choice([None, None, 8, 64]),
    }


@cache
def load_processor(model):
    from transformers import AutoProcessor

    return AutoProcessor.from_pretrained(model)


def collator_for(options):
    from trl.chat_template_utils import get_training_chat_template
    from trl.trainer.sft_trainer import DataCollatorForVisionLanguageModeling

    processor, answers_only = load_processor(options["model"]), options.get("assistant_only_loss", False)
    completion_only = options.get("completion_only_loss")
    if completion_only is None:
        completion_only = options.get("dataset_format") == "prompt_completion"
    template = get_training_chat_template(processor, require_prefix_preservation=False) if answers_only else None
    return DataCollatorForVisionLanguageModeling(
        processor,
        max_length=options["max_length"],
        completion_only_loss=completion_only,
        pad_to_multiple_of=options.get("pad_to_multiple_of"),
        assistant_only_loss=answers_only,
        chat_template=template,
    )


def example_of(row, options, folder):
    from PIL import Image

    marked = any("<image>" in turn["value"] for turn in row["conversations"])
    messages = [
        {"role": ROLES[turn["from"]], "content": blocks_of(turn["value"]) if marked else turn["value"]}
        for turn in row["conversations"]
    ]
    images = [Image.open(folder / name) for name in row.get("image", [])]
    if options.get("dataset_format") == "prompt_completion":
        return {"images": images, "prompt": messages[:-1], "completion": messages[-1:]}
    return {"images": images, "messages": messages}


def blocks_of(text):
    blocks = []
    for number, piece in enumerate(text.split("<image>")):
        blocks += [{"type": "image"}] * (number > 0) + [{"type": "text", "text": piece}] * bool(piece)
    return blocks or [{"type": "text", "text": ""}]


def collate(rows, options, folder):
    try:
        return collator_for(options)([example_of(row, options, folder) for row in rows])
    except Exception:
        return None


def run(rows, options, folder):
    results, encoded = [], []
    for row in rows:
        if (alone := collate([row], options, folder)) is None:
            results.append({"outcome": "rejected"})
            continue
        length = int(alone["attention_mask"].sum())
        results.append(
            {"outcome": "encoded"} | {key: alone[key][0, :length].tolist() for key in ("input_ids", "labels")}
        )
        encoded.append(row)
        batch = alone
    if len(encoded) != 1:
        batch = collate(encoded, options, folder) if encoded else None
    integers = batch and {
        name: value.tolist() for name, value in batch.items() if hasattr(value, "tolist") and "pixel" not in name
    }
    return {"rows": results, "batch": integers}

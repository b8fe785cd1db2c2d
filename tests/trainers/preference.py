"""Compare preference pairs and KTO rows with the trainers' own: `python -m tests.trainers.preference trl --rows 200`.

A KTO row's KL side borrows another row's answer, and is not compared.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from copy import deepcopy
from pathlib import Path
from random import Random

from tests.trainers.__main__ import QUIET, RECIPES, ROOT, first_difference, install, side_of

TASKS = ("preference", "kto")
SIDES = ("chosen", "rejected")
SUPERVISED_ONLY = ("train_on_prompt", "mask_history", "neat_packing", "assistant_only_loss", "completion_only_loss")
CASE_ROWS = 4


def random_row(random, images):
    from tests.random_text import random_turns
    from tests.trainers.rows import THOUGHTS

    def answer():
        text = next((text for role, text in reversed(random_turns(random, [])) if role == "assistant"), "")
        return random.choice(THOUGHTS) * (random.random() < 0.3) + text * random.choice([1, 1, 1, 8])

    files = random.sample(images, random.choice([0, 0, 0, 1, 1, 2]))
    turns = random_turns(random, ["<image>"] * len(files))
    prompt = [
        {"role": role, "content": answer() if role == "assistant" and "<image>" not in text else text}
        for role, text in turns[:-1] or [("user", "Well?")]
    ]
    chosen = answer()
    rejected = random.choices([answer(), chosen, chosen + " More."], [8, 1, 1])[0]
    return prompt, {"role": "assistant", "content": chosen}, {"role": "assistant", "content": rejected}, files


def as_written(recipe, task, random, images):
    """A random row in the trainer's own layout."""
    prompt, chosen, rejected, files = random_row(random, images)
    for turn in (*prompt, chosen, rejected):  # in this layout the tag names a file, which must be there
        turn["content"] = turn["content"].replace("<img>", "<b>")
    row, label = {"images": files}, random.random() < 0.5
    if recipe == "trl":
        answers = (
            {"completion": [chosen], "label": label} if task == "kto" else {"chosen": [chosen], "rejected": [rejected]}
        )
        return row | {"prompt": prompt} | answers
    if task == "kto":
        return row | {"messages": [*prompt, chosen], "label": label}
    if recipe == "llamafactory":
        return row | {"messages": prompt, "chosen": chosen, "rejected": rejected}
    other = random.choice(
        [{"rejected_response": rejected["content"]}] * 2 + [{"rejected_messages": [*prompt, rejected]}]
    )
    if random.random() < 0.3:
        other["rejected_images"] = random.sample(images, len(files))
    return row | {"messages": [*prompt, chosen]} | other


def located(row, folder):
    return deepcopy(row) | {key: [str(folder / name) for name in row[key]] for key in row if key.endswith("images")}


def described(feature, task, prefix=""):
    def side(start):
        return {key: feature[start + key] for key in ("input_ids", "labels")}

    return side(prefix) if task == "kto" else {"sides": {name: side(f"{name}_") for name in SIDES}}


def llamafactory(options, folder):
    from llamafactory.data.converter import SharegptDatasetConverter
    from llamafactory.data.parser import DatasetAttr
    from llamafactory.data.processor import FeedbackDatasetProcessor, PairwiseDatasetProcessor

    task = options["task"]
    arguments, parts, _ = side_of("llamafactory")._set_up(options, folder)
    columns = {"kto_tag": "label"} if task == "kto" else {"ranking": True, "chosen": "chosen", "rejected": "rejected"}
    tags = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}
    attributes = DatasetAttr("file", "rows", "sharegpt", messages="messages", images="images", **columns | tags)
    processor = (FeedbackDatasetProcessor if task == "kto" else PairwiseDatasetProcessor)(data_args=arguments, **parts)

    def encode(row):
        example = SharegptDatasetConverter(attributes, arguments)(row)
        output = processor.preprocess_dataset({name: [value] for name, value in example.items()})
        return described({name: values[0] for name, values in output.items()}, task)

    return encode


def ms_swift(options, folder):
    from swift.dataset import MessagesPreprocessor

    task = options["task"]
    template = side_of("ms-swift")._template({"loss_scale": "last_round"} | options, folder)  # RLHFArguments' default
    template.set_mode("kto" if task == "kto" else "rlhf")

    def encode(row):
        native = MessagesPreprocessor().preprocess(row)
        MessagesPreprocessor._check_rejected_response(native)
        return described(template.encode(native), task, "chosen_")

    return encode


def trl(options, folder):
    from PIL import Image
    from trl.trainer.dpo_trainer import DataCollatorForVisionPreference
    from trl.trainer.kto_trainer import DataCollatorForVisionUnpairedPreference

    task, side = options["task"], side_of("trl")
    given = {"processor": side.load_processor(options["model"]), "max_length": options["max_length"]}
    if task == "kto":
        collator = DataCollatorForVisionUnpairedPreference(**given, calculate_kl=False)
    else:
        collator = DataCollatorForVisionPreference(**given)

    def encode(row):
        turns = [turn for key in ("prompt", "completion", *SIDES) for turn in row.get(key, [])]
        for turn in turns if any("<image>" in turn["content"] for turn in turns) else ():
            turn["content"] = side.blocks_of(turn["content"])
        batch = collator([row | {"images": list(map(Image.open, row["images"]))}])
        lines = []
        for ids, seen, trained in zip(
            *(batch[key] for key in ("input_ids", "attention_mask", "completion_mask")), strict=True
        ):
            lines.append(
                {"input_ids": ids[seen > 0].tolist(), "labels": ids.where(trained > 0, -100)[seen > 0].tolist()}
            )
        return lines[0] if task == "kto" else {"sides": dict(zip(SIDES, lines, strict=True))}

    return encode


def answer_cases(recipe, folder):
    """In the trainer's environment."""
    answers = []
    for case in json.loads((folder / "cases.json").read_text()):
        encode = {"llamafactory": llamafactory, "ms-swift": ms_swift, "trl": trl}[recipe](case["options"], folder)
        for row in case["rows"]:
            try:
                answers.append({"outcome": "encoded"} | encode(located(row, folder)))
            except Exception as error:
                answers.append({"outcome": "rejected", "why": repr(error)})
    (folder / "answers.json").write_text(json.dumps(answers))


def random_cases(recipe, row_count, random, folder):
    from tests.support import write_image

    sizes = [(random.randint(40, 300), random.randint(40, 300)) for _ in range(12)]
    images = [write_image(folder / f"{number}.jpg", *size).name for number, size in enumerate(sizes)]
    for task in TASKS:
        for _ in range(row_count // CASE_ROWS):
            options = side_of(recipe).random_options(random, folder) | {"task": task}
            yield {
                "options": {name: value for name, value in options.items() if name not in SUPERVISED_ONLY},
                "rows": [as_written(recipe, task, random, images) for _ in range(CASE_ROWS)],
            }


def compare(recipe, row_count, seed, folder):
    from vlm_inspector.formats import read_samples
    from vlm_inspector.pipeline import inspect_sample
    from vlm_inspector.recipes import load_recipe

    python = install(recipe)
    side_of(recipe).prepare(folder)
    cases = list(random_cases(recipe, row_count, Random(seed), folder))
    (folder / "cases.json").write_text(json.dumps(cases))
    command = [python, "-m", "tests.trainers.preference", recipe, "--answer", folder]
    subprocess.run(command, cwd=ROOT, env=os.environ | QUIET, check=True)

    answers, differing = json.loads((folder / "answers.json").read_text()), 0
    samples = [(case["options"], sample) for case in cases for sample in read_samples(case["rows"], folder)]
    for (options, sample), theirs in zip(samples, answers, strict=True):
        ours = inspect_sample(sample, load_recipe(recipe, options)).to_dict()
        if difference := first_difference(ours, theirs):
            differing += 1
            why = ours.get("why") or theirs.get("why", "")
            print(f"{recipe}: {difference} {why}\n  {json.dumps(options)}\n  {json.dumps(sample.raw)}")
    encoded = sum(answer["outcome"] == "encoded" for answer in answers)
    print(f"{recipe}: {len(answers)} pairs and KTO rows ({encoded} encoded), {differing} differ")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--rows", type=int, default=1000, help="of each task")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--answer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.answer:
        return answer_cases(arguments.recipes[0], arguments.answer)
    differing = 0
    for recipe in arguments.recipes:
        with tempfile.TemporaryDirectory() as folder:
            differing += compare(recipe, arguments.rows, arguments.seed, Path(folder))
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())

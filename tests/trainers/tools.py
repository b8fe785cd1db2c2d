"""Compare rows that use tools with the trainers themselves: `python -m tests.trainers.tools ms-swift --rows 200`.

`--dataset FILE` takes the rows of a JSON file in place of random ones, such as one of LLaMA-Factory's demos.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from tests.trainers import llamafactory_side, ms_swift_side
from tests.trainers.__main__ import QUIET, ROOT, first_difference, install, side_of
from tests.trainers.qwen_checkpoints import media_paths, sometimes
from tests.trainers.tool_rows import ROLES, random_row

ROWS_A_CASE = 10
FORMATS = {"llamafactory": {"tool_format": ["qwen", "qwen3_5"]}, "ms-swift": {"agent_template": ["hermes", "qwen3_5"]}}


def llamafactory(options, folder):
    from llamafactory.data.converter import SharegptDatasetConverter
    from llamafactory.data.parser import DatasetAttr
    from llamafactory.data.processor import SupervisedDatasetProcessor

    arguments, parts, _ = llamafactory_side._set_up(options, folder)
    attributes = DatasetAttr("file", "rows", formatting="sharegpt", images="images", tools="tools")
    convert, processor = SharegptDatasetConverter(attributes, arguments), SupervisedDatasetProcessor

    def encode(row):
        columns = {name: [value] for name, value in convert(row).items()}
        output = processor(data_args=arguments, **parts).preprocess_dataset(columns)
        return {name: output[name][0] for name in ("input_ids", "labels")}

    return encode


def ms_swift(options, folder):
    from swift.dataset import MessagesPreprocessor

    template = ms_swift_side._template(options, folder)
    return lambda row: template.encode(MessagesPreprocessor().preprocess(row))


def answer(recipe, folder):
    """In the trainer's environment."""
    answers = []
    for case in json.loads((folder / "cases.json").read_text()):
        encode = (llamafactory if recipe == "llamafactory" else ms_swift)(case["options"], folder)
        for row in case["rows"]:
            try:
                features = encode(row | media_paths(row, folder))
                answers.append({"outcome": "encoded"} | {name: features[name] for name in ("input_ids", "labels")})
            except Exception as error:
                answers.append({"outcome": "rejected", "why": repr(error)})
    (folder / "answers.json").write_text(json.dumps(answers))


def ask(recipe, rows, random, folder):
    from tests.support import write_image

    side = side_of(recipe)
    side.prepare(folder)
    write_image(folder / "picture.png", 96, 64)
    cases = []
    for start in range(0, len(rows), ROWS_A_CASE):
        options = side.random_options(random, folder) | sometimes(random, **FORMATS[recipe])
        if random.random() < 0.7:  # the definitions alone pass most of the random limits
            options["max_length"] = 4096
        cases.append({"rows": rows[start : start + ROWS_A_CASE], "options": options})
    (folder / "cases.json").write_text(json.dumps(cases))
    command = [install(recipe), "-m", "tests.trainers.tools", recipe, "--answer", folder]
    subprocess.run(command, cwd=ROOT, env=os.environ | QUIET, check=True)


def compare(recipe, folder):
    from vlm_inspector.formats import read_samples
    from vlm_inspector.pipeline import inspect_sample
    from vlm_inspector.recipes import load_recipe

    answers = json.loads((folder / "answers.json").read_text())
    waiting, differing, unchecked = iter(answers), 0, 0
    for case in json.loads((folder / "cases.json").read_text()):
        loaded = load_recipe(recipe, case["options"])
        for row, sample in zip(case["rows"], read_samples(case["rows"], folder), strict=True):
            ours, theirs = inspect_sample(sample, loaded).to_dict(), next(waiting)
            if ours["outcome"] == "unchecked":
                unchecked += 1
            elif difference := first_difference(ours, theirs):
                differing += 1
                print(f"{recipe}: {difference}\n  {json.dumps(case | {'rows': [row]})}")
    encoded = sum(each["outcome"] == "encoded" for each in answers)
    print(f"{recipe}: {len(answers)} rows with tools ({encoded} encoded), {unchecked} not checked, {differing} differ")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipes", nargs="*", default=list(ROLES))
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dataset", type=Path)
    parser.add_argument("--answer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.answer:
        return answer(arguments.recipes[0], arguments.answer)
    differing = 0
    for recipe in arguments.recipes:
        random = Random(arguments.seed)
        if arguments.dataset:
            rows = json.loads(arguments.dataset.read_text())
        else:
            rows = [random_row(random, recipe) for _ in range(arguments.rows)]
        with tempfile.TemporaryDirectory() as folder:
            ask(recipe, rows, random, Path(folder))
            differing += compare(recipe, Path(folder))
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())

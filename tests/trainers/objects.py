"""Compare rows that have `objects` with ms-swift itself: `python -m tests.trainers.objects --rows 200`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from tests.trainers import ms_swift_side
from tests.trainers.__main__ import QUIET, ROOT, first_difference, install
from tests.trainers.qwen_checkpoints import sometimes

PICTURES = {"wide.png": (333, 101), "tall.png": (90, 410)}
WORDS = ("<bbox>", "<bbox>", "<ref-object>", "Find ", " and ", "\n", ".", "在")
ROWS_A_CASE = 10


def random_row(random):
    images = random.sample(list(PICTURES), random.randint(1, 2))
    are_shares = random.random() < 0.3

    def number():
        return random.random() if are_shares else random.choice([random.randint(-5, 400), random.randint(0, 800) / 2])

    boxes = [[number() for _ in range(random.choice([2] * 9 + [4] * 20 + [3]))] for _ in range(random.randint(0, 4))]
    objects = {"bbox": boxes} | sometimes(
        random, ref=[["the jar"], ["猫", "a dog"], []], image_id=[[0], [1, 0], [0, 1]]
    )
    roles = ["system"] * (random.random() < 0.2) + ["user", "assistant"] * random.randint(1, 2)
    messages = [{"role": role, "content": "".join(random.choices(WORDS, k=random.randint(2, 5)))} for role in roles]
    messages[roles.index("user")]["content"] += "<image>" * random.randint(0, len(images))
    return {"messages": messages, "images": images, "objects": objects | ({"bbox_type": "norm1"} if are_shares else {})}


def answer(folder):
    """In the trainer's environment."""
    from swift.dataset import MessagesPreprocessor

    answers = []
    for case in json.loads((folder / "cases.json").read_text()):
        os.environ["QWENVL_BBOX_FORMAT"] = case["options"].get("bbox_format", "legacy")
        template = ms_swift_side._template(case["options"], folder)
        template.norm_bbox = case["options"].get("norm_bbox", template.norm_bbox)
        for row in case["rows"]:
            try:
                native = MessagesPreprocessor().preprocess(
                    row | {"images": [str(folder / name) for name in row["images"]]}
                )
                MessagesPreprocessor._check_objects(native)
                features = template.encode(native)
                answers.append({"outcome": "encoded"} | {name: features[name] for name in ("input_ids", "labels")})
            except Exception as error:
                answers.append({"outcome": "rejected", "why": repr(error)})
    (folder / "answers.json").write_text(json.dumps(answers))


def compare(count, random, folder):
    from tests.support import write_image
    from vlm_inspector.formats import read_samples
    from vlm_inspector.pipeline import inspect_sample
    from vlm_inspector.recipes import load_recipe

    ms_swift_side.prepare(folder)
    for name, size in PICTURES.items():
        write_image(folder / name, *size)
    cases = [
        {
            "rows": [random_row(random) for _ in range(ROWS_A_CASE)],
            "options": ms_swift_side.random_options(random, folder)
            | {"max_length": 4096}
            | sometimes(random, norm_bbox=["norm1000", "none"], bbox_format=["new"]),
        }
        for _ in range(0, count, ROWS_A_CASE)
    ]
    (folder / "cases.json").write_text(json.dumps(cases))
    command = [install("ms-swift"), "-m", "tests.trainers.objects", "--answer", folder]
    subprocess.run(command, cwd=ROOT, env=os.environ | QUIET, check=True)
    answers = json.loads((folder / "answers.json").read_text())
    waiting, differing = iter(answers), 0
    for case in cases:
        recipe = load_recipe("ms-swift", case["options"])
        for row, sample in zip(case["rows"], read_samples(case["rows"], folder), strict=True):
            if difference := first_difference(inspect_sample(sample, recipe).to_dict(), next(waiting)):
                differing += 1
                print(f"{difference}\n  {json.dumps(case | {'rows': [row]})}")
    encoded = sum(each["outcome"] == "encoded" for each in answers)
    print(f"ms-swift: {len(answers)} rows with objects ({encoded} encoded), {differing} differ")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--answer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.answer:
        return answer(arguments.answer)
    with tempfile.TemporaryDirectory() as folder:
        return 1 if compare(arguments.rows, Random(arguments.seed), Path(folder)) else 0


if __name__ == "__main__":
    sys.exit(main())

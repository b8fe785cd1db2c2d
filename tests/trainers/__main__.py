"""Compare recipes with the trainers themselves: `make test-trainers`, or `python -m tests.trainers trl --rows 200`.

Each trainer is installed from PyPI in `.venv-NAME`, and has a module `NAME_side` here. That module imports only the
standard library at its top, since both environments load it. It has:

- `REQUIREMENTS`: what pip installs.
- `HAS_VIDEO`: whether rows may hold videos.
- `prepare(folder)`, run here: writes whatever the trainer needs first, such as a rebuilt processor.
- `random_options(random, folder)`, run here: a set of the recipe's options.
- `run(rows, options, folder)`, run in the trainer's environment: what the trainer makes of these LLaVA rows, whose
  media paths start at `folder`. It returns `{"rows": [...], "batch": ...}` as `Inspection.to_dict` does; the batch is
  that of the encoded rows, or None if the collator raises. Only the keys that it returns are compared.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from random import Random

ROOT = Path(__file__).parents[2]
RECIPES = ("llamafactory", "ms-swift", "trl")
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_MODE": "disabled", "USE_HF": "1", "TOKENIZERS_PARALLELISM": "false"}


def side_of(recipe):
    return import_module(f"tests.trainers.{recipe.replace('-', '_')}_side")


def install(recipe):
    environment, requirements = ROOT / f".venv-{recipe}", side_of(recipe).REQUIREMENTS
    python, stamp = environment / "bin" / "python", environment / "installed.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != list(requirements):
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        stamp.write_text(json.dumps(list(requirements)))
    return python


def answer_cases(recipe, folder):
    """In the trainer's environment."""
    cases = json.loads((folder / "cases.json").read_text())
    answers = [side_of(recipe).run(case["rows"], case["options"], folder) for case in cases]
    (folder / "answers.json").write_text(json.dumps(answers))


def first_difference(ours, theirs, where=""):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        pairs = [(ours.get(key), value, f"{where}.{key}") for key, value in theirs.items() if key != "why"]
    elif isinstance(theirs, list) and isinstance(ours, list) and ours != theirs:
        pairs = [(mine, other, f"{where}[{at}]") for at, (mine, other) in enumerate(zip(ours, theirs, strict=False))]
        pairs.append((len(ours), len(theirs), f"the length of {where}"))
    else:
        return None if ours == theirs else f"{where} is {ours!r:.80}, the trainer has {theirs!r:.80}"
    return next(filter(None, (first_difference(*pair) for pair in pairs)), None)


def compare(recipe, row_count, seed, folder):
    from tests.trainers.rows import random_batches
    from vlm_inspector.formats import read_samples
    from vlm_inspector.pipeline import Inspection
    from vlm_inspector.recipes import load_recipe

    side, random = side_of(recipe), Random(seed)
    python = install(recipe)
    side.prepare(folder)
    batches = random_batches(random, folder, row_count, side.HAS_VIDEO)
    cases = [{"rows": rows, "options": side.random_options(random, folder)} for rows in batches]
    (folder / "cases.json").write_text(json.dumps(cases))
    command = [python, "-m", "tests.trainers", recipe, "--answer", folder]
    subprocess.run(command, cwd=ROOT, env=os.environ | QUIET, check=True)

    differing = 0
    answers = json.loads((folder / "answers.json").read_text())
    for number, (case, theirs) in enumerate(zip(cases, answers, strict=True)):
        ours = Inspection(
            read_samples(case["rows"], folder), load_recipe(recipe, case["options"]), True, remedies=False
        )
        if difference := first_difference(json.loads(json.dumps(ours.to_dict())), theirs):
            differing += 1
            print(f"{recipe} case {number}: {difference}\n  {json.dumps(case)}")
    rows = [row for answer in answers for row in answer["rows"]]
    encoded = sum(row["outcome"] == "encoded" for row in rows)
    print(f"{recipe}: {len(rows)} rows ({encoded} encoded) in {len(cases)} batches, {differing} batches differ")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--rows", type=int, default=3000)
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

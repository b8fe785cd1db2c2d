"""Compare GRPO prompts with what the trainers hand their rollouts: `python -m tests.trainers.prompts --rows 300`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random
from types import SimpleNamespace

from tests.trainers import ms_swift_side, trl_side
from tests.trainers.__main__ import QUIET, ROOT, first_difference, install, side_of
from tests.trainers.qwen_checkpoints import media_paths

SUPERVISED_ONLY = ("loss_scale", "truncation_strategy", "packing", "padding_free")


def ms_swift_prompt(row, options, folder):
    from swift.dataset import MessagesPreprocessor
    from swift.utils import remove_response

    strategy = "raise" if options.get("truncation_strategy") == "delete" else "left"
    template = ms_swift_side._template(options | {"loss_scale": "last_round", "truncation_strategy": strategy}, folder)
    native = MessagesPreprocessor().preprocess({"messages": row["conversations"]} | media_paths(row, folder))
    remove_response(native["messages"])
    if strategy == "raise":  # it is first tried in the mode for training
        template.encode(native)
    template.set_mode("vllm" if options["use_vllm"] else "transformers")
    return template.encode(native)["input_ids"]


def trl_prompt(row, options, folder):
    from trl import GRPOTrainer
    from trl.data_utils import prepare_multimodal_messages

    example = trl_side.example_of(row, {}, folder)
    prompt = example["messages"][: -1 if example["messages"][-1]["role"] == "assistant" else None]
    trainer = SimpleNamespace(processing_class=trl_side.load_processor(options["model"]), _is_vlm=True)
    vars(trainer).update(environment_factories=None, tools=None, chat_template=None, chat_template_kwargs={})
    (ids,), _ = GRPOTrainer._tokenize_prompts(trainer, [prepare_multimodal_messages(prompt, images=example["images"])])
    return ids


def answer(recipe, row, options, folder):
    try:
        ids = (trl_prompt if recipe == "trl" else ms_swift_prompt)(row, options, folder)
    except Exception as error:
        return {"outcome": "rejected", "why": repr(error)}
    return {"outcome": "encoded", "input_ids": list(map(int, ids))}


def random_options(recipe, random, folder):
    options = side_of(recipe).random_options(random, folder) | {"task": "rl"}
    if recipe == "trl":
        return options
    options = {name: value for name, value in options.items() if name not in SUPERVISED_ONLY}
    return options | {"truncation_strategy": random.choice([None, None, "delete"]), "use_vllm": random.random() < 0.3}


def ours(recipe, row, options, folder):
    """vLLM is handed one token for each image."""
    import vlm_inspector

    (made,) = vlm_inspector.inspect([row], recipe, options, folder).rows
    described = made.to_dict()
    if options.get("use_vllm") and not made.rejection:
        inner = {at for run in made.encoding.runs for at in range(run.start + 1, run.stop)}
        ids = made.encoding.full_ids()
        described["input_ids"] = [ids[at] for kept in made.encoding.kept for at in range(*kept) if at not in inner]
    return described


def compare(recipe, row_count, seed, folder):
    from tests.trainers.rows import random_batches

    side, random, python = side_of(recipe), Random(seed), install(recipe)
    side.prepare(folder)
    cases = []
    for rows in random_batches(random, folder, row_count, side.HAS_VIDEO):
        options = random_options(recipe, random, folder)
        for row in rows:
            turns = row["conversations"]
            is_bare = len(turns) > 1 and turns[-1]["from"] == "gpt" and random.random() < 0.8
            cases.append((row | {"conversations": turns[:-1] if is_bare else turns}, options))
    (folder / "cases.json").write_text(json.dumps(cases))
    command = [python, "-m", "tests.trainers.prompts", recipe, "--answer", folder]
    subprocess.run(command, cwd=ROOT, env=os.environ | QUIET, check=True)

    differing, outcomes = 0, []
    for case, theirs in zip(cases, json.loads((folder / "answers.json").read_text()), strict=True):
        made = ours(recipe, *case, folder)
        outcomes.append(made["outcome"])
        if made["outcome"] != "unchecked" and (difference := first_difference(made, theirs)):
            differing += 1
            print(f"{recipe}: {difference} {made.get('why')} {theirs.get('why')}\n  {json.dumps(case)}")
    counts = f"{outcomes.count('encoded')} encoded, {outcomes.count('unchecked')} unchecked"
    print(f"{recipe}: {len(cases)} prompts ({counts}), {differing} differ")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=("ms-swift", "trl"))
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--answer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if folder := arguments.answer:
        cases = json.loads((folder / "cases.json").read_text())
        (folder / "answers.json").write_text(json.dumps([answer(*arguments.recipes, *case, folder) for case in cases]))
        return 0
    differing = 0
    for recipe in arguments.recipes:
        with tempfile.TemporaryDirectory() as scratch:
            differing += compare(recipe, arguments.rows, arguments.seed, Path(scratch))
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())

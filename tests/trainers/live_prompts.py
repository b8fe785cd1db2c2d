"""Hold the live recipe for a GRPO script to the built-in one: `python -m tests.trainers.live_prompts`."""

import json
import os
import sys
import tempfile
from pathlib import Path

import vlm_inspector
from tests.support import write_image
from tests.trainers import qwen_checkpoints
from tests.trainers.__main__ import QUIET, install

ASKED = {"role": "user", "content": "<image>Find the button."}
ANSWER = {"role": "assistant", "content": "There."}
ROWS = [
    {"messages": messages, "images": ["a.png"], "solution": solution}
    for messages, solution in (
        ([ASKED], "1"),
        ([ASKED], None),
        ([ASKED, ANSWER], "1"),
        ([ASKED, ANSWER, {"role": "user", "content": "Sure?"}], "1"),
        ([ASKED | {"content": "<image>" + "Look again. " * 100}], "1"),
    )
]


def facts(row):
    made = row.to_dict()
    return made["outcome"], made.get("input_ids"), made.get("room"), [finding.code for finding in row.findings]


def compare(folder):
    from vlm_inspector.configs import open_config
    from vlm_inspector.pipeline import Inspection

    qwen_checkpoints.prepare(folder, ["qwen3-vl"])
    write_image(folder / "a.png", 320, 320)
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    (script := folder / "train.sh").write_text(
        f"swift rlhf --rlhf_type grpo --model {folder / 'qwen3-vl'} --model_type qwen3_vl --template qwen3_vl "
        f"--dataset {folder / 'rows.jsonl'} --max_length 200 --max_completion_length 64 --reward_funcs accuracy"
    )
    ours = vlm_inspector.inspect(script, trainer_python="none")
    _, recipe = open_config(script, {}, install("ms-swift"), False, True)
    theirs = Inspection([row.sample for row in ours.rows], recipe.trainer_at_hand.recipe())
    differing = [
        pair for pair in zip(map(facts, ours.rows), map(facts, theirs.rows), strict=True) if pair[0] != pair[1]
    ]
    print(*differing, f"live ms-swift: {len(ROWS)} prompts, {len(differing)} differ", sep="\n")
    return bool(differing)


if __name__ == "__main__":
    os.environ.update(QUIET)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sys.exit(compare(Path(scratch)))

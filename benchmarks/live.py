"""A live audit against the trainer's own preprocessing and collating, on one core and the same rows.

The trainers come from the environments that `make test-trainers` uses, which are installed if they are missing.
Both sides have imported the trainer and loaded its tokenizer before the clock starts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL, BATCH, LENGTH = "qwen3-vl", 8, 4096
OURS, ADVISED, THEIRS = "live audit, headers only", "the same, with budget advice", "the trainer's own"


def llamafactory_config(folder: Path) -> dict:
    entry = {"file_name": "rows.jsonl", "formatting": "sharegpt"}
    entry["columns"] = {"messages": "conversations", "images": "image"}
    (folder / "dataset_info.json").write_text(json.dumps({"rows": entry}))
    model = {"model_name_or_path": str(folder / MODEL), "template": "qwen3_vl_nothink"}
    return model | {"do_train": True, "dataset": "rows", "dataset_dir": str(folder), "cutoff_len": LENGTH}


def ms_swift_config(folder: Path) -> dict:
    model = {"model": str(folder / MODEL), "model_type": "qwen3_vl", "template": "qwen3_vl"}
    return model | {"dataset": [str(folder / "rows.jsonl")], "max_length": LENGTH}


CONFIGS = {"llamafactory": llamafactory_config, "ms-swift": ms_swift_config}


def trainers_seconds(trainer: str, folder: Path) -> float:
    """In the trainer's environment. Its loader and `datasets.map` are left out, which only helps it."""
    from tests.trainers.__main__ import side_of

    rows = [json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()]
    rows = [{"conversations": row["conversations"], "image": [row["image"]]} for row in rows]
    side, options = side_of(trainer), {"model": MODEL, "max_length": LENGTH}
    if trainer == "llamafactory":
        from llamafactory.data.processor import SupervisedDatasetProcessor

        arguments, parts, model = side._set_up(options, folder)

        def step(batch: list[dict]) -> None:
            side._collate(
                side._preprocess(SupervisedDatasetProcessor, batch, arguments, parts, folder), {}, parts, model
            )
    else:
        from swift.dataset import MessagesPreprocessor

        template, preprocess = side._template(options, folder), MessagesPreprocessor().preprocess

        def step(batch: list[dict]) -> None:
            natives = [preprocess({"messages": row["conversations"]} | side.media_paths(row, folder)) for row in batch]
            template.data_collator([template.encode(native) for native in natives])

    step(json.loads(json.dumps(rows[:BATCH])))
    start = time.perf_counter()
    for first in range(0, len(rows), BATCH):
        step(rows[first : first + BATCH])
    return time.perf_counter() - start


def compare(trainer: str, folder: Path, count: int) -> None:
    from benchmarks.timing import cold, race, report
    from tests.trainers.__main__ import QUIET, ROOT, install
    from vlm_inspector.auditing.run import Audit
    from vlm_inspector.inputs import open_inputs

    python, config = install(trainer), folder / f"{trainer}.yaml"
    config.write_text(json.dumps(CONFIGS[trainer](folder)))
    dataset, recipe, _ = open_inputs(config, None, trainer_python=python)

    def audit(advice: bool) -> None:
        done = Audit(dataset, recipe, headers_only=True, advice=advice, workers=1).run().to_dict()
        assert done["live"] and done["outcomes"]["encoded"] == count

    seconds = race({OURS: cold(lambda: audit(False)), ADVISED: cold(lambda: audit(True))}, 1, warm_up=False)
    command = [python, "-m", "benchmarks.live", trainer, "--as-trainer", folder]
    environment = os.environ | QUIET | {"OMP_NUM_THREADS": "1"}
    said = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=True).stdout
    report(f"{recipe.trainer}, {count:,} rows", seconds | {THEIRS: float(said.split()[-1])}, ADVISED, "5x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainers", nargs="*", default=list(CONFIGS))
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--as-trainer", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_trainer:
        return print(trainers_seconds(arguments.trainers[0], arguments.as_trainer))
    from benchmarks.llava_like import rows, write_photos, write_rows
    from tests.trainers import qwen_checkpoints

    if sys.platform == "linux":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        qwen_checkpoints.prepare(folder, [MODEL])
        write_photos(folder, arguments.rows)
        write_rows(folder / "rows.jsonl", rows(arguments.rows, photo_count=arguments.rows))
        for trainer in arguments.trainers:
            compare(trainer, folder, arguments.rows)
    return None


if __name__ == "__main__":
    main()

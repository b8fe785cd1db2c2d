"""Hold live recipes to the trainers' own pipelines: `python -m tests.trainers.families ms-swift --only gemma3`."""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.trainers.__main__ import ROOT, first_difference
from tests.trainers.environments import ENVIRONMENTS, activate
from tests.trainers.planted import faulty_rows, sound_rows, write_media
from tests.trainers.stand_ins import stand_ins, write_stand_in
from vlm_inspector.errors import InspectorError
from vlm_inspector.inputs import open_inputs
from vlm_inspector.pipeline import Inspection

LIMIT = 4096
IMAGE = ("image", "two images")
VIDEO, ALL = (*IMAGE, "video"), (*IMAGE, "video", "audio")


class Case(NamedTuple):
    family: str
    name: str  # LLaMA-Factory's template, or the folder by whose name ms-swift knows the model
    kinds: tuple[str, ...]
    frames: int = 12


CASES = {
    "llamafactory": [
        Case("qwen2-vl", "qwen2_vl", VIDEO),
        Case("qwen2.5-vl", "qwen2_vl", VIDEO),
        Case("qwen3-vl", "qwen3_vl_nothink", VIDEO),
        Case("qwen3.5", "qwen3_5", VIDEO),
        Case("qwen2.5-omni", "qwen2_omni", ALL),
        Case("gemma3", "gemma3", IMAGE),
        Case("gemma4", "gemma4n", ALL),
        Case("internvl", "intern_vl", VIDEO),
        Case("glm-4.1v", "glm4v", IMAGE),  # it raises on any video with this transformers
        Case("llava-1.5", "llava", IMAGE),
        Case("llava-next", "llava_next", IMAGE),
        Case("pixtral", "pixtral", IMAGE),
        Case("mllama", "mllama", IMAGE),
        Case("llama4", "llama4", IMAGE),
    ],
    "ms-swift": [
        Case("qwen2-vl", "Qwen2-VL-7B-Instruct", VIDEO),
        Case("qwen2.5-vl", "Qwen2.5-VL-7B-Instruct", VIDEO),
        Case("qwen3-vl", "Qwen3-VL-4B-Instruct", VIDEO),
        Case("qwen3.5", "Qwen3.5-4B", VIDEO),
        Case("qwen2.5-omni", "Qwen2.5-Omni-7B", ALL),
        Case("gemma3", "gemma-3-4b-it", IMAGE),
        Case("gemma4", "gemma-4-E2B-it", ALL, frames=32),  # it refuses fewer
        Case("internvl", "InternVL3-1B-hf", VIDEO),
        Case("glm-4.1v", "GLM-4.1V-9B-Thinking", IMAGE),
        Case("llava-1.5", "llava-1.5-7b-hf", IMAGE),
        Case("llava-next", "llava-v1.6-vicuna-7b-hf", IMAGE),
        Case("pixtral", "pixtral-12b", IMAGE),
        Case("mllama", "Llama-3.2-11B-Vision-Instruct", IMAGE),
        Case("llama4", "Llama-4-Scout-17B-16E-Instruct", IMAGE),
        Case("ovis2", "Ovis2-1B", ("image",)),  # the trainer writes a second picture over the text
        Case("ovis2.5", "Ovis2.5-2B", IMAGE),
    ],
    "llamafactory-0.9.3": [Case("qwen2.5-vl", "qwen2_vl", VIDEO), Case("gemma3", "gemma3", IMAGE)],
    "ms-swift-3.12": [Case("qwen2.5-vl", "Qwen2.5-VL-7B-Instruct", VIDEO), Case("gemma3", "gemma-3-4b-it", IMAGE)],
}
TAGS = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}
FILES = {"images": [], "videos": [], "audios": []}


def write_case(trainer, case, folder):
    checkpoint = str(write_stand_in(case.family, folder / case.name))
    write_media(folder, case.frames)
    sound = sound_rows(case.kinds)
    rows = [*sound, *(fault.row for fault in faulty_rows(LIMIT))]
    values = {"output_dir": "output", "use_cpu": True, "report_to": "none"}
    if trainer == "llamafactory":
        values |= {"model_name_or_path": checkpoint, "template": case.name, "stage": "sft", "do_train": True}
        values |= {"dataset": "rows", "dataset_dir": ".", "cutoff_len": LIMIT}
        columns = {name: name for name in ("messages", *FILES)}
        tags, rows = TAGS | {"system_tag": "system"}, [FILES | row for row in rows]
        entry = {"file_name": "rows.jsonl", "formatting": "sharegpt", "columns": columns, "tags": tags}
        (folder / "dataset_info.json").write_text(json.dumps({"rows": entry}))
    else:
        values |= {"model": checkpoint, "dataset": "rows.jsonl", "max_length": LIMIT, "dataset_shuffle": False}
    (folder / "train.yaml").write_text(yaml.safe_dump(values))
    (folder / "sound.txt").write_text(str(len(sound)))
    lines = (json.dumps(row | {"channel": f"row{number}"}) + "\n" for number, row in enumerate(rows))
    (folder / "rows.jsonl").write_text("".join(lines))


def outcome(row):
    if row.rejection:
        return {"fate": row.rejection.fate.name.lower(), "why": row.rejection.why}
    return {"fate": "encoded", "input_ids": row.encoding.input_ids(), "labels": row.encoding.labels()}


def problems(case, folder, python):
    if not (folder / "theirs.json").exists():
        yield f"the trainer's own pipeline failed: {(folder / 'theirs.log').read_text()}"
        return
    theirs, sound = json.loads((folder / "theirs.json").read_text()), len(sound_rows(case.kinds))
    dataset, recipe, _ = open_inputs(
        folder / "train.yaml", None, trainer_python=python, trust_remote_code=bool(stand_ins()[case.family].other_files)
    )
    samples = list(dataset.samples(False))
    rows = Inspection(samples, recipe, remedies=False).rows
    for number, (row, wanted) in enumerate(zip(rows, theirs, strict=True)):
        if difference := first_difference(outcome(row), wanted, f"row {number}"):
            yield f"{difference} ({outcome(row).get('why')}; {wanted.get('why')})"
    for number, row in enumerate(rows[:sound]):
        for finding in row.findings:
            if finding.severity != "note":
                yield f"sound row {number} has {finding.severity} {finding.code}: {finding.message}"
        if row.encoding and len(row.encoding.visuals) < sum(each.kind != "audio" for each in row.sample.media):
            yield f"sound row {number} has files without their tokens"
    for fault, row in zip(faulty_rows(LIMIT), rows[sound:], strict=True):
        found = [(finding.code, finding.turn) for finding in row.findings]
        if not any(code in fault.codes and fault.turn in (None, turn) for code, turn in found):
            yield f"{fault.codes[0]} in turn {fault.turn} is not among {found}"
    batch = Inspection(samples[1:3], recipe, True, remedies=False)
    for finding in batch.batch_findings:
        if finding.severity != "note" or finding.code == "not-checked":
            yield f"a sound batch has {finding.severity} {finding.code}: {finding.message}"


def check(environment, cases, root):
    trainer, python = ENVIRONMENTS[environment].trainer, activate(environment)
    folders = [root / environment / case.family for case in cases]
    for case, folder in zip(cases, folders, strict=True):
        write_case(trainer, case, folder)
    if waiting := [folder for folder in folders if not (folder / "theirs.json").exists()]:
        with (root / f"{environment}.log").open("w") as log:
            command = [python, "-m", "tests.trainers.pipelines", trainer, *waiting]
            caches = {name: str(root / "cache") for name in ("HF_DATASETS_CACHE", "MODELSCOPE_CACHE")}
            subprocess.run(
                command, cwd=ROOT, env=os.environ | caches, stdout=subprocess.DEVNULL, stderr=log, check=True
            )
    failing = 0
    for case, folder in zip(cases, folders, strict=True):
        try:
            found = list(problems(case, folder, python))
        except InspectorError as error:
            found = [str(error)]
        gc.collect()  # which ends the config's process
        failing += bool(found)
        print(f"{environment}, {case.family}: {'fails' if found else 'agrees'}", *found, sep="\n  ", flush=True)
    return failing


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", nargs="*", default=list(CASES))
    parser.add_argument("--only", nargs="+", metavar="FAMILY")
    parser.add_argument("--keep", type=Path, help="a folder for the files; the trainers' answers in it are reused")
    arguments = parser.parse_args()
    failing = 0
    with tempfile.TemporaryDirectory() as scratch:
        for environment in arguments.environments:
            cases = [case for case in CASES[environment] if not arguments.only or case.family in arguments.only]
            failing += check(environment, cases, (arguments.keep or Path(scratch)).resolve())
    return 1 if failing else 0


if __name__ == "__main__":
    sys.exit(main())

"""Try a trainer's own multimodal examples: `python -m tests.trainers.examples ms-swift CHECKOUT`.

No example is edited. Its model's Hub id becomes a folder with a stand-in, and a few local rows replace its datasets.
"""

import argparse
import gc
import json
import re
import shutil
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

from tests.trainers.environments import activate
from tests.trainers.planted import sound_rows, write_media
from tests.trainers.stand_ins import stand_ins, write_stand_in
from vlm_inspector.errors import InspectorError
from vlm_inspector.inputs import open_inputs
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes.kit.settings import Settings

# The first pattern that a model's name has decides. None: the checkpoint's own code makes the tokens.
STAND_INS = {
    r"Qwen2-VL": "qwen2-vl",
    r"Qwen2\.5-VL": "qwen2.5-vl",
    r"Qwen3-VL-\d+B-A": "qwen3-vl-moe",
    r"Qwen3-VL": "qwen3-vl",
    r"Qwen3\.[56]-\d+B-A": "qwen3.6",
    r"Qwen3\.[56]": "qwen3.5",
    r"Qwen2\.5-Omni": "qwen2.5-omni",
    r"Qwen3-Omni": "qwen3-omni",
    r"Qwen2-Audio": "qwen2-audio",
    r"diffusiongemma": "diffusion-gemma",
    r"gemma-4-12B": "gemma4-unified",
    r"gemma-4": "gemma4",
    r"GLM-4\.6V-Flash": "glm-4.1v",
    r"GLM-4\.6V": "glm-4.6v",
    r"InternVL": "internvl-with-code",
    r"Llama-4": "llama4",
    r"MiniCPM-V-4\.6": "minicpm-v-4.6",
    r"PaddleOCR-VL": "paddleocr-vl",
    r"HunyuanOCR": "hunyuan-ocr",
    r"Ovis2\.5": "ovis2.5",
    r"Keye-VL": "keye-vl",
    r"DeepSeek-OCR": "deepseek-ocr",
    r"deepseek-vl|MOSS-VL|Phi-4-multimodal|Emu3|Qwen3-TTS|jina-reranker-m0": None,
}
TRAINS = re.compile(
    r"\b(swift|megatron) (sft|rlhf|pt)\b|cli/(_megatron/)?(sft|rlhf)|^(stage|tuner_type|rlhf_type):", re.M
)


def examples_in(folder):
    for path in sorted(path for suffix in ("sh", "yaml") for path in folder.rglob(f"*.{suffix}")):
        text = re.sub(r"(?m)^\s*#.*", "", path.read_text())
        if TRAINS.search(text) and re.search("|".join(STAND_INS), text):
            yield path, text


def task_of(text):
    setting = dict(re.findall(r"""\b(rlhf_type|stage|task_type)[: ]+["']?(\w+)""", text))
    task = setting.get("rlhf_type") or setting.get("stage") or setting.get("task_type", "sft")
    if task in ("sft", "pt", "causal_lm"):
        return "supervised"
    return "preference or RL" if task in ("dpo", "kto", "grpo", "gkd", "ppo") else "not generating"


def attempt(path, python, runs_plugins):
    """The outcome, and its cause."""
    settings = Settings(path, None)
    model = settings.text("model_name_or_path") or settings.text("model") or ""
    family = next((family for pattern, family in STAND_INS.items() if re.search(pattern, model)), None)
    if family is None or not Path(model).resolve().is_relative_to(Path.cwd()):
        return "no stand-in", model
    write_stand_in(family, Path(model))
    row = sound_rows(["audio" if family == "qwen2-audio" else "image"])[0]
    task = settings.text("rlhf_type") or settings.text("stage")
    if task == "kto":
        row["label"] = True
    elif task in ("dpo", "rm") and "stage" in settings.values:
        row |= {"chosen": row["messages"].pop(), "rejected": {"role": "assistant", "content": "A boat."}}
    elif task in ("dpo", "rm"):
        row["rejected_response"] = "A boat."
    (rows := Path("rows.jsonl")).write_text(json.dumps(row) + "\n")
    trusts = runs_plugins if settings.values.get("external_plugins") else bool(stand_ins()[family].other_files)
    dataset, recipe, _ = open_inputs(rows, None, config=path, trainer_python=python, trust_remote_code=trusts)
    inspection = Inspection(list(dataset.samples(False)), recipe, remedies=False)
    for row in inspection.rows:
        if row.rejection:
            return "rows not checked" if row.rejection.is_unchecked else "rows rejected", row.rejection.why
        if errors := [finding for finding in row.findings if finding.severity == "error"]:
            return "rows have errors", f"{errors[0].code}: {errors[0].message}"
    return "opens", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trainer", choices=("llamafactory", "ms-swift"))
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the paths to try")
    parser.add_argument("--run-plugins", action="store_true", help="pass --trust-remote-code to those that have any")
    arguments = parser.parse_args()
    python, counts, checkout = activate(arguments.trainer), Counter(), arguments.checkout.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        folder = Path.cwd()
        shutil.copytree(checkout / "examples", "examples")
        write_media(folder)
        for path, text in examples_in(Path("examples")):
            if not re.search(arguments.only, str(path)):
                continue
            try:
                outcome, cause = attempt(path, python, arguments.run_plugins)
            except InspectorError as error:
                outcome, cause = "refused", str(error)
            gc.collect()  # which ends the config's process
            counts[task_of(text), outcome] += 1
            print(path, task_of(text), outcome, cause, sep="\t", flush=True)
    for (task, outcome), count in sorted(counts.items()):
        print(f"{count:4} {task}: {outcome}")


if __name__ == "__main__":
    main()

"""Train with each fault under a real trainer, and store what it prints: `python -m tests.trainers.planted_faults trl`.

The trainer is imported once, and each run is a fork of that process. A fault about which it says nothing is left out.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
import uuid
from functools import cache
from pathlib import Path

from tests.trainers import qwen_checkpoints
from tests.trainers.__main__ import QUIET, ROOT, install

KEPT_LINES = 60
SOUND = [("user", "<image>What is it?"), ("assistant", "A cat.")]
VIDEO = {"turns": [("user", "<video>What is it?"), SOUND[1]], "images": []}
# The code that should come first, or None where the data is sound; and how the row or the run differs from a sound one.
FAULTS = {
    "sound": (None, {}),
    "missing image": ("media-missing", {"images": ["none.jpg"]}),
    "half an image": ("media-corrupt", {"images": ["half.jpg"]}),
    "a page for an image": ("media-corrupt", {"images": ["page.jpg"]}),
    "thin image": ("extreme-aspect-ratio", {"images": ["thin.png"]}),
    "huge image": ("huge-image", {"images": ["huge.png"]}),
    "two markers": ("placeholder-mismatch", {"turns": [("user", "<image><image>Which?"), SOUND[1]]}),
    "two images": ("placeholder-mismatch", {"images": ["cat.jpg", "cat.jpg"]}),
    "typed placeholder": ("special-token-in-text", {"turns": [SOUND[0], ("assistant", "A <|image_pad|> cat.")]}),
    "cut image": ("truncated-media", {"images": ["large.jpg"], "limit": 128}),
    "cut image, older model": ("truncated-media", {"images": ["large.jpg"], "limit": 128, "model": "qwen2.5-vl"}),
    "long text": ("over-length", {"turns": [("user", "<image>" + "Why? " * 300), SOUND[1]], "limit": 128}),
    "every row too long": ("over-length", {"limit": 8, "only": "ms-swift"}),  # the others cut the image
    "two questions": ("role-order", {"turns": [SOUND[0], ("user", "Well?"), SOUND[1]]}),
    "no answer": ("role-order", {"turns": SOUND[:1]}),
    "unknown role": ("unknown-role", {"turns": [SOUND[0], ("robot", "A cat.")]}),
    "null text": ("unreadable-row", {"turns": [SOUND[0], ("assistant", None)]}),
    "broken JSON": ("unreadable-row", {"line": '{"messages": [{"role": "user", "content": "a "b""}]}'}),
    "text for a list": ("mixed-column-types", {"images": "cat.jpg"}),
    "missing video": ("media-missing", VIDEO | {"videos": ["none.mp4"]}),
    "half a video": ("media-corrupt", VIDEO | {"videos": ["half.mp4"]}),
    "one frame": ("video-too-short", VIDEO | {"videos": ["still.mp4"]}),
    "no checkpoint": (None, {"model": "none"}),
    "no DeepSpeed file": (None, {"settings": {"deepspeed": "ds_z3.json"}}),
    "no GPU for bf16": (None, {"settings": {"bf16": True, "use_cpu": False}}),
    "unknown setting": (None, {"settings": {"lerning_rate": 1}}),
    "output on a file": (None, {"settings": {"output_dir": "cat.jpg/out"}}),
}
USUAL = {
    "output_dir": "out",
    "max_steps": 1,
    "per_device_train_batch_size": 2,
    "gradient_accumulation_steps": 1,
    "use_cpu": True,
    "bf16": False,
    "report_to": "none",
    "save_strategy": "no",
    "logging_steps": 1,
    "dataloader_num_workers": 0,
    "disable_tqdm": True,
}


def train_llamafactory(model, limit, settings):
    from llamafactory.train.tuner import run_exp

    tags = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}
    columns = {name: name for name in ("messages", "images", "videos")}
    entry = {"file_name": "rows.jsonl", "formatting": "sharegpt", "columns": columns, "tags": tags}
    Path("dataset_info.json").write_text(json.dumps({"rows": entry}))
    template = "qwen2_vl" if "2.5" in model else "qwen3_vl_nothink"
    data = {"dataset": "rows", "dataset_dir": ".", "template": template, "cutoff_len": limit}
    run_exp({"model_name_or_path": model, "do_train": True, "finetuning_type": "lora", **data, **settings})


def train_ms_swift(model, limit, settings):
    from swift.pipelines import sft_main

    kind = "qwen2_5_vl" if "2.5" in model else "qwen3_vl"
    own = {"model": model, "model_type": kind, "template": kind, "dataset": "rows.jsonl", "max_length": limit}
    own |= {"torch_dtype": "float32", "check_model": False, "add_version": False}
    if limit < 200 and "large" in Path("rows.jsonl").read_text():
        own["truncation_strategy"] = "right"
    sft_main([word for key, value in (own | settings).items() for word in (f"--{key}", str(value))])


def train_trl(model, limit, settings):
    import trl
    from datasets import load_dataset
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from tests.trainers.trl_side import blocks_of

    def in_blocks(row):
        turns = [turn | {"content": turn["content"] and blocks_of(turn["content"])} for turn in row["messages"]]
        return {"messages": turns}

    arguments, network = trl.SFTConfig(max_length=limit, **settings), AutoModelForImageTextToText.from_pretrained(model)
    processor = AutoProcessor.from_pretrained(model)
    template = Path(trl.__file__).with_name("chat_templates") / f"{re.sub('[.-]', '_', Path(model).name)}.jinja"
    processor.chat_template = template.read_text("utf-8")
    rows = load_dataset("json", data_files="rows.jsonl", split="train").remove_columns("videos").map(in_blocks)
    trl.SFTTrainer(network, arguments, train_dataset=rows, processing_class=processor).train()


TRAINERS = {
    "llamafactory": (train_llamafactory, "llamafactory.train.tuner"),
    "ms-swift": (train_ms_swift, "swift.pipelines.train.sft"),
    "trl": (train_trl, "trl.trainer.sft_trainer"),
}


def write_media(folder):
    from PIL import Image

    from tests.support import write_video

    for name, size in {"cat.jpg": (64, 64), "large.jpg": (640, 640), "thin.png": (6000, 10)}.items():
        Image.effect_noise(size, 60).convert("RGB").save(folder / name)
    Image.new("1", (14_000, 14_000)).save(folder / "huge.png")
    (folder / "page.jpg").write_text("<html>Not found</html>")
    write_video(folder / "still.mp4", frames=1)
    for whole, half in (("large.jpg", "half.jpg"), ("still.mp4", "half.mp4")):
        content = (folder / whole).read_bytes()
        (folder / half).write_bytes(content[: len(content) // 2])


def line_of(change):
    turns = [{"role": role, "content": text} for role, text in change.get("turns", SOUND)]
    media = {"images": change.get("images", ["cat.jpg"]), "videos": change.get("videos", [])}
    return change.get("line") or json.dumps({"messages": turns, **media})


def load_once(models):
    """Loading and hashing a tokenizer would take most of each run."""
    import datasets.fingerprint
    from transformers import AutoProcessor, AutoTokenizer

    datasets.fingerprint.Hasher.hash = staticmethod(lambda value: uuid.uuid4().hex)
    for loader in (AutoProcessor, AutoTokenizer):
        load = cache(loader.from_pretrained)
        for model in models:
            qwen_checkpoints.random_model(model).save_pretrained(model)
            load(model)
        loader.from_pretrained = lambda name, *_, load=load, **__: load(str(name))


def plant_all(name, folder):
    """In the trainer's environment."""
    import torch

    train, module = TRAINERS[name]
    torch.set_num_threads(1)
    __import__(module)
    os.chdir(folder)
    load_once([str(folder / model) for model in ("qwen3-vl", "qwen2.5-vl")])
    for fault, (_, change) in FAULTS.items():
        if change.get("only", name) != name or (name == "trl" and "videos" in change):
            continue
        Path("rows.jsonl").write_text(f"{line_of({})}\n{line_of(change)}\n")
        shutil.rmtree("out", ignore_errors=True)
        if os.fork() == 0:
            with open(f"{fault}.log", "w") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            try:
                model = str(folder / change.get("model", "qwen3-vl"))
                train(model, change.get("limit", 2048), USUAL | change.get("settings", {}))
            except BaseException:
                traceback.print_exc()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)
        os.wait()


def complaints(log):
    lines = [
        line for line in log.splitlines() if re.search("Traceback|WARNING|Warning|ERROR|'loss': '?(0|nan)\\b", line)
    ]
    return {re.sub(r"\d+|'/[^']*'", "", line) for line in lines}


def without_paths(log, folder):
    log = re.sub(r'[^\s"\']*/(site-packages|lib/python3\.\d+)/', "", log.replace(str(folder), "/data"))
    return re.sub(r"\x1b\[\d+m", "", log.replace(str(ROOT), "").replace(str(Path.home()), "~"))


def stored(name, folder):
    """Each log up to a little past its last complaint."""
    logs = {file.stem: without_paths(file.read_text(), folder) for file in folder.glob("*.log")}
    usual = complaints(logs["sound"])
    assert not any("Traceback" in line for line in usual), logs["sound"]
    for fault, (code, _) in FAULTS.items():
        if fault in logs and (fault == "sound" or complaints(logs[fault]) - usual):
            lines = [line[:400] for line in logs[fault].splitlines() if line.strip(" ^~")]
            news = [at for at, line in enumerate(lines) if complaints(line) - usual or re.match(r"[\w.]+Error", line)]
            end = max(news, default=len(lines)) + 4
            yield {"trainer": name, "fault": fault, "first": code, "log": "\n".join(lines[:end][-KEPT_LINES:])}


def main(name, folder=None):
    if folder:
        return plant_all(name, Path(folder))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        qwen_checkpoints.prepare(folder)
        write_media(folder)
        offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": f"{folder}/hf", "MODELSCOPE_CACHE": f"{folder}/ms"}
        command = [install(name), "-m", "tests.trainers.planted_faults", name, folder]
        subprocess.run(command, cwd=ROOT, env=os.environ | QUIET | offline, check=True)
        lines = [json.dumps(case, ensure_ascii=False) + "\n" for case in stored(name, folder)]
    return (ROOT / "tests/data/logs" / f"{name}.jsonl").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])

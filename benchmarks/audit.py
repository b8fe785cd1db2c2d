"""The whole audit command, on rows like LLaVA's: against its rivals, each recipe's and layout's floor, and at scale."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from benchmarks.llava_like import rows, write_photos, write_rows
from benchmarks.timing import race, whole_command
from tests.support import write_video
from vlm_inspector.families.qwen_vl import QWEN2_VL_TOKENS
from vlm_inspector.vocab import builtin

OURS = "VLM Inspector"
DECODED_ROWS = 1_000  # the trainer's way is too slow for more
VIDEO_SHARE = 20  # one video row for so many image rows
RECIPES = {
    **dict.fromkeys(("minicpm-v", "internvl", "nvila", "nvila-lite", "llamafactory", "ms-swift"), "qwen"),
    "minicpm-llama3-v": "llama3",
    "llava-next": "mistral",
}
LAYOUTS = (".json", ".csv", ".parquet", ".tar")


def write_tokenizers(folder: Path) -> dict[str, Path]:
    """The built-in vocabularies as the rivals' libraries read them."""
    from transformers.convert_slow_tokenizer import TikTokenConverter

    files = {"qwen": folder / "qwen.json", "llama3": folder / "llama3.json", "mistral": folder / "mistral.model"}
    files["mistral"].write_bytes(builtin._read("mistral"))
    for name, pattern in (("qwen", builtin.QWEN_PATTERN), ("llama3", builtin.LLAMA3_PATTERN)):
        (ranks := folder / f"{name}.tiktoken").write_bytes(builtin._read(name))
        converter = TikTokenConverter(str(ranks), pattern=pattern, extra_special_tokens=list(QWEN2_VL_TOKENS))
        converter.converted().save(str(files[name]))
    return files


def ours(dataset: Path, recipe: str = "qwen2-vl") -> list[object]:
    return [sys.executable, "-m", "vlm_inspector", "audit", dataset, "--recipe", recipe]


def rival(name: str, dataset: Path, tokenizer: Path) -> list[object]:
    return [sys.executable, "-m", "benchmarks.audit_rivals", name, dataset, tokenizer]


def compare(title: str, commands: Mapping[str, tuple[list[object], int]], rounds: int) -> None:
    """Each command comes with its number of rows. CPU time is the steadier figure on a busy machine."""
    cpu = dict.fromkeys(commands, 0.0)

    def run(name: str) -> None:
        before = sum(os.times()[2:4])
        whole_command(commands[name][0])()
        cpu[name] += (sum(os.times()[2:4]) - before) / rounds / commands[name][1]

    seconds = race({name: lambda name=name: run(name) for name in commands}, rounds, warm_up=False)
    rates = {name: commands[name][1] / seconds[name] for name in commands}
    print(f"\n{title}")
    for name, rate in rates.items():
        relative = (
            f"{rates[OURS] / rate:6.2f}x as fast" if rate <= rates[OURS] else f"{rate / rates[OURS]:6.2f}x slower"
        )
        ours_is = f"ours is {relative}" * (name != OURS)
        print(f"  {name:<30} {rate:>8,.0f} rows/s {cpu[name] * 1e6:>8,.0f} µs of CPU a row  {ours_is}", flush=True)


def peak_memory(command: list[object]) -> tuple[float, float]:
    """Seconds, and the most megabytes that the command and its workers held together. It needs Linux."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
                family = [process.pid, *(pid for task in tasks for pid in task.read_text().split())]
                usage = [Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0] for pid in family]
                peak = max(peak, sum(map(int, usage)))
            except (OSError, IndexError):  # one has just ended
                pass
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"The audit ended with status {process.returncode}.")
    return time.perf_counter() - started, peak / 1024


def scale(folder: Path) -> None:
    sizes = (100_000, 1_000_000)
    measured = [peak_memory(ours(write_rows(folder / "many.jsonl", rows(count)))) for count in sizes]
    print("\nScale (target: a million rows in under 1 GB, and at most 11x the time of 100,000)")
    for count, (seconds, megabytes) in zip(sizes, measured, strict=True):
        print(f"  {count:>9,} rows {seconds:>7.1f} s {seconds / measured[0][0]:>6.1f}x {megabytes:>6,.0f} MB")


def main() -> None:
    parts = ("rivals", "recipes", "layouts", "scale")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    count, rounds = arguments.rows, arguments.rounds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photos(folder)
        tokenizers, dataset = write_tokenizers(folder), write_rows(folder / "rows.jsonl", rows(count))

        def against_floor(title: str, file: Path, recipe: str = "qwen2-vl", size: int = count) -> None:
            floor = rival("floor", file, tokenizers[RECIPES.get(recipe, "qwen")])
            commands = {OURS: (ours(file, recipe), size), "its floor": (floor, size)}
            compare(f"{title} (target: within 3x of its floor)", commands, rounds)

        if "rivals" in arguments.only:
            few = write_rows(folder / "few.jsonl", rows(DECODED_ROWS))
            commands = {
                OURS: (ours(dataset), count),
                "an expert's length-only script": (rival("expert", dataset, tokenizers["qwen"]), count),
                "the trainer's way": (rival("trainer", few, tokenizers["qwen"]), DECODED_ROWS),
                "the floor": (rival("floor", dataset, tokenizers["qwen"]), count),
            }
            compare(f"qwen2-vl on {count:,} rows of JSONL (target: 3x the expert's script)", commands, rounds)
        for recipe in RECIPES if "recipes" in arguments.only else ():
            against_floor(recipe, dataset, recipe)
        if "layouts" in arguments.only:
            for suffix in LAYOUTS:
                against_floor(f"qwen2-vl on {suffix}", write_rows(folder / f"rows{suffix}", rows(count)))
            clips = rows(count // VIDEO_SHARE, write_video(folder / "clip.mp4", frames=300).name)
            against_floor("qwen2-vl on video", write_rows(folder / "clips.jsonl", clips), size=count // VIDEO_SHARE)
        if "scale" in arguments.only:
            scale(folder)


if __name__ == "__main__":
    main()

"""The whole audit command, on real prose and distinct photos: against its rivals, by recipe and layout, at scale."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks.llava_like import rows, write_photos, write_rows
from benchmarks.timing import cold, race, whole_command
from vlm_inspector.comparing import ready_recipes
from vlm_inspector.vocab import builtin

OURS, DECODES = "VLM Inspector", "a script that decodes"
LAYOUTS = (".json", ".csv", ".parquet", ".tar")


def audit(dataset: Path, *flags: str, recipe: str = "qwen2-vl") -> list[object]:
    return [sys.executable, "-m", "vlm_inspector", "audit", dataset, "--recipe", recipe, *flags]


def ours(dataset: Path, *flags: str, recipe: str = "qwen2-vl") -> Callable[[], None]:
    return cold(whole_command(audit(dataset, *flags, recipe=recipe)))


def rival(depth: str, dataset: Path) -> Callable[[], None]:
    (ranks := dataset.with_name("qwen.tiktoken")).write_bytes(builtin._read("qwen", "tiktoken"))
    command = [sys.executable, "-m", "benchmarks.audit_rivals", depth, dataset, ranks, builtin.QWEN_PATTERN]
    return whole_command(command, [0])


def compare(title: str, commands: Mapping[str, Callable[[], None]], count: int, rounds: int) -> None:
    """Each is set against the first. CPU time is the steadier figure on a busy machine."""
    cpu = dict.fromkeys(commands, 0.0)

    def run(name: str) -> None:
        before = sum(os.times()[2:4])
        commands[name]()
        cpu[name] += (sum(os.times()[2:4]) - before) / rounds

    seconds, first = race({name: partial(run, name) for name in commands}, rounds, warm_up=False), next(iter(commands))
    print(f"\n{title}")
    for name, taken in seconds.items():
        wall = f"{count / taken:>7,.0f} rows/s {taken / seconds[first]:>5.2f}x as long"
        print(f"  {name:<34}{wall} {cpu[name] / count * 1e6:>7,.0f} µs of CPU a row {cpu[name] / cpu[first]:>5.2f}x")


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


def scale(folder: Path, photos: int) -> None:
    """Photos and sentences come again here, so it shows growth and memory, not speed."""
    sizes = (100_000, 1_000_000)
    measured = [peak_memory(audit(write_rows(folder / "many.jsonl", rows(size, None, photos)))) for size in sizes]
    print("\nScale (target: a million rows in under 1 GB, and at most 11x the time of 100,000)")
    for count, (seconds, megabytes) in zip(sizes, measured, strict=True):
        print(f"  {count:>9,} rows {seconds:>7.1f} s {seconds / measured[0][0]:>6.1f}x {megabytes:>6,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("rivals", "recipes", "layouts", "scale"), nargs="+", default=["rivals"])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    count = arguments.rows
    measure = partial(compare, count=count, rounds=arguments.rounds)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["VLM_INSPECTOR_CACHE"] = str(folder / "cache")
        write_photos(folder, count)
        dataset = write_rows(folder / "rows.jsonl", rows(count, None, count))
        again = whole_command(audit(dataset))
        again()  # so that every side finds the photos in the system's memory
        if "rivals" in arguments.only:
            finding_damage = {
                OURS: ours(dataset),
                DECODES: rival("decode", dataset),
                f"{DECODES} a draft": rival("draft", dataset),
                f"{OURS}, run again": again,
            }
            measure(f"Finding damage in {count:,} rows (target: 2.5x {DECODES})", finding_damage)
            headers = {OURS: ours(dataset, "--headers-only"), "a script that reads headers": rival("header", dataset)}
            measure("Headers only", headers)
        if "recipes" in arguments.only:
            each = {recipe.name: ours(dataset, recipe=recipe.name) for recipe in ready_recipes()}
            measure("Each recipe", {DECODES: rival("decode", dataset), **each})
        for suffix in LAYOUTS if "layouts" in arguments.only else ():
            file = write_rows(folder / f"rows{suffix}", rows(count, None, count))
            measure(suffix, {OURS: ours(file), DECODES: rival("decode", file)})
            file.unlink()
        if "scale" in arguments.only:
            scale(folder, count)


if __name__ == "__main__":
    main()

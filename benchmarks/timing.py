"""Side-by-side timing. Rivals take turns, so that a busy machine slows them alike."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from unittest.mock import patch

from vlm_inspector.media import memory


def race(contestants: Mapping[str, Callable[[], object]], rounds: int = 5, warm_up: bool = True) -> dict[str, float]:
    """The median seconds of each."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds + warm_up):
        for name, run in contestants.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[warm_up:]) for name, times in seconds.items()}


def whole_command(arguments: Sequence[object], allowed_statuses: Sequence[int] = (0, 1)) -> Callable[[], None]:
    def run() -> None:
        done = subprocess.run([str(argument) for argument in arguments], capture_output=True, text=True)
        if done.returncode not in allowed_statuses or "Traceback" in done.stderr:
            raise SystemExit(done.stderr)

    return run


def cold(run: Callable[[], object]) -> Callable[[], None]:
    """Each run starts with nothing remembered about any media file, here or in a command."""

    def run_afresh() -> None:
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, VLM_INSPECTOR_CACHE=folder):
            memory._store.cache_clear()
            run()
            memory.save_memory()

    return run_afresh


def report(title: str, seconds: Mapping[str, float], ours: str, target: str = "") -> None:
    """Print each time, and how many times ours it is."""
    print(f"\n{title}" + (f" (target: {target})" if target else ""))
    for name, time_taken in seconds.items():
        print(f"  {name:<52} {time_taken * 1000:>11,.2f} ms {time_taken / seconds[ours]:>9,.2f}x")

"""Twenty visitors edit samples on a shared app: alone, then beside an audit and a generation. It needs Linux."""

import argparse
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from io import BytesIO
from pathlib import Path
from threading import Event
from typing import Any

from PIL import Image

import vlm_inspector
from benchmarks.llava_like import rows, write_photos, write_rows
from tests.server.running import Visitor, running_app
from tests.support import llava_row

VISITORS = 20
PAUSE = 0.1, 0.7  # seconds between one visitor's edits
RECIPES = ("qwen2-vl", "internvl", "nvila", "llamafactory", "minicpm-v")
AUDITED_ROWS = 200_000


def result(visitor: Visitor, *call: Any) -> Any:
    reply = visitor.call(*call)
    if "error" in reply:
        raise SystemExit(f"{call[1]} failed: {reply['error']}")
    return reply["result"]


@cache
def photo_of(number: int) -> bytes:
    file = BytesIO()
    Image.effect_noise((640 + 97 * number, 480 + 61 * number), 20).convert("RGB").save(file, "JPEG")
    return file.getvalue()


def current(recipe: str, source: str, answer: str) -> dict[str, Any]:
    turns = [{"role": "user", "text": "<image>\nDescribe it."}, {"role": "assistant", "text": answer}]
    files = [{"kind": "image", "name": "photo.jpg", "source": source}]
    return {"recipe": recipe, "options": {}, "draft": {"turns": turns, "files": files}}


def edit(url: str, number: int, stop: Event) -> tuple[list[float], Callable[[], None]]:
    """The seconds of each edit, and a check that every reply was this visitor's own."""
    chance, recipe, photo = random.Random(number), RECIPES[number % len(RECIPES)], photo_of(number)
    seconds, replies = [], []
    with Visitor(url) as visitor:
        source, answer = visitor.upload("photo.jpg", photo), f"Visitor {number} sees"
        while not stop.wait(chance.uniform(*PAUSE)):
            answer += f" {chance.randrange(1000)}"
            request, started = {"text": json.dumps(current(recipe, source, answer))}, time.perf_counter()
            row = result(visitor, "inspect", "inspect", request)["change"]["keys"]
            seconds.append(time.perf_counter() - started)
            replies.append((answer, row["encoding"]["value"]["tokens"]))

    def check() -> None:
        for answer, tokens in replies:
            own = vlm_inspector.inspect([llava_row("<image>\nDescribe it.", answer, image=photo)], recipe)
            if tokens != list(own.rows[0].encoding.tokens):
                raise SystemExit(f"Visitor {number} got another row's tokens.")

    return seconds, check


def audit(url: str, dataset: Path, stop: Event) -> str:
    done = 0
    with Visitor(url) as visitor:
        while not stop.is_set():
            request = {"source": {"path": str(dataset)}, "choice": {"recipe": "qwen2-vl", "options": {}}}
            job, status = result(visitor, "dataset", "start", request), {"stage": ""}
            while status["stage"] != "done" and not stop.is_set():
                if (status := result(visitor, "dataset", "status", job))["stage"] == "failed":
                    raise SystemExit(status["error"])
            done += (status.get("progress") or {}).get("rows", 0)
            result(visitor, "dataset", "forget", job)
    return f"{done:,} rows audited"


def followed(visitor: Visitor, job: str, stop: Event) -> Any:
    state = None
    while True:
        if stop.is_set():
            result(visitor, "model", "stop", job)
        news = result(visitor, "model", "follow", job)
        state = news["state"] or state
        if news["error"]:
            raise SystemExit(news["error"])
        if news["done"]:
            return state


def generate(url: str, stop: Event, answers: float = float("inf")) -> str:
    characters = 0
    with Visitor(url) as visitor:
        followed(visitor, result(visitor, "model", "load", {"name": "", "engine": "torch"}), Event())
        request = {
            "model": result(visitor, "model", "status")["loaded"]["offer"]["name"],
            "current": current("qwen2-vl", visitor.upload("photo.jpg", photo_of(0)), ""),
            "continues": True,
            "turns": [],
            "sampling": {"max_new_tokens": 128, "temperature": 1},
        }
        while not stop.is_set() and (answers := answers - 1) >= 0:
            characters += len(
                (followed(visitor, result(visitor, "model", "chat", request), stop) or {}).get("text", "")
            )
    return f"{characters:,} characters generated"


def megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) >> 10


def phase(title: str, url: str, pid: int, duration: float, *jobs: Callable[[Event], str]) -> float:
    stop, memory = Event(), []
    with ThreadPoolExecutor(VISITORS + len(jobs)) as pool:
        long = [pool.submit(job, stop) for job in jobs]
        editors = [pool.submit(edit, url, number, stop) for number in range(VISITORS)]
        for _ in range(4):
            time.sleep(duration / 4)
            memory.append(megabytes(pid))
        stop.set()
    seconds = [each for editor in editors for each in editor.result()[0]]
    for editor in editors:
        editor.result()[1]()
    slow = statistics.quantiles(seconds, n=20)[-1]
    print(f"\n{title}: {', '.join([f'{len(seconds):,} edits, each checked', *(job.result() for job in long)])}")
    print(f"  median {statistics.median(seconds) * 1e3:.1f} ms, 95th percentile {slow * 1e3:.1f} ms")
    print(f"  the server's memory after each quarter: {', '.join(map('{:,}'.format, memory))} MB", flush=True)
    return slow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    duration = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, running_app("--allow", folder) as (url, server):
        write_photos(Path(folder))
        dataset = write_rows(Path(folder, "rows.jsonl"), rows(AUDITED_ROWS))
        generate(url, Event(), answers=1)
        alone = phase("Alone", url, server.pid, duration)
        jobs = (lambda stop: audit(url, dataset, stop), lambda stop: generate(url, stop))
        beside = phase("Beside the long jobs", url, server.pid, duration, *jobs)
    print(f"\nThe 95th percentile is {beside / alone:.2f}x as long beside them (target: at most 3x)")


if __name__ == "__main__":
    main()

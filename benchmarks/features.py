"""Every feature through each interface, at one size and at ten times that, beside its floor.

The floor is what any tool must do with the same file: parse it, read each picture's bytes and header (or decode it,
for a deep audit), and tokenize the text with tiktoken, on one core. The command's floor adds starting Python and
loading a vocabulary. The library and the command remember no file. The page does, so it is set against no floor.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from decord import VideoReader
from PIL import Image

import vlm_inspector
from benchmarks.in_browser import seconds_in_page
from benchmarks.llava_like import rows, write_photos, write_rows
from benchmarks.timing import cold, race, whole_command
from tests.server.running import running_app
from tests.support import chromium, write_video
from vlm_inspector.comparing import ready_recipes
from vlm_inspector.vocab import builtin

UNCUT = {"max_length": 2_000_000}
SETTING = f"max_length={UNCUT['max_length']}"
START = "import PIL.Image; from vlm_inspector.vocab import qwen_vocabulary; qwen_vocabulary({'<s>': 0}).encode('a')"


class Case(NamedTuple):
    title: str
    rows: list[dict[str, Any]]
    tab: str
    recipe: str = "qwen2-vl"
    suffix: str = ".jsonl"
    deep: bool = False


def floor_of(some: list[dict[str, Any]], folder: Path, decode: bool = False) -> Callable[[], None]:
    lines, (encode, _) = [json.dumps(row) for row in some], builtin._ranks("qwen", builtin.QWEN_PATTERN)

    def run() -> None:
        for row in map(json.loads, lines):
            for name in [row["image"]] if isinstance(row.get("image"), str) else row.get("image", []):
                with Image.open(BytesIO((folder / name).read_bytes())) as image:
                    decode and image.load()
            if "video" in row:
                len(VideoReader(str(folder / row["video"]), num_threads=1))
            encode("\n".join(turn["value"] for turn in row["conversations"]))

    return run


def cases(folder: Path, times: int) -> Iterator[Case]:
    """The sizes in the titles are those for `times` = 10."""
    first = next(rows(1))
    turns = [
        turn | {"value": turn["value"].removeprefix("<image>\n")} for row in rows(200) for turn in row["conversations"]
    ]

    def with_turns(count: int) -> list[dict[str, Any]]:
        return [first | {"conversations": [first["conversations"][0], *turns[1:count]]}]

    for recipe in ready_recipes():
        yield Case(f"20 turns, {recipe.name}", with_turns(2 * times), "Inspect", recipe.name)
    for suffix in (".jsonl", ".json", ".csv", ".parquet", ".tar"):
        yield Case(f"an audit of 2,000 rows, {suffix[1:]}", list(rows(200 * times)), "Dataset", suffix=suffix)
    question = {"from": "human", "value": "<image>" * (5 * times) + "Which differ?"}
    pictures = {"image": [f"photos/{number}.jpg" for number in range(5 * times)], "conversations": [question, turns[1]]}
    yield Case("50 images in a row", [pictures], "Inspect")
    clip = write_video(folder / f"clip-{times}.mp4", 128, 96, frames=360 * times * 24, fps=24)
    yield Case("an hour of video", list(rows(1, clip.name)), "Inspect")
    yield Case("200 turns", with_turns(20 * times), "Inspect")
    yield Case("a 64-row batch", list(rows(64 * times // 10)), "Batch", "internvl")
    yield Case("all recipes compared, 20 turns", with_turns(2 * times), "Compare")
    yield Case("a deep audit of 2,000 rows", list(rows(200 * times)), "Dataset", deep=True)


def measure(case: Case, folder: Path, browser: Any, url: str) -> dict[str, float]:
    floor = floor_of(case.rows, folder, case.deep)
    file = write_rows(folder / f"rows{case.suffix}", case.rows)
    name = {"Dataset": "audit", "Compare": "compare"}.get(case.tab, "inspect")
    switches = {"deep": True} if case.deep else {"collate": True} if case.tab == "Batch" else {}
    chosen = {} if name == "compare" else {"recipe": case.recipe}
    flags = [*(f"--recipe={each}" for each in chosen.values()), *(f"--{each}" for each in switches), f"--set={SETTING}"]
    library = partial(getattr(vlm_inspector, name), file, options=UNCUT, **chosen, **switches)
    command = whole_command([sys.executable, "-m", "vlm_inspector", name, file, *flags])
    on_show = ("qwen2-vl", "nvila", "internvl")
    columns = [each.name for each in ready_recipes() if name == "compare" and each.name not in on_show]
    link = f"{url}?recipe={case.recipe}&set={SETTING}"
    seconds = race({"library": cold(library), "floor": floor}, 3) | race({"command": cold(command)}, 3, False)
    return seconds | {"page": seconds_in_page(browser, link, case.tab, file, case.deep, columns)}


def main() -> None:
    """Any arguments are words of the titles to run."""
    start = race({"start": whole_command([sys.executable, "-c", START])})["start"]
    with tempfile.TemporaryDirectory() as name, running_app(cwd=name) as (url, _), chromium() as browser:
        folder = Path(name)
        write_photos(folder)
        empty = write_rows(folder / "empty.jsonl", [{"question": "Q", "answer": "A"}])
        call = seconds_in_page(browser, url, "Inspect", empty, False, [])
        print("Milliseconds. In brackets, how many times its time at a tenth of the size.")
        print(f"Starting up takes {start * 1e3:.0f}, and an empty call in the page {call * 1e3:.0f}.\n")
        added = {"library": 0, "command": start}
        print(f"{'':<34}{'floor':>8}{''.join(f'{key:>17}  / floor' for key in added)}{'page':>17}")
        for small, large in zip(cases(folder, 1), cases(folder, 10), strict=True):
            if not any(word in large.title for word in sys.argv[1:] or [""]):
                continue
            less, more = (measure(case, folder, browser, url) for case in (small, large))
            cells = [
                f"{more[key] * 1e3:>10,.1f} ({more[key] / less[key]:>4.1f}){more[key] / (more['floor'] + extra):>8.1f}x"
                for key, extra in added.items()
            ]
            cells.append(f"{more['page'] * 1e3:>10,.1f} ({more['page'] / less['page']:>4.1f})")
            print(f"{large.title:<34}{more['floor'] * 1e3:>8,.1f}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main()

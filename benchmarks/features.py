"""Every feature through the library and the command line, at one size and at ten times that, beside its floor.

The floor is what any tool must do with the same file: parse it, read each header (or decode, for a deep audit), and
tokenize the text. The command's floor adds starting Python and loading a vocabulary.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from decord import VideoReader
from PIL import Image

import vlm_inspector
from benchmarks.llava_like import rows, write_photos, write_rows
from benchmarks.timing import race, whole_command
from tests.support import write_video
from vlm_inspector.compare import ready_recipes
from vlm_inspector.recipes import load_recipe

UNCUT = {"max_length": 2_000_000}
START = "import PIL.Image; from vlm_inspector.vocab import qwen_vocabulary; qwen_vocabulary({'<s>': 0}).encode('a')"


class Case(NamedTuple):
    title: str
    file: Path
    library: Callable[[], object]
    arguments: list[str]
    floor: Callable[[], None]


def floor_of(some: list[dict[str, Any]], folder: Path, decode: bool = False) -> Callable[[], None]:
    lines, vocabulary = [json.dumps(row) for row in some], load_recipe("qwen2-vl").vocabulary

    def run() -> None:
        for row in map(json.loads, lines):
            for name in [row["image"]] if isinstance(row.get("image"), str) else row.get("image", []):
                with Image.open(folder / name) as image:
                    decode and image.load()
            if "video" in row:
                len(VideoReader(str(folder / row["video"]), num_threads=1))
            vocabulary.encode("\n".join(turn["value"] for turn in row["conversations"]))

    return run


def cases(folder: Path, times: int) -> Iterator[Case]:
    """The sizes in the titles are those for `times` = 10."""

    def case(
        title: str, some: list[dict[str, Any]], command: str, *flags: str, suffix: str = ".jsonl", **keywords: Any
    ) -> Case:
        floor = floor_of(some, folder, decode=keywords.get("deep", False))
        file = write_rows(folder / f"{title}-{times}{suffix}", some)
        return Case(
            title, file, partial(getattr(vlm_inspector, command), file, **keywords), [command, file, *flags], floor
        )

    def inspected(title: str, some: list[dict[str, Any]], recipe: str = "qwen2-vl", **keywords: Any) -> Case:
        flags = [
            "--recipe",
            recipe,
            "--set",
            f"max_length={UNCUT['max_length']}",
            *["--collate"] * ("collate" in keywords),
        ]
        return case(title, some, "inspect", *flags, recipe=recipe, options=UNCUT, **keywords)

    for recipe in ready_recipes():
        yield inspected(f"inspect 10 rows, {recipe.name}", list(rows(times)), recipe.name)
    for suffix in (".json", ".csv", ".parquet", ".tar"):
        yield inspected(f"inspect 100 rows of {suffix[1:]}", list(rows(10 * times)), suffix=suffix)

    pictures = next(rows(1)) | {"image": [f"photos/{number}.jpg" for number in range(5 * times)]}
    pictures["conversations"][0]["value"] = "<image>" * (5 * times) + "Which differ?"
    yield inspected("50 images in a row", [pictures])
    clip = write_video(folder / f"clip-{times}.mp4", 128, 96, frames=360 * times * 24, fps=24)
    yield inspected("an hour of video", list(rows(1, clip.name)))
    turns = [
        turn | {"value": turn["value"].removeprefix("<image>\n")} for row in rows(200) for turn in row["conversations"]
    ]
    yield inspected("200 turns", [{"conversations": turns[: 20 * times]}])
    yield inspected("a 64-row batch", list(rows(64 * times // 10)), "internvl", collate=True)
    yield case(
        "all recipes compared, 20 turns",
        [next(rows(1)) | {"conversations": [next(rows(1))["conversations"][0], *turns[1 : 2 * times]]}],
        "compare",
    )
    yield case(
        "a deep audit of 2,000 rows",
        list(rows(200 * times)),
        "audit",
        "--recipe",
        "qwen2-vl",
        "--deep",
        recipe="qwen2-vl",
        deep=True,
    )


def measure(case: Case) -> dict[str, float]:
    in_process = race({"library": case.library, "floor": case.floor})
    return in_process | race(
        {"command": whole_command([sys.executable, "-m", "vlm_inspector", *case.arguments])}, 3, False
    )


def main() -> None:
    start = race({"start": whole_command([sys.executable, "-c", START])})["start"]
    print(
        f"Milliseconds. In brackets, how many times its time at a tenth of the size. Starting up: {start * 1e3:.0f}\n"
    )
    print(f"{'':<36}{'floor':>8}{'library':>17}{'/ floor':>9}{'command':>17}{'/ floor':>9}")
    with tempfile.TemporaryDirectory() as name:
        write_photos(Path(name))
        for small, large in zip(cases(Path(name), 1), cases(Path(name), 10), strict=True):
            less, more = measure(small), measure(large)
            cells = [
                f"{more[key] * 1e3:>10,.1f} ({more[key] / less[key]:>4.1f}){more[key] / (more['floor'] + extra):>8.1f}x"
                for key, extra in (("library", 0), ("command", start))
            ]
            print(f"{large.title:<36}{more['floor'] * 1e3:>8,.1f}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main()

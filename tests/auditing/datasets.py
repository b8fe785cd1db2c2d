"""Datasets for the audit's tests."""

import json
import random

from tests.random_text import random_turns
from tests.support import llava_row, write_image, write_video
from vlm_inspector.auditing.run import Audit
from vlm_inspector.inputs import open_inputs

SIZES = [(640, 480), (333, 500), (1400, 900), (100, 90), (2000, 300)]
ROLES = {"user": "human", "assistant": "gpt", "system": "system"}

# Stands in for a decoder that dies or never returns, in any worker however it was started.
TREACHEROUS_RECIPE = """
import os, signal, time
from vlm_inspector.recipes.nemo.qwen2_vl import Qwen2Vl

class Treacherous(Qwen2Vl):
    name = "treacherous"

    def opened(self, media):
        super().opened(media)
        if media.name == "crash.jpg":
            os.kill(os.getpid(), signal.SIGKILL)
        if media.name == "hang.jpg":
            time.sleep(600)
        if media.name == "raise.jpg":
            raise KeyError("a bug")
        if media.name.endswith("once.jpg") and os.path.exists(armed := media.location + ".armed"):
            os.remove(armed)
            os.kill(os.getppid() if media.name.startswith("parent") else os.getpid(), signal.SIGKILL)
        return media
"""


def write_rows(path, rows):
    """A string is written as it is."""
    path.write_text("".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))
    return path


def plain_rows(folder, count, **images):
    """Sound rows that differ. `images` gives some of them another file: `crash=3` is crash.jpg in row 3."""
    names = {row: f"{name}.jpg" for name, row in images.items()}
    for name in ["a.jpg", *names.values()]:
        write_image(folder / name, 200, 150)
    return [llava_row(f"<image>\nWhat is {n}?", f"It is {n}.", image=names.get(n, "a.jpg")) for n in range(count)]


def awkward_dataset(folder, count=150, seed=0):
    """Random text over a few sizes, so that most rows share their media's sizes with others."""
    chance = random.Random(seed)
    images = [write_image(folder / f"{width}.jpg", width, height).name for width, height in SIZES]
    video = write_video(folder / "clip.mp4", 160, 120, frames=40, fps=4).name
    rows = []
    for number in range(count):
        media = chance.choices(
            [{}, {"image": chance.choice(images)}, {"image": chance.sample(images[:2], 2)}, {"video": video}],
            [1, 14, 2, 1],
        )[0]
        markers = [f"<{kind}>" for kind, names in media.items() for _ in (names if isinstance(names, list) else "1")]
        turns = [{"from": ROLES[role], "value": text} for role, text in random_turns(chance, markers)]
        rows.append({"id": number, **media, "conversations": turns})
    rows[7], rows[11] = '{"conversations": [', llava_row("<image>", "Gone.", image="missing.jpg")
    return write_rows(folder / "rows.jsonl", rows)


def audit_of(path, recipe="qwen2-vl", options=None, **settings):
    return Audit(*open_inputs(path, recipe, options), **settings)


def audited(path, recipe="qwen2-vl", options=None, **settings):
    return comparable(audit_of(path, recipe, options, **settings).run().to_dict())


def comparable(report):
    return {key: value for key, value in report.items() if key != "seconds"}

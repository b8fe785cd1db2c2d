"""A few sound rows for each kind of file, and rows with one fault each, in the layout that both trainers read."""

import wave
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests.support import write_video

PICTURES = {"wide.jpg": (640, 400), "tall.png": (333, 517), "square.jpg": (448, 448)}


class Fault(NamedTuple):
    row: dict
    codes: tuple[str, ...]  # one of them must be found, since trainers treat the fault differently
    turn: int | None = None


def write_media(folder, frames=12):
    random = np.random.default_rng(0)
    for name, size in PICTURES.items():
        Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8)).resize(size).save(folder / name)
    (folder / "cut.jpg").write_bytes((folder / "wide.jpg").read_bytes()[:60])
    write_video(folder / "clip.mp4", 224, 160, frames, fps=4)
    with wave.open(str(folder / "tone.wav"), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes((np.sin(np.arange(24_000) / 6) * 9000).astype("<i2").tobytes())


def row(*texts, system=None, roles=("user", "assistant"), **files):
    turns = [{"role": roles[at % len(roles)], "content": text} for at, text in enumerate(texts)]
    return {"messages": [{"role": "system", "content": system}] * bool(system) + turns} | files


def sound_rows(kinds):
    rows = []
    if "image" in kinds:
        rows += [
            row("<image>What is on the table?", "A red kettle.", images=["wide.jpg"]),
            row("Is <image> a café? 这是什么", "Yes.", "Open?", "Yes.", system="Be brief.", images=["square.jpg"]),
            row("Name a colour.", "Blue, like the sea.\n\nOr green."),
        ]
    if "two images" in kinds:
        rows.append(row("<image>Where?", "A street.", "And this?<image>", "A tower.", images=["wide.jpg", "tall.png"]))
    if "video" in kinds:
        rows.append(row("<video>What happens?", "The light changes.", videos=["clip.mp4"]))
    if "audio" in kinds:
        rows.append(row("<audio>What do you hear?", "One long tone.", audios=["tone.wav"]))
    return rows


def faulty_rows(limit):
    picture = {"images": ["square.jpg"]}
    return [
        Fault(row("<image>What is it?", "A door.", "And its colour?", "", **picture), ("empty-answer",), 3),
        Fault(row("What is it?", "It is <image> this.", **picture), ("special-token-in-text",), 1),
        Fault(row("<image>One?", "Two?", "Three.", roles=("user", "user", "assistant"), **picture), ("role-order",), 1),
        Fault(row("<image>What is it?", "A door.", images=["absent.jpg"]), ("media-missing",)),
        Fault(row("<image>What is it?", "A door.", images=["cut.jpg"]), ("media-corrupt",)),
        Fault(row("<image><image>Compare them.", "They differ.", **picture), ("placeholder-mismatch",)),
        Fault(row("<image>Count.", "7 q " * (limit // 2), **picture), ("truncated-answer", "over-length")),
    ]

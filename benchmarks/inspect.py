"""`inspect` of one row with a 12 MP photo, beside a script that reads as much of it."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from PIL import Image

import vlm_inspector
from benchmarks.audit import OURS, rival
from benchmarks.llava_like import rows
from benchmarks.material import grainy
from benchmarks.timing import cold, race, report, whole_command
from vlm_inspector.vocab import builtin

ROUNDS = 21


def main() -> None:
    encode, _ = builtin._ranks("qwen", builtin.QWEN_PATTERN)
    some = [row | {"image": "photo.jpg"} for row in rows(4 * (ROUNDS + 1))]
    unseen = iter(some)  # so that no text is served from memory
    with tempfile.TemporaryDirectory() as folder:
        photo, file = Path(folder, "photo.jpg"), Path(folder, "row.jsonl")
        grainy(0, (4032, 3024)).save(photo, quality=90)
        file.write_text(json.dumps(some[0]))

        def ours(headers_only: bool) -> None:
            photo.touch()  # so that it is read again
            vlm_inspector.inspect([next(unseen)], "qwen2-vl", media_root=folder, headers_only=headers_only)

        def script(decodes: bool) -> None:
            with Image.open(photo) as image:
                if decodes:
                    image.draft("L", (1, 1))
                    image.load()
            encode("\n".join(turn["value"] for turn in next(unseen)["conversations"]))

        print(f"The photo has {photo.stat().st_size / 1e6:.1f} MB.")
        damage = {OURS: partial(ours, False), "Pillow decodes a draft, and tiktoken": partial(script, True)}
        report("Finding damage", race(damage, ROUNDS), OURS)
        header = {OURS: partial(ours, True), "Pillow's header, and tiktoken": partial(script, False)}
        report("Headers only", race(header, ROUNDS), OURS)
        command = whole_command([sys.executable, "-m", "vlm_inspector", "inspect", file, "--recipe", "qwen2-vl"])
        report("The whole command", race({OURS: cold(command), "the first script": rival("draft", file)}), OURS)


if __name__ == "__main__":
    main()

"""`inspect` of a 12 MP photo, in the library and as a whole command, beside transformers."""

import json
import sys
import tempfile
from pathlib import Path

import matplotlib.cbook
from PIL import Image

import vlm_inspector
from benchmarks.timing import race, report, whole_command


def write_photo(path: Path) -> None:
    with Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg")) as photo:
        photo.resize((4032, 3024)).save(path, quality=92)


def main() -> None:
    from transformers import Qwen2VLImageProcessor

    with tempfile.TemporaryDirectory() as folder:
        photo, file = Path(folder, "photo.jpg"), Path(folder, "row.json")
        write_photo(photo)
        turns = [{"from": "human", "value": "<image>\nWho is this?"}, {"from": "gpt", "value": "Grace Hopper."}]
        row = {"image": photo.name, "conversations": turns}
        file.write_text(json.dumps([row]))

        processor = Qwen2VLImageProcessor()
        library = {
            "inspect()": lambda: vlm_inspector.inspect([row], "qwen2-vl", media_root=folder),
            "inspect().to_dict()": lambda: vlm_inspector.inspect([row], "qwen2-vl", media_root=folder).to_dict(),
            "Qwen2VLImageProcessor": lambda: processor(Image.open(photo), return_tensors="pt"),
        }
        report("One 12 MP photo", race(library, rounds=21), "inspect()", "100x")

        program = Path(sys.executable).with_name("vlm-inspector")
        commands = {
            "vlm-inspector inspect": whole_command([program, "inspect", file, "--recipe", "qwen2-vl"]),
            "import AutoProcessor": whole_command([sys.executable, "-c", "from transformers import AutoProcessor"]),
        }
        report("The whole command", race(commands), "vlm-inspector inspect", "5x")


if __name__ == "__main__":
    main()

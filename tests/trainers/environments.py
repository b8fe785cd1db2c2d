"""Environments that borrow torch, and whatever else they do not name, from a trainer's own."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from tests.trainers.__main__ import QUIET, ROOT, install

VARIABLES = QUIET | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}


class Thin(NamedTuple):
    trainer: str
    requirements: tuple[str, ...]  # installed without their dependencies


ENVIRONMENTS = {
    "llamafactory": Thin("llamafactory", ("torchcodec",)),
    "ms-swift": Thin(
        "ms-swift",
        (
            *("qwen-omni-utils", "librosa", "audioread", "soundfile", "soxr", "numba", "llvmlite", "lazy_loader"),
            *(
                "decorator",
                "msgpack",
                "pooch",
                "platformdirs",
                "timm",
                "keye-vl-utils",
                "opencv-python-headless",
                "torchcodec",
            ),
        ),
    ),
    "llamafactory-0.9.3": Thin(
        "llamafactory",
        (
            *("llamafactory==0.9.3", "transformers==4.52.4", "tokenizers==0.21.1", "huggingface_hub==0.36.0"),
            *("datasets==3.6.0", "accelerate==1.7.0", "peft==0.15.2", "trl==0.9.6"),
        ),
    ),
    "ms-swift-3.12": Thin(
        "ms-swift",
        (
            *("ms-swift==3.12.6", "transformers==4.57.6", "tokenizers==0.22.2", "huggingface_hub==0.36.0"),
            *("datasets==3.6.0", "peft==0.18.1", "trl==0.24.0", "dill==0.3.8", "multiprocess==0.70.16"),
        ),
    ),
}


def activate(name):
    """Install it if need be, give this process the variables that it needs, and return its Python."""
    trainer, requirements = ENVIRONMENTS[name]
    lender, folder = install(trainer).parents[1], ROOT / f".venv-thin-{name}"
    stamp = folder / "installed.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != list(requirements):
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
        subprocess.run([*pip, "install", "-q", "--no-deps", "--no-compile", *requirements], check=True)
        own, lent = (sysconfig.get_path("purelib", "venv", {"base": str(each)}) for each in (folder, lender))
        Path(own, "lender.pth").write_text(lent)
        if "torchcodec" in requirements:
            _link_ffmpeg(Path(lent, "av.libs"), folder / "ffmpeg")
        stamp.write_text(json.dumps(list(requirements)))
    os.environ.update(VARIABLES, LD_LIBRARY_PATH=str(folder / "ffmpeg"))
    return folder / "bin" / "python"


def _link_ffmpeg(libraries, folder):
    """torchcodec, which reads sounds and videos, brings no FFmpeg. PyAV does, with a hash in each name."""
    folder.mkdir()
    for library in libraries.iterdir():
        (folder / library.name).symlink_to(library)
        if named := re.match(r"(lib(?:av|sw)\w+)-\w+(\.so\.\d+)", library.name):
            (folder / f"{named[1]}{named[2]}").symlink_to(library)

"""Input past a limit is refused within a second of processor time and a gigabyte of memory."""

import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest

from tests.support import llava_row, write_image, write_video
from vlm_inspector import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")

# The clock starts once the libraries and a tokenizer are loaded.
CAPPED = """
import os, resource, signal
os.environ["OMP_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
import vlm_inspector.cli
import vlm_inspector.media.video_av, vlm_inspector.media.video_decord
vlm_inspector.inspect([{"question": "Q", "answer": "A"}], "qwen2-vl")
signal.setitimer(signal.ITIMER_PROF, 1)
vlm_inspector.cli.main()
"""


def many_pixels(folder):
    data = bytearray(write_image(folder / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", 100_000, 100_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (folder / "a.png").write_bytes(data)
    return json.dumps(llava_row("<image>", "A.", image="a.png"))


def long_video(folder):
    write_video(folder / "a.mp4", 16, 16, frames=limits.VIDEO_HOURS * 3600 + 1, fps=1)
    return json.dumps(llava_row("<video>", "A.", video="a.mp4"))


def swelling_zip(folder):
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.jsonl", bytes(2 * limits.UNPACKED_FREELY))
    return (folder / "a.zip").read_bytes()


FILES = {
    "pixels": many_pixels,
    "hours": long_video,
    "times its size": swelling_zip,
    "characters": lambda _: json.dumps(llava_row("Q", "a" * (limits.ROW_CHARACTERS + 1))),
    "turns": lambda _: json.dumps(llava_row(*"QA" * limits.ROW_TURNS)),
    "images and videos": lambda _: json.dumps(llava_row("Q", "A", image=["a.png"] * 200 * limits.ROW_MEDIA)),
    "nested deeper": lambda _: json.dumps(llava_row("Q", "A")) + '\n{"conversations": ' + "[" * 1_000_000,
    "MB": lambda _: json.dumps(llava_row("Q", "A")) + "\n" + json.dumps(llava_row("Q", "a" * limits.ROW_BYTES)),
}


def refusal(*arguments):
    done = subprocess.run([sys.executable, "-c", CAPPED, "inspect", *arguments], capture_output=True, text=True)
    assert done.returncode in (1, 2) and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("named", FILES)
def test_a_file_past_a_limit(tmp_path, named):
    content = FILES[named](tmp_path)
    (tmp_path / "rows").write_bytes(content if isinstance(content, bytes) else content.encode())
    said = refusal(tmp_path / "rows", "--recipe", "qwen2-vl", "--json")
    assert named in said and ("limit" in said or named == "nested deeper")


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        ("internvl", f"max_dynamic_patch={limits.TILES + 1}"),
        ("nvila", f"num_video_frames={limits.SAMPLED_FRAMES + 1}"),
        ("qwen2-vl", f"max_length={limits.ROW_TOKENS + 1}"),
    ],
)
def test_an_option_past_its_limit(tmp_path, recipe, setting):
    (tmp_path / "rows").write_text(json.dumps(llava_row("Q", "A")))
    name, value = setting.split("=")
    said = refusal(tmp_path / "rows", "--recipe", recipe, "--set", setting)
    assert name in said and f"{int(value) - 1:,}" in said

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.outputs.conftest import row, write

COMMAND = [sys.executable, "-m", "vlm_inspector"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and file names of any bytes")


@on_linux
@pytest.mark.parametrize(
    "command",
    [
        "audit --findings f.jsonl --clean clean.jsonl --save r.html --json",
        "audit --save r.json",
        "inspect --save r.html --json",
        "inspect --save r.json",
        "compare --json",
    ],
)
def test_text_that_is_not_unicode_is_spelled_out(run_cli, command):
    folder = Path(os.fsdecode("数据".encode("gbk")))
    shutil.copytree("data", folder)
    write(folder / folder.with_suffix(".jsonl"), [row(0, "gone\ud83d.png") | {"id": "cut \ud83d"}, row(1)])
    done = run_cli(*command.split(), folder / folder.with_suffix(".jsonl"), "-r", "ms-swift")
    assert done.status == (0 if "compare" in command else 1)
    assert "<U+D83D>" in (json.dumps(json.loads(done.out)) if "--json" in command else done.out)


@on_linux
@pytest.mark.parametrize("arguments", ["audit data -r ms-swift", "inspect data -r ms-swift --json", "--help"])
def test_a_full_disk_is_status_2(arguments):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, *arguments.split()], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert done.stderr.endswith("error: The output cannot be written: No space left on device.\n")


@on_linux
def test_a_closed_pipe_is_status_2_and_silent():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "recipes"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (2, b"")


@on_linux
@pytest.mark.parametrize(("name", "send"), [("SIGTERM", "kill"), ("SIGTERM", "killpg"), ("SIGHUP", "killpg")])
def test_a_signal_leaves_nothing_behind(tmp_path, name, send):
    Path("data/train.jsonl").write_text((json.dumps(row(0)) + "\n") * 60_000)
    shutil.make_archive("d", "zip", "data")
    for folder in ("out", "temporary"):
        os.mkdir(folder)
    arguments = ["audit", "d.zip", "-r", "ms-swift", "--deep", "--clean", "out/clean.zip"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    with subprocess.Popen(
        [*COMMAND, *arguments], env=environment, stdout=subprocess.DEVNULL, start_new_session=True
    ) as process:
        while len(os.listdir("temporary")) < 2 and process.poll() is None:  # the unpacked copy, and a worker's state
            time.sleep(0.01)
        getattr(os, send)(process.pid, getattr(signal, name))
        assert process.wait(60) == 128 + getattr(signal, name)
    assert os.listdir("out") == os.listdir("temporary") == []
    assert running_in_session(process.pid) == []


def running_in_session(session):
    """Workers have process groups of their own. One that has ended, and only waits to be collected, does not count."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, its_session = (line := path.read_text()).rpartition(")")[2].split()[:4]
            found += [line] if int(its_session) == session and state not in "ZX" else []
    return found

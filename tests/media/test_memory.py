"""No file is read twice while it is unchanged, and no changed file is taken on trust."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.support import llava_row, write_image, write_video
from vlm_inspector import limits
from vlm_inspector.media import memory

# Workers are forked, so they report too.
WATCHED = """
import os, sys
def tell(event, arguments):
    if event == "open" and str(arguments[0]).endswith((".jpg", ".mp4")):
        os.write(2, f"opened {os.path.basename(arguments[0])}\\n".encode())
sys.addaudithook(tell)
from vlm_inspector.cli import main
main()
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VLM_INSPECTOR_CACHE", str(tmp_path / "cache"))
    memory._store.cache_clear()
    yield
    memory._store.cache_clear()


def settled(path):
    time.sleep(0.03)
    return str(path)


def as_a_new_process(path, read):
    found = memory.remembered(path, "test", str, read)
    memory.save_memory()
    memory._store.cache_clear()
    return found


def test_another_option_or_command_opens_no_file(tmp_path):
    write_image(tmp_path / "a.jpg")
    write_video(tmp_path / "c.mp4")
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-20])
    rows = [llava_row("<image>", "A", image=name) for name in ("a.jpg", "b.jpg")]
    rows.append(llava_row("<video>", "A", video="c.mp4"))
    (file := tmp_path / "rows.json").write_text(json.dumps(rows))

    def opened(command, *flags):
        arguments = [sys.executable, "-c", WATCHED, command, settled(file), "-r", "internvl", "--json", *flags]
        done = subprocess.run(arguments, capture_output=True, text=True)
        assert "b.jpg does not decode" in done.stdout
        return [line.split()[1] for line in done.stderr.splitlines() if line.startswith("opened")]

    first = opened("audit")
    assert (first.count("a.jpg"), first.count("b.jpg"), "c.mp4" in first) == (1, 1, True)
    assert opened("audit", "--set", "max_length=4000") == opened("inspect") == []
    assert "a.jpg" in opened("audit", "--deep")


def test_a_change_shows_though_size_and_time_are_kept(tmp_path):
    (path := tmp_path / "a").write_text("old")
    assert as_a_new_process(settled(path), lambda _: "first") == as_a_new_process(str(path), str) == "first"
    before = path.stat()
    path.write_text("new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert as_a_new_process(settled(path), lambda _: "second") == "second"


def test_a_file_written_this_instant_is_not_remembered(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_text("old")
    monkeypatch.setattr(time, "time_ns", lambda: path.stat().st_ctime_ns + 1000)
    assert [as_a_new_process(str(path), lambda _, word=word: word) for word in "ab"] == ["a", "b"]


def test_another_decoder_reads_again(monkeypatch):
    assert as_a_new_process(b"content", lambda _: "first") == as_a_new_process(b"content", str) == "first"
    monkeypatch.setattr(memory, "_readers", lambda: 1)
    assert as_a_new_process(b"content", lambda _: "second") == "second"


def test_a_cache_that_cannot_be_written_still_serves_its_process(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert memory.remembered(b"content", "test", str, lambda _: "first") == as_a_new_process(b"content", str)
    assert as_a_new_process(b"content", lambda _: "second") == "second"


def test_a_damaged_cache_starts_afresh(tmp_path):
    as_a_new_process(b"content", lambda _: "first")
    (tmp_path / "cache/media.sqlite").write_bytes(b"junk" * 5000)
    assert [as_a_new_process(b"content", lambda _, word=word: word) for word in "abc"] == ["a", "b", "b"]


def test_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEDIA_CACHE_BYTES", 40_960)
    for number in range(100):
        assert as_a_new_process(b"%d" % number, lambda _: "x" * 900) == "x" * 900
        assert sum(path.stat().st_size for path in (tmp_path / "cache").iterdir()) <= 40_960

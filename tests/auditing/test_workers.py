import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.auditing.datasets import TREACHEROUS_RECIPE, audit_of, audited, plain_rows, write_rows
from vlm_inspector.recipes import own, trusted_name


@pytest.fixture
def treacherous(tmp_path, monkeypatch):
    monkeypatch.setattr(own, "_from_files", {})
    (tmp_path / "treacherous.py").write_text(TREACHEROUS_RECIPE)
    return trusted_name(tmp_path / "treacherous.py")


def test_any_number_of_workers_started_either_way_agree(tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", plain_rows(tmp_path, 700) * 2)
    with ThreadPoolExecutor() as server:
        from_a_thread = server.submit(audited, path, workers=2, on_server=True).result()
    assert audited(path, workers=1) == audited(path, workers=3) == from_a_thread
    assert from_a_thread["findings"] == {"duplicate-row": 700}


def test_a_crash_a_hang_or_a_bug_costs_that_row_alone(tmp_path, treacherous):
    rows = plain_rows(tmp_path, 600, crash=3, hang=40, once=50, **{"raise": 599})
    (tmp_path / "once.jpg.armed").touch()
    report = audit_of(write_rows(tmp_path / "rows.jsonl", rows), treacherous, timeout=1.5).run()
    assert report.table.select(outcome="rejected").tolist() == [3, 40, 599]
    assert report.rows == 600
    assert not (tmp_path / "once.jpg.armed").exists()
    fault = next(fault for fault in report.to_dict()["faults"] if fault["code"] == "media-corrupt")
    messages = [example["finding"]["message"] for example in fault["examples"]]
    assert messages == ["crash.jpg crashed the decoder.", "hang.jpg hung the decoder."]


def test_cancel_gives_the_rows_so_far_and_cleans_nothing(tmp_path, treacherous):
    path = write_rows(tmp_path / "rows.jsonl", plain_rows(tmp_path, 1500, hang=1400))
    (tmp_path / "out").mkdir()
    audit = audit_of(path, treacherous, clean=tmp_path / "out/clean.jsonl")
    threads = set(threading.enumerate())
    report = audit.run(lambda progress: audit.cancel())
    assert report.partial and 0 < report.rows == audit.progress.rows < 1400
    assert 0 < audit.progress.done < 1 and audit.progress.seconds_left > 0
    assert (os.listdir(tmp_path / "out"), set(threading.enumerate()) - threads) == ([], set())


def test_ctrl_c_prints_a_partial_report(tmp_path, treacherous):
    rows = plain_rows(tmp_path, 1500, hang=1400)
    path = write_rows(tmp_path / "rows.jsonl", rows)
    progress, terminal = os.openpty()
    command = [sys.executable, "-m", "vlm_inspector", "audit", path, "-r", tmp_path / "treacherous.py", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        assert b"rows" in os.read(progress, 1000)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=20)[0])
    os.close(progress)
    assert (process.returncode, report["partial"]) == (130, True)
    assert 0 < report["rows"] < 1400

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from vlm_inspector.processes import Child, ChildEnded

DRIVER = """
import os, sys, time
from multiprocessing.connection import Connection
connection = Connection(int(sys.argv[-1]))
print("A library's greeting")
while True:
    time.sleep(connection.recv())
    connection.send({"folder": os.getcwd(), "colour": os.environ["COLOUR"]})
"""
# A worker that starts a driver, as a live recipe does. Both are then busy, and read no pipe.
FAMILY = """
import os, sys, time
from vlm_inspector.processes import Child

def prepare():
    driver = Child([sys.executable, "-c", "import time; time.sleep(60)"])
    return lambda seconds: time.sleep(seconds) or [os.getpid(), driver.pid]

worker = Child.serving(prepare, fork=True)
pids = worker.ask(0)
worker.send(60)
print(*pids, flush=True)
time.sleep(60)
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def test_a_script_that_has_nothing_of_ours_answers_until_its_deadline(tmp_path):
    child = Child([sys.executable, "-S", "-c", DRIVER], os.environ | {"COLOUR": "red"}, tmp_path)
    assert child.ask(0, 30) == {"folder": str(tmp_path.resolve()), "colour": "red"}
    with pytest.raises(ChildEnded) as ended:
        child.ask(60, 0.1)
    assert ended.value.hung and not child.is_alive and not is_running(child.pid)


def test_a_failed_start_gives_its_cause():
    with pytest.raises(ChildEnded) as ended:
        Child([sys.executable, "-c", "print('.' * 200_000, flush=True); import no_such_trainer"]).ask("start", 30)
    assert not ended.value.hung and len(ended.value.log) < 100_000
    assert ended.value.log.endswith("No module named 'no_such_trainer'\n")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_killed_parent_leaves_no_orphan():
    with subprocess.Popen([sys.executable, "-c", FAMILY], stdout=subprocess.PIPE) as parent:
        pids = [int(pid) for pid in parent.stdout.readline().split()]
        assert [is_running(pid) for pid in pids] == [True, True]
        parent.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 10
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.02)

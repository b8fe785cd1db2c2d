"""The worker's life, with a script in SGLang's place."""

import sys

import pytest

from vlm_inspector.errors import InspectorError
from vlm_inspector.inference.sglang.process import PYTHON_VARIABLE, EngineProcess

COUNTER = """
import sys
from multiprocessing.connection import Connection
connection = Connection(int(sys.argv[1]))
connection.recv()
while True:
    connection.send(("end", None))
    while (asked := connection.recv())[0] == "cancel":
        pass
    for number in range(asked[1]["to"]):
        connection.send(("item", number))
"""


def test_it_streams_forgets_what_was_left_and_names_its_last_error(monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, sys.executable)
    worker = EngineProcess(lambda folder: (folder / "worker.py").write_text(COUNTER), {"device": "cpu"})
    left = worker.ask("count", {"to": 9})
    assert next(left) == 0
    left.close()
    assert list(worker.ask("count", {"to": 2})) == [0, 1]
    with pytest.raises(InspectorError, match="Its last error: KeyError: 'to'"):
        list(worker.ask("count", {}))
    assert not worker.folder.exists()

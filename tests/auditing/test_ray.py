import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.auditing.datasets import TREACHEROUS_RECIPE, comparable, plain_rows, write_rows
from vlm_inspector.auditing.on_ray import quiet_ray


def report_of(*arguments):
    done = subprocess.run([sys.executable, *arguments, "--json"], capture_output=True, text=True, timeout=300)
    assert done.stdout.startswith("{"), done.stdout + done.stderr
    return comparable(json.loads(done.stdout))


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_two_nodes_give_the_report_of_one_process_even_if_a_worker_is_killed(tmp_path):
    rows = plain_rows(tmp_path, 4000, parent_once=2700, crash=10)
    (tmp_path / "recipe.py").write_text(TREACHEROUS_RECIPE)
    arguments = write_rows(tmp_path / "rows.jsonl", [*rows, "{broken", rows[5]]), "--recipe", tmp_path / "recipe.py"
    alone = report_of("-m", "vlm_inspector", "audit", *arguments, "--workers", "1")
    armed = tmp_path / "parent_once.jpg.armed"
    armed.touch()
    assert report_of("-m", "tests.auditing.two_nodes", *arguments) == alone
    assert not armed.exists()
    assert alone["findings"] == {"row-rejected": 2, "media-corrupt": 1, "unreadable-row": 1, "duplicate-row": 1}


def test_ray_is_started_to_contact_nobody():
    before = dict(os.environ)
    with quiet_ray():
        assert (Path.home() / "ray_bootstrap_config.yaml").read_text() == "{}"
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
        assert os.environ["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")
    assert dict(os.environ) == before

import os
import sys
from dataclasses import dataclass

import pytest

from vlm_inspector import cli


@pytest.fixture(scope="session", autouse=True)
def media_cache(tmp_path_factory):
    """The user's own stays untouched."""
    os.environ["VLM_INSPECTOR_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def run_cli(monkeypatch, capfd):
    """Run `vlm-inspector` in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["vlm-inspector", *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "160")
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return Finished(stopped.value.code or 0, *capfd.readouterr())

    return run

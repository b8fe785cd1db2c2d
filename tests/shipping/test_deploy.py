"""`vlm-inspector deploy`, with huggingface_hub's real client and a mock of the Hub."""

import base64
import json
import os
import subprocess
import sys

import pytest

from tests.shipping.mock import mock_server
from tests.shipping.support import ROOT

TRACKED = {
    "README.md": b"---\nsdk: gradio\n---\n",
    "app.py": b"print()\n",
    "requirements.txt": b"gradio\n",
    "vlm_inspector/caf\xe9.py": b"",
    "assets/chart.png": (ROOT / "assets" / "chart.png").read_bytes(),
}


class Hub:
    """Holds one Space. Pictures go through LFS, as the Hub demands of binary files."""

    def __init__(self):
        self.url = None
        self.files, self.settings, self.blobs = None, {}, {}
        self.refusal = None

    def answer(self, path, body):
        if self.refusal:
            return 402, {"error": self.refusal}
        if path.startswith("/blobs/"):
            self.blobs[path.removeprefix("/blobs/")] = body
            return 200, {}
        if "/tree/" in path:
            return 200, [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in self.files]
        if "/commit/" in path:
            return self.commit([json.loads(line) for line in body.splitlines()])
        request = json.loads(body)
        if path == "/api/repos/create":
            status = 200 if self.files is None else 409
            if self.files is None:
                self.files, self.settings = {}, request
            return status, {"url": f"{self.url}/spaces/me/inspector"}
        if "/preupload/" in path:
            return 200, {"files": [self.upload_mode(file["path"]) for file in request["files"]]}
        if path.endswith("/objects/batch"):
            return 200, {"objects": [self.upload_address(blob) for blob in request["objects"]]}
        if path.endswith(("/hardware", "/settings")):
            self.settings |= request
        return 200, {"stage": "BUILDING", "hardware": {}}

    def upload_mode(self, name):
        return {"path": name, "uploadMode": "lfs" if name.endswith(".png") else "regular", "shouldIgnore": False}

    def upload_address(self, blob):
        return blob | {"actions": {"upload": {"href": f"{self.url}/blobs/{blob['oid']}"}}}

    def commit(self, operations):
        for kind, file in ((each["key"], each["value"]) for each in operations):
            if kind == "file":
                self.files[file["path"]] = base64.b64decode(file["content"])
            elif kind == "lfsFile":
                self.files[file["path"]] = self.blobs[file["oid"]]
            elif kind == "deletedFile":
                del self.files[file["path"]]
        return 200, {"commitUrl": f"{self.url}/spaces/me/inspector/commit/0", "commitOid": "0"}


@pytest.fixture
def hub():
    hub = Hub()
    with mock_server(hub.answer) as hub.url:
        yield hub


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clone"
    for name, content in (TRACKED | {"tests/test_one.py": b""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    subprocess.run("git init -q && git add .", shell=True, cwd=folder, check=True)
    return folder


@pytest.fixture
def deploy(hub, clone, tmp_path):
    def run(*arguments, folder=clone, token="hf_mock"):
        variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
        variables |= {"HF_ENDPOINT": hub.url, "HF_TOKEN": token, "HF_HUB_DISABLE_XET": "1", "DO_NOT_TRACK": "1"}
        command = [sys.executable, "-P", "-m", "vlm_inspector", "deploy", "me/inspector", *arguments]
        return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)

    return run


def test_a_new_space_is_private_and_gets_only_tracked_files(deploy, hub, clone):
    (clone / "assets" / "my-data.json").write_text("[]")
    (clone / ".env").write_text("KEY=1")
    done = deploy("--hardware", "zero-a10g")
    assert done.returncode == 0, done.stderr
    assert f"{hub.url}/spaces/me/inspector" in done.stdout
    assert hub.files == TRACKED
    assert hub.settings.items() >= {"sdk": "gradio", "visibility": "private", "hardware": "zero-a10g"}.items()


def test_deploying_again_drops_old_modules_and_keeps_the_owners_files(deploy, hub):
    hub.files = {"vlm_inspector/cli/gone.py": b"", "data/mine.json": b"[]", "app.py": b"old"}
    done = deploy("--public", "--hardware", "cpu-upgrade")
    assert done.returncode == 0, done.stderr
    assert hub.files == TRACKED | {"data/mine.json": b"[]"}
    assert hub.settings == {"flavor": "cpu-upgrade", "visibility": "public"}


def test_a_wrong_call_names_its_cause_and_creates_nothing(deploy, hub, tmp_path):
    failures = {
        "git clone": deploy(folder=tmp_path),
        "hf auth login": deploy(token=""),
        "zero-a10g": deploy("--hardware", "zerogpu"),
    }
    hub.refusal = "This needs a paid plan"
    failures[hub.refusal] = deploy()
    for cause, done in failures.items():
        assert done.returncode == 2
        assert cause in done.stderr
        assert "Traceback" not in done.stderr
    assert hub.files is None

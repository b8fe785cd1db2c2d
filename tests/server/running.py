"""The app as its command starts it, on loopback, and a visitor with no browser."""

import json
import subprocess
import sys
from contextlib import contextmanager

import httpx

from tests.support import free_port


@contextmanager
def running_app(*flags, **options):
    """Gives its address and its process."""
    port = free_port()
    command = [sys.executable, "-m", "vlm_inspector", "app", "--no-browser", "--port", str(port), *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert "VLM Inspector is at" in process.stdout.readline()
            yield f"http://127.0.0.1:{port}", process
        finally:
            process.terminate()


class Visitor(httpx.Client):
    """Makes the calls that the page's views make."""

    def __init__(self, url):
        super().__init__(base_url=url, timeout=120, trust_env=False)
        self._views = {}

    def upload(self, name, content):
        return self.post("/gradio_api/upload", files={"files": (name, content)}).raise_for_status().json()[0]

    def call(self, view, name, request=None):
        """A dict with `result` or `error`."""
        self._views = self._views or {
            each["props"].get("elem_id"): each["id"] for each in self.get("/config").json()["components"]
        }
        body = {"component_id": self._views[f"vi-{view}"], "fn_name": name, "data": json.dumps(request)}
        sent = self.post("/gradio_api/component_server", json=body | {"session_hash": str(id(self))})
        return json.loads(sent.raise_for_status().json())

"""What the adapter relies on, held against the installed Gradio. A recorder stands in for its downloader."""

import gc
import json
import time

import pytest
from gradio import processing_utils
from gradio.server_messages import ProcessCompletedMessage

from tests.server.running import Visitor
from tests.support import free_port
from vlm_inspector.ui import gradio_adapter, uploads
from vlm_inspector.ui.app import launch
from vlm_inspector.ui.policy import Policy

ROW = {"question": "q", "answer": "a"}


@pytest.fixture(scope="module")
def blocks():
    blocks = launch("127.0.0.1", free_port(), policy=Policy(local=False))
    yield blocks
    blocks.close()


@pytest.fixture
def caller(blocks):
    with Visitor(blocks.local_url) as caller:
        yield caller


@pytest.fixture
def downloads(monkeypatch):
    asked = []

    async def record(url, cache_dir):
        asked.append(url)
        raise ValueError("not fetched")

    monkeypatch.setattr(processing_utils, "async_ssrf_protected_download", record)
    return asked


def send(caller, name, *data, **more):
    return caller.post(f"/gradio_api/call/{name}", json={"data": data, **more}).json()["event_id"]


def collect(caller, event):
    return caller.get(f"/gradio_api/call/inspect/{event}").text


def settle(blocks):
    deadline = time.monotonic() + 60
    while blocks._queue.event_ids_to_events:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_routes_that_the_gate_opens_exist(blocks):
    paths = set(blocks.app.openapi()["paths"])
    assert {gradio_adapter.UPLOAD, gradio_adapter.FILE + "{path_or_url}"} <= paths
    for name in ("component_server", "queue/join", "queue/data", "call/{api_name}", "heartbeat/{session_hash}"):
        assert f"/gradio_api/{name}" in paths and gradio_adapter.needs_login(f"/gradio_api/{name}")
    assert blocks.app.auth is None and callable(blocks.app.get_current_user)


def test_uploads_lie_in_gradios_folder_under_a_safe_name(caller):
    path = caller.upload("a<b>.txt", b"text")
    assert uploads.owner_of(path).parent == gradio_adapter.upload_folder().resolve() and "<" not in path


def test_no_url_reaches_the_downloader(blocks, caller, downloads):
    file = {"path": f"{blocks.local_url}a.png", "meta": {"_type": "gradio.FileData"}}
    calls = [
        ("inspect", [ROW], "nvila", {}, [file], False),
        ("inspect", [ROW | {"images": [{"deep": [file]}]}], "nvila", {}, [], False),
        ("inspect", [ROW], file, {"tokenizer": file}, file, file),
        ("compare", ROW | {"image": file}, ["nvila"], None, [file | {"url": file["path"]}]),
        ("audit", [file], "nvila", {}, False),
    ]
    replies = [collect(caller, send(caller, *call)) for call in calls]
    assert "This app is shared" in replies[0] and "This app is shared" in replies[-1]
    named = caller.post("/gradio_api/call/v2/audit", json={"files": [file], "recipe": "nvila"}).json()
    joined = {"data": calls[0][1:], "fn_index": 0, "session_hash": "mine"}
    for event in (named, caller.post("/gradio_api/queue/join", json=joined).json()):
        assert "This app is shared" in collect(caller, event["event_id"])
    assert downloads == []


def test_gradio_would_have_fetched_it(blocks, caller, downloads, monkeypatch):
    for block in blocks.fns[0].inputs:
        monkeypatch.delattr(block, "async_move_resource_to_block_cache")
    file = {"path": f"{blocks.local_url}a.png", "meta": {"_type": "gradio.FileData"}}
    collect(caller, send(caller, "inspect", [ROW], "nvila", {}, [file], False))
    assert downloads == [file["path"]]


def test_only_the_newest_uncollected_replies_are_kept(blocks, caller, monkeypatch):
    monkeypatch.setattr(gradio_adapter, "UNCOLLECTED_BYTES", 100_000)
    rows, events = [ROW | {"answer": "word " * 2000}], []
    for number in range(8):
        session = {"session_hash": "one"} if number in (1, 2) else {}
        events.append(send(caller, "inspect", rows, "nvila", {}, None, False, **session))
        settle(blocks)
    kept = [each.output for each in gc.get_objects() if type(each) is ProcessCompletedMessage and each.success]
    assert 2 <= len(kept) < 8 and len(json.dumps(kept, separators=(",", ":"))) < 101_000
    assert not blocks.state_holder.session_data
    assert "not collected in time" in collect(caller, events[0])
    assert "event: complete" in collect(caller, events[-1])


def test_a_session_that_collects_nothing_is_ended(blocks, caller, monkeypatch):
    monkeypatch.setattr(gradio_adapter, "MOST_MESSAGES", 2)
    send(caller, "inspect", [ROW], "nvila", {}, None, False, session_hash="deaf")
    settle(blocks)
    assert "deaf" not in {*blocks._queue.pending_messages_per_session, *blocks._queue.pending_event_ids_session}

"""The HTTP API gives what the library gives."""

import json

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

import vlm_inspector
from tests.support import llava_row
from vlm_inspector.examples import ASSETS

ROW = llava_row("<image>\nWhich month leads?", "July.", image="chart.png")
FILES = [handle_file(ASSETS / "chart.png")]


@pytest.fixture(scope="module")
def client(shared_url):
    client = Client(shared_url, verbose=False, analytics_enabled=False)
    yield client
    client.close()


def test_there_are_three_endpoints(client):
    described = client.view_api(return_format="dict")
    assert list(described["named_endpoints"]) == ["/inspect", "/compare", "/audit"]
    assert not described["unnamed_endpoints"]


def test_inspect(client):
    got = client.predict([ROW], "internvl", {"max_dynamic_patch": 6}, FILES, True, api_name="/inspect")
    expected = vlm_inspector.inspect([ROW], "internvl", {"max_dynamic_patch": 6}, ASSETS, collate=True).to_dict()
    assert got["batch"] == expected["batch"] and got["rows"][0]["labels"] == expected["rows"][0]["labels"]


def test_compare(client):
    got = client.predict(ROW, ["nvila", "qwen2-vl"], files=FILES, api_name="/compare")
    assert got == json.loads(json.dumps(vlm_inspector.compare([ROW], ["nvila", "qwen2-vl"], None, ASSETS).to_dict()))


def test_audit(client):
    files = [handle_file(path) for path in ASSETS.iterdir() if path.suffix in (".jsonl", ".png", ".mp4")]
    got = client.predict(files, "nvila", api_name="/audit")
    expected = vlm_inspector.audit(ASSETS / "dataset.jsonl", "nvila").to_dict()
    assert all(got[key] == expected[key] for key in ("rows", "outcomes", "tokens", "findings", "advice"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([ROW], "intervl"), "Did you mean 'internvl'"),
        (([ROW], "internvl", {"max_dynamic_patch": -1}), "max_dynamic_patch"),
        (([ROW], "internvl", {"tokenizer": "some/tokenizer"}), "This app is shared"),
        (([], "internvl"), "Send 1 to"),
        ((7, "internvl"), "Expected `array`"),
    ],
)
def test_a_wrong_call_names_its_cause(client, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict(*arguments, api_name="/inspect")


def test_a_file_of_the_server_does_not_pass_as_an_upload(visitor, server_files):
    private = {"path": str(server_files / "private.png"), "orig_name": "chart.png"}
    for file in (private, private | {"meta": {"_type": "gradio.FileData"}}):
        event = visitor.post("/gradio_api/call/inspect", json={"data": [[ROW], "internvl", {}, [file], False]}).json()
        assert "event: error" in visitor.get(f"/gradio_api/call/inspect/{event['event_id']}").text

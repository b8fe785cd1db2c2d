"""Two paths never take one upload, and two uploads never become one."""

import io
import json
import zipfile

import pytest

from tests.support import llava_row, write_image


def rows_naming(*paths):
    return [llava_row("<image>What?", f"Number {number}.", image=path) for number, path in enumerate(paths)]


@pytest.fixture
def picture(visitor, tmp_path):
    def upload(width):
        return visitor.upload("001.jpg", write_image(tmp_path / "001.jpg", width, 100).read_bytes())

    return upload


def call(visitor, name, *data):
    event = visitor.post(f"/gradio_api/call/{name}", json={"data": data}).json()["event_id"]
    reply = json.loads(visitor.get(f"/gradio_api/call/{name}/{event}").text.rpartition("data: ")[2])
    return reply[0] if isinstance(reply, list) else reply


def audit(visitor, rows, *uploads):
    dataset = visitor.upload("rows.jsonl", "\n".join(map(json.dumps, rows)).encode())
    return call(visitor, "audit", [{"path": path} for path in (dataset, *uploads)], "nvila", {}, False)


def everywhere(visitor, rows, *uploads):
    """The error, if any, of each way in that takes rows and loose files all at once."""
    replies = [
        call(visitor, "inspect", rows, "nvila", {}, [{"path": path} for path in uploads], False),
        audit(visitor, rows, *uploads),
    ]
    return [reply.get("error") for reply in replies]


@pytest.mark.parametrize("other", ["dogs/001.jpg", "001.jpg", "dogs\\001.jpg", "file:///dogs/001.jpg"])
def test_two_paths_do_not_take_one_upload(visitor, picture, other):
    for error in everywhere(visitor, rows_naming("cats/001.jpg", other), picture(100)):
        assert f"cats/001.jpg and {other} are different paths" in error


def test_one_path_may_come_often_and_in_other_spellings(visitor, picture):
    assert (
        everywhere(visitor, rows_naming("cats/001.jpg", "./cats//001.jpg", "cats/001.jpg"), picture(100)) == [None] * 2
    )


def test_the_paths_may_lie_far_apart_or_in_one_list_of_frames(visitor, picture):
    rows = rows_naming("cats/001.jpg") * 3000 + rows_naming("dogs/001.jpg")
    assert "different paths" in audit(visitor, rows, picture(100))["error"]
    row = llava_row("<video>What?", "Pets.", videos=[["cats/001.jpg", "dogs/001.jpg"]])
    assert "different paths" in call(visitor, "compare", row, ["nvila"], None, [{"path": picture(100)}])["error"]


def test_two_uploads_do_not_share_a_name(visitor, picture):
    errors = everywhere(visitor, rows_naming("001.jpg"), picture(100), picture(200))
    assert errors == ["Two of the files are named 001.jpg. Remove one."] * 2
    assert everywhere(visitor, rows_naming("001.jpg"), picture(100), picture(100))[0] is None


def test_a_loose_file_does_not_hide_its_namesake_in_a_folder(visitor, picture):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("cats/001.jpg", b"not a picture")
    rows = rows_naming("cats/001.jpg", "001.jpg", "dogs/001.jpg")
    findings = audit(visitor, rows, picture(100), visitor.upload("pets.zip", packed.getvalue()))["findings"]
    assert (findings["media-corrupt"], findings["media-missing"]) == (1, 1)

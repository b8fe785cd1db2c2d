"""What a visitor of a shared app can and cannot reach."""

import json
import os
import stat
import time
import zipfile
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path

import pytest

from tests.server.running import Visitor, running_app
from tests.shipping.mock import mock_server
from tests.support import llava_row, write_image, write_video
from vlm_inspector import limits
from vlm_inspector.ui import uploads


def media_of(visitor, files=(), **media):
    """The row's only file as the server measured it, and the codes of its findings."""
    draft = {"mode": "row", "text": json.dumps(llava_row(f"<{next(iter(media))}>", "A.", **media)), "files": files}
    current = {"recipe": "qwen2-vl", "options": {}, "draft": draft}
    change = visitor.call("inspect", "inspect", {"text": json.dumps(current)})["result"]["change"]["keys"]
    return change["media"]["value"][0], [finding["code"] for finding in change["findings"]["value"]]


def audit(visitor, source):
    job = visitor.call("dataset", "start", {"source": source, "choice": {"recipe": "qwen2-vl", "options": {}}})
    while (status := visitor.call("dataset", "status", job["result"])["result"])["stage"] not in ("done", "failed"):
        pass
    return status


def test_a_row_reaches_the_allowed_folder_and_nothing_else(visitor, server_files):
    assert media_of(visitor, image="offered.png")[0]["width"] == 111
    private = server_files / "private.png"
    for path in (private, f"file://{private}", "../private.png", "link.png", server_files / "open/../private.png"):
        media, codes = media_of(visitor, image=str(path))
        assert not media["width"] and "media-missing" in codes, path


def test_a_typed_path_does_not_open(visitor, server_files):
    (server_files / "rows.jsonl").write_text(json.dumps(llava_row("Secret?", "Yes.")))
    assert "This app is shared" in audit(visitor, {"path": str(server_files / "rows.jsonl")})["error"]
    for path in ("private.png", "open/offered.png"):
        assert visitor.get(f"/gradio_api/file={server_files / path}").status_code == 404


def test_a_link_in_a_zip_leads_nowhere(visitor, server_files):
    packed, link = BytesIO(), zipfile.ZipInfo("a.png")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("rows.jsonl", json.dumps(llava_row("<image>", "A.", image="a.png")))
        archive.writestr(link, str(server_files / "private.png"))
    status = audit(visitor, {"uploads": [{"name": "a.zip", "path": visitor.upload("a.zip", packed.getvalue())}]})
    assert status["report"]["findings"]["media-corrupt"] == 1


@pytest.mark.parametrize("playlist", ["#EXTM3U\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile '{}'\n"])
def test_a_playlist_is_no_video(visitor, server_files, playlist):
    posing = visitor.upload("a.mp4", playlist.format(write_video(server_files / "private.mp4")).encode())
    media, codes = media_of(visitor, [{"kind": "video", "name": "a.mp4", "source": posing}], video="a.mp4")
    assert not media["width"] and "media-corrupt" in codes


def test_no_url_is_fetched(visitor):
    asked = []
    with mock_server(lambda path, _: asked.append(path) or (200, {})) as url:
        assert "not-checked" in media_of(visitor, image=f"{url}/a.png")[1]
        for route in ("file", "proxy"):
            assert visitor.get(f"/gradio_api/{route}={url}/a.png").status_code == 404
    assert not asked


def test_no_upload_runs_as_code_or_loads_as_a_model(visitor, tmp_path):
    script = visitor.upload("recipe.py", f"open({str(tmp_path / 'ran')!r}, 'w')".encode())
    current = json.dumps({"recipe": script, "options": {}, "draft": {}})
    assert "Unknown recipe" in visitor.call("inspect", "inspect", {"text": current})["error"]
    assert not (tmp_path / "ran").exists()
    choice = {"name": str(Path(script).parent), "engine": "torch"}
    assert "This app is shared" in visitor.call("model", "offer", choice)["error"]


def test_two_visitors_with_one_file_share_nothing(visitor, shared_url, tmp_path):
    content = write_image(tmp_path / "a.png", 77, 78).read_bytes()
    with Visitor(shared_url) as other:
        mine, theirs = Path(visitor.upload("a.png", content)), Path(other.upload("a.png", content))
    assert mine.parent != theirs.parent
    files = [{"kind": "image", "name": "a.png", "source": str(mine)}]
    assert media_of(visitor, files, image="a.png")[0]["width"] == 77
    assert "media-missing" in media_of(visitor, files, image=f"{mine.parent}/../{theirs.parent.name}/b/../a.PNG")[1]
    assert "This app is shared" in audit(visitor, {"path": str(mine.parents[1])})["error"]
    assert audit(visitor, {"path": f"{mine.parents[1]}/*/*"})["stage"] == "failed"


def test_an_upload_past_the_limit_is_refused_unread(shared_url):
    connection = HTTPConnection(shared_url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/gradio_api/upload", headers={"Content-Length": str(limits.UPLOAD_BYTES + 1)})
    assert connection.getresponse().status == 413


def test_old_uploads_are_swept(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    old, new = (Path(uploads.store("../a.png", BytesIO(b"a"))) for _ in range(2))
    os.utime(old.parent, (0, time.time() - limits.KEPT_HOURS * 3600 - 1))
    uploads.sweep(str(tmp_path), limits.KEPT_HOURS)
    assert [old.exists(), new.exists()] == [False, True]


def test_a_password_guards_everything_and_a_local_app_answers_only_its_own_page():
    with running_app("--auth", "ada:open sesame") as (url, _), Visitor(url) as visitor:
        assert visitor.get("/favicon.ico").status_code == 200  # the health check
        assert visitor.get("/config").status_code == 401
        assert visitor.post("/gradio_api/upload", files={"files": ("a", b"a")}).status_code == 401
        for name, password, status in (("ada", "wrong", 400), ("bob", "open sesame", 400), ("ada", "open sesame", 200)):
            assert visitor.post("/login", data={"username": name, "password": password}).status_code == status
        assert visitor.get("/config").json()["analytics_enabled"] is False
        for name, value in (("Host", "a.example"), ("Origin", "http://a.example"), ("X-Forwarded-For", "192.0.2.1")):
            assert visitor.get("/config", headers={name: value}).status_code == 403
        upload = Path(visitor.upload("a.txt", b"a"))
        assert upload.exists()
    assert not upload.exists()

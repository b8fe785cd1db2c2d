"""What several drops add up to, with no browser."""

import json
import re
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.auditing.datasets import write_rows
from tests.browser.test_dataset_jobs import QWEN, SHARED, TRAIN_YAML, Visitor
from tests.support import llava_row, write_image
from vlm_inspector.errors import InspectorError
from vlm_inspector.ui import jobs
from vlm_inspector.ui.head import STATIC
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.dataset.files import Source
from vlm_inspector.ui.tabs.dataset.folder import Upload
from vlm_inspector.ui.tabs.dataset.results import Query
from vlm_inspector.ui.tabs.dataset.tab import EXAMPLE, Place
from vlm_inspector.ui.uploads import PREFIX
from vlm_inspector.ui.wording import PAGE_WORDS, for_page


class Dropper(Visitor):
    """Keeps the files of each drop, as the page does."""

    def __init__(self, folder, policy):
        super().__init__(folder, policy)
        self.uploads = []

    def drop(self, files):
        """From each name to its bytes, or to the members of a zip."""
        number = len(self.uploads)
        for name, content in files.items():
            path = Path(tempfile.mkdtemp(dir=self.folder), Path(name).name)
            if isinstance(content, dict):
                with zipfile.ZipFile(path, "w") as archive:
                    for member in content.items():
                        archive.writestr(*member)
            else:
                path.write_bytes(content)
            self.uploads.append(Upload(name, str(path), number))
        return self.audit(Source(self.uploads))


@pytest.fixture(params=[SHARED, Policy(local=True)], ids=["shared", "local"])
def visitor(request, tmp_path, monkeypatch):
    for name in ("uploads", "scratch", "start"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    monkeypatch.setattr(jobs, "_jobs", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path / "start")
    return Dropper(tmp_path / "uploads", request.param)


def rows(count, **more):
    turns = [{"role": "user", "content": "Why?"}]
    written = [{"messages": [*turns, {"role": "assistant", "content": f"{at}/{count}"}], **more} for at in range(count)]
    return "".join(f"{json.dumps(row)}\n" for row in written).encode()


def config(*datasets):
    return json.dumps({"model": "Qwen/Qwen2.5-VL-7B-Instruct", "dataset": datasets}).encode()


def said(status):
    return " ".join(status["report"]["notes"])


def test_datasets_add_up(visitor):
    visitor.drop({"a.jsonl": rows(1)})
    assert visitor.drop({"b.zip": {"b.jsonl": rows(2)}})["report"]["rows"] == 3


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_corrected_copy_replaces_only_its_namesake(visitor, is_zipped):
    files = {"args.json": config("data/a.jsonl", "data/b.jsonl"), "data/a.jsonl": rows(1), "data/b.jsonl": rows(2)}
    assert visitor.drop({"all.zip": files} if is_zipped else files)["report"]["rows"] == 3
    status = visitor.drop({"a.jsonl": rows(10)})
    assert (status["report"]["rows"], status["report"]["verdict"]) == (12, "sound")
    assert "a.jsonl takes the place of data/a.jsonl." in said(status)


def test_a_copy_that_could_be_either_of_two_replaces_neither(visitor):
    names = ["shop/train.jsonl", "ocr/train.jsonl"]
    visitor.drop({"args.json": config(*names), names[0]: rows(1), names[1]: rows(2)})
    status = visitor.drop({"train.jsonl": rows(10)})
    assert (status["report"]["rows"], status["report"]["verdict"]) == (3, "unchecked")
    assert "train.jsonl replaces no file" in said(status)


@pytest.mark.parametrize("first", ["shop/train.jsonl", "train.jsonl"])
def test_one_loose_file_never_stands_for_two_datasets(visitor, first):
    error = visitor.drop({"args.json": config(first, "ocr/train.jsonl"), "train.jsonl": rows(1)})["error"]
    assert f"{first} and ocr/train.jsonl are different paths" in error
    visitor.uploads.clear()
    meta = {name: {"annotation": name, "root": "."} for name in (first, "ocr/train.jsonl")}
    assert "different paths" in visitor.drop({"meta.json": json.dumps(meta).encode(), "train.jsonl": rows(1)})["error"]


def test_dropped_files_win_over_the_servers(visitor, tmp_path):
    for folder in ("start/data", "scratch/data"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.jsonl").write_bytes(rows(7))
    assert "not among the uploaded files" in visitor.drop({"args.json": config("data/a.jsonl")})["error"]
    assert visitor.drop({"data/a.jsonl": rows(1)})["report"]["rows"] == 1
    visitor.uploads.pop(0)
    assert visitor.drop({"args.json": config(str(tmp_path / "start/data/a.jsonl"))})["report"]["rows"] == 1


def test_rows_that_the_config_does_not_name_are_not_passed_over_in_silence(visitor):
    visitor.drop({"all.zip": {"args.json": config("a.jsonl"), "a.jsonl": rows(1)}})
    assert visitor.drop({"zero3.json": b'{"zero_optimization": {"stage": 3}}'})["report"]["verdict"] == "sound"
    conclusion = visitor.drop({"b.jsonl": rows(2)})["report"]["conclusions"][0]
    assert conclusion["verdict"] == "unchecked"
    assert "b.jsonl was not read, since args.json does not name it" in conclusion["text"]


def test_a_config_with_remote_rows_takes_dropped_ones(visitor):
    assert "names no local dataset" in visitor.drop({"args.json": config("some/remote")})["error"]
    status = visitor.drop({"a.jsonl": rows(2)})
    assert (status["report"]["recipe"], status["report"]["rows"]) == ("ms-swift", 2)


def test_a_broken_zip_or_config_gives_way_to_the_next(visitor):
    assert visitor.drop({"bad.zip": b"PK"})["error"].startswith("bad.zip cannot be unpacked")
    assert visitor.drop({"bad.yaml": b"model: [", "a.jsonl": rows(1)})["error"].startswith("bad.yaml cannot be read")
    status = visitor.drop({"good.yaml": config("a.jsonl")})
    assert status["report"]["rows"] == 1
    assert [Path(path).name for path in status["unused"]] == ["bad.zip", "bad.yaml"]


def test_expired_uploads_are_all_named(visitor):
    visitor.drop({"a.jsonl": rows(1), "b.jsonl": rows(2)})
    for upload in visitor.uploads:
        Path(upload.path).unlink()
    assert visitor.drop({"c.jsonl": rows(3)})["error"].startswith("a.jsonl and b.jsonl are no longer on the server")
    before_a_restart = Source([Upload("a.jsonl", f"/{PREFIX}earlier/1/a.jsonl")])
    assert visitor.audit(before_a_restart)["error"] == "a.jsonl is no longer on the server. Drop it again."


@pytest.mark.parametrize("named", ["/far/away/a.png", "a.png"])
def test_the_clean_rows_are_dropped_back_among_the_files_that_they_came_from(visitor, tmp_path, named):
    written = [llava_row("<image>What?", "That.", image=name) for name in (named, "gone.png")]
    files = write_rows(tmp_path / "rows.jsonl", written), write_image(tmp_path / "a.png")
    assert visitor.drop({path.name: path.read_bytes() for path in files})["report"]["verdict"] == "faulty"
    for name in ("clean.zip", "clean (1).zip"):
        report = visitor.drop({name: visitor.file("clean").read_bytes()})["report"]
        assert (report["rows"], report["verdict"]) == (1, "sound")


def test_the_clean_rows_of_a_config_come_back_with_it(visitor, tmp_path):
    entry = {"formatting": "sharegpt", "columns": {"messages": "conversations", "images": "image"}}
    info = {name: entry | {"file_name": f"{name}/train.jsonl"} for name in ("shop", "ocr")}
    written = [llava_row("<image>What?", "That.", image=[name]) for name in ("a.png", "gone.png")]
    both = write_rows(tmp_path / "rows.jsonl", written).read_bytes()
    files = {"train.yaml": TRAIN_YAML.replace("dataset: d", "dataset: shop,ocr").encode()}
    files |= {"dataset_info.json": json.dumps(info).encode(), "a.png": write_image(tmp_path / "a.png").read_bytes()}
    assert "are different paths" in visitor.drop(files | {"train.jsonl": both})["error"]
    visitor.uploads.pop()
    assert visitor.drop({"shop/train.jsonl": both, "ocr/train.jsonl": both})["report"]["rows_with_errors"] == 2
    report = visitor.drop({"clean.zip": visitor.file("clean").read_bytes()})["report"]
    assert (report["recipe"], report["rows"], report["verdict"]) == ("llamafactory", 2, "sound")


def test_a_row_opens_with_what_only_the_audit_could_find(visitor, tmp_path):
    written = [llava_row("<image>What?", "That.", image="a.png")] * 2 + [llava_row("Hi?", "Hi.")]
    files = write_rows(tmp_path / "rows.jsonl", written), write_image(tmp_path / "a.png")
    visitor.drop({path.name: path.read_bytes() for path in files})
    for code in ("duplicate-row", "mixed-modality"):
        opened = visitor.calls.row(Place(visitor.job, Query(code=code), 0))
        assert code in [finding.code for finding in opened["found"]] and opened["choice"] == QWEN


def test_the_clean_rows_of_a_dataset_on_the_server_find_their_media(visitor):
    before = visitor.audit(Source(path=str(EXAMPLE)))["report"]
    after = visitor.drop({"clean.zip": visitor.file("clean").read_bytes()})["report"]
    assert (after["rows"], after["rows_with_errors"]) == (before["rows"] - before["rows_with_errors"], 0)


def test_nothing_names_the_servers_temporary_folder(visitor, tmp_path):
    picture = write_image(tmp_path / "a.png").read_bytes()
    written = [llava_row("<image>What?", "That.", image=name) for name in ("a.png", "a.jpg", "gone.png")]
    files = {"set/rows.jsonl": write_rows(tmp_path / "rows.jsonl", written).read_bytes(), "set/images/a.png": picture}
    status = visitor.drop({"all.zip": files | {"set/table.xlsx": b"x"}})
    assert "Assumed media folder: set/images." in said(status)
    shown = [str(status), *(visitor.file(kind).read_text() for kind in ("html", "json", "findings"))]
    shown += [visitor.draft(row).files[0].problem.message for row in (1, 2)]
    assert [text for text in shown if str(tmp_path / "scratch") in text] == []
    with pytest.raises(InspectorError) as refusal:
        visitor.file("clean")
    assert str(tmp_path) not in str(refusal.value)


def test_the_page_names_its_controls_but_leaves_a_users_text_alone():
    advice = "was not found in here; set the media folder (--media-root)"
    reply = {"message": advice, "text": json.dumps({"message": advice}, separators=",:")}
    reworded = json.loads(for_page(json.dumps(reply, separators=",:")))
    assert reworded == reply | {"message": "was not found in here; set the media folder"}


def test_each_flag_that_the_page_rewords_is_still_in_a_message():
    sources = [path for path in STATIC.parents[1].rglob("*.py") if path.name != "wording.py"]
    text = " ".join(" ".join(path.read_text(encoding="utf-8").split()) for path in sources).replace("{where}", "")
    assert [pattern for pattern in PAGE_WORDS if not re.search(pattern, text)] == []

"""The Dataset tab's calls, with no browser."""

import json
import os
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from gradio.processing_utils import save_file_to_cache

from tests.auditing.datasets import TREACHEROUS_RECIPE, plain_rows, write_rows
from tests.support import llava_row, write_image
from vlm_inspector.errors import InspectorError
from vlm_inspector.pipeline import inspect_sample
from vlm_inspector.recipes import load_recipe, own, trusted_name
from vlm_inspector.ui import endpoints, jobs
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.tabs.compare.tab import RecipeChoice
from vlm_inspector.ui.tabs.dataset import jobs as dataset_jobs
from vlm_inspector.ui.tabs.dataset.files import Source, opening
from vlm_inspector.ui.tabs.dataset.folder import Upload
from vlm_inspector.ui.tabs.dataset.jobs import AuditJob, AuditRequest
from vlm_inspector.ui.tabs.dataset.results import Query
from vlm_inspector.ui.tabs.dataset.tab import DatasetCalls, Download, GistsRequest, Place
from vlm_inspector.ui.turns import Turns

SHARED = Policy(local=False)
QWEN = RecipeChoice("qwen2-vl", {})
TRAIN_YAML = "model_name_or_path: Qwen/Qwen3-VL-4B-Instruct\ntemplate: qwen3_vl_nothink\ndataset: d\ncutoff_len: 999\n"


class Visitor:
    def __init__(self, folder, policy=SHARED):
        self.folder, self.calls = folder, DatasetCalls(policy)

    def uploaded(self, *names):
        cache = os.environ["GRADIO_TEMP_DIR"]
        return Source([Upload(name, save_file_to_cache(self.folder / name, cache)) for name in names])

    def audit(self, source, choice=QWEN, **more):
        self.job = self.calls.start(AuditRequest(source, choice, **more))
        assert jobs.find(AuditJob, self.job).ended.wait(60)
        return self.calls.status(self.job)

    def draft(self, row):
        return self.calls.row(Place(self.job, Query(), row))["draft"]

    def file(self, kind):
        return Path(self.calls.file(Download(self.job, kind)))

    def zip(self, name, members):
        with zipfile.ZipFile(self.folder / name, "w") as archive:
            for member, file in members.items():
                archive.write(self.folder / file, member)


@pytest.fixture
def visitor(tmp_path, monkeypatch):
    for name in ("uploads", "scratch", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    monkeypatch.setattr(jobs, "_jobs", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    write_rows(tmp_path / "home/rows.jsonl", plain_rows(tmp_path / "home", 3))
    return Visitor(tmp_path / "home")


def test_loose_images_are_found_by_name_and_outlive_the_audit(visitor):
    write_rows(visitor.folder / "rows.jsonl", [llava_row("<image>What?", "A wall.", image="/data/coco/a.jpg")])
    assert visitor.audit(visitor.uploaded("rows.jsonl", "a.jpg"))["report"]["findings"] == {}
    draft = visitor.draft(0)
    jobs.sweep(visitor.job, time.monotonic() + dataset_jobs.KEPT_SECONDS + 1)
    assert (draft.origin.file, draft.sample(SHARED).media[0].width) == ("rows.jsonl", 200)


def test_rows_and_a_zip_of_their_images_work_together(visitor):
    visitor.zip("pictures.zip", {"coco/a.jpg": "a.jpg"})
    source = visitor.uploaded("rows.jsonl", "pictures.zip")
    assert visitor.audit(source)["report"]["findings"]["media-missing"] == 3
    source.media_root = "coco"
    assert visitor.audit(source)["report"]["findings"] == {}


def test_an_upload_with_no_rows_says_so_without_the_servers_folders(visitor):
    (visitor.folder / "empty.jsonl").touch()
    assert visitor.audit(visitor.uploaded("a.jpg"))["error"] == "The upload holds no dataset."
    error = visitor.audit(visitor.uploaded("empty.jsonl"))["error"]
    assert "empty.jsonl" in error and "/" not in error


def test_audits_wait_their_turn_and_can_be_cancelled_meanwhile(visitor, monkeypatch):
    monkeypatch.setattr(AuditJob, "turns", Turns(0))
    calls = visitor.calls
    job = calls.start(AuditRequest(visitor.uploaded("rows.jsonl"), QWEN))
    assert calls.status(job)["stage"] == "waiting"
    jobs.sweep(job, time.monotonic() + dataset_jobs.WATCHED_SECONDS + 1)
    assert jobs.find(AuditJob, job).ended.wait(10) and calls.status(job)["stage"] == "cancelled"


def test_the_apis_audits_wait_for_the_same_turns(visitor, monkeypatch):
    monkeypatch.setattr(AuditJob, "turns", Turns(0))
    files = [{"path": upload.path} for upload in visitor.uploaded("rows.jsonl", "a.jpg").uploads]
    with ThreadPoolExecutor() as pool:
        report = pool.submit(endpoints._Endpoints(SHARED).audit, files, "qwen2-vl")
        wait([report], 0.3)
        stages = [job.status()["stage"] for job in jobs._jobs.values()]
        AuditJob.turns.most = 1
    assert (stages, report.result()["rows"]) == (["waiting"], 3)


def test_a_name_that_comes_twice_or_leads_outside_is_refused(visitor):
    visitor.zip("all.zip", {"rows.jsonl": "a.jpg"})
    source = visitor.uploaded("rows.jsonl", "all.zip")
    assert visitor.audit(source)["error"] == "Two of the files are named rows.jsonl. Remove one."
    assert Path(source.uploads[0].path).read_bytes() == (visitor.folder / "rows.jsonl").read_bytes()
    assert "is not a name" in visitor.audit(Source([Upload("../x.jsonl", source.uploads[0].path)]))["error"]


def test_a_config_sets_the_recipe_once_and_names_what_it_lacks(visitor):
    (visitor.folder / "train.yaml").write_text(TRAIN_YAML)
    entry = {"file_name": "rows.jsonl", "formatting": "sharegpt", "columns": {"messages": "conversations"}}
    (visitor.folder / "dataset_info.json").write_text(json.dumps({"d": entry}))
    alone = visitor.audit(visitor.uploaded("train.yaml"))
    assert alone["adopted"].recipe == "llamafactory" and "dataset_info.json" in alone["error"]
    source = visitor.uploaded("train.yaml", "dataset_info.json", "rows.jsonl")
    assert visitor.audit(source)["report"]["limit"] == 999
    changed = RecipeChoice("llamafactory", alone["adopted"].options | {"max_length": 50})
    assert visitor.audit(source, changed, adopted=alone["adopted"])["report"]["limit"] == 50


def test_the_command_line_wins_over_its_config(visitor):
    config = visitor.folder / "train.yaml"
    config.write_text(TRAIN_YAML)
    _, recipe, options = opening(str(visitor.folder / "rows.jsonl"), config, None, None, {"max_length": "77"})
    assert (recipe, options["max_length"]) == ("llamafactory", 77)
    with pytest.raises(InspectorError, match="The config is for llamafactory, not nvila"):
        opening(str(config), None, None, "nvila", {})
    with pytest.raises(InspectorError, match="was not found"):
        opening(str(visitor.folder / "absent.jsonl"), None, None, None, {})


def test_a_stranger_reaches_no_file_of_the_server_or_of_another_visitor(visitor):
    private = str(visitor.folder / "rows.jsonl")
    for source in (Source(path=private), Source(config=private), Source([Upload("rows.jsonl", private)])):
        assert "This app is shared" in visitor.audit(source)["error"]
    others = visitor.uploaded("rows.jsonl", "a.jpg").uploads[1].path
    assert "not found" in visitor.audit(Source(path=os.environ["GRADIO_TEMP_DIR"] + "/*/rows.jsonl"))["error"]
    rows = [llava_row("<image>What?", "That.", image=path) for path in (str(visitor.folder / "a.jpg"), others)]
    write_rows(visitor.folder / "rows.jsonl", rows)
    source = visitor.uploaded("rows.jsonl")
    assert visitor.audit(source)["report"]["findings"]["media-missing"] == 2
    assert "This app is shared" in visitor.audit(source, RecipeChoice("qwen2-vl", {"tokenizer": "some/model"}))["error"]
    source.media_root = str(visitor.folder)
    assert "was not found" in visitor.audit(source)["error"]
    with pytest.raises(InspectorError, match="no longer kept"):
        visitor.calls.status(visitor.job[:-1])


def test_jobs_are_few_and_their_files_go_with_them(visitor, tmp_path, monkeypatch):
    monkeypatch.setattr(AuditJob, "most", 2)
    source, served = visitor.uploaded("rows.jsonl", "a.jpg"), []
    for _ in range(3):
        visitor.audit(source)
        served.append(visitor.file("findings"))
    assert [path.exists() for path in served] == [False, True, True]
    for name in list(jobs._jobs):
        jobs.sweep(name, time.monotonic() + dataset_jobs.KEPT_SECONDS + 1)
    assert not served[-1].exists() and os.listdir(tmp_path / "scratch") == []


def test_a_file_that_crashed_a_worker_stays_closed_in_inspect(visitor, tmp_path, monkeypatch):
    monkeypatch.setattr(own, "_from_files", {})
    (tmp_path / "treacherous.py").write_text(TREACHEROUS_RECIPE)
    recipe = trusted_name(tmp_path / "treacherous.py")
    write_rows(visitor.folder / "rows.jsonl", plain_rows(visitor.folder, 3, crash=1, **{"raise": 2}))
    source = visitor.uploaded("rows.jsonl", "a.jpg", "crash.jpg", "raise.jpg")
    assert visitor.audit(source, RecipeChoice(recipe, {}), deep=True)["report"]["findings"]["media-corrupt"] == 1
    crashed, raised = (visitor.draft(row).sample(SHARED) for row in (1, 2))
    assert (crashed.media[0].width, crashed.media[0].problem.message) == (0, "crash.jpg crashed the decoder")
    assert "media-corrupt" in [finding.code for finding in inspect_sample(crashed, load_recipe(recipe)).findings]
    assert "a bug" in raised.unreadable


def test_clean_rows_and_the_others_add_up_to_the_upload(visitor):
    good, bad = b"question,answer,image\r\n", b"What?,007,gone.jpg\r\n"
    (visitor.folder / "rows.csv").write_bytes(good + b"=1+1,007,a.jpg\r\n" + bad)
    visitor.audit(visitor.uploaded("rows.csv", "a.jpg"))
    with zipfile.ZipFile(visitor.file("clean")) as archive:
        assert archive.read("clean.csv") == good + b"=1+1,007,a.jpg\r\n"
        assert archive.read("clean.removed.csv") == good + bad
        assert json.loads(archive.read("clean.reasons.jsonl"))["row"] == 1
    assert {json.loads(line)["file"] for line in visitor.file("findings").open() if '"row":1' in line} == {"rows.csv"}


def test_the_clean_rows_can_be_uploaded_again(visitor):
    (visitor.folder / "rows.csv").write_text("question,answer,image\nWhy?,So.,a.jpg\nWhat?,That.,gone.jpg\n")
    names = "rows.csv", "a.jpg"
    for rows, errors in ((2, 1), (1, 0), (1, 0)):
        visitor.audit(visitor.uploaded(*names))
        report = json.loads(visitor.file("json").read_text())
        assert (report["rows"], report["findings"].get("media-missing", 0)) == (rows, errors)
        assert "entry-skipped" not in [finding["code"] for finding in report["dataset_findings"]]
        names = [f"download{rows}.zip"]
        (visitor.folder / names[0]).write_bytes(visitor.file("clean").read_bytes())


def test_a_cleaned_index_names_the_files_beside_it(visitor):
    (visitor.folder / "meta.json").write_text(json.dumps({"d": {"annotation": "rows.jsonl", "root": "."}}))
    visitor.audit(visitor.uploaded("meta.json", "rows.jsonl", "a.jpg"))
    with zipfile.ZipFile(visitor.file("clean")) as archive:
        assert json.loads(archive.read("meta.json"))["d"]["annotation"] in archive.namelist()


def test_rows_are_not_read_from_a_file_that_has_changed(visitor):
    owner = Visitor(visitor.folder, Policy(local=True))
    owner.audit(Source(path=str(owner.folder / "rows.jsonl")))
    assert owner.calls.gists(GistsRequest(owner.job, [2])) == ["What is 2?"]
    write_rows(
        owner.folder / "rows.jsonl", [llava_row("Other?", "Yes.", image=write_image(owner.folder / "b.jpg").name)]
    )
    with pytest.raises(InspectorError, match="has changed"):
        owner.draft(0)

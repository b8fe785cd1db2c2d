"""The Model tab's rules that need no browser."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import gradio as gr
import pytest

from tests.inference.support import FIXTURES, about
from vlm_inspector import inference
from vlm_inspector.errors import InspectorError
from vlm_inspector.ui import jobs
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import EditorSample
from vlm_inspector.ui.tabs.model import tab as model
from vlm_inspector.ui.tabs.model.host import Host
from vlm_inspector.ui.tabs.model.jobs import ModelJob, follow
from vlm_inspector.ui.tabs.model.samples import with_exchange

LITE = str(FIXTURES / "tiny-nvila-lite")


def test_building_the_tab_imports_no_torch():
    code = "import sys; from vlm_inspector.ui import app; app.build(app.Policy(True)); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_stranger_loads_only_what_is_on_offer_and_unloads_nothing():
    host = Host(Policy(local=False, checkpoints=(LITE,)))
    with pytest.raises(InspectorError, match="This app is shared"):
        host.offer(str(FIXTURES / "tiny-nvila"), "torch")
    host.load(host.offer(LITE, "torch"), "torch", Event())
    with pytest.raises(InspectorError, match="stays loaded"):
        host.unload()
    with pytest.raises(InspectorError, match="no longer the loaded model"), host.using("another"):
        pass


def test_two_visitors_who_load_a_model_at_once_both_get_it():
    host = Host(Policy(local=True))
    offer = host.offer(LITE, "torch")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: host.load(offer, "torch", Event()), range(2)))
    assert (host.loaded.offer.name, host.loading) == (LITE, None)


def test_unloading_waits_for_requests():
    host = Host(Policy(local=True))
    host.load(host.offer(LITE, "torch"), "torch", Event())
    with host.using(LITE) as loaded, pytest.raises(InspectorError, match="working on a request"):
        host.unload()
    host.unload()
    with pytest.raises(InspectorError, match="unloaded"):
        loaded.recipe()


def test_on_zero_gpu_the_model_is_loaded_at_the_start_and_stays(monkeypatch):
    monkeypatch.setattr(inference, "on_zero_gpu", lambda: True)
    monkeypatch.setattr(inference, "default_model", lambda: LITE)
    loader = model._Loader(Policy(local=False), Host(Policy(local=False)))
    assert loader.status(None)["loaded"].offer.name == LITE
    with pytest.raises(InspectorError, match="cannot be changed"):
        loader.offer(model.ModelChoice("", "torch"))


def test_too_many_jobs_are_refused():
    names = [jobs.start(ModelJob(lambda stop: iter([stop.wait(30)]))) for _ in range(ModelJob.most)]
    with pytest.raises(InspectorError, match="already waiting"):
        jobs.start(ModelJob(lambda stop: iter([])))
    for name in names:
        jobs.forget(name)


def test_a_spent_gpu_quota_is_told_as_it_is():
    def work(stop):
        raise gr.Error("The quota is spent.")

    assert follow(jobs.start(ModelJob(work)))["error"] == "The quota is spent."


@pytest.mark.parametrize(
    ("texts", "question", "expected"),
    [
        (["<image>\nWhat?", "Old."], "What?", ["<image>\nWhat?", "New."]),
        (["<image>\nWhat?", "Old."], "<image> Why?", ["<image>\nWhat?", "Old.", "Why?", "New."]),
        (["", ""], "Why?", ["<image>\nWhy?", "New."]),
    ],
)
def test_where_an_answer_goes(texts, question, expected):
    sample = with_exchange(EditorSample.of(about(*texts, images=["square.png"])), question, "New.")
    assert [turn.text for turn in sample.turns] == expected
    assert len(sample.files) == 1

"""The Model tab in a browser, on the tiny checkpoints."""

import json
import time
from threading import Event

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from tests.inference.support import FIXTURES, tiny
from tests.support import choose_recipe, sample_of
from vlm_inspector import inference
from vlm_inspector.examples import EXAMPLES, OPENING_EXAMPLE
from vlm_inspector.inference.nvila.in_process import TorchEngine
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import EditorSample
from vlm_inspector.ui.tabs.model import host as model_host
from vlm_inspector.ui.tabs.model import jobs as model_jobs

LITE, OTHER = (str(FIXTURES / name) for name in ("tiny-nvila-lite", "tiny-nvila"))
SAMPLE = EditorSample.of(EXAMPLES[OPENING_EXAMPLE].sample()).sample(Policy(local=True))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def visit(page, url):
    page.goto(url)
    page.get_by_role("tab", name="Model").click()
    return page


def choose(page, name):
    page.get_by_role("button", name="Change model").or_(page.get_by_label("Engine")).click()
    page.get_by_label("a Hub id or a folder").fill(name)
    press(page, "Load model")


def ask(page, question):
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")


def answered(page, count=1):
    expect(page.get_by_role("button", name="Put in the sample")).to_have_count(count)
    return page.get_by_test_id("answer").last.text_content()


def set_draft(page, sample):
    page.evaluate("turns => vi.app.update({draft: {...vi.app.state.draft, turns}})", turns_of(sample))


def turns_of(sample):
    return [{"role": turn.role, "text": turn.text} for turn in sample.turns]


def drafted(page):
    return page.evaluate("vi.app.state.draft.turns.map(({role, text}) => ({role, text}))")


@pytest.fixture(scope="module")
def model_url(serve):
    return serve()


@pytest.fixture
def tab(blank_page, model_url):
    """The tab, with a tiny model loaded."""
    choose(visit(blank_page, model_url), LITE)
    expect(blank_page.get_by_test_id("source")).to_contain_text("nvila-lite", timeout=120_000)
    return blank_page


@pytest.fixture
def endless(monkeypatch):
    """The next answer never ends. The event is set once the engine is let go."""
    released, real = Event(), TorchEngine.generate

    def generate(engine, request, sampling):
        monkeypatch.setattr(TorchEngine, "generate", real)
        try:
            while True:
                yield engine.recipe({}).vocabulary.single_id("z")
                time.sleep(0.05)
        finally:
            released.set()

    monkeypatch.setattr(TorchEngine, "generate", generate)
    return released


def test_a_chat_is_the_librarys_and_goes_into_the_sample(tab):
    tab.get_by_text("Sampling").click()
    tab.get_by_label("Most new tokens").fill("9")
    sampling = inference.Sampling(max_new_tokens=9)
    tab.get_by_role("button", name="Ask the sample's question").click()
    first = answered(tab)
    assert first == tiny().answer(SAMPLE, sampling).text
    expect(tab.get_by_test_id("speed")).to_contain_text("a second")
    ask(tab, "<b>Sure?</b>")
    grown = inference.with_question(inference.with_answer(SAMPLE, first), "<b>Sure?</b>")
    second = answered(tab, 2)
    assert second == tiny().answer(grown, sampling).text
    expect(tab.get_by_test_id("chat")).to_contain_text("<b>Sure?</b>")
    for count in (1, 2):
        tab.get_by_role("button", name="Put in the sample").first.click()
        expect(tab.get_by_test_id("chat").get_by_role("button", name="Undo")).to_have_count(count)
    assert drafted(tab) == turns_of(inference.with_answer(grown, second))
    for _ in range(2):
        tab.get_by_test_id("chat").get_by_role("button", name="Undo").last.click()
    assert drafted(tab) == turns_of(SAMPLE)


def test_a_chat_lasts_and_its_answer_changes_one_of_the_pasted_rows(tab):
    rows = [json.dumps({"id": at, "query": f"Question {at}?", "response": "Old."}) for at in range(3)]
    tab.get_by_role("tab", name="Inspect").click()
    press(tab, "Dataset row")
    tab.get_by_label("Dataset row").fill("\n".join(rows))
    tab.get_by_role("tab", name="Model").click()
    tab.get_by_text("Sampling").click()
    tab.get_by_label("Most new tokens").fill("5")
    expect(tab.get_by_test_id("chat")).to_contain_text("Question 0?")
    tab.get_by_label("Your question").fill("Question 0?")
    tab.get_by_role("button", name="Send").dblclick()
    answer = answered(tab)
    expect(tab.get_by_test_id("speed")).not_to_contain_text("stopped")
    tab.reload()
    assert answered(tab) == answer
    press(tab, "New chat")
    tab.get_by_test_id("undo").click()
    press(tab, "Put in the sample")
    expect(tab.get_by_test_id("chat")).to_contain_text("now the sample's last answer")
    tab.get_by_role("tab", name="Inspect").click()
    rows[0] = json.dumps(json.loads(rows[0]) | {"response": answer}, ensure_ascii=False)
    expect(tab.get_by_label("Dataset row")).to_have_value("\n".join(rows))


def test_loss_blank_picture_and_tiles(tab):
    choose_recipe(tab, "nvila-lite")
    tab.evaluate("vi.app.setOptions({max_tiles: 2})")
    expect(tab.get_by_test_id("source")).to_contain_text("max_tiles = 2")
    press(tab, "Score the sample")
    score = tiny().score(SAMPLE, {"max_tiles": 2}, blank=True)
    expect(tab.get_by_test_id("loss")).to_contain_text(f"{score.loss:.3f} mean over {len(score.tokens)} trained")
    expect(tab.get_by_test_id("loss")).to_contain_text(f"{score.blank_loss:.3f} with a blank")
    token, viewer = score.tokens[0], tab.locator(".vi-scored")
    viewer.locator(".vi-token.vi-heat").first.click()
    expect(viewer.get_by_test_id("details")).to_contain_text(f"loss {token.loss:.3f}")
    expect(viewer.get_by_test_id("details")).to_contain_text(f"{token.alternatives[0].probability:.1%}")
    press(tab, "Try the tiles")
    effects = tiny().tile_effects(SAMPLE, token.position, {"max_tiles": 2})
    expected = [f"{abs(each.change):.2f}" for each in effects]
    expect(tab.get_by_test_id("tiles").locator(".vi-effect")).to_contain_text(expected)
    set_draft(tab, sample_of("<image>\nAnother question?", "Another answer."))
    expect(tab.get_by_test_id("loss")).to_contain_text("Score the sample")
    expect(viewer.locator(".vi-token.vi-heat")).to_have_count(0)


def test_train_against_serve(tab):
    expect(tab.get_by_test_id("serving")).to_contain_text("The same.")
    moved = sample_of("Look: <image> What is it?", "A chart.")
    set_draft(tab, moved)
    difference = tiny().train_against_serve(replace(SAMPLE, turns=moved.turns))
    expect(tab.get_by_test_id("serving")).to_contain_text(f"at index {difference.position}.")


def test_stop_keeps_the_answer_so_far(tab, endless):
    ask(tab, "Go on.")
    expect(tab.get_by_test_id("answer")).to_contain_text("zzz")
    tab.evaluate("document.activeElement.blur()")
    tab.keyboard.press("Escape")
    expect(tab.get_by_test_id("speed")).to_contain_text("It was stopped.")
    assert endless.wait(5)
    assert "zzz" in answered(tab)


def test_a_second_visitor_waits_cannot_swap_and_is_served_when_the_first_leaves(tab, model_url, endless, monkeypatch):
    monkeypatch.setattr(model_jobs, "PATIENCE", 3.0)
    second = visit(tab.context.new_page(), model_url)
    ask(tab, "Go on.")
    expect(tab.get_by_test_id("answer")).to_contain_text("zzz")
    choose(second, OTHER)
    expect(second.get_by_test_id("model-error")).to_contain_text("working on a request")
    ask(second, "And me?")
    expect(second.get_by_test_id("speed")).to_contain_text("Waiting for 1 other request")
    tab.close()
    assert answered(second) == tiny().answer(inference.with_question(inference.media_only(SAMPLE), "And me?")).text
    assert endless.is_set()


def test_the_next_request_works_after_each_failure(tab, monkeypatch, tmp_path):
    def full(*_):
        raise RuntimeError("CUDA out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(TorchEngine, "generate", full)
        ask(tab, "Hello?")
        expect(tab.get_by_test_id("chat-error")).to_contain_text("ran out of memory")
        expect(tab.get_by_label("Your question")).to_have_value("Hello?")
    ask(tab, "word " * 7_000)
    expect(tab.get_by_test_id("chat-error")).to_contain_text("context holds")
    choose(tab, str(tmp_path))
    expect(tab.get_by_test_id("model-error")).to_contain_text("config.json")
    ask(tab, "Hello?")
    assert answered(tab)
    expect(tab.get_by_test_id("chat-error")).to_be_hidden()


def test_no_answer_comes_from_a_model_that_the_page_does_not_show(tab, model_url):
    second = visit(tab.context.new_page(), model_url)
    choose(second, OTHER)
    expect(second.get_by_test_id("source")).to_contain_text("recipe nvila (")
    ask(tab, "Hello?")
    expect(tab.get_by_test_id("model-error")).to_contain_text("unloaded from another window")
    expect(tab.get_by_label("Your question")).to_have_value("Hello?")
    press(tab, "Open these in Inspect")
    expect(tab.get_by_test_id("model-menu").first).to_have_value("nvila")


def test_a_chat_and_a_score_stay_readable_when_another_visitor_changes_the_model(tab, model_url):
    ask(tab, "Hello?")
    answer = answered(tab)
    press(tab, "Score the sample")
    expect(tab.get_by_test_id("loss")).to_contain_text("mean over")
    second = visit(tab.context.new_page(), model_url)
    choose(second, OTHER)
    expect(second.get_by_test_id("source")).to_contain_text("recipe nvila (")
    ask(tab, "And now?")
    expect(tab.get_by_test_id("earlier-model")).to_contain_text(f"are from {LITE}")
    expect(tab.get_by_text("mean over")).to_be_visible()
    assert answered(tab) == answer
    press(tab, "Go on with the new model")
    expect(tab.get_by_test_id("source")).to_contain_text("recipe nvila (")


def test_size_and_licence_come_before_a_download_which_can_be_cancelled(blank_page, serve, monkeypatch):
    started = Event()

    def fetch(name, progress):
        started.set()
        while True:
            progress(4 * 10**9, 16 * 10**9)
            time.sleep(0.05)

    monkeypatch.setattr(inference, "default_model", lambda: "maker/large")
    monkeypatch.setattr(inference, "offer", lambda name: inference.Offer(name, "", "non-commercial", 16 * 10**9))
    monkeypatch.setattr(model_host, "fetch", fetch)
    press(visit(blank_page, serve(Policy(local=False))), "Load model")
    loader = blank_page.get_by_test_id("loader")
    expect(loader).to_contain_text("maker/largeDownload: 16.00 GBLicence: non-commercial")
    assert not started.is_set()
    for key in ("Shift+Tab", "Enter"):
        blank_page.keyboard.press(key)
    expect(loader).to_contain_text("4.00 GB of 16.00 GB")
    press(blank_page, "Cancel")
    expect(loader).to_contain_text("Load model")
    expect(blank_page.get_by_test_id("model-error")).to_be_hidden()


def test_without_torch_it_says_what_to_install(page, monkeypatch):
    monkeypatch.setattr("vlm_inspector.inference.catalog.find_spec", lambda name: None)
    page.get_by_role("tab", name="Model").click()
    expect(page.get_by_test_id("loader")).to_contain_text('pip install ".[model]"')

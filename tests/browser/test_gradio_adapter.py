"""What static/gradio.js and static/gradio.css rely on, held against the installed Gradio."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import free_port
from vlm_inspector.render.modules import joined
from vlm_inspector.ui.app import launch
from vlm_inspector.ui.head import STATIC

INSIDES = re.compile(
    r"gradio[-_](config|container|api)\b|js_on_load|server_functions|data-tab-id|^from gradio\.|^from gradio_client\.",
    re.MULTILINE,
)


def test_only_the_adapter_knows_gradios_insides():
    files = [path for ending in ("py", "js", "css") for path in STATIC.parent.rglob(f"*.{ending}")]
    knowing = {path.name for path in files if INSIDES.search(path.read_text(encoding="utf-8"))}
    assert knowing == {"gradio_adapter.py", "gradio.js", "gradio.css"}


def test_each_styled_part_of_the_frame_exists(blank_page, app_url):
    blank_page.goto(f"{app_url}?__theme=dark")
    expect(blank_page.get_by_test_id("summary")).to_contain_text("trained")
    style = (STATIC / "gradio.css").read_text(encoding="utf-8")
    selectors = re.findall(r"^ *([.#].*?) \{", style, re.MULTILINE)
    assert selectors and [each for each in selectors if not blank_page.locator(each).count()] == []
    assert blank_page.evaluate(f"{joined(STATIC / 'gradio.js')}.isDark()")


def test_tabs_uploads_and_files_are_reached(page):
    page.evaluate(f"void (window.adapter = {joined(STATIC / 'gradio.js')})")
    assert not page.evaluate("adapter.isDark()")
    page.get_by_test_id("upload").set_input_files({"name": "own.png", "mimeType": "image/png", "buffer": b"bytes"})
    expect(page.get_by_test_id("files")).to_contain_text("own.png")
    assert page.evaluate("fetch(adapter.fileUrl(vi.app.state.draft.files[0].source)).then(r => r.text())") == "bytes"
    page.evaluate("adapter.showTab('dataset')")
    expect(page.get_by_role("button", name="Choose files")).to_be_visible()


@pytest.fixture
def guarded_url():
    blocks = launch(port=free_port(), auth="me:word")
    yield blocks.local_url
    blocks.close(verbose=False)


def test_the_page_starts_after_a_login(blank_page, guarded_url):
    blank_page.goto(guarded_url)
    blank_page.get_by_label("username").fill("me")
    blank_page.get_by_label("password").fill("word")
    blank_page.get_by_role("button", name="Login").click()
    expect(blank_page.get_by_test_id("summary")).to_contain_text("trained")

"""A running app and a page on it. Each worker starts one of each, on loopback."""

import pytest
from playwright.sync_api import expect

from tests.support import chromium, free_port
from vlm_inspector.ui.app import launch

expect.set_options(timeout=15_000)


@pytest.fixture(scope="session")
def serve():
    """`serve(policy=None)` starts an app and gives its address."""
    running = []

    def start(policy=None):
        running.append(launch(port=free_port(), policy=policy))
        return running[-1].local_url

    yield start
    for blocks in running:
        blocks.close(verbose=False)


@pytest.fixture(scope="session")
def app_url(serve):
    return serve()


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, its event loop keeps other tests from starting theirs."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def blank_page(browser):
    """A new visitor. The test fails if a script throws, or if the page asks another host for anything."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: "js_on_load" in message.text and faults.append(message.text))
    own = ("http://127.0.0.1:", "data:", "blob:", "file:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def page(blank_page, app_url):
    """The app, with its opening example drawn."""
    blank_page.goto(app_url)
    expect(blank_page.get_by_test_id("summary")).to_contain_text("trained")
    return blank_page

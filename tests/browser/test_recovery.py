"""A network cut, a restart and an expired login."""

import pytest
from playwright.sync_api import expect

from tests.server.running import running_app
from tests.support import choose_recipe, free_port
from vlm_inspector.ui.app import launch


def notice(page):
    return page.get_by_test_id("connection")


def log_in(page):
    page.get_by_label("username").fill("anyone")
    page.get_by_label("password").fill("word")
    page.get_by_role("button", name="Login").click()
    expect(page.get_by_role("button", name="Log out")).to_be_visible()


@pytest.fixture
def guarded():
    blocks = launch(port=free_port(), auth="word")
    yield blocks
    blocks.close(verbose=False)


def test_an_edit_during_a_cut_shows_when_the_network_is_back(page):
    summary = page.get_by_test_id("summary")
    before = summary.text_content()
    page.context.set_offline(True)
    choose_recipe(page, "qwen2-vl")
    expect(notice(page)).to_contain_text("the network is cut")
    page.context.set_offline(False)
    expect(summary).not_to_have_text(before)
    expect(notice(page)).to_be_hidden()


def test_an_expired_login_is_named_and_logging_out_leaves_a_namesake_in(blank_page, browser, guarded):
    page = blank_page
    page.goto(guarded.local_url)
    expect(page.get_by_text("Any name will do")).to_be_visible()
    log_in(page)
    guarded.app.tokens.clear()
    choose_recipe(page, "qwen2-vl")
    expect(notice(page)).to_contain_text("Your login has expired")
    page.get_by_role("button", name="Log in").click()
    log_in(page)
    expect(page.get_by_test_id("model-menu").first).to_have_value("qwen2-vl")
    with browser.new_context() as other:
        other.request.post(f"{guarded.local_url}login", form={"username": "anyone", "password": "word"})
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("password")).to_be_visible()
        assert other.request.get(f"{guarded.local_url}alive").json()["isLetIn"]


def test_a_restart_is_named_and_so_is_the_login_that_it_ends(blank_page):
    page, flags = blank_page, ("--auth", "word", "--port", port := free_port())
    with running_app(*flags):
        page.goto(f"http://127.0.0.1:{port}")
        log_in(page)
    choose_recipe(page, "qwen2-vl")
    expect(notice(page)).to_contain_text("does not answer")
    with running_app(*flags):
        expect(notice(page)).to_contain_text("was restarted, so you must log in again")
        page.get_by_role("button", name="Log in").click()
        log_in(page)
        expect(page.get_by_test_id("model-menu").first).to_have_value("qwen2-vl")
        expect(page.get_by_test_id("summary")).to_contain_text("trained")

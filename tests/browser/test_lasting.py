from playwright.sync_api import expect

from tests.browser.test_inspect import press, upload
from tests.support import write_image


def test_a_reload_keeps_the_sample_the_options_and_the_tab(page, tmp_path):
    upload(page, write_image(tmp_path / "mine.png", 448, 448))
    page.get_by_label("Text of turn 2").fill("My own answer.")
    press(page, "Options")
    page.locator('[name="max_length"]').fill("420")
    page.get_by_role("tab", name="Compare").click()
    page.reload()
    expect(page.get_by_test_id("column-summary").first).to_contain_text("256 visual")
    page.go_back()
    expect(page.get_by_test_id("tokens")).to_contain_text("My own answer.")
    expect(page.locator(".vi-changed")).to_contain_text("max_length = 420")


def test_back_and_forward_move_between_an_example_and_my_sample(page):
    page.get_by_label("Text of turn 2").fill("My own answer.")
    press(page, "Receipt")
    page.get_by_label("Text of turn 2").fill("An edited receipt.")
    page.go_back()
    expect(page.get_by_test_id("tokens")).to_contain_text("My own answer.")
    page.reload()
    page.go_forward()
    expect(page.get_by_test_id("tokens")).to_contain_text("An edited receipt.")

"""The page at 390 px. test_accessibility.py measures every tab's targets and width."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def phone(page):
    page.set_viewport_size({"width": 390, "height": 700})
    return page


def test_the_counts_stay_in_view_of_the_turn_that_is_edited(phone):
    counts, turns = phone.get_by_test_id("summary"), phone.locator("#vi-inspect .vi-turn-fields textarea")
    for part in (counts, turns.first):
        expect(part).to_be_in_viewport(ratio=1)

    phone.set_viewport_size({"width": 390, "height": 360})  # the keyboard is up
    before = counts.text_content()
    turns.last.click()
    phone.keyboard.type(" More words.")
    expect(counts).not_to_have_text(before)
    for part in (counts, turns.last):
        expect(part).to_be_in_viewport(ratio=0.95)
    top, field = counts.bounding_box(), turns.last.bounding_box()
    assert top["y"] + top["height"] <= field["y"]


def test_the_panes_take_the_whole_width(phone):
    for pane in ("pictures", "tokens"):
        assert phone.get_by_test_id(pane).bounding_box()["width"] > 350


def test_a_batch_has_its_counts_over_its_rows(phone):
    phone.get_by_role("tab", name="Batch").click()
    expect(phone.get_by_test_id("batch-summary")).to_contain_text("4 rows")
    for part in (phone.get_by_test_id("batch-summary"), phone.get_by_label("Rows of the batch")):
        expect(part).to_be_in_viewport(ratio=1)


def test_every_tab_shows_and_a_button_opens_one(phone):
    tabs = phone.get_by_role("tab").all()
    assert len(tabs) == 6
    for tab in tabs:
        expect(tab).to_be_in_viewport(ratio=1)
    phone.get_by_role("tab", name="Paste an error").click()
    phone.get_by_role("button", name="Open the Dataset tab").click()
    expect(phone.get_by_role("heading", name="Your dataset")).to_be_in_viewport()

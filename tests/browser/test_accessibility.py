"""Every tab, filled, in both themes and at both widths."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.inference.support import FIXTURES

# A tile is as large as its part of the picture, and a checkbox as its label.
OUT_OF_REACH = """() => [...document.querySelectorAll("[role=tab], .vi :is(button, select, textarea, input, summary)")]
  .filter((target) => target.checkVisibility({ visibilityProperty: true }) && !target.matches(".vi-tile"))
  .filter((target) => {
    const { width, height } = (target.type === "checkbox" ? target.closest("label") : target).getBoundingClientRect();
    return Math.round(Math.min(width, height)) < 32;
  })
  .map((target) => target.outerHTML.slice(0, 120))"""


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def filled_tabs(page):
    """Shows each in turn."""
    press(page, "Three images push the answer out")
    expect(page.locator("#vi-inspect")).to_contain_text("no-labels")
    press(page, "Options")
    yield "Inspect"
    press(page, "Options")
    press(page, "Chart")
    page.get_by_role("tab", name="Dataset").click()
    yield "Dataset, empty"
    press(page, "Try an example")
    expect(page.get_by_test_id("rows")).to_contain_text("Which")
    yield "Dataset"
    page.get_by_role("tab", name="Batch").click()
    expect(page.locator("#vi-batch .vi-token").first).to_be_visible()
    yield "Batch"
    page.get_by_role("tab", name="Compare").click()
    expect(page.locator('#vi-compare img[src^="data:image/svg"]')).to_be_visible()
    yield "Compare"
    page.get_by_role("tab", name="Model").click()
    page.get_by_role("button", name="Change model").or_(page.get_by_label("Engine")).click()
    page.get_by_label("a Hub id or a folder").fill(str(FIXTURES / "tiny-nvila-lite"))
    press(page, "Load model")
    expect(page.get_by_test_id("source")).to_contain_text("nvila-lite", timeout=120_000)
    yield "Model"
    page.get_by_role("tab", name="Paste an error").click()
    page.locator("#vi-diagnose textarea").fill("Image features and image tokens do not match: tokens: 12, features 15")
    expect(page.locator("#vi-diagnose")).to_contain_text("Likely faults")
    yield "Paste an error"


def serious_faults(page):
    return [
        (each["id"], node["html"][:120], node["failureSummary"])
        for each in Axe().run(page, context=".vi").response["violations"]
        for node in each["nodes"][:2]
        if each["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_nothing_serious_and_all_within_reach_on_a_phone(blank_page, app_url, theme):
    page, faults = blank_page, []
    page.goto(f"{app_url}?__theme={theme}")
    for tab in filled_tabs(page):
        faults += [(tab, fault) for fault in serious_faults(page)]
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= 390")
        if theme == "light":  # a theme changes no size
            faults += [(tab, 390, fault) for fault in serious_faults(page) + page.evaluate(OUT_OF_REACH)]
        page.set_viewport_size({"width": 1440, "height": 900})
    assert not faults, "\n".join(map(str, faults))

"""What a user does with an installed copy."""

import json
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

import vlm_inspector
from tests.shipping.support import URL
from tests.support import chromium
from vlm_inspector.comparing import ready_recipes
from vlm_inspector.examples import ASSETS, EXAMPLES

expect.set_options(timeout=60_000)


@contextmanager
def visit():
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(URL)
        expect(page.get_by_test_id("summary")).to_contain_text("trained")
        yield page
        assert not faults, faults


def use_the_page(page):
    for example in EXAMPLES.values():
        page.get_by_test_id("examples").get_by_role("button", name=example.title, exact=True).click()
        expect(page.locator('#vi-inspect .vi-main[aria-busy="false"]')).to_be_visible()
        expect(page.locator("#vi-inspect").get_by_test_id("error")).to_be_hidden()
        if example.fault:
            expect(page.locator("#vi-inspect")).to_contain_text(example.fault)
    page.get_by_role("button", name="Chart", exact=True).click()
    page.get_by_test_id("upload").set_input_files(ASSETS / "circle.png")
    expect(page.get_by_test_id("pictures")).to_contain_text("circle.png")
    expect(page.locator(".vi-picture img[src]").first).to_be_visible()
    page.get_by_role("tab", name="Dataset").click()
    page.get_by_role("button", name="Try an example").click()
    expect(page.get_by_test_id("audit-totals")).to_contain_text("rows")


def use_the_commands(program, folder, **options):
    """`folder` is a copy of the assets, as the program sees it. The results must be the checkout's."""

    def result(command, recipe):
        arguments = [command, f"{folder}/dataset.jsonl", "--recipe", recipe, "--json"]
        done = subprocess.run([*program, *arguments], stdout=subprocess.PIPE, **options)
        assert done.returncode == 1, f"{arguments} must exit with 1: the dataset has faults"
        return json.loads(done.stdout)

    for recipe in (each.name for each in ready_recipes()):
        rows = vlm_inspector.inspect(ASSETS / "dataset.jsonl", recipe).to_dict()["rows"]
        assert tokens(result("inspect", recipe)["rows"]) == tokens(rows), recipe
    audit, expected = result("audit", "nvila"), vlm_inspector.audit(ASSETS / "dataset.jsonl", "nvila").to_dict()
    assert all(audit[key] == expected[key] for key in ("rows", "outcomes", "tokens", "findings"))


def tokens(rows):
    return [[list(row.get(key, [])) for key in ("input_ids", "labels")] for row in rows]

import json
import re
import zipfile
from importlib import import_module

import pytest
from playwright.sync_api import expect

from tests.auditing.datasets import plain_rows, write_rows
from tests.support import choose_recipe, free_port, llava_row, write_image
from vlm_inspector.ui.app import launch
from vlm_inspector.ui.tabs.dataset.files import opening


@pytest.fixture
def tab(page):
    page.get_by_role("tab", name="Dataset").click()
    return page


def example(page):
    page.get_by_role("button", name="Try an example").click()
    expect(totals(page)).to_contain_text("37 rows")


def totals(page):
    return page.get_by_test_id("audit-totals")


def listed(page):
    return page.get_by_test_id("rows").locator("tbody th")


def downloaded(page, name):
    with page.expect_download() as download:
        page.locator("#vi-dataset .vi-downloads").get_by_role("button", name=name).click()
    return download.value.path()


def test_rows_filter_sort_and_open_in_inspect_by_keyboard(tab):
    example(tab)
    tab.get_by_role("button", name="37 rows").click()
    tab.get_by_role("button", name="Length").click()
    expect(listed(tab).first).to_have_text("33")
    tab.get_by_role("button", name="Row", exact=True).click()
    tab.get_by_label("Filter the rows").select_option(label="Rejected (3)")
    expect(listed(tab)).to_have_text(["3", "8", "28"])
    tab.get_by_role("button", name="Open row 3").focus()
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(tab.get_by_test_id("stepper")).to_contain_text("Rejected: 2 of 3")
    expect(tab.get_by_test_id("summary")).to_contain_text("3 images")
    expect(tab.get_by_role("button", name="Next ›")).to_be_focused()
    tab.keyboard.press("]")
    expect(tab.get_by_test_id("summary")).to_contain_text("broken JSON")
    tab.get_by_role("button", name="← Dataset").click()
    expect(tab.get_by_role("button", name="Open row 28")).to_be_focused()
    tab.keyboard.press("Enter")
    tab.get_by_role("button", name="Receipt").click()
    expect(tab.get_by_test_id("stepper")).to_have_count(0)


def test_advice_gives_its_numbers_and_downloads_hold_them(tab):
    example(tab)
    advice = tab.get_by_role("row", name="Set max_dynamic_patch = 3 ")
    promised = advice.locator("td").nth(1).inner_text()
    advice.get_by_role("button").click()
    expect(totals(tab)).to_contain_text(f"{promised} tokens")
    assert json.loads(downloaded(tab, "JSON").read_text())["options"]["max_dynamic_patch"] == 3
    assert "drawAudit" in downloaded(tab, "Report").read_text()
    assert '"duplicate-row"' in downloaded(tab, "Findings").read_text()
    with zipfile.ZipFile(downloaded(tab, "Clean rows")) as archive:
        assert archive.read("clean.jsonl").count(b"\n") == 33
    tab.get_by_title("Back to the default").click()
    expect(tab.get_by_text("have changed since this audit")).to_be_visible()
    tab.get_by_label("Or its path").fill("/no/such/rows.jsonl")
    tab.keyboard.press("Enter")
    expect(tab.get_by_test_id("dataset-error")).to_contain_text("was not found")
    expect(tab.get_by_test_id("report")).to_be_hidden()
    tab.get_by_role("button", name="Go back to it").click()
    assert json.loads(downloaded(tab, "JSON").read_text())["rows"] == 37


def test_an_upload_shows_text_as_text_and_an_error_finds_its_row(tab, tmp_path):
    text = "<img src=x onerror=alert(1)>"
    rows = [llava_row("<image>\nWhat?", "A.", image="a.png"), llava_row(text, "B.", image="a.png")]
    files = [write_rows(tmp_path / "rows.jsonl", rows), write_image(tmp_path / "a.png", 448, 448)]
    tab.get_by_test_id("dataset-upload").set_input_files(files)
    tab.get_by_label("Your trainer's error").fill(
        "Image features and image tokens do not match: tokens: 256, features 512"
    )
    expect(listed(tab)).to_have_text(["1"])
    expect(tab.get_by_test_id("rows")).to_contain_text(text)
    expect(tab.get_by_test_id("error-answer")).to_contain_text("placeholder-mismatch: 1 row")


def test_the_report_leads_to_missing_media_and_then_finds_them_damaged(tab, tmp_path):
    (tmp_path / "far").mkdir()
    whole = write_image(tmp_path / "far/a.jpg", 800, 600).read_bytes()
    (tmp_path / "far/a.jpg").write_bytes(whole[: len(whole) // 2])
    rows = [llava_row("Hi?", "Hi.", id=1), *(llava_row("<image>", each, image="a.jpg", id=each) for each in "AB")]
    tab.get_by_label("Or its path").fill(str(write_rows(tmp_path / "rows.jsonl", rows)))
    tab.keyboard.press("Enter")
    expect(tab.locator("[data-finding=mixed-column-types] summary")).to_contain_text("told once")
    tab.locator("[data-finding=media-missing]").get_by_role("button", name="row 2").click()
    expect(tab.get_by_test_id("stepper")).to_contain_text("Row 2media-missing: 2 of 2")
    tab.get_by_role("button", name="← Dataset").click()
    tab.get_by_role("button", name="Name the media folder").click()
    tab.keyboard.type(f"{tmp_path / 'far'}\n")
    expect(tab.get_by_test_id("report")).to_contain_text("media-corrupt")
    tab.get_by_label("Read only headers").check()
    tab.get_by_label("Or its path").press("Enter")
    expect(tab.locator("[data-finding=media-corrupt]")).to_have_count(0)
    tab.get_by_label("Decode every picture").check()
    tab.get_by_label("Or its path").press("Enter")
    expect(tab.locator("[data-finding=media-corrupt]")).to_be_visible()
    expect(tab.get_by_label("Read only headers")).not_to_be_checked()


def test_a_quick_audit_follows_the_recipe(tab, tmp_path):
    tab.get_by_test_id("dataset-upload").set_input_files(write_rows(tmp_path / "rows.jsonl", [llava_row("Hi?", "Hi.")]))
    expect(totals(tab)).to_contain_text("1 row")
    choose_recipe(tab, "nvila")
    expect(tab.get_by_test_id("report")).to_contain_text("nvila: NVILA in VILA")


def test_a_dropped_config_sets_the_header_and_waits_for_its_dataset(tab, tmp_path):
    config = json.dumps({"model": "Qwen/Qwen2.5-VL-7B-Instruct", "dataset": ["data/rows.jsonl"], "max_length": 777})
    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "args.json"));
        document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    expect(tab.get_by_role("button", name="Choose files")).to_be_visible()
    tab.evaluate(drop, config)
    expect(tab.get_by_test_id("dataset-error")).to_contain_text("data/rows.jsonl")
    expect(tab.get_by_test_id("trainer-menu").first).to_have_value("ms-swift 4.6.0")
    tab.get_by_test_id("dataset-upload").set_input_files(write_rows(tmp_path / "rows.jsonl", [llava_row("Hi?", "Hi.")]))
    expect(totals(tab)).to_contain_text("1 row")
    expect(tab.get_by_role("button", name="max_length = 777 ✕")).to_be_visible()


def test_a_row_opens_as_its_audit_saw_it_and_back_and_a_reload_return_to_the_table(tab):
    example(tab)
    recipe = tab.evaluate("vi.app.state.recipe")
    tab.get_by_role("button", name="37 rows").click()
    tab.get_by_label("Filter the rows").select_option(label="duplicate-row (1)")
    expect(listed(tab)).to_have_count(1)
    tab.get_by_role("tab", name="Inspect").click()
    choose_recipe(tab, "nvila")
    tab.get_by_role("tab", name="Dataset").click()
    expect(tab.get_by_text("have changed since this audit")).to_be_visible()
    listed(tab).click()
    expect(tab.locator("#vi-inspect [data-finding=duplicate-row]")).to_be_visible()
    assert tab.evaluate("vi.app.state.recipe") == recipe
    tab.go_back()
    expect(listed(tab)).to_be_visible()
    tab.reload()
    expect(tab.get_by_test_id("row-range")).to_have_text("1–1 of 1")


def test_files_add_up_and_no_report_or_message_outlives_its_files(tab, tmp_path):
    def drop(name, count):
        rows = [llava_row(f"{name} {at}?", "Yes.") for at in range(count)]
        tab.get_by_test_id("dataset-upload").set_input_files(write_rows(tmp_path / name, rows))

    drop("a.jsonl", 1)
    expect(totals(tab)).to_contain_text("1 row")
    drop("b.jsonl", 2)
    expect(totals(tab)).to_contain_text("3 rows")
    drop("a.jsonl", 5)
    expect(totals(tab)).to_contain_text("7 rows")
    expect(tab.get_by_test_id("file-news")).to_contain_text("a.jsonl")
    tab.get_by_role("button", name="7 rows").click()
    tab.get_by_label("Open a row by its number").fill("999")
    tab.keyboard.press("Enter")
    expect(tab.get_by_test_id("dataset-error")).to_contain_text("no row 999")
    tab.get_by_role("button", name="Remove b.jsonl").click()
    expect(tab.get_by_test_id("rows")).to_be_hidden()
    expect(tab.get_by_test_id("dataset-error")).to_be_hidden()
    tab.evaluate("vi.app.undo()")
    expect(tab.get_by_test_id("rows")).to_be_visible()
    tab.route("**/upload*", lambda route: route.fulfill(status=507))
    drop("c.jsonl", 1)
    expect(tab.get_by_test_id("dataset-error")).to_contain_text("The upload failed")
    expect(tab.get_by_role("button", name="Clean rows")).to_be_hidden()
    tab.get_by_text("Media folder and layout").click()
    tab.get_by_label("Media folder").fill("pictures")
    tab.get_by_role("button", name="Example", exact=True).click()
    expect(tab.get_by_role("button", name="37 rows")).to_be_visible()
    expect(tab.get_by_label("Media folder")).to_have_value("")


def test_the_app_starts_on_a_file_survives_a_reload_and_cancels(blank_page, tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("vlm_inspector.auditing.local"), "cores", lambda: 1)  # or it may end too soon
    page, path = blank_page, write_rows(tmp_path / "rows.jsonl", plain_rows(tmp_path, 1000))
    path.write_bytes(path.read_bytes() * 600)
    source, recipe, options = opening(str(path), None, None, "qwen2-vl", {})
    blocks = launch(port=free_port(), recipe=recipe, options=options, source=source)
    try:
        page.goto(blocks.local_url)
        expect(page.get_by_test_id("progress")).to_contain_text(re.compile(r"rows a second · \d+ \w+ left"))
        job = page.evaluate("vi.app.state.slots.audits.last.name")
        page.context.set_offline(True)
        expect(page.get_by_test_id("connection")).to_contain_text("the network is cut")
        page.context.set_offline(False)
        expect(page.get_by_test_id("connection")).to_be_hidden()
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.reload()
        expect(page.get_by_test_id("progress")).to_contain_text("rows a second")
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_test_id("report")).to_contain_text("Partial")
        assert job == page.evaluate("vi.app.state.slots.audits.last.name")
        assert "The audit was stopped" in downloaded(page, "Findings").read_text()
        expect(page.get_by_role("button", name="Clean rows")).to_be_disabled()
        page.get_by_role("button", name="row 1000").click()
        expect(page.get_by_test_id("stepper")).to_contain_text("Row 1,000")
        expect(page.get_by_test_id("summary")).to_contain_text("trained")
    finally:
        blocks.close(verbose=False)

import json

from playwright.sync_api import expect

from tests.browser.test_inspect import paste_row, press, upload
from tests.support import llava_row, write_image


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


def test_a_file_keeps_its_round_and_a_deleted_marker_comes_back(page):
    press(page, "Three images")
    page.get_by_label("Text of turn 1").fill("<image>\nOne <image>\nTwo <image>\nThree")
    press(page, "Remove square.png")
    expect(page.get_by_label("Text of turn 1")).to_have_value("<image>\nOne Two <image>\nThree")
    page.get_by_label("Text of turn 1").fill("<image>\nOne")
    press(page, "Add <image>")
    expect(page.get_by_test_id("files").locator(".vi-name")).to_have_text(["circle.png", "triangle.png"])
    expect(page.get_by_label("Text of turn 1")).to_have_value("<image>\n<image>\nOne")


def test_broken_json_is_named_in_turns_and_compare_keeps_no_old_column(page):
    page.get_by_role("tab", name="Compare").click()
    expect(page.get_by_test_id("column-summary").first).to_contain_text("visual")
    page.go_back()
    paste_row(page, '{"messages": [')
    press(page, "Turns")
    expect(page.get_by_test_id("editor-error")).to_contain_text("JSON")
    expect(page.get_by_label("Text of turn 1")).to_have_count(0)
    paste_row(page, "")
    page.get_by_role("tab", name="Compare").click()
    expect(page.locator("#vi-compare").get_by_role("alert")).to_contain_text("Paste a row")
    expect(page.get_by_test_id("columns")).to_be_hidden()


def test_batch_edits_the_pasted_rows_and_keeps_namesakes_apart(page, tmp_path):
    rows = [llava_row("<image>\nWhat?", "That.", image=f"{folder}/0.png") for folder in "ab"]
    paste_row(page, "\n".join(map(json.dumps, rows)))
    page.get_by_role("tab", name="Batch").click()
    for folder, width in (("a", 448), ("b", 896)):
        (tmp_path / folder).mkdir()
        page.get_by_test_id("batch-upload").set_input_files(write_image(tmp_path / folder / "0.png", width, 448))
        expect(page.get_by_test_id("batch-files")).to_contain_text("b/0.png" if folder == "b" else "0.png")
    page.reload()
    expect(page.get_by_test_id("batch-rows").locator("tbody tr")).to_contain_text(["256", "768"])
    page.get_by_role("tab", name="Inspect").click()
    page.get_by_label("Row", exact=True).fill("1")
    expect(page.locator("#vi-inspect").get_by_test_id("summary")).to_contain_text("768 visual")
    press(page, "Remove a/0.png")
    expect(page.get_by_test_id("files").locator("li")).to_have_count(1)
    expect(page.locator("#vi-inspect").get_by_test_id("summary")).to_contain_text("768 visual")

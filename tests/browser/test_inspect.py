import json

import pytest
from PIL import Image
from playwright.sync_api import expect

import vlm_inspector
from tests.support import choose_recipe, llava_row, write_image, write_video
from vlm_inspector.examples import EXAMPLES
from vlm_inspector.recipes import recipe_names
from vlm_inspector.ui.policy import Policy


def settled(page):
    expect(page.locator('.vi-main[aria-busy="false"]')).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def upload(page, path):
    page.get_by_test_id("upload").set_input_files(path)
    expect(page.get_by_test_id("pictures")).to_contain_text(path.name)


def paste_row(page, row):
    press(page, "Dataset row")
    page.get_by_label("Dataset row").fill(row if isinstance(row, str) else json.dumps(row))


def check_every_recipe(page, row):
    for recipe in recipe_names():
        choose_recipe(page, recipe)
        settled(page)
        try:
            result = vlm_inspector.inspect([row], recipe).rows[0]
        except vlm_inspector.InspectorError as error:
            expect(page.get_by_test_id("error")).to_contain_text(str(error))
            continue
        expect(page.get_by_test_id("error")).to_be_hidden()
        expected = result.rejection.why if result.rejection else f"{result.encoding.visual_count:,} visual"
        expect(page.get_by_test_id("summary")).to_contain_text(expected)


def test_a_photo_under_every_recipe(page, tmp_path):
    photo = write_image(tmp_path / "photo.jpg", 1200, 500)
    upload(page, photo)
    expect(page.get_by_test_id("files").locator("li")).to_have_count(1)
    check_every_recipe(page, llava_row("<image>\nWhat?", "A cat.", image=str(photo)))


def test_a_video_under_every_recipe(page, tmp_path):
    video = write_video(tmp_path / "video.mp4")
    upload(page, video)
    expect(page.get_by_label("Text of turn 1")).to_have_value("<video>\nWhat does this show?")
    choose_recipe(page, "nvila")
    expect(page.get_by_test_id("timeline")).to_contain_text("8 of 60 frames sampled")
    expect(page.locator(".vi-picture img[src]")).to_have_count(8)
    check_every_recipe(page, llava_row("<video>\nWhat?", "A cat.", video=str(video)))


def test_hovering_links_tiles_and_tokens_and_an_edit_sends_no_picture(page):
    page.locator(".vi-tile").nth(5).hover()
    expect(page.locator(".vi-lit")).to_have_text("image 1, tile 6256")
    page.locator(".vi-token.vi-pill").nth(3).hover()
    assert page.locator(".vi-patch").get_attribute("style").startswith("left:75%;top:0%;width:25%")
    page.locator(".vi-token.vi-trained").first.hover()
    expect(page.get_by_test_id("details")).to_contain_text("predicts , 11")

    page.get_by_label("Model's resolution").check()
    page.wait_for_function("document.querySelector('.vi-grid img').naturalWidth === 1792")
    calls = []
    page.on("request", lambda request: calls.append(request.post_data or ""))
    page.get_by_label("Text of turn 2").fill("A zebra ${1+1} <script>")
    expect(page.get_by_test_id("tokens")).to_contain_text("A zebra ${1+1} <script>")
    assert calls and not any('"pictures"' in call for call in calls)


def test_examples_and_a_remedy(page):
    for example in EXAMPLES.values():
        press(page, example.title)
        expect(page.get_by_test_id("pictures").locator("img[src]").first).to_be_visible()
        if example.fault:
            expect(page.get_by_test_id("findings")).to_contain_text(example.fault)
    press(page, EXAMPLES["overflow"].title)
    expect(page.get_by_test_id("summary")).to_contain_text(" 0 trained")
    page.get_by_role("button", name="Set max_length").first.click()
    expect(page.get_by_test_id("summary")).not_to_contain_text("cut")
    expect(page.locator(".vi-changed")).to_contain_text("max_length")


def test_bad_input_is_named_and_kept(page, tmp_path):
    press(page, "Options")
    page.locator('[name="max_length"]').fill("-5")
    expect(page.get_by_test_id("error")).to_contain_text("max_length must be a whole number")
    expect(page.locator('[name="max_length"]')).to_have_value("-5")
    page.locator('[name="max_length"]').fill("")
    (tmp_path / "broken.jpg").write_text("<html>")
    upload(page, tmp_path / "broken.jpg")
    expect(page.get_by_test_id("summary")).to_contain_text("broken.jpg is a web page")
    paste_row(page, '{"conversations": [')
    expect(page.locator(".vi-main")).to_contain_text("JSON", use_inner_text=True)
    expect(page.get_by_label("Dataset row")).to_have_value('{"conversations": [')


def test_a_pasted_row_finds_its_upload_and_becomes_turns(page, tmp_path):
    upload(page, write_image(tmp_path / "cat.png", 448, 448))
    paste_row(page, llava_row("<image>\nWhat?", "A tabby.", image="coco/train/cat.png"))
    expect(page.get_by_test_id("tokens")).to_contain_text("A tabby.")
    expect(page.get_by_test_id("summary")).to_contain_text("256 visual")
    press(page, "Turns")
    expect(page.get_by_label("Text of turn 2")).to_have_value("A tabby.")


@pytest.mark.parametrize("gesture", ["paste", "drop"])
def test_a_file_is_pasted_or_dropped(page, tmp_path, gesture):
    page.evaluate(
        """([gesture, bytes]) => {
          const data = new DataTransfer();
          data.items.add(new File([Uint8Array.from(bytes)], "mine.png", {type: "image/png"}));
          const Event = gesture === "paste" ? ClipboardEvent : DragEvent;
          document.body.dispatchEvent(new Event(gesture, {clipboardData: data, dataTransfer: data, bubbles: true}));
        }""",
        [gesture, list(write_image(tmp_path / "a.png", 448, 448).read_bytes())],
    )
    expect(page.get_by_test_id("summary")).to_contain_text(" 256 visual")


def test_downloads(page, tmp_path):
    saved = {}
    for label in ("JSON", "PNG", "SVG", "HTML"):
        with page.expect_download() as download:
            press(page, label)
        saved[label] = tmp_path / download.value.suggested_filename
        download.value.save_as(saved[label])
    summary = page.get_by_test_id("summary").text_content()
    assert summary.startswith(f"{len(json.loads(saved['JSON'].read_text())['rows'][0]['input_ids']):,} tokens")
    assert Image.open(saved["PNG"]).format == "PNG"
    assert "<svg" in saved["SVG"].read_text()
    page.goto(saved["HTML"].as_uri())
    expect(page.get_by_test_id("summary")).to_have_text(summary)
    page.get_by_label("Model's resolution").check()
    page.wait_for_function("document.querySelector('.vi-grid img').naturalWidth === 1792")


def test_it_fits_a_laptop_and_a_phone(page):
    for part in (page.locator(".vi-tile").last, page.locator(".vi-token.vi-trained").first):
        expect(part).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 390, "height": 800})
    press(page, "Options")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_strangers_reach_no_path(blank_page, serve, tmp_path):
    page, private = blank_page, write_image(tmp_path / "private.png", 448, 448)
    page.goto(serve(Policy(local=False)))
    paste_row(page, llava_row("<image>\nWhat?", "A cat.", image=str(private)))
    expect(page.get_by_test_id("summary")).to_contain_text("Rejected")
    press(page, "Options")
    page.locator('[name="tokenizer"]').fill(str(tmp_path))
    expect(page.get_by_test_id("error")).to_contain_text("This app is shared")


def test_thoughts_are_marked_and_a_call_can_be_edited(page):
    press(page, "Reasoning")
    expect(page.locator(".vi-token.vi-thought").first).to_have_text("<think>")
    expect(page.get_by_text("% of trained")).to_be_visible()
    press(page, "Tool call")
    expect(page.get_by_label("Role of turn 2")).to_have_value("tool_call")
    page.get_by_label("Text of turn 2").fill('{"name": "climate", "arguments": {}}')
    expect(page.get_by_test_id("findings")).to_contain_text("tool-undeclared")

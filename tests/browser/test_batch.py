"""The Batch and Paste an error tabs, and the batch in a saved report."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dumps.batches import END, padded
from tests.support import llava_row, write_image
from vlm_inspector import inspect, inspect_batch
from vlm_inspector.ui.policy import Policy

TRAINED_PIXELS = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, at) => at % 4 === 0 && red === 0 && data[at + 1] === 0x72 && data[at + 2] === 0xb2).length;
}"""


def open_batch(page):
    page.get_by_role("tab", name="Batch").click()
    expect(page.get_by_test_id("batch-summary")).to_contain_text("4 rows")
    return page


@pytest.fixture
def batch(page):
    return open_batch(page)


def test_it_opens_on_an_example_and_the_keyboard_reaches_single_tokens(batch):
    expect(batch.get_by_test_id("batch-tensors")).to_contain_text("pixel_values")
    picture = batch.get_by_test_id("batch-picture")
    assert picture.locator(".vi-batch-panel canvas").nth(1).evaluate(TRAINED_PIXELS) > 0
    for key in ("1", "ArrowRight"):
        picture.press(key)
    expect(batch.get_by_test_id("batch-details")).to_contain_text("input_ids 11 ,labels 11 ,")
    for key in ("ArrowDown", "n", "Enter"):
        picture.press(key)
    expect(batch.get_by_test_id("batch-row").get_by_test_id("pictures")).to_contain_text("panorama.png")
    picture.press("0")
    expect(batch.get_by_test_id("batch-window")).to_contain_text("0–")


def test_each_example_shows_what_it_promises(batch):
    for title, part, words in (
        ("Four ranks", "batch-ranks", "none"),
        ("A cut image", "batch-findings", "features-misplaced"),
        ("Packed rows", "batch-boundaries", "0, 1, 2"),
        ("No padding", "batch-summary", "0.0%"),
    ):
        batch.get_by_role("button", name=title).click()
        expect(batch.get_by_test_id(part)).to_contain_text(words)


def test_own_rows_and_a_dump_of_them(batch, tmp_path):
    image = write_image(tmp_path / "own.png", 100, 100)
    rows = [llava_row("<image>\n<b>Who?</b>", answer, image="own.png") for answer in ("Nobody.", "A tall man.")]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    batch.get_by_test_id("batch-upload").set_input_files([tmp_path / "rows.json", image])
    tensors = inspect(tmp_path / "rows.json", "internvl", collate=True).batch.tensors
    expect(batch.get_by_test_id("batch-summary")).to_contain_text(f"2 × {len(tensors['labels'][0])} positions")

    ids, labels = (np.array(tensors[name])[::-1] for name in ("input_ids", "labels"))
    np.savez(tmp_path / "batch.npz", input_ids=ids, labels=np.where(labels == END, -100, labels))
    batch.get_by_test_id("batch-upload").set_input_files(tmp_path / "batch.npz")
    expect(batch.get_by_test_id("batch-rows")).to_contain_text("stop-token-unlabelled")
    expect(batch.get_by_test_id("batch-diff")).to_contain_text("internvl, row 1")
    expect(batch.get_by_test_id("batch-diff")).to_contain_text("≠ labels")

    np.savez(tmp_path / "bad.npz", input_ids=ids)
    batch.get_by_test_id("batch-dump").set_input_files(tmp_path / "bad.npz")
    expect(batch.get_by_test_id("batch-error")).to_contain_text("no labels")


def test_a_shared_app_reads_an_uploaded_dump_but_no_tokenizer_of_the_visitors_choice(blank_page, serve, tmp_path):
    blank_page.goto(serve(Policy(local=False)))
    page = open_batch(blank_page)
    np.savez(tmp_path / "batch.npz", **padded())
    page.get_by_test_id("batch-dump").set_input_files(tmp_path / "batch.npz")
    for name, part, words in (("qwen2-vl", "batch-summary", "3 rows"), (str(tmp_path), "batch-error", "does not load")):
        page.get_by_label("Tokenizer", exact=True).fill(name)
        page.keyboard.press("Enter")
        expect(page.get_by_test_id(part)).to_contain_text(words)


def test_a_dump_shows_only_the_features_that_were_counted(batch, tmp_path):
    for name, inputs, words in (
        ("pixels", {"pixel_values": np.zeros((2, 3, 8, 8))}, "24unknown"),
        ("grids", {"image_grid_thw": [[1, 8, 14], [1, 8, 12]]}, "24≠28"),
    ):
        np.savez(tmp_path / f"{name}.npz", **padded(), **inputs)
        batch.get_by_test_id("batch-dump").set_input_files(tmp_path / f"{name}.npz")
        batch.get_by_label("Tokenizer", exact=True).fill("qwen2-vl")
        batch.keyboard.press("Enter")
        counts = batch.get_by_test_id("batch-row").locator(".vi-counts")
        expect(counts).to_contain_text(words)
        expect(counts).to_be_visible()
    expect(batch.get_by_test_id("batch-findings")).to_contain_text("feature-count-mismatch")


def test_a_saved_report_has_the_picture(blank_page, tmp_path):
    inspect_batch(padded(left=True), "qwen2-vl").save(tmp_path / "batch.html")
    blank_page.goto((tmp_path / "batch.html").as_uri())
    blank_page.get_by_role("button", name="Show row 2").click()
    expect(blank_page.get_by_test_id("tokens")).to_contain_text("Say hello")
    assert blank_page.locator(".vi-batch-panel canvas").nth(1).evaluate(TRAINED_PIXELS) > 0


def test_a_pasted_error_gives_the_likely_faults(page):
    page.get_by_role("tab", name="Paste an error").click()
    answer, message = page.get_by_test_id("diagnosis"), page.get_by_label("Error message")
    expect(answer.get_by_test_id("finding").first).to_contain_text("truncated-media")
    message.fill("Traceback:\n  ...\nOSError: image file is truncated <img src=x>")
    expect(answer.get_by_test_id("finding").first).to_contain_text("media-corrupt")
    message.fill("CUDA driver too old")
    expect(answer).to_contain_text("This is no fault of the data")
    message.fill("Something odd happened")
    expect(answer).to_contain_text("No known data fault")


def test_trained_padding_shows_in_the_table_and_the_row(blank_page, tmp_path):
    tensors = {name: np.vstack([lines, lines[-1, -1:].repeat(lines.shape[1])]) for name, lines in padded().items()}
    tensors["labels"] = np.where(tensors["attention_mask"], tensors["labels"], tensors["input_ids"])
    inspect_batch(tensors, "qwen2-vl").save(tmp_path / "batch.html")
    blank_page.goto((tmp_path / "batch.html").as_uri())
    trained, table = (tensors["labels"] != -100).sum(1), blank_page.get_by_test_id("batch-rows")
    expect(blank_page.get_by_test_id("batch-summary")).to_contain_text(f"{trained.sum()} trained")
    cells = table.locator("td.vi-figures:nth-last-child(2)").all_inner_texts()
    assert [int(cell.split()[0]) for cell in cells] == trained.tolist()
    expect(table.locator("tbody tr").nth(2)).to_contain_text("padding-labelled")
    expect(blank_page.get_by_test_id("findings")).not_to_contain_text("padding-labelled")
    blank_page.get_by_role("button", name="Show row 2").click()
    expect(blank_page.get_by_test_id("findings")).to_contain_text("padding-labelled")


def test_another_models_batch_points_to_the_tokenizer_field(batch, tmp_path):
    ids = np.array([[1, 11126, 42, 49189, *[49190] * 64, 49189, 1780, 47, 49279, 198, 9519, 9531, 42, 330, 49279]])
    np.savez(tmp_path / "smolvlm.npz", input_ids=ids, labels=ids)
    batch.get_by_test_id("batch-dump").set_input_files(tmp_path / "smolvlm.npz")
    expect(batch.get_by_test_id("batch-findings")).to_contain_text("in the Tokenizer field")

"""Files that arrive without the file chooser."""

from playwright.sync_api import expect

from tests.support import write_image

SEND = """(target, [kind, bytes, text]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], "mine.png", { type: "image/png" }));
    if (text) transfer.setData("text/plain", text);
    const usual = { bubbles: true, cancelable: true };
    return target.dispatchEvent(
        kind === "drop"
            ? new DragEvent(kind, { ...usual, dataTransfer: transfer })
            : new ClipboardEvent(kind, { ...usual, clipboardData: transfer }),
    );
}"""


def send(target, kind, folder, text=""):
    """Whether the browser is left to do what it does by itself, such as inserting the text."""
    return target.evaluate(SEND, [kind, list(write_image(folder / "mine.png", 448, 448).read_bytes()), text])


def test_compare_takes_a_drop(page, tmp_path):
    page.get_by_role("tab", name="Compare").click()
    first = page.get_by_test_id("column-summary").first
    expect(first).to_contain_text("3,328 visual")

    send(page.locator("body"), "drop", tmp_path)

    expect(first).to_contain_text("256 visual")


def test_text_that_is_pasted_with_a_picture_is_kept(page, tmp_path):
    assert send(page.get_by_label("Text of turn 1"), "paste", tmp_path, "What is this?")

    expect(page.get_by_test_id("files")).to_contain_text("mine.png")

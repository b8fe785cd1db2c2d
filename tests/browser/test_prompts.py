from playwright.sync_api import expect

from tests.auditing.datasets import write_rows
from tests.support import write_image


def test_a_prompt_shows_its_room_and_stays_one_when_edited(page):
    page.get_by_role("button", name="RL prompt", exact=True).click()
    expect(page.get_by_test_id("summary")).to_contain_text("512 left to answer")

    page.get_by_label("Text of turn 1").fill("<image>\nWhich was best?")
    expect(page.get_by_test_id("tokens")).to_contain_text("best")
    expect(page.get_by_test_id("summary")).to_contain_text("512 left to answer")


def test_captions_are_audited_under_a_prompt_and_open_with_it(page, tmp_path):
    write_image(tmp_path / "a.png", 448, 448)
    rows = write_rows(tmp_path / "rows.jsonl", [{"image": "a.png", "caption": text} for text in ("A cat.", "")])
    page.get_by_role("tab", name="Dataset").click()
    page.get_by_label("Or its path").fill(str(rows))
    page.get_by_text("Media folder and layout").click()
    page.get_by_label("Prompt for captions").fill("Describe it.")
    page.keyboard.press("Enter")

    expect(page.locator("[data-finding=prompt-assumed]")).to_contain_text("Describe it.")
    page.locator("[data-finding=empty-answer]").get_by_role("button", name="row 1").click()
    expect(page.get_by_label("Text of turn 1")).to_have_value("<image>\nDescribe it.")

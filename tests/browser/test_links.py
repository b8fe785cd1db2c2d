from playwright.sync_api import expect

from tests.browser.test_inspect import press, upload
from tests.support import choose_recipe, write_image, write_video


def link_of(page):
    press(page, "Link")
    return page.get_by_test_id("link-notice").get_by_role("link").get_attribute("href")


def test_a_link_carries_my_sample_to_grey_stand_ins_and_the_real_file_mends_it(page, browser, tmp_path):
    photo = write_image(tmp_path / "mine.jpg", 900, 300)
    upload(page, photo)
    upload(page, write_video(tmp_path / "mine.mp4"))
    choose_recipe(page, "llamafactory")
    page.get_by_label("Text of turn 2").fill("我的答案")
    expect(page.get_by_test_id("tokens")).to_contain_text("我的答案")
    summary, link = page.get_by_test_id("summary").text_content(), link_of(page)
    assert "?" not in link

    with browser.new_context() as elsewhere:
        other = elsewhere.new_page()
        other.goto(link)
        expect(other.get_by_test_id("summary")).to_have_text(summary)
        expect(other.get_by_test_id("stand-ins")).to_be_visible()
        expect(other.locator(".vi-picture img[src]").first).to_be_visible()
        other.get_by_label("Text of turn 2").fill("A later edit.")
        other.get_by_test_id("upload").set_input_files(photo)
        expect(other.get_by_test_id("files").locator(".vi-name")).to_have_text(["mine.jpg", "mine.mp4 (stand-in)"])
        other.reload()
        expect(other.get_by_test_id("tokens")).to_contain_text("A later edit.")


def test_a_link_carries_compares_columns_and_a_damaged_one_says_so(page):
    page.get_by_role("tab", name="Compare").click()
    page.get_by_role("button", name="Remove this column").first.click()
    link = link_of(page)
    press(page, "Undo")
    page.get_by_role("tab", name="Inspect").click()
    page.goto(link)
    expect(page.get_by_test_id("column-summary")).to_contain_text(["3,328 visual", "3,072 visual"])
    expect(page.get_by_test_id("column-summary")).to_have_count(2)
    expect(page.get_by_test_id("stand-ins")).to_be_hidden()
    page.goto(link[:-20])
    expect(page.get_by_test_id("link-notice")).to_contain_text("damaged or cut short")


def test_a_link_with_a_query_opens_but_chooses_no_checkpoint(blank_page, app_url):
    page = blank_page
    page.goto(f"{app_url}?recipe=internvl&set=max_dynamic_patch%3D1&example=receipt&set=tokenizer=some/other")
    expect(page.get_by_test_id("summary")).to_contain_text("256 visual")
    expect(page.get_by_test_id("files")).to_contain_text("receipt.png")
    expect(page.get_by_test_id("link-notice")).to_contain_text("Not taken from the link: tokenizer=some/other")

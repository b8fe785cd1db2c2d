from playwright.sync_api import expect


def test_columns_diff_and_plot_follow_the_options(page):
    page.get_by_role("tab", name="Compare").click()
    summaries = page.get_by_test_id("column-summary")
    expect(summaries).to_contain_text(["3,328 visual", "1,271 visual", "3,072 visual"])
    expect(page.get_by_test_id("diff")).to_contain_text("<|image_pad|> × 1,271")
    expect(page.get_by_test_id("curves")).to_be_visible()

    page.get_by_role("button", name="Same recipe, other options").click()
    expect(page.get_by_test_id("diff")).to_contain_text("the same tokens and labels")
    page.locator(".vi-column").last.locator("[name=max_dynamic_patch]").fill("1")
    expect(summaries.last).to_contain_text("256 visual")
    expect(page.get_by_test_id("diff")).to_contain_text("<IMG_CONTEXT> × 256")


def test_a_column_that_fails_leaves_the_others(page):
    page.get_by_role("tab", name="Compare").click()
    page.get_by_test_id("add-recipe").select_option("minicpm-v-2")
    summaries = page.get_by_test_id("column-summary")
    expect(summaries).to_contain_text(["3,328 visual", "visual", "visual", "no built-in tokenizer"])

    page.get_by_role("button", name="Remove this column").last.click()
    page.get_by_test_id("add-recipe").select_option("llava-next")
    expect(page.get_by_role("group", name="Token diff")).to_contain_text("different vocabularies")

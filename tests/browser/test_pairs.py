from playwright.sync_api import expect


def test_a_pair_shows_its_prompt_once_and_both_sides(page):
    page.get_by_role("button", name="Preference pair", exact=True).click()

    tokens = page.get_by_test_id("tokens")
    expect(tokens.locator(".vi-side-name")).to_have_text(["chosen", "rejected"])
    expect(tokens.locator(".vi-token", has_text="Which")).to_have_count(1)
    expect(tokens.locator(".vi-differs + .vi-trained")).to_have_text(["July", "August"])
    expect(page.get_by_test_id("summary").locator(".vi-side-summary")).to_have_count(2)
    said = []
    for month in ("July", "August"):
        tokens.locator(".vi-token", has_text=month).click()
        expect(page.get_by_test_id("details")).to_contain_text(month)
        said.append(page.get_by_test_id("details").locator(".vi-fact").all_inner_texts())
    assert said[0][0] == said[1][0] and said[0][2] == said[1][2]  # the position and the trainer's index

    page.get_by_label("Text of turn 1").fill("<image>\nWhich was best?")
    expect(tokens).to_contain_text("best")
    expect(tokens.locator(".vi-differs + .vi-trained")).to_have_text(["July", "August"])

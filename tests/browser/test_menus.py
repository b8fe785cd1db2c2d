from playwright.sync_api import expect


def menus(holder):
    return holder.get_by_test_id("trainer-menu").first, holder.get_by_test_id("model-menu").first


def test_a_trainer_offers_its_own_models_and_keeps_one_that_it_shares(page):
    trainer, model = menus(page)
    trainer.select_option("NeMo 2.7.3")
    expect(model.locator("option")).to_have_text(["Qwen2-VL", "LLaVA-NeXT (Mistral 7B)"])

    trainer.select_option("ms-swift 4.6.0")
    expect(model).to_have_value("ms-swift/qwen2-vl")
    expect(model.locator("option")).to_contain_text(["Qwen3.6", "Qwen3.5", "Qwen3-VL", "Qwen2.5-VL", "Qwen2-VL"])
    page.get_by_role("button", name="Link", exact=True).click()
    link = page.get_by_test_id("link-notice").get_by_role("link").get_attribute("href")
    trainer.select_option("XTuner 0.2.0")
    page.goto(link)
    expect(model).to_have_value("ms-swift/qwen2-vl")


def test_a_link_sets_both_menus_and_another_model_drops_the_template(blank_page, app_url):
    page = blank_page
    page.goto(f"{app_url}?recipe=llamafactory&set=template%3Dqwen2_vl&set=model%3Dqwen2.5-vl&set=max_length%3D4096")
    trainer, model = menus(page)
    expect(trainer).to_have_value("LLaMA-Factory 0.9.5")
    expect(model).to_have_value("llamafactory/qwen2.5-vl")
    expect(page.locator(".vi-changed button span")).to_have_text(["template = qwen2_vl", "max_length = 4096"])
    expect(page.get_by_test_id("summary")).to_contain_text("visual")
    before = page.get_by_test_id("summary").text_content()

    model.select_option(label="Qwen3-VL")
    expect(page.locator(".vi-changed button span")).to_have_text(["max_length = 4096"])
    expect(page.get_by_test_id("summary")).not_to_have_text(before)
    expect(page.get_by_test_id("error")).to_be_hidden()


def test_a_column_of_compare_has_both_menus(page):
    page.get_by_role("tab", name="Compare").click()
    column = page.locator(".vi-column").last
    trainer, model = menus(column)
    expect(column).to_contain_text("3,072 visual")

    trainer.select_option("ms-swift 4.6.0")
    model.select_option(label="Qwen2.5-VL")
    expect(column).to_contain_text("2,451 visual")
    expect(column.locator("[name=fps_max_frames]")).to_be_attached()
    expect(menus(page)[0]).to_have_value("XTuner 0.2.0")

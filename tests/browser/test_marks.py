"""Boxes and points on the slicing grid."""

from playwright.sync_api import expect

from tests.browser.test_viewer import draw, inspected  # noqa: F401
from tests.support import sized_image

ANSWER = '[{"bbox_2d": [250, 500, 750, 900], "label": "<b>mug</b>"}] drag(start_box="(100,100)", end_box="(400,200)")'


def marked(recipe="qwen2-vl", **options):
    return inspected("<image>Find it.", ANSWER, recipe=recipe, media=[sized_image(500, 2000)], **options)


def shares(mark):
    inner, outer = mark.bounding_box(), mark.locator("..").bounding_box()
    across = (inner["x"] - outer["x"]) / outer["width"], inner["width"] / outer["width"]
    return [round(share, 2) for share in (*across, (inner["y"] - outer["y"]) / outer["height"])]


def test_a_box_lights_up_with_its_tokens(draw):  # noqa: F811
    page = draw(marked())
    box, lit = page.locator(".vi-as-box"), page.locator(".vi-token.vi-lit")
    expect(box).to_have_text("<b>mug</b>")
    assert shares(box) == [0.25, 0.5, 0.5]
    expect(page.locator(".vi-marks polyline")).to_have_count(1)
    box.hover()
    assert "".join(lit.all_text_contents()) == "250, 500, 750, 900"
    lit.first.hover()
    expect(page.locator(".vi-shape.vi-lit")).to_have_accessible_name("box (250, 500, 750, 900), <b>mug</b>")
    box.focus()
    page.keyboard.press("Tab")
    expect(page.get_by_test_id("details")).to_contain_text("point (100, 100)")
    assert "".join(lit.all_text_contents()) == "100,100"


def test_the_switch_reads_the_numbers_in_another_frame(draw):  # noqa: F811
    page = draw(marked())
    page.get_by_test_id("frame").select_option(label="stored pixels")
    assert shares(page.locator(".vi-as-box")) == [0.5, 0.5, 0.25]
    expect(page.locator(".vi-frames")).to_contain_text("3 marks, 1 outside or inverted")


def test_an_unknown_frame_draws_nothing_until_one_is_chosen(draw):  # noqa: F811
    page = draw(marked("llava-next"))
    expect(page.locator(".vi-frames")).to_contain_text("frame is not known")
    expect(page.locator(".vi-shape")).to_have_count(0)
    page.get_by_test_id("frame").select_option(label="0 to 1000")
    expect(page.locator(".vi-as-box")).to_have_count(2)  # on the overview and on the tiles

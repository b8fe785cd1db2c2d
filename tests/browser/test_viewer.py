"""The viewer by itself, as a saved file or a notebook shows it."""

import random

import msgspec
import pytest
from playwright.sync_api import expect

from tests.support import sample_of, sized_image, sized_video
from vlm_inspector.geometry.regions import regions
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.render import html
from vlm_inspector.render.payload import Overlay, row_payload

HOSTILE = '</script><script>window.ran = 1</script><img src=x onerror="window.ran = 1"> ${1+1} {{value}} \x1b[31m'


def inspected(*texts, recipe="internvl", media=(), **options):
    return Inspection([sample_of(*texts, media=media)], load_recipe(recipe, options))


@pytest.fixture
def draw(blank_page):
    def drawn(inspection, overlay=None):
        row = html.script_literal(row_payload(inspection, overlay=overlay))
        script = (
            f"window.viewer = new ({html.viewer_script()}).Viewer("
            f"document.querySelector('div'), {{loadPictures: async () => []}}); viewer.draw({row})"
        )
        blank_page.set_content(
            html.page("", f"<style>{html.viewer_style()}</style><div></div><script>{script}</script>")
        )
        return blank_page

    return drawn


def test_indices_and_labels_are_the_trainers_own(draw):
    for recipe in ("minicpm-v", "qwen2-vl", "llava-next", "internvl"):
        inspection = inspected("<image>\nWhat?", "A cat.", "Sure?", "Yes", recipe=recipe, media=[sized_image(99, 80)])
        encoding = inspection.rows[0].encoding
        shown = draw(inspection).evaluate(
            "(s = viewer.sequence, Array.from({length: s.length}, (_, p) => [s.indexAt(p), s.idAt(p), s.labelAt(p)]))"
        )
        assert shown == [
            [at, *pair] for at, pair in enumerate(zip(encoding.input_ids(), encoding.labels(), strict=True))
        ]


def test_tokens_and_tiles_link_as_the_geometry_says(draw):
    views_holding = """(position) => viewer.row.media[0].grids
        .flatMap((grid, at) => [...viewer.pictures.grids.get(`0/0/${at}`).querySelectorAll(".vi-tile")])
        .flatMap(({place, box}, view) =>
          viewer.sequence.seeing(place, box).some(([from, to]) => from <= position && position < to) ? view : [])"""
    chance = random.Random(1)
    for recipe in ("minicpm-v", "qwen2-vl", "llava-next", "internvl", "nvila", "nvila-lite"):
        inspection = inspected("<image>\nWhat?", "A cat.", recipe=recipe, media=[sized_image(1300, 700)])
        encoding, page = inspection.rows[0].encoding, draw(inspection)
        positions = chance.sample(range(encoding.full_length), 40)
        shown = page.evaluate(f"(positions) => positions.map({views_holding})", positions)
        assert shown == [[region.view for region in regions(encoding, position)] for position in positions]


def test_every_token_is_drawn_once_and_cut_ones_are_marked(draw):
    inspection = inspected("<image>\nWhat?", "A 🫠 cat.\n" * 150, media=[sized_image(448, 448)], max_length=200)
    drawn = draw(inspection).evaluate(
        """() => viewer.tokens.chunks.flatMap(({start}) => viewer.tokens.around(start))
            .map((token) => [token.start, token.stop, token.classList.contains("vi-cut")])"""
    )
    states = [(position, cut) for start, stop, cut in drawn for position in range(start, stop)]
    assert states == [(position, position >= 200) for position in range(inspection.rows[0].encoding.full_length)]


def test_redrawing_gives_what_a_first_drawing_does(draw):
    answers = ["A cat 🫠.\n" * 70, "A dog 🫠.\n" + "A cat 🫠.\n" * 70, "A cat."]
    rows = [inspected("<image>\nQ", answer, "More?", "No.", media=[sized_image(448, 448)]) for answer in answers]
    tokens = """() => viewer.tokens.chunks.flatMap(({start}) => viewer.tokens.around(start))
        .map((token) => [token.start, token.stop, token.outerHTML])"""
    first_drawings = [draw(row).evaluate(tokens) for row in rows]
    page = draw(rows[-1])
    for row, expected in zip(rows, first_drawings, strict=True):
        page.evaluate(f"viewer.draw({html.script_literal(row_payload(row))})")
        assert page.evaluate(tokens) == expected


def test_whitespace_and_partial_characters_show(draw):
    page = draw(inspected("Q", "🫠\tx\u200by"))
    assert page.locator(".vi-character .vi-token").all_text_contents() == ["F0 9F", "AB", "A0"]
    expect(page.locator(".vi-tab")).to_have_count(1)
    text = page.get_by_test_id("tokens").text_content()
    assert (text.count("🫠"), "U+200B" in text, "\ufffd" in text) == (1, True, False)


def test_the_keyboard_walks_unfolds_and_clears(draw):
    page = draw(inspected("<image>\nWhat?", "A cat.", recipe="qwen2-vl", media=[sized_image(112, 84)]))
    details = page.get_by_test_id("details")
    page.get_by_test_id("tokens").focus()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(details).to_contain_text("position 1id")
    page.locator(".vi-token.vi-pill").evaluate("(pill) => viewer.focus(pill)")
    page.keyboard.press("Enter")
    expect(page.locator(".vi-cell")).to_have_count(12)
    page.keyboard.press("ArrowRight")
    assert page.locator(".vi-patch").get_attribute("style").startswith("left:0%;top:0%;width:25%")
    page.keyboard.press("Escape")
    expect(page.locator(".vi-patch")).to_have_count(0)


def test_a_long_row_is_drawn_as_it_is_scrolled_and_a_finding_leads_there(draw):
    page = draw(inspected("Q", "word " * 32_000, max_length=30_000))
    assert page.locator(".vi-token").count() < 2_000
    page.locator(".vi-locate").first.click()
    expect(page.locator(".vi-token.vi-found.vi-cut").first).to_be_in_viewport()


def test_an_overlay_colours_tokens_and_names_alternatives(draw):
    inspection = inspected("Q", "A cat.")
    position = inspection.rows[0].encoding.scored[0][0]
    dog = inspection.recipe.vocabulary.single_id("dog")
    page = draw(inspection, Overlay("loss", {position: 2.5}, 5.0, {position: [(dog, 0.25)]}))
    page.locator(".vi-token.vi-heat").hover()
    expect(page.get_by_test_id("details")).to_contain_text("loss 2.500dog 25.0%")


def test_unknown_geometry_and_unused_media_are_said(draw):
    inspection = inspected("<image>\nWhat?", "A cat.", media=[sized_image(), sized_video()])
    encoding = inspection.rows[0].encoding
    encoding.visuals[0].grids = ()
    encoding.runs = [msgspec.structs.replace(run, patches=None) for run in encoding.runs]
    page = draw(inspection)
    expect(page.get_by_test_id("pictures")).to_contain_text("is not known")
    expect(page.get_by_test_id("pictures")).to_contain_text("gets nothing of this file")
    page.locator(".vi-token.vi-pill").first.click()
    expect(page.get_by_test_id("details")).to_contain_text("image 1")


@pytest.mark.parametrize("render", [html.standalone_html, html.notebook_html])
def test_several_rows_and_text_that_stays_text(blank_page, render):
    samples = [
        sample_of("Q", HOSTILE, media=[msgspec.structs.replace(sized_image(), name=HOSTILE)]),
        sample_of("Q", "A"),
    ]
    blank_page.set_content(render(Inspection(samples, load_recipe("llava-next"))))
    expect(blank_page.get_by_test_id("tokens")).to_contain_text("${1+1} {{value}} U+001B[31m")
    assert blank_page.evaluate("window.ran") is None
    blank_page.get_by_label("Row", exact=True).select_option(index=1)
    expect(blank_page.get_by_test_id("summary")).to_contain_text("Rejected. The trainer skips the row")


def test_a_pill_brings_both_of_its_frames_into_view_and_lights_them(draw):
    video = msgspec.structs.replace(sized_video(), frame_count=3000)
    page = draw(inspected("<video>\nWhat?", "A cat.", recipe="qwen2-vl", media=[video], max_length=100_000))
    for number in (31, 12, 13, 0):
        page.locator(".vi-token.vi-pill").nth(number).hover()
        for frame in (2 * number, 2 * number + 1):
            expect(page.locator(f'[data-frame="{frame}"] .vi-patch')).to_be_in_viewport(ratio=0.9)
        expect(page.locator(".vi-patch")).to_have_count(2)


@pytest.mark.parametrize("question", ["Q", "Q<|im_end|>"])
def test_a_fix_button_leaves_the_focus_in_the_viewer(blank_page, question):
    cut, mended = (
        html.script_literal(row_payload(inspected(question, "word " * 50, max_length=limit))) for limit in (70, 500)
    )
    script = (
        f"const viewer = new ({html.viewer_script()}).Viewer(document.querySelector('div'), "
        f"{{loadPictures: async () => [], onRemedy: () => setTimeout(() => viewer.draw({mended}))}});"
        f"viewer.draw({cut})"
    )
    blank_page.set_content(html.page("", f"<style>{html.viewer_style()}</style><div></div><script>{script}</script>"))
    blank_page.get_by_role("button", name="Set max_length").first.press("Enter")
    expect(blank_page.get_by_role("button", name="Set max_length")).to_have_count(0)
    expect(blank_page.locator(".vi-viewer:focus-within")).to_have_count(1)

import msgspec
import pytest
from PIL import Image

from tests.support import llava_row, sample_of, sized_image, write_image
from vlm_inspector import compare, inspect
from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import EXAMPLES
from vlm_inspector.media import Locator, measure
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.render.figure import draw_figure, save_figure


def inspected(name, recipe=None):
    sample = EXAMPLES[name].sample()
    for media in sample.media:
        measure(media, Locator())
    return Inspection([sample], load_recipe(recipe or EXAMPLES[name].recipe))


@pytest.mark.parametrize("name", [name for name, example in EXAMPLES.items() if example.fault])
def test_a_faulty_example_shows_its_fault(name):
    assert EXAMPLES[name].fault in [finding.code for finding in inspected(name).rows[0].findings]


def test_views_are_numbered_in_token_order():
    figure = draw_figure(inspected("chart", "internvl"))
    assert [text.get_text() for axes in figure.axes[:2] for text in axes.texts] == [str(n) for n in range(1, 14)]
    assert "3,328 visual" in figure.get_suptitle()


def test_png_and_svg(tmp_path):
    save_figure(inspected("clip", "nvila"), tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").format == "PNG"
    image = msgspec.structs.replace(sized_image(), name="$\\frac{$<script>.jpg")
    save_figure(Inspection([sample_of("<image>", "A.", media=[image])], load_recipe("qwen2-vl")), tmp_path / "a.svg")
    assert "<script>" not in (tmp_path / "a.svg").read_text()


def test_a_rejected_row_says_why():
    figure = draw_figure(Inspection([sample_of("No picture", "A.")], load_recipe("llava-next")))
    assert "The trainer skips the row" in figure.get_suptitle()


def test_a_wrong_row_or_format_is_named(tmp_path):
    inspection = Inspection([sample_of("Q", "A")], load_recipe("internvl"))
    with pytest.raises(InspectorError, match="no row 3"):
        save_figure(inspection, tmp_path / "a.png", row=3)
    with pytest.raises(InspectorError, match="'docx' is not supported"):
        save_figure(inspection, tmp_path / "a.docx")


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_chinese_japanese_and_korean_have_glyphs(tmp_path, suffix):
    write_image(tmp_path / "销售图表.png")
    row = llava_row(
        "<image>\n这是什么？", "这是一张图。這是繁體。これはグラフです。이것은 차트입니다.", image="销售图表.png"
    )
    inspect([row], "qwen2-vl", media_root=tmp_path).save(tmp_path / f"a.{suffix}")
    plot = compare([row], ["qwen2-vl"], media_root=tmp_path)
    plot.columns[0].label = "模型"
    plot.save_plot(tmp_path / f"b.{suffix}")


def test_wide_characters_stay_within_the_figure():
    figure = draw_figure(Inspection([sample_of("Q", "这是一张图表。" * 40)], load_recipe("internvl")))
    figure.draw_without_rendering()
    (notes,) = figure.axes[-1].texts
    assert "这是" in notes.get_text() and notes.get_window_extent().x1 <= figure.bbox.x1


def test_the_options_are_named():
    for options, words in (({}, "with its default options"), ({"max_length": 420}, "internvl with max_length=420")):
        figure = draw_figure(Inspection([sample_of("Q", "A")], load_recipe("internvl", options)))
        assert words in figure.get_suptitle().replace("\n", " ")


def test_a_rejected_row_shows_its_pictures(tmp_path):
    write_image(tmp_path / "a.png", 120, 80)
    result = inspect([llava_row("<image>", "A.", image=["a.png", "gone.png"])], "internvl", media_root=tmp_path)
    panel = draw_figure(result).axes[0]
    assert result.rows[0].rejection and panel.images and panel.get_title("left") == "a.png\nas stored: 120 × 80"

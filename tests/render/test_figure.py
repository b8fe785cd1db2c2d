import msgspec
import pytest
from PIL import Image

from tests.support import sample_of, sized_image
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

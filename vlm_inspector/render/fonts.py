"""Fonts for the users' text in a figure. matplotlib's own has no Chinese, Japanese or Korean."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each character is drawn in the first of these that has it. The second is installed with the full package, and covers
# all three languages. Those after it come with Linux, macOS or Windows.
FAMILIES = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Arial Unicode MS",
)


def set_fonts(figure: Figure) -> None:
    """On each text, since matplotlib's settings are shared with the program that calls us."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_fontfamily(_installed())


@cache
def _installed() -> list[str]:
    from matplotlib.font_manager import findSystemFonts, fontManager

    if spec := find_spec("noto_cjk_sans_jp_regular"):
        for path in findSystemFonts(str(Path(str(spec.origin)).parent)):
            fontManager.addfont(path)
    known = fontManager.get_font_names()
    return [family for family in FAMILIES if family in known]

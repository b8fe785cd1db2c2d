"""Whether a bare list of numbers is a position, or only looks like one."""

import re
from functools import cached_property

from vlm_inspector.grounding.notations import CONTEXT


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_CERTAIN = _any_of(r"bounding.?box|\bb?box(?:es)? (?:of|for|around|coord)|\bbbox|\b(?:click|tap)\b|边界框|检测框|点击")
_LIKELY = _any_of(
    r"\b(?:coordinates?|locate|locali[sz]e|detect|ground(?:ing)?|region|point (?:at|to|out))\b|坐标|定位|框出"
)
_POSSIBLE = _any_of(r"\b(?:find|where|position|location|point|mark|outline|select|press)\b|位置|哪里|找")
_MATHS = _any_of(
    r"\b(?:vertex|vertices|interval|function|graph|equation|parabola|ax[ie]s|slope|domain|intercept|midpoint|matrix"
    r"|vector|plot|chart|curve|solve|quadrant|origin|plane|latitude|longitude|rgba?|years?|seconds|array|tensor)\b"
    r"|\b(?:positive|negative|increasing|decreasing|continuous) on\b"
    r"|\b[a-z]\(x\)|\by ?= ?-?\d*x|\\frac|函数|方程|区间|抛物线"
)
_OTHER_THINGS = (
    r"rgba?|colou?r|fill|shape|size|resolution|dimension|reign|year|range|interval|segment|span|time|timestamp|score"
    r"|value|indices|id|shown in|see|ref|reference|cited in|work|studies|\w*_3d"
)
_AFTER_ANOTHER_THING = _any_of(rf"(?:\b|_)(?:{_OTHER_THINGS})s?\W+(?:(?:is|of|are|was)\W+)?$")
_BEFORE_A_UNIT = _any_of(r"[\])]?\s*(?:s|sec|seconds|ms|cm|mm|kg|%)(?!\w)")
_LOWEST_YEAR, _HIGHEST_YEAR, _LIFETIME = 1000, 2100, 120


class Cues:
    """What a text, and the instructions that it answers, say of its lists."""

    def __init__(self, text: str, asked: str) -> None:
        self._text, self._asked = text, asked

    @cached_property
    def _strength(self) -> int:
        """2 admits a list within prose, and 1 only a list that is the whole text."""
        both = f"{self._asked}\n{self._text}"
        if _CERTAIN.search(both):
            return 2
        if _MATHS.search(both):
            return 0
        return 2 if _LIKELY.search(both) else int(bool(_POSSIBLE.search(both)))

    @cached_property
    def _is_only_numbers(self) -> bool:
        return not re.search(
            r"[^\W\d]", re.sub(r"</?answer>|```\w*|<\|\w+_of_box\|>", "", self._text.rpartition("</think>")[2])
        )

    def is_position(self, match: re.Match[str], numbers: list[float], key: str) -> bool:
        before = self._text[max(0, match.start() - CONTEXT) : match.start()]
        if _AFTER_ANOTHER_THING.search(before) or _BEFORE_A_UNIT.match(self._text, match.end()):
            return False
        if not match[0].rstrip().endswith((")", "]")):
            return False
        is_box = len(numbers) == 4
        if is_box and before.rstrip().endswith("<|begin_of_box|>"):
            return True
        if key:  # perhaps the name of the thing
            return is_box and self._strength == 2
        if self._is_only_numbers:
            return self._strength > 0
        if is_box and self._strength == 1:
            return _are_shares(numbers) or bool(re.search(r"\bat\W*$", before))
        return self._strength == 2 and not _are_years(numbers)


def _are_shares(numbers: list[float]) -> bool:
    left, top, right, bottom = numbers
    return 0 <= left < right <= 1 and 0 <= top < bottom <= 1


def _are_years(numbers: list[float]) -> bool:
    first, last = numbers[0], numbers[-1]
    return len(numbers) == 2 and _LOWEST_YEAR <= first < last <= min(_HIGHEST_YEAR, first + _LIFETIME) and last > 1440

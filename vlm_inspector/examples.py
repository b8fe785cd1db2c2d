"""Worked examples. assets/draw.py draws their media, all but the photo, which is matplotlib's."""

from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.formats.layouts import Reading, to_sample
from vlm_inspector.sample import ASSISTANT, TOOL, TOOL_CALL, USER, Media, Origin, Sample, Task, Turn
from vlm_inspector.style import Form, Style

_PACKAGE = Path(__file__).parent
# A wheel carries the folder inside the package.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"
_MATPLOTLIB = find_spec("matplotlib")
assert _MATPLOTLIB and _MATPLOTLIB.origin
PHOTO = Path(_MATPLOTLIB.origin).parent / "mpl-data" / "sample_data" / "grace_hopper.jpg"


class Example(Struct, frozen=True):
    title: str
    files: tuple[Path, ...]
    texts: tuple[str, ...]  # questions and answers in turn
    recipe: str | None = None  # set where the example shows a fault of one trainer, or a task that few model
    fault: str | None = None  # the code of the finding that it shows
    rejected: str | None = None  # the worse last answer, which makes it a preference pair
    solution: str | None = None  # the ground truth, which makes it a prompt for RL
    tools: str = ""  # their definitions; the texts are then a question, a call, its result and an answer

    def sample(self) -> Sample:
        """Its media are not yet measured."""
        turns = [Turn(ASSISTANT if number % 2 else USER, text) for number, text in enumerate(self.texts)]
        media = [Media("video" if file.suffix == ".mp4" else "image", file.name, str(file)) for file in self.files]
        if self.solution is not None:
            return _stored(turns, media, solution=self.solution)
        if self.tools:
            roles = (USER, TOOL_CALL, TOOL, ASSISTANT)
            return _stored(list(map(Turn, roles, self.texts)), media, tools=self.tools)
        return Sample(turns, media) if self.rejected is None else _pair(turns, media, self.rejected)


def _stored(turns: list[Turn], media: list[Media], **columns: str) -> Sample:
    row = {
        "messages": [{"role": turn.role, "content": turn.text} for turn in turns],
        "images": [each.name for each in media],
        **columns,
    }
    sample = to_sample(row, Reading(), Origin())
    for stored, each in zip(sample.media, media, strict=True):
        stored.location = each.source
    return replace(sample, origin=None)


def _pair(turns: list[Turn], media: list[Media], rejected: str) -> Sample:
    """As a row of ms-swift's, so that the editor shows the rejected answer too."""
    row = {
        "messages": [{"role": turn.role, "content": turn.text} for turn in turns],
        "rejected_response": rejected,
        "images": [each.name for each in media],
    }
    named = [Media(each.kind, each.name, each.name, location=each.source) for each in media]
    style = Style(tuple((key, key) for key in row), forms=frozenset({Form.TYPED_MARKERS, Form.REJECTED_RESPONSE}))
    other = [*turns[:-1], Turn(ASSISTANT, rejected)]
    return Sample(turns, named, layout="messages", style=style, task=Task.PAIRS, rejected=other, raw=row)


_CHART, _RECEIPT, _CLIP = ((ASSETS / name,) for name in ("chart.png", "receipt.png", "clip.mp4"))
_SHAPES = tuple(ASSETS / f"{name}.png" for name in ("circle", "square", "triangle"))
_ABOUT_SHAPES = ("<image>\n<image>\n<image>\nWhich picture has the triangle?", "The third one.")
_ABOUT_CLIP = ("<video>\nHow often does the ball jump?", "It jumps three times, from left to right.")

EXAMPLES = {
    "chart": Example(
        "Chart",
        _CHART,
        (
            "<image>\nWhich month had the most rides?",
            "July, with 91 thousand rides.",
            "How does that compare with January?",
            "It is about five times January's 18 thousand.",
        ),
    ),
    "receipt": Example(
        "Receipt", _RECEIPT, ("<image>\nWhat does the small print say?", "Returns are accepted within 28 days.")
    ),
    "panorama": Example(
        "Panorama", (ASSETS / "panorama.png",), ("<image>\nHow many balloons are there?", "There are three. 🎈")
    ),
    "several": Example("Three images", _SHAPES, _ABOUT_SHAPES),
    "clip": Example("Video", _CLIP, _ABOUT_CLIP),
    "photo": Example("Photo", (PHOTO,), ("<image>\nWhat is she wearing?", "A naval uniform, a cap and glasses.")),
    "pair": Example(
        "Preference pair",
        _CHART,
        ("<image>\nWhich month had the most rides?", "The most rides were in July, with 91 thousand."),
        "ms-swift",
        rejected="The most rides were in August.",
    ),
    "prompt": Example(
        "RL prompt", _CHART, ("<image>\nHow many thousand rides were there in July?",), "ms-swift", solution="91"
    ),
    "tools": Example(
        "Tool call",
        _CHART,
        (
            "<image>\nWhat was the weather like in the busiest month?",
            '{"name": "weather", "arguments": {"month": "July"}}',
            '{"sky": "sunny", "celsius": 24}',
            "July was the busiest month. It was sunny, at 24 °C.",
        ),
        "ms-swift",
        tools='[{"name": "weather", "description": "The usual weather in a month.", "parameters": '
        '{"type": "object", "properties": {"month": {"type": "string"}}}}]',
    ),
    "reasoning": Example(
        "Reasoning",
        _CHART,
        (
            "<image>\nHow many more rides were there in July than in January?",
            "<think>\nJuly has 91 thousand and January has 18, and 91 - 18 = 73.\n</think>\n\n73 thousand more.",
        ),
        "ms-swift",
    ),
    "boxes": Example(
        "Boxes",
        (PHOTO,),
        (
            "<image>\nLocate her cap and her glasses.",
            '[{"bbox_2d": [290, 30, 720, 295], "label": "cap"}, {"bbox_2d": [355, 290, 680, 375], "label": "glasses"}]',
        ),
    ),
    "clicks": Example(
        "Clicks on a screen",
        (ASSETS / "screen.png",),
        (
            "<image>\nTurn on dark mode.",
            "click(x=850, y=325)",
            "Now turn the volume up.",
            "drag(start_box='(500,625)', end_box='(850,625)')",
        ),
    ),
    "digit": Example(
        "A number as the answer is never trained",
        _RECEIPT,
        ("<image>\nWhat is the total?", "40.50"),
        "llava-next",
        "no-labels",
    ),
    "question": Example(
        "The label lands in the question",
        _CHART,
        ("<image>\nDid rides rise in August? Reply with one word:\nYes\nNo", "No"),
        "qwen2-vl",
        "prompt-labelled",
    ),
    "overflow": Example("Three images push the answer out", _SHAPES, _ABOUT_SHAPES, "nvila", "no-labels"),
    "newline": Example(
        "A newline in an answer loses its label",
        _RECEIPT,
        ("<image>\nList the first three items.", "Rye bread\nOat milk\nApples"),
        "nvila-lite",
        "answer-unlabelled",
    ),
    "blind": Example("A video row trains with no video", _CLIP, _ABOUT_CLIP, "internvl", "media-ignored"),
}
OPENING_EXAMPLE, OPENING_RECIPE = "chart", "internvl"

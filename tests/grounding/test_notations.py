"""Every notation is read, and look-alikes are left alone."""

import random

import pytest
from msgspec.structs import replace

from tests.support import sample_of, sized_image
from vlm_inspector.grounding.rows import typed_marks
from vlm_inspector.sample import ToolCall, Turn

BOX, POINT, END = ("box", 40, 60, 210, 330), ("point", 125, 195), ("point", 125, 700)
OTHER = ("box", 1, 2, 3, 4)
FIND = "Find the mug."


def read(answer, question=FIND):
    return typed_marks(sample_of(f"<image>{question}", answer, media=[sized_image()]))


def shapes(found):
    return [(mark.shape, *mark.numbers) for mark in found.marks] if found else []


NOTATIONS = [
    ('```json\n[\n\t{"bbox_2d": [40, 60, 210, 330], "label": "mug"}\n]\n```', [BOX], "mug"),
    ('{"label": "mug", "bbox_2d": [\n    40,\n    60,\n    210,\n    330\n  ]}', [BOX], "mug"),
    ("[{'bbox': [40, 60, 210, 330], 'label': 'mug'}]", [BOX], "mug"),
    ('{"point_2d": [125, 195]}', [POINT], ""),
    ('{"box_2d": [40, 60, 210, 330]}', [BOX], ""),
    ("<|object_ref_start|>mug<|object_ref_end|><|box_start|>(40,60),(210,330)<|box_end|>", [BOX], "mug"),
    ("<|box_start|>(125,195)<|box_end|>", [POINT], ""),
    ("<ref>mug</ref><box>(40,60),(210,330)</box>", [BOX], "mug"),
    ("<ref>mug</ref><box>[[40, 60, 210, 330], [1, 2, 3, 4]]</box>", [BOX, OTHER], "mug"),
    ("<box>40 60 210 330</box><point>125 195</point>", [BOX, POINT], ""),
    ("<quad>1 2 9 2 9 8 1 8</quad>", [("polygon", 1, 2, 9, 2, 9, 8, 1, 8)], ""),
    ("<|quad_start|>(1,2),(9,2),(9,8),(1,8)<|quad_end|>", [("polygon", 1, 2, 9, 2, 9, 8, 1, 8)], ""),
    ('[{"label": "sign", "points": [[-3, 1], [3, 9], [19, 7]]}]', [("polygon", -3, 1, 3, 9, 19, 7)], "sign"),
    ('<point x="12.5" y="19.5" alt="mug">mug</point>', [("point", 12.5, 19.5)], "mug"),
    ('<points x1="125" y1="195" x2="125" y2="700" alt="mugs">mugs</points>', [POINT, END], "mugs"),
    ("[0.04, 0.06, 0.21, 0.33]", [("box", 0.04, 0.06, 0.21, 0.33)], ""),
    ("[040,060,210,330]", [BOX], ""),
    ("(125, 195)", [POINT], ""),
    ("(40,60),(210,330)", [BOX], ""),
    ("The mug is at [40, 60, 210, 330].", [BOX], ""),
    ("<think>On the left.</think><answer>[40, 60, 210, 330]</answer>", [BOX], ""),
    ("It is <|begin_of_box|>[[40,60,210,330]]<|end_of_box|>", [BOX], ""),
    ('{"action": "swipe", "coordinate": [125, 195], "coordinate2": [125, 700]}', [POINT, END], "swipe"),
    ('{"action": "click", "x": 125, "y": 195}', [POINT], "click"),
    ('{"arguments": "{\\"coordinate\\": [125, 195]}"}', [POINT], ""),
    ("click(x=125, y=195)", [POINT], "click"),
    ("pyautogui.rightClick(125, 195)", [POINT], "rightClick"),
    ("pyautogui.moveTo(x=125, y=195)\npyautogui.dragTo(x=125, y=700)", [POINT, END], "moveTo"),
    ("drag(start_box='(125,195)', end_box='(125,700)')", [POINT, END], ""),
    ("click(point='<point>125 195</point>')", [POINT], ""),
    ("click(start_box='<|box_start|>(125,195)<|box_end|>')", [POINT], ""),
    ("<loc0060><loc0040><loc0330><loc0210> mug ; <loc0002><loc0001><loc0004><loc0003> cup", [BOX, OTHER], "mug"),
]


@pytest.mark.parametrize(("answer", "expected", "label"), NOTATIONS)
def test_a_notation_is_read(answer, expected, label):
    found = read(answer)
    assert (shapes(found), found.marks[0].label, found.faults) == (expected, label, [])
    assert all(answer[mark.start :].lstrip().startswith(mark.written) and mark.turn == 1 for mark in found.marks)


@pytest.mark.parametrize("question", [FIND, "Locate the mug.", "Describe it."])
@pytest.mark.parametrize(
    "answer",
    [
        "f is positive on (2, 9)",
        "the vertex is (3, 4)",
        "the reign (1837, 1901)",
        "Victoria (1837, 1901) is shown.",
        "x.view(8, 16, 32, 64)",
        "plt.figure(figsize=(12, 8))",
        "pixels[10, 20]",
        "fill: (30, 144, 255)",
        "color: (30, 144, 255, 128)",
        "as shown in [4, 11, 19, 26]",
        '{"segment": [14.2, 31.0]}',
        "click(start_box='(x1,y1)')",
        "<box>(x1,y1),(x2,y2)</box>",
        '{"bbox_3d": [1, 2, 3, 4], "size": [800, 600]}',
        '{"coordinate": [-1.0, -1.0]}',
        '{"x": 3, "y": 4}',
        "[1, 2, 3, 4, 5]",
    ],
)
def test_a_look_alike_is_left_alone(answer, question):
    assert read(answer, question) is None


def test_a_bare_list_needs_a_cue():
    assert read("[1, 2, 3, 4]", "Sort the numbers on the cards.") is None
    assert read("(3, 4)", "Find the coordinates of the parabola's vertex.") is None
    assert shapes(read("A mug.", "Describe the region [40, 60, 210, 330].")) == [BOX]
    assert read("There is none.", 'Locate it, in the format {"bbox_2d": [40, 60, 210, 330]}.') is None


def test_tool_calls_are_read_and_system_turns_are_not():
    call = ToolCall("mobile_use", '{"action": "swipe", "coordinate": [125, 195], "coordinate2": [125, 700]}')
    turns = [Turn("system", "click(x=1, y=2)"), Turn("user", "<image>Scroll."), Turn("assistant", "", calls=(call,))]
    sample = replace(sample_of("", ""), turns=turns, media=[sized_image()])
    found = typed_marks(sample)
    assert shapes(found) == [POINT, END] and [mark.ends_drag for mark in found.marks] == [False, True]
    assert typed_marks(replace(sample, media=[])) is None


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ('[{"bbox_2d": [208, 185, 312], "label": "button"}]', "has 3 numbers"),
        ('[{"bbox_2d": [1, 2, 3, 4], "label": "button"', "does not parse"),
        ('[{"bbox_2d": [1, 2, 3, 4]} {"bbox_2d": [1, 2, 3, 4]}]', "does not parse"),
        ('{"bbox_2d": [040, 060, 210, 330]}', "does not parse"),
        ('[{"bbox_2d": [208', "has 1 number"),
        ("<box>1 2 3</box>", "has 3 numbers"),
    ],
)
def test_broken_coordinates(answer, fault):
    assert fault in read(answer).faults[0][1]


def test_each_mark_has_its_picture():
    def images(*texts):
        found = typed_marks(sample_of(*texts, media=[sized_image(640, 480), sized_image(800, 600)]))
        return [(mark.image, mark.is_guess) for mark in found.marks]

    click = "click(x=1, y=2)"
    assert images("<image>Go.", click, "<image>", click) == [(0, False), (1, False)]
    assert images("<image><image>Go in the first image.", click) == [(0, False)]
    assert images("<image><image>Go.", f"Picture 2: {click} Picture 1: {click}") == [(1, False), (0, False)]
    assert images(f"<image>{click}<image>", "Yes.") == [(0, False)]
    assert images("<image><image>Go.", click) == [(1, True)]


def test_any_mixture_of_notations_reads_to_whole_marks():
    pick = random.Random(0)
    for _ in range(1500):
        pieces = [pick.choice(NOTATIONS)[0] for _ in range(3)]
        text = "".join(piece[pick.randrange(len(piece)) :][: pick.randrange(1, 80)] for piece in pieces)
        for shape, *numbers in shapes(read(text, "Locate it.")):
            assert len(numbers) == {"box": 4, "point": 2}.get(shape, max(6, len(numbers) // 2 * 2)), text

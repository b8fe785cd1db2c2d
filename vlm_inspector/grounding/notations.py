"""The ways in which one text spells boxes, points, polygons and drags."""

import json
import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector.sample import Mark, Shape

# Every notation has one of these, and most text has none. The audit asks this of every turn.
may_have_marks = re.compile(
    r"""[\[(<"](?:[-.\s]{0,40}\d[\d.]{0,30}\s?,|[\s\d.-]{1,40}$|x"?\s?[=:]|\|?(?:box|point|quad|loc\d))"""
).search

CONTEXT = 80  # characters on either side of a mark that may hold its key or label
NUMBER = r"-?(?:\d{1,12}+(?:\.\d++)?|\.\d++)(?:[eE]-\d\d?)?"
_LIST = rf"[\[(]\s*+{NUMBER}(?:\s*+,\s*+{NUMBER})*+\s*+[\])]?"
_POINTERS = r"(?:[a-z_]{0,12}(?:click|tap)|move_?to|drag_?to|long_?press|hover)"
_NOTATIONS = re.compile(
    r"<\|?(?P<tag>box|quad|point)(?:_start\|)?>(?P<body>[^<]*+)<(?:/(?P=tag)|\|(?P=tag)_end\|)>"
    r"|<points?(?P<attributes>\s[^<>]*+)>"
    r"|(?P<locations>(?:<loc\d{4}>){4})(?:<seg\d+>)*+(?P<named>[^;<\n]*+)"
    rf"|\b(?P<action>(?i:{_POINTERS}))\(\s*(?P<at>(?:x\s?=\s?)?{NUMBER}\s?,\s*(?:y\s?=\s?)?{NUMBER})"
    rf'|(?P<fields>"x"\s?:\s?{NUMBER}\s?,\s*"y"\s?:\s?{NUMBER})'
    rf"|(?P<lists>(?:[\[(]\s*+)?{_LIST}(?:\s*+,\s*+{_LIST})*+)"
)
_numbers_in = re.compile(NUMBER).findall
_groups_in = re.compile(r"[^\[\]()]+").finditer
_attribute_points = re.compile(rf"""\bx\d*=["']{NUMBER}["']\s+y\d*=["']{NUMBER}""").finditer
_alt = re.compile(r'\balt="([^"]*)"').search
_key_before = re.compile(r"""(\\?["']|\b)(\w+)\\?["']?\s*([:=])\s*\\?["']?$""").search
_reference_before = re.compile(r"(?:<ref>|<\|object_ref_start\|>)([^<]*)<[^<]*>\s*$").search
_label_in = re.compile(r"""["'](?:label|name|action|text_content)["']\s*:\s*["']([^"\n]*?)["']\s*(?:,|$)""").findall
_pointer_in = re.compile(_POINTERS, re.IGNORECASE).search
_json_start = re.compile(r'\[\s*\{|\{\s*"').search

_KEYS: dict[Shape, re.Pattern[str]] = {
    "box": re.compile(r"(?:b|bounding_?)?box(?:es)?(?:_2d)?"),
    "point": re.compile(r"(?:start_|end_|click_)?(?:point(?:_2d)?|coordinates?2?)|(?:start|end)_box"),
    "polygon": re.compile(r"points|polygon|quad"),
}
_DRAG_ENDS = ("coordinate2", "end_coordinate", "end_point", "end_box", "dragto", "drag_to")
_LONGEST_LABEL = 60

# Whether a list with no tag and no known key is a position: of its match, its numbers, and any quoted key before it.
IsPosition = Callable[[re.Match[str], list[float], str], bool]


class MarksRead(Struct):
    marks: list[Mark] = []
    faults: list[str] = []  # clauses


def read_text(text: str, is_position: IsPosition) -> MarksRead:
    """`start` counts the characters of this text. No turn or image is set."""
    reading = MarksRead()
    in_json = []
    for match in _NOTATIONS.finditer(text):
        before = text[max(0, match.start() - CONTEXT) : match.start()]
        found = _key_before(before)
        quote, key, sign = found.groups() if found else ("", "", "")
        known = next((shape for shape, keys in _KEYS.items() if keys.fullmatch(key.lower())), None)
        if match["tag"]:
            shape: Shape = "box" if match["tag"] == "box" else "point" if match["tag"] == "point" else "polygon"
            marks = _of_lists(match, "body", shape, reading.faults, may_be_point=True)
        elif not match["lists"]:
            marks = list(_of_syntax(match))
        elif known and (quote or sign == "="):
            marks = _of_lists(match, "lists", known, reading.faults)
            in_json += [match.start()] * (quote == '"')
        elif sign == "=" or re.search(r"[a-zA-Z_\d\])]$", before):  # an argument, a call or an index
            continue
        else:
            marks = _of_lists(match, "lists", "box", [], may_be_point=True)
            marks = [mark for mark in marks if is_position(match, list(mark.numbers), key if quote else "")]
        label = _label(match, before) if marks else ""
        for mark in marks:
            ends_drag = (match["action"] or key).lower() in _DRAG_ENDS and bool(reading.marks)
            if set(mark.numbers) != {-1}:  # the sentinel for no position
                reading.marks.append(replace(mark, label=label.strip()[:_LONGEST_LABEL], ends_drag=ends_drag))
    reading.faults += _broken_json(text, in_json)
    return reading


def _mark(shape: Shape, written: str, start: int) -> Mark:
    return Mark(
        tuple(map(float, _numbers_in(written))),
        shape=shape,
        start=start + len(written) - len(written.lstrip()),
        written=written.strip(),
    )


def _of_lists(
    match: re.Match[str], group: str, shape: Shape, faults: list[str], may_be_point: bool = False
) -> list[Mark]:
    """Lists of numbers, of which `shape` is expected."""
    written, start = match[group], match.start(group)
    if re.search(r"[a-df-zA-Z]", written):  # a template, such as (x1,y1)
        return []
    groups = (_mark(shape, each[0], start + each.start()) for each in _groups_in(written))
    lists = [each for each in groups if each.numbers]
    sizes = {len(each.numbers) for each in lists}
    if shape == "polygon" and (sizes == {2} and len(lists) > 2):
        return [_mark(shape, written, start)]
    if shape == "box" and sizes == {2} and len(lists) % 2 == 0 and (group == "body" or len(lists) == 2):
        ends = [each.start + len(each.written) + 1 for each in lists]
        pairs = zip(lists[::2], ends[1::2], strict=True)
        return [_mark(shape, match.string[first.start : end].rstrip(")]"), first.start) for first, end in pairs]
    marks = []
    for mark in lists:
        count = len(mark.numbers)
        if count == 2 and (shape != "box" or may_be_point):
            marks.append(replace(mark, shape="point"))
        elif count == 4:
            marks.append(replace(mark, shape="box"))
        elif shape == "polygon" and count > 4 and count % 2 == 0:
            marks.append(mark)
        else:
            faults.append(f"the {shape} ({mark.written[:CONTEXT]}) has {count} number{'s' * (count != 1)}")
    return marks


def _of_syntax(match: re.Match[str]) -> Iterator[Mark]:
    """The notations that are no lists."""
    if match["attributes"]:
        for each in _attribute_points(match["attributes"]):
            written = re.sub(r"\b([xy])\d+=", r"\1=", each[0])
            yield replace(_mark("point", written, match.start("attributes") + each.start()), written=each[0])
    elif match["locations"]:
        mark = _mark("box", match["locations"], match.start())
        top, left, bottom, right = mark.numbers
        yield replace(mark, numbers=(left, top, right, bottom))
    elif match["at"]:
        yield _mark("point", match["at"], match.start("at"))
    elif _pointer_in(match.string, max(0, match.start() - CONTEXT), match.end() + CONTEXT):
        yield _mark("point", match["fields"], match.start())


def _label(match: re.Match[str], before: str) -> str:
    if own := match["named"] or match["action"]:
        return own
    if found := _alt(match["attributes"]) if match["attributes"] else _reference_before(before):
        return found[1]
    after = match.string[match.end() : match.end() + 2 * CONTEXT]
    if "{" in before and "}" in after:  # the same JSON object
        labels = _label_in(before.rpartition("{")[2]) + _label_in(after.partition("}")[0])
        return str(labels[0]) if labels else ""
    return ""


def _broken_json(text: str, places: list[int]) -> list[str]:
    """What is wrong with the JSON around the first of these places that has broken JSON."""
    decoder, end = json.JSONDecoder(), 0
    for place in places:
        while end <= place and (opening := _json_start(text, end, place)):
            try:
                end = decoder.raw_decode(text, opening.start())[1]
            except (ValueError, RecursionError) as error:
                return [f"the JSON around the coordinates does not parse ({getattr(error, 'msg', 'too large')})"]
        end = max(end, place)
    return []

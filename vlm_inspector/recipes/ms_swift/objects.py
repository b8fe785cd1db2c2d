"""A row's `objects`, which ms-swift writes over the markers <ref-object> and <bbox>."""

import re
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from vlm_inspector.encoding import Fate, Rejection
from vlm_inspector.findings import NOT_CHECKED
from vlm_inspector.grounding.frames import Size
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions
from vlm_inspector.sample import ASSISTANT, SYSTEM, USER, Mark, Remark, Sample

REFERENCE, BOX = "<ref-object>", "<bbox>"
MALFORMED = "box-malformed"

_markers_in = re.compile(f"{REFERENCE}|{BOX}").finditer


class Objects(Struct):
    bbox: list[list[Annotated[float, Meta(ge=-1e12, le=1e12)]]]
    ref: list[str] | None = None
    bbox_type: str | None = None
    image_id: list[Annotated[int, Meta(ge=0)]] | None = None


class Filled(Struct):
    sample: Sample
    marks: tuple[Mark, ...]
    remarks: list[Remark]


def filled(sample: Sample, options: MsSwiftOptions, resized: Sequence[Size]) -> Filled:
    """`resized` has the size that each image ends with."""
    objects = _modelled(sample, options)
    boxes, references = _scaled(sample, objects, options, resized), objects.ref or []
    is_legacy = options.bbox_format == "legacy"
    turns, marks, label = [], [], ""
    seen = {REFERENCE: 0, BOX: 0}
    for number, turn in enumerate(sample.turns):
        pieces, done = [], 0
        for marker in _markers_in(turn.text):
            text, at = marker[0], seen[marker[0]]
            seen[text] += 1
            if text == REFERENCE and at < len(references):
                label = references[at]
                text = f"<|object_ref_start|>{label}<|object_ref_end|>" if is_legacy else label
            elif text == BOX and at < len(boxes):
                text = _spelled([int(each) for each in boxes[at].numbers], is_legacy)
                marks.append(replace(boxes[at], label=label, turn=number, start=marker.start(), written=text))
            pieces += [turn.text[done : marker.start()], text]
            done = marker.end()
        turns.append(replace(turn, text="".join(pieces) + turn.text[done:]))
    remarks = [
        Remark(
            MALFORMED,
            f"The text has {seen[marker]} {marker} marker(s), and objects has {count} under {key}. The trainer "
            + ("leaves the spare markers as text." if seen[marker] > count else "drops the spare entries."),
        )
        for marker, key, count in ((REFERENCE, "ref", len(references)), (BOX, "bbox", len(boxes)))
        if seen[marker] != count
    ]
    return Filled(replace(sample, turns=turns), tuple(marks), remarks)


def _modelled(sample: Sample, options: MsSwiftOptions) -> Objects:
    """The trainer fills markers after its template has run. Here that comes first, so it must make no difference."""

    def unchecked(what: str) -> Rejection:
        return Rejection(Fate.UNREAD, f"this recipe does not model `objects` {what}", NOT_CHECKED)

    try:
        objects = msgspec.json.decode(sample.objects, type=Objects)
    except msgspec.DecodeError as error:
        raise unchecked(f"of this form ({error})") from None
    if not sample.indices_of("image"):
        raise unchecked("in a row with no image")
    if sample.tools or any(turn.calls or turn.role not in (SYSTEM, USER, ASSISTANT) for turn in sample.turns):
        raise unchecked("together with tools")
    thoughts = [turn.text.rpartition("think>")[0] for turn in sample.turns]
    if any(marker in text for text in [*thoughts, options.system or ""] for marker in (REFERENCE, BOX)):
        raise unchecked("whose markers stand in a think block or in the option system")
    if any(not each or each != each.strip() or re.search("[<>{}]", each) for each in objects.ref or []):
        raise unchecked("with a ref that is empty, or has outer spaces, braces or angle brackets")
    return objects


def _scaled(sample: Sample, objects: Objects, options: MsSwiftOptions, resized: Sequence[Size]) -> list[Mark]:
    images = [sample.media[index] for index in sample.indices_of("image")]
    image_ids = [*(objects.image_id or []), *[0] * len(objects.bbox)]
    are_shares, in_pixels = objects.bbox_type == "norm1", options.objects_frame == "resized"
    if odd := [len(box) for box in objects.bbox if len(box) not in (2, 4)]:
        raise Rejection(Fate.SKIPPED, f"a bbox of its objects has {odd[0]} numbers, not two or four", MALFORMED)
    marks = []
    for box, image in zip(objects.bbox, image_ids, strict=False):
        if image >= len(images) and (in_pixels or not are_shares):
            raise Rejection(Fate.SWAPPED, f"its objects name image {image}, counted from 0, which it lacks", MALFORMED)
        given = (1, 1) if are_shares else (images[image].width, images[image].height)
        wanted = resized[image] if in_pixels else (1000, 1000)
        corners = zip(sorted(box[::2]), sorted(box[1::2]), strict=True)  # the loader mends an inverted box
        numbers = tuple(round(corner[axis] / given[axis] * wanted[axis]) for corner in corners for axis in (0, 1))
        marks.append(Mark(numbers, image, "box" if len(box) == 4 else "point"))
    return marks


def _spelled(numbers: list[int], is_legacy: bool) -> str:
    points = ",".join(f"({x},{y})" for x, y in zip(numbers[::2], numbers[1::2], strict=True))
    return f"<|box_start|>{points}<|box_end|>" if is_legacy else str(numbers)

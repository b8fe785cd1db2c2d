from typing import Literal

import msgspec
import pytest
from msgspec import Struct

from tests.support import sample_of, sized_image, sized_video
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.render.batch import BatchPayload, batch_payload
from vlm_inspector.render.modules import STATIC
from vlm_inspector.render.payload import RowPayload, row_payload
from vlm_inspector.render.typedefs import declarations, viewer_declarations


class Wish(Struct, rename="camel"):
    row_numbers: list[int | None]
    side: Literal["left", "right"] = "left"


def test_the_viewers_declarations_are_up_to_date():
    command = "python -m vlm_inspector.render.typedefs > vlm_inspector/render/static/payloads.d.ts"
    assert (STATIC / "payloads.d.ts").read_text(encoding="utf-8") == viewer_declarations(), f"Run: {command}"


def test_only_a_request_may_leave_out_a_default():
    assert '  rowNumbers: (number | null)[];\n  side: "left" | "right";' in declarations([Wish])
    assert "  side?: " in declarations([], requests=[Wish])


def test_two_classes_of_one_name_are_refused():
    with pytest.raises(TypeError, match="Two classes are named Wish"):
        declarations([Wish, msgspec.defstruct("Wish", [])])


def test_payloads_have_the_declared_shape():
    sample = sample_of("<image><video>What?", "A cat.", media=[sized_image(99, 80), sized_video(64, 64, 30, 10)])
    inspection = Inspection([sample], load_recipe("qwen2-vl"))
    for payload, kind in ((row_payload(inspection), RowPayload), (batch_payload(inspection), BatchPayload)):
        sent = msgspec.json.encode(payload)
        checked = msgspec.json.encode(msgspec.json.decode(sent, type=kind))
        assert msgspec.json.decode(checked) == msgspec.json.decode(sent)

"""ms-swift's `objects`. tests/trainers/objects.py holds the same code to the trainer itself."""

import pytest

import vlm_inspector as vi
from tests.support import write_image


@pytest.fixture
def row_of(tmp_path):
    image = str(write_image(tmp_path / "a.png", 640, 480))

    def made(answer="<bbox>", **objects):
        messages = [{"role": "user", "content": "<image>Find <ref-object>."}, {"role": "assistant", "content": answer}]
        objects = {"ref": ["the jar"], "bbox": [[320, 120, 640, 480]]} | objects
        return {"messages": messages, "images": [image], "objects": objects}

    return made


@pytest.mark.parametrize(
    ("options", "objects", "written"),
    [
        ({}, {}, "<|box_start|>(500,250),(1000,1000)<|box_end|>"),
        ({}, {"bbox": [[1, 1, 0.5, 0.25]], "bbox_type": "norm1"}, "<|box_start|>(500,250),(1000,1000)<|box_end|>"),
        ({"model": "qwen2.5-vl"}, {}, "<|box_start|>(322,119),(644,476)<|box_end|>"),
        ({"norm_bbox": "none", "bbox_format": "new", "max_pixels": 76800}, {}, "[160, 64, 320, 256]"),
    ],
)
def test_markers_are_filled(row_of, options, objects, written):
    inspection = vi.inspect([row_of(**objects)], "ms-swift", {"model": "qwen3-vl"} | options)
    (row,), vocabulary = inspection.rows, inspection.recipe.vocabulary
    text = vocabulary.decode(row.encoding.full_ids())
    assert f"assistant\n{written}<|im_end|>" in text and "the jar" in text
    assert row.to_dict()["boxes"] == [{"media": 0, "turn": 1, "pixels": [320, 120, 640, 480]}]
    assert row.grounding.placed[0].mark.label == "the jar" and row.grounding.tokens(vocabulary)[0]
    assert not [finding for finding in row.findings if finding.code.startswith("box")]


@pytest.mark.parametrize(
    ("answer", "objects", "outcome", "code"),
    [
        ("<bbox>", {"bbox": [[700, 100, 990, 950]]}, "encoded", "box-out-of-frame"),
        ("<bbox><bbox>", {}, "encoded", "box-malformed"),
        ("<bbox>", {"bbox": [[1, 2, 3]]}, "rejected", "box-malformed"),
        ("<bbox>", {"image_id": [1]}, "rejected", "box-malformed"),
        ("<bbox>", {"bbox": "1, 2"}, "unchecked", "not-checked"),
        ("<think><bbox></think>Yes.", {}, "unchecked", "not-checked"),
    ],
)
def test_faults(row_of, answer, objects, outcome, code):
    (row,) = vi.inspect([row_of(answer, **objects)], "ms-swift").to_dict()["rows"]
    assert row["outcome"] == outcome and code in [finding["code"] for finding in row["findings"]]


def test_rows_that_differ_only_in_their_objects_are_no_duplicates(row_of):
    assert vi.audit([row_of(), row_of(bbox=[[0, 0, 99, 99]])], "ms-swift", workers=1).findings == {}

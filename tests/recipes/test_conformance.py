"""Every case in tests/data/conformance holds what the trainer's own code made of some rows."""

import json
import os

import pytest

import vlm_inspector
from tests.support import DATA, write_image, write_video

CASES = [
    json.loads(line)
    for file in sorted((DATA / "conformance").glob("*.jsonl"))
    for line in file.read_bytes().splitlines()
]


def unpack(runs):
    values = []
    for run in runs:
        values += [run[0]] * run[1] if isinstance(run, list) else [run]
    return values


def innermost_rows(tensor):
    if not isinstance(tensor, list):
        return [[tensor]]
    if tensor and not isinstance(tensor[0], list):
        return [tensor]
    return [row for item in tensor for row in innermost_rows(item)]


@pytest.fixture(scope="module")
def media_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")

    def make(name, size):
        path = folder / ("-".join(f"{key}{size[key]}" for key in sorted(size)) + os.path.splitext(name)[1])
        if not path.exists():
            (write_video if "frames" in size else write_image)(path, **size)
        return path

    return make


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['recipe']}/{case['id']}")
def test_recipe_equals_trainer(case, media_file, tmp_path):
    for name, size in case.get("media", {}).items():
        (tmp_path / name).hardlink_to(media_file(name, size))

    result = vlm_inspector.inspect(
        case["rows"], case["recipe"], options=case.get("options"), media_root=tmp_path, collate="batch" in case
    ).to_dict()

    for row, expected in zip(result["rows"], case["expect"], strict=True):
        assert row["outcome"] == expected["outcome"]
        if row["outcome"] == "encoded":
            assert row["input_ids"] == unpack(expected["input_ids"])
            assert row["labels"] == unpack(expected["labels"])
            assert row["views"] == expected.get("views", [])
            assert row["frames"] == expected.get("frames", [])
    for name, rows in case.get("batch", {}).items():
        assert innermost_rows(result["batch"][name]) == [unpack(row) for row in rows if row], name

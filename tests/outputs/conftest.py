import json
from pathlib import Path

import pytest

from tests.support import write_image


def row(number, image="a.png"):
    turns = [{"role": "user", "content": f"<image>What is {number}?"}, {"role": "assistant", "content": "A square."}]
    return {"id": f"r{number}", "messages": turns, "images": [image]}


def write(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in rows))


def ids(path):
    return [json.loads(line)["id"] for line in Path(path).read_text().splitlines()]


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """In data/, train.jsonl has five rows of which r1 lacks its picture, and test.jsonl has two."""
    monkeypatch.chdir(tmp_path)
    write("data/train.jsonl", [row(number, "gone.png" if number == 1 else "a.png") for number in range(5)])
    write("data/test.jsonl", [row(5), row(6)])
    write_image(tmp_path / "data/a.png")
    entry = {
        "formatting": "sharegpt",
        "columns": {"messages": "messages", "images": "images"},
        "tags": {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"},
    }
    info = {name: {"file_name": f"{name}.jsonl", **entry} for name in ("train", "test")}
    Path("data/dataset_info.json").write_text(json.dumps(info))
    Path("train.yaml").write_text(
        "model_name_or_path: Qwen/Qwen2.5-VL-3B-Instruct\ntemplate: qwen2_vl\ndataset: train\nmax_samples: 3\n"
    )

import json
import os
import shutil
from pathlib import Path

import pytest

import vlm_inspector
from tests.outputs.conftest import contents, ids, row, write
from vlm_inspector.auditing.run import Audit
from vlm_inspector.errors import InspectorError
from vlm_inspector.input_files import guard_of
from vlm_inspector.inputs import open_inputs
from vlm_inspector.recipes import load_recipe, trusted_name

AUDIT = "audit data/train.jsonl -r ms-swift"
INSPECT = "inspect data/train.jsonl -r ms-swift"


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize(
    "command",
    [
        f"{INSPECT} --save soft.json",
        f"{INSPECT} --save hard.json",
        f"{INSPECT} --save data/a.png",
        f"{INSPECT} --row 1 --save data/a.png",
        f"{AUDIT} --clean data/../data/train.jsonl",
        f"{AUDIT} --findings data/a.png",
        f"{AUDIT} --settings audit.toml --findings audit.toml",
        "audit --config train.yaml --save data/dataset_info.json",
        "audit train.yaml --findings train.yaml",
        "inspect --config train.yaml --save data/dataset_info.json",
        "audit data -r ms-swift --clean data/test.jsonl",
        "audit data -r ms-swift --clean data",
        "compare data/train.jsonl -r ms-swift --plot data/a.png",
        "inspect-batch batch.json --tokenizer qwen2-vl --save batch.json",
    ],
)
def test_no_input_is_replaced(run_cli, command, force):
    Path("soft.json").symlink_to("data/train.jsonl")
    os.link("data/train.jsonl", "hard.json")
    Path("audit.toml").write_text("batch_size = 2\n")
    Path("batch.json").write_text('{"input_ids": [[5, 6, 7]], "labels": [[-100, 6, 7]]}')
    before = contents()
    done = run_cli(*command.split(), *force)
    assert (done.status, contents()) == (2, before)
    assert "never overwritten" in done.err or (not force and "did not write" in done.err)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{AUDIT} --save out.html", "out.html"),
        (f"{AUDIT} --findings out.jsonl", "out.jsonl"),
        (f"{AUDIT} --clean out.jsonl", "out.jsonl"),
        (f"{AUDIT} --clean out.jsonl", "out.removed.jsonl"),
        (f"{AUDIT} --clean out.jsonl", "out.reasons.jsonl"),
        ("audit data -r ms-swift --clean out", "out/test.jsonl"),
        (f"{INSPECT} --save out.json", "out.json"),
    ],
)
def test_a_rerun_replaces_only_what_is_still_its_own(run_cli, command, name):
    assert [run_cli(*command.split()).status for _ in range(2)] == [1, 1]
    with open(name, "a") as file:
        file.write("mine\n")
    before = contents()
    refused = run_cli(*command.split())
    assert (refused.status, contents()) == (2, before)
    assert f"{name} exists" in refused.err
    assert run_cli(*command.split(), "--force").status == 1
    assert not Path(name).read_text().endswith("mine\n")


def test_the_library_has_the_same_guard():
    for result in (vlm_inspector.audit("data", "ms-swift"), vlm_inspector.inspect("data", "ms-swift")):
        Path("mine.json").write_text("{}")
        with pytest.raises(InspectorError, match="did not write"):
            result.save("mine.json")
        result.save("mine.json", force=True)
        assert json.loads(Path("mine.json").read_text())["schema"] == 1


def test_a_recipe_file_and_a_checkpoint_are_inputs(monkeypatch):
    monkeypatch.setattr("vlm_inspector.recipes.own._from_files", {})
    shutil.copy(Path(__file__).parents[2] / "docs/examples/my_recipe.py", "mine.py")
    shutil.copytree(Path(__file__).parents[1] / "data/nvila/tiny-nvila-lite-hf", "model")
    recipes = [load_recipe(trusted_name("mine.py")), load_recipe("nvila-lite", {"tokenizer": "model"})]
    for name in ("mine.py", "model/config.json"):
        with pytest.raises(InspectorError, match="never overwritten"):
            guard_of(None, recipes, force=True).check(Path(name))


def test_a_refusal_comes_before_the_work(run_cli, monkeypatch):
    monkeypatch.setattr(Audit, "run", lambda *_: pytest.fail("The audit ran."))
    write("mine.json", [row(9)])
    for flags in ("--save mine.json", "--clean x.parquet", "--clean x.zip", "--clean no/x.jsonl", "--findings x.csv"):
        assert run_cli(*AUDIT.split(), *flags.split()).status == 2


def test_a_file_that_appears_during_the_audit_is_spared():
    dataset, recipe, _ = open_inputs("data/train.jsonl", "ms-swift")
    with pytest.raises(InspectorError, match="did not write"):
        Audit(dataset, recipe, clean="clean.jsonl").run(lambda _: write("clean.jsonl", [row(9)]))
    assert ids("clean.jsonl") == ["r9"]
    assert sorted(os.listdir()) == ["clean.jsonl", "data", "train.yaml"]


def test_a_shard_that_cannot_be_read_is_an_input_too():
    Path("data/more.jsonl").write_text(json.dumps(row(9)), encoding="utf-16")
    with pytest.raises(InspectorError, match="never overwritten"):
        vlm_inspector.audit("data", "ms-swift", findings="data/more.jsonl", force=True)

import subprocess
import sys
from pathlib import Path

import pytest

import vlm_inspector
from tests.support import llava_row, write_image
from vlm_inspector import InspectorError
from vlm_inspector.recipes import load_recipe, own

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "my_recipe.py"


@pytest.fixture(autouse=True)
def forget_added_files(monkeypatch):
    monkeypatch.setattr(own, "_from_files", {})


def test_the_example_encodes_collates_and_is_checked(tmp_path):
    write_image(tmp_path / "a.jpg")
    rows = [llava_row("<image>\nWhat is it?", "A cat.", image="a.jpg"), llava_row("Hi", "Hello")]

    whole = vlm_inspector.inspect(rows, EXAMPLE, media_root=tmp_path, collate=True).to_dict()
    cut = vlm_inspector.inspect(rows, EXAMPLE, media_root=tmp_path, options={"max_length": 100}).to_dict()

    first = whole["rows"][0]
    assert first["input_ids"].count(151646) == 729
    assert [label for label in first["labels"] if label != -100] == [32, 8251, 13, 151645, 198]
    assert first["findings"] == []
    assert len(whole["batch"]["input_ids"][1]) == len(first["input_ids"])
    assert "truncated-media" in [finding["code"] for finding in cut["rows"][0]["findings"]]


def test_a_name_never_runs_a_file():
    with pytest.raises(InspectorError, match="Unknown recipe"):
        load_recipe(str(EXAMPLE))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("class MyRecipe(Recipe)", "class MyRecipe"), "must define one subclass of Recipe"),
        (("def collate", "def batch"), "lacks collate"),
        (('"my-recipe"', '"nvila"'), "as a built-in one is"),
        (("from typing import Annotated", "import no_such_module"), "line 3: ModuleNotFoundError"),
    ],
)
def test_mistakes_in_the_file_are_named(tmp_path, change, message):
    file = tmp_path / "recipe.py"
    file.write_text(EXAMPLE.read_text("utf-8").replace(*change), "utf-8")
    with pytest.raises(InspectorError, match=message):
        vlm_inspector.inspect([], file)


def test_an_entry_point_adds_a_recipe(tmp_path):
    (tmp_path / "our_recipes.py").write_bytes(EXAMPLE.read_bytes())
    metadata = tmp_path / "our_recipes-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: our-recipes\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{own.ENTRY_POINT_GROUP}]\nmy-recipe = our_recipes:MyRecipe\n")
    command = [sys.executable, "-m", "vlm_inspector", "recipes"]
    assert "our train.py 1.0" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

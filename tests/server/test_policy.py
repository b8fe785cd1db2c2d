import json
from pathlib import Path

import pytest
from gradio.processing_utils import save_file_to_cache

from tests.support import llava_row, write_image
from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import EXAMPLES
from vlm_inspector.recipes import recipe_class, recipe_names
from vlm_inspector.recipes.options import describe
from vlm_inspector.sample import Media, Sample
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import EditorFile, EditorSample

SHARED = Policy(local=False)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A file of the server's, and an upload."""
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    private = write_image(tmp_path / "private.png")
    return str(private), save_file_to_cache(write_image(tmp_path / "mine.png", 99, 99), str(tmp_path / "uploads"))


def opens(path, policy):
    return not EditorSample(files=[EditorFile("image", "a.png", path)]).sample(policy).media[0].problem


def test_only_loopback_is_local(monkeypatch):
    assert [Policy.for_host(host).local for host in ("127.0.0.1", "0.0.0.0")] == [True, False]
    monkeypatch.setenv("SPACE_ID", "some/space")
    assert not Policy.for_host("127.0.0.1").local


def test_a_stranger_opens_uploads_and_examples_only(files):
    private, upload = files
    assert opens(private, Policy(local=True))
    assert opens(upload, SHARED)
    for example in EXAMPLES.values():
        assert not any(media.problem for media in EditorSample.of(example.sample()).sample(SHARED).media)
    assert not opens(private, SHARED)
    assert not opens(upload.replace("mine.png", "../../private.png"), SHARED)


def test_a_picture_in_memory_becomes_an_upload(files):
    in_memory = Media("image", "row 7", Path(files[0]).read_bytes())
    assert EditorSample.of(Sample([], [in_memory])).sample(SHARED).media[0].width == 640


def test_a_path_does_not_pass_as_an_upload_for_a_pasted_row(files):
    row = json.dumps(llava_row("<image>", "A.", image="a.png"))
    with pytest.raises(InspectorError, match="This app is shared"):
        EditorSample(files=[EditorFile("image", "a.png", files[0])], mode="row", text=row).sample(SHARED)


@pytest.mark.parametrize("recipe", recipe_names())
def test_a_stranger_loads_no_checkpoint(recipe, tmp_path):
    for info in describe(recipe_class(recipe).options_type).values():
        if "Hub id" in info.meaning:
            with pytest.raises(InspectorError, match="This app is shared"):
                SHARED.recipe(recipe, {info.name: str(tmp_path)})

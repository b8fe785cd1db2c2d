"""The editor's sample on the server: its views, its files and its links."""

import base64
import io
import json
import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace
from PIL import Image

from tests.support import llava_row, write_image, write_video
from vlm_inspector.formats import read_samples
from vlm_inspector.pipeline import inspect_sample
from vlm_inspector.recipes import load_recipe
from vlm_inspector.sample import Sample
from vlm_inspector.ui import links, uploads
from vlm_inspector.ui.editing import Dropped, as_rows, as_turns, take_files
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import EditorFile, EditorSample, RowFacts

LOCAL = Policy(local=True)


@pytest.fixture
def dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / f"{uploads.PREFIX}test"))

    def upload(width, name="0.png"):
        with write_image(tmp_path / name, width, 100).open("rb") as file:
            return EditorFile("image", name, uploads.store(name, file))

    return upload


def sent(draft):
    return msgspec.json.decode(msgspec.json.encode(draft), type=EditorSample)


def rows_naming(*paths):
    text = "\n".join(json.dumps(llava_row("<image>What?", "That.", image=path)) for path in paths)
    return EditorSample(mode="row", text=text)


def with_files(draft, *files):
    return take_files(Dropped(draft, [*files]))["draft"]


def widths(draft):
    return [sample.media[0].width for sample in as_rows(draft).pasted(LOCAL)]


def test_every_field_of_a_sample_is_carried():
    apart = {"turns", "media", "rejected_media", "origin", "raw"}
    assert set(Sample.__struct_fields__) - set(RowFacts.__struct_fields__) == apart


def test_namesakes_take_one_path_each_and_keep_it(dropped):
    draft = with_files(rows_naming("a/0.png", "b/0.png", "./a/0.png"), dropped(100), dropped(200))
    assert widths(draft) == widths(as_turns(draft)) == [100, 200, 100]
    assert [remark.code for remark in draft.sample(LOCAL).remarks] == ["media-ambiguous"]
    fewer = replace(draft, files=draft.files[1:])
    assert widths(fewer) == [0, 200, 0]
    assert widths(with_files(as_turns(fewer), dropped(300))) == [300, 200, 300]


def test_a_file_for_another_row_gets_no_marker_in_this_one(dropped):
    taken = take_files(Dropped(as_turns(rows_naming("1.png", "2.png")), [dropped(200, "2.png")]))
    assert (taken["unmarked"], widths(taken["draft"])) == ([], [0, 200])


@pytest.mark.parametrize("view", [as_rows, as_turns])
@pytest.mark.parametrize("policy", [LOCAL, Policy(local=False)])
def test_an_expired_upload_is_named_and_mended(dropped, view, policy):
    draft = view(with_files(rows_naming("a/0.png"), dropped(100)))
    shutil.rmtree(Path(draft.files[0].source).parent)
    assert "The upload 0.png has expired" in draft.sample(policy).media[0].problem.message
    mended = with_files(draft, dropped(200))
    assert (len(mended.files), mended.sample(policy).media[0].width) == (1, 200)


def test_a_row_of_a_dataset_keeps_its_keys_and_its_bytes_through_an_edit(dropped, tmp_path):
    picture = {"bytes": write_image(tmp_path / "a.png", 123, 45).read_bytes(), "path": None}
    row = {"id": 5, "dialogue": [{"role": "user", "content": "<image>Q"}], "images": [picture], "tools": "[1]"}
    (sample,) = read_samples([row], columns={"messages": "dialogue"})
    draft = sent(EditorSample.of(sample))
    draft.turns[0].text, draft.as_read = "<image>Why?", False
    for edited in (draft, as_rows(draft)):
        fresh = edited.sample(LOCAL)
        assert (fresh.turns[0].text, fresh.tools, fresh.media[0].width) == ("<image>Why?", "[1]", 123)
    assert list(json.loads(as_rows(draft).text)) == list(row)


def linked(draft):
    for_link, from_link = links.view(LOCAL).calls
    return from_link(sent(for_link(draft)))


@pytest.mark.parametrize("recipe", ["internvl", "qwen2-vl", "llamafactory", "ms-swift", "nvila", "minicpm-v"])
def test_a_link_gives_the_same_tokens_with_no_pixels(dropped, tmp_path, recipe):
    exif, inline = Image.Exif(), io.BytesIO()
    exif[0x112] = 6
    Image.effect_noise((300, 90), 50).save(inline, "PNG")
    url = "data:image/png;base64," + base64.b64encode(inline.getvalue()).decode()
    images = [str(write_image(tmp_path / "turned.jpg", 900, 300, exif=exif)), url, "gone.png"]
    videos = [str(write_video(tmp_path / "clip.mp4")), [images[0]] * 4]
    media = [("image", each) for each in images] + [("video", each) for each in videos]
    for kind, source in media:
        row = {"messages": [{"role": "user", "content": f"<{kind}>Q"}, {"role": "assistant", "content": "A"}]}
        pasted = EditorSample(mode="row", text=json.dumps(row | {f"{kind}s": [source]}))
        for draft in (pasted, as_turns(pasted), EditorSample.of(pasted.sample(LOCAL))):
            received = linked(draft)
            assert url[40:80] not in repr(received) and not any(file.source for file in received.files)
            own, theirs = (inspect_sample(each.sample(LOCAL), load_recipe(recipe)) for each in (draft, received))
            assert own.to_dict() | {"origin": 0} == theirs.to_dict() | {"origin": 0}


def test_a_rejected_side_keeps_its_own_pictures_in_every_view_and_link(dropped):
    turns = [{"role": "user", "content": "<image>Q"}, {"role": "assistant", "content": "A"}]
    row = {"messages": turns, "images": ["a.png"], "rejected_response": "B", "rejected_images": ["b.png"]}
    pasted = with_files(EditorSample(mode="row", text=json.dumps(row)), dropped(100, "a.png"), dropped(200, "b.png"))
    opened = EditorSample.of(pasted.sample(LOCAL))
    for draft in (pasted, as_turns(pasted), opened, replace(opened, as_read=False), as_rows(opened)):
        for sample in (draft.sample(LOCAL), linked(draft).sample(LOCAL)):
            assert (sample.media[0].width, sample.rejected_media[0].width) == (100, 200)


def test_a_link_opens_no_file_of_this_machine(tmp_path):
    private = str(write_image(tmp_path / "private.png"))
    named = replace(as_turns(rows_naming(private)), text="", files=[EditorFile("image", private, private, private)])
    for draft in (rows_naming(private), as_turns(rows_naming(private)), named):
        assert draft.sample(LOCAL).media[0].width == 640
        received = links.from_link(draft)
        for view in (received, as_rows(received)):
            assert view.sample(LOCAL).media[0].problem.code == "media-missing"


def test_an_edit_keeps_the_rows_own_names_for_tool_roles():
    def stored(result):
        turns = (("human", "Q"), ("function_call", "{}"), ("observation", result), ("gpt", "A"))
        return {"conversations": [{"from": role, "value": text} for role, text in turns], "tools": "[]"}

    (sample,) = read_samples([stored("42")])
    draft = sent(EditorSample.of(sample))
    draft.turns[2].text, draft.as_read = "43", False

    assert json.loads(as_rows(draft).text) == stored("43")

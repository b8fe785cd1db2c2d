"""Folders, globs, zips, indexes, rows in Python, and what `allowed` keeps out."""

import gc
import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support import DATA, llava_row, write_image
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import open_dataset, read_samples
from vlm_inspector.formats.indexes import Entry, Selection
from vlm_inspector.inputs import open_data
from vlm_inspector.media import decode_image
from vlm_inspector.sample import Task, ToolCall

FOLDER = DATA / "formats"


@pytest.mark.parametrize(
    ("source", "rows"),
    [("hf_saved", 2), ("internvl", 3), ("llamafactory", 2), ("energon_vqa", 2), ("vqa.?sv", 8), ("llava.json*", None)],
)
def test_folders_and_globs(source, rows):
    expected = json.loads((FOLDER / "expected.json").read_bytes())
    if rows is None or source == "hf_saved":
        rows = sum(len(each) for name, each in expected.items() if name.startswith(source.rstrip("*")))
    samples = list(read_samples(FOLDER / source))
    assert len(samples) == rows
    assert not any(sample.unreadable or any(media.problem for media in sample.media) for sample in samples)


def test_a_zip_lasts_as_long_as_its_samples(tmp_path):
    archive = shutil.make_archive(tmp_path / "set", "zip", FOLDER, "imagefolder")
    samples = list(read_samples(archive, allowed=[tmp_path]))
    gc.collect()
    location = samples[0].media[0].location
    assert decode_image(samples[0].media[0]).width
    assert samples[0].origin.file.startswith("set.zip/imagefolder/")
    del samples
    gc.collect()
    assert not os.path.exists(location)


def test_indexes_report_what_they_change():
    assert [remark.code for remark in open_dataset(FOLDER / "internvl/meta.json").remarks] == ["rows-repeated"]
    assert [remark.code for remark in open_dataset(FOLDER / "llamafactory").remarks] == ["entry-skipped"]


def test_a_wrong_length_and_a_partial_column_list(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"instruction": "Q", "output": "A", "images": ["a.jpg"]}))
    (tmp_path / "meta.json").write_text(json.dumps({"a": {"annotation": "a.jsonl", "length": 5}}))
    (tmp_path / "info.json").write_text(json.dumps({"a": {"file_name": "a.jsonl", "columns": {"system": "s"}}}))
    meta, info = open_dataset(tmp_path / "meta.json"), open_dataset(tmp_path / "info.json")
    assert len(meta) == 1 and "`length` 5, but 1 rows" in meta.remarks[0].message
    assert [remark.code for remark in info.remarks + info.sample(0).remarks] == ["defaults-dropped", "column-not-named"]


@pytest.mark.parametrize(
    ("row", "code"),
    [
        (llava_row("<image_01><image_00>", "A", image={"<image_00>": "a", "<image_01>": "b"}), "marker-names"),
        (llava_row("Q", "A", pics=["a.png"]), "media-column-misnamed"),
        ({"question": "Q", "answers": ["A", "B"]}, "answers-left-out"),
        ({"messages": [{"role": "user", "content": [{"type": "audio", "audio": "a.wav"}]}]}, "not-checked"),
        (llava_row("<video>", "A", video=["media/red.jpg", "media/blue.jpg"]), "frame-sizes-differ"),
    ],
)
def test_what_only_a_reader_sees(row, code):
    assert next(read_samples(row, FOLDER)).remarks[-1].code == code


def test_both_sides_of_a_pair_its_tools_and_its_boxes_are_read():
    call = {"function": {"name": "zoom", "arguments": {"by": 2}}}
    turns = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A", "tool_calls": [call]}]
    rows = [
        {"messages": turns, "rejected_response": "B", "tools": [call], "objects": {"bbox": [[1, 2]], "image_id": [1]}},
        llava_row("Q") | {"chosen": {"from": "gpt", "value": "A"}, "rejected": {"from": "gpt", "value": "B"}},
    ]

    first, second = read_samples(rows)

    for sample, row in zip((first, second), rows, strict=True):
        assert (sample.task, sample.raw) == (Task.PAIRS, row)
        assert [[turn.text for turn in side] for side in (sample.turns, sample.rejected)] == [["Q", "A"], ["Q", "B"]]
    assert first.turns[1].calls == (ToolCall("zoom", '{"by": 2}'),)
    assert "zoom" in first.tools and json.loads(first.objects) == {"bbox": [[1, 2]], "image_id": [1]}


def test_columns_and_pillow_images():
    row = {"q": "Q", "a": "A", "pic": Image.new("RGBA", (5, 7))}
    (sample,) = read_samples(row, columns={"question": "q", "answer": "a", "image": "pic"})
    assert (sample.turns[0].text, sample.media[0].height, sample.media[0].has_alpha) == ("<image>\nQ", 7, True)


def test_a_hub_id_and_a_loaded_dataset(tmp_path, monkeypatch):
    import datasets

    loaded = datasets.load_from_disk(FOLDER / "hf_saved")
    monkeypatch.setattr(datasets, "load_dataset", lambda *_, **__: {"train": loaded})
    expected = [sample.turns for sample in read_samples(FOLDER / "hf_saved")]
    for source in ("owner/name", loaded):
        assert [sample.turns for sample in read_samples(source)] == expected
    with pytest.raises(InspectorError, match="not found"):
        open_dataset("owner/name", allowed=[tmp_path])


def test_nothing_outside_allowed_is_opened_or_revealed(tmp_path):
    inside, outside = tmp_path / "in", tmp_path / "out"
    (inside / "frames").mkdir(parents=True)
    (inside / "link").symlink_to(outside)
    (inside / "frames/1.jpg").symlink_to(outside / "a.jpg")
    names = [f"{outside}/a.jpg", f"file://{outside}/a.jpg", "../out/a.jpg", "out/a.png", "link/a.jpg", "frames/1.jpg"]
    rows = [llava_row("Q", "A", image=name) for name in names]
    rows += [llava_row("Q", "A", video=name) for name in ("frames", "link", "..", names)]
    (inside / "rows.json").write_text(json.dumps(rows))
    (inside / "meta.json").write_text(json.dumps({"a": {"annotation": f"{outside}/a.json"}}))

    def seen():
        messages = [sample.media[0].problem.message for sample in read_samples(inside / "rows.json", allowed=[inside])]
        for source in (outside, outside / "a.json", inside / "meta.json", inside / "link/*", inside / "*/a.json"):
            with pytest.raises(InspectorError) as refusal:
                open_dataset(source, allowed=[inside])
            messages.append(str(refusal.value))
        return messages

    before = seen()
    outside.mkdir()
    write_image(outside / "a.jpg")
    (outside / "a.json").write_text(json.dumps(rows))
    assert seen() == before


def test_entries_are_read_as_one_dataset():
    cards = Entry("cards", str(FOLDER / "internvl/cards.jsonl"), str(FOLDER / "media"))
    dataset = open_dataset(Selection([Entry("llava", str(FOLDER / "llava.jsonl"), limit=1), cards]))
    assert [(sample.origin.id, sample.media[0].width) for sample in dataset.samples()] == [("a1", 64), (0, 64), (1, 96)]


def test_a_large_row_group_in_any_order(tmp_path):
    table = pa.table({"question": [str(number) for number in range(1700)]})
    pq.write_table(table, tmp_path / "a.parquet")
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=333)
    for name in ("a.parquet", "a.arrow"):
        dataset = open_dataset(tmp_path / name)
        assert [sample.turns[0].text for sample in dataset.samples()] == table["question"].to_pylist()
        assert [dataset.sample(index).turns[0].text for index in (1699, 0, 1000, 999)] == ["1699", "0", "1000", "999"]


def test_a_missing_file_is_placed_in_one_folder(tmp_path):
    (tmp_path / "images/cats").mkdir(parents=True)
    (tmp_path / "rows.json").write_text(json.dumps(llava_row("Q", "A", image=["dogs/a.jpg", "cats/a.jpg"])))
    assert [media.problem.message for media in open_dataset(tmp_path / "rows.json").sample(0).media] == [
        f"dogs/a.jpg was not found in {tmp_path}; set the media folder (--media-root)",
        f"cats/a.jpg was not found in {tmp_path}/images/cats",
    ]


def test_remote_entries_are_named_in_one_remark(tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps(llava_row("Q", "A")))
    entries = {"a": {"hf_hub_url": "x/a"}, "rows": {"file_name": "rows.json"}, "b": {"ms_hub_url": "x/b"}}
    (tmp_path / "dataset_info.json").write_text(json.dumps(entries))
    (remark,) = open_dataset(tmp_path).remarks
    assert remark.message.endswith("'a', 'b'")


def test_a_config_in_place_of_a_dataset_is_told_where_to_go(tmp_path):
    (tmp_path / "train.yaml").write_text("stage: sft\n")
    with pytest.raises(InspectorError, match="give it to inspect or audit"):
        open_data(tmp_path / "train.yaml", None, None)

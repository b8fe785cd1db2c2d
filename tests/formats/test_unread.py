"""Rows never go unread in silence, and files that hold none do not count against a dataset."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.formats.test_bad_input import tar_of
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import open_dataset
from vlm_inspector.formats.indexes import Entry, Selection

ROWS = [{"query": f"Q{number}", "response": "A"} for number in range(12)]
LINE = json.dumps(ROWS[0]).encode() + b"\n"


def outcome(source, **options):
    """How many rows were read, and what was said to be skipped."""
    dataset = open_dataset(source, **options)
    samples = list(dataset.samples())
    remarks = [*dataset.remarks, *(remark for sample in samples for remark in sample.remarks)]
    skipped = " ".join(remark.message for remark in remarks if remark.code == "entry-skipped")
    return sum(not sample.unreadable for sample in samples), skipped


def stored(suffix):
    file, table = io.BytesIO(), pa.Table.from_pylist(ROWS)
    if suffix == "parquet":
        pq.write_table(table, file, row_group_size=4)
    elif suffix == "arrow":
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table, max_chunksize=4)
    elif suffix == "tar":
        with tarfile.open(fileobj=file, mode="w") as tar:
            for number in range(len(ROWS)):
                info = tarfile.TarInfo(f"{number}.json")
                info.size = len(LINE)
                tar.addfile(info, io.BytesIO(LINE))
    elif suffix == "json":
        return json.dumps(ROWS, indent=1).encode()
    else:
        return {"gz": gzip, "bz2": bz2, "xz": lzma}[suffix.removeprefix("jsonl.")].compress(LINE * len(ROWS))
    return file.getvalue()


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.jsonl").write_bytes(LINE)
    return tmp_path / "data"


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "tar", "json", "jsonl.gz", "jsonl.bz2", "jsonl.xz"])
def test_a_shard_that_is_cut_anywhere_is_named(folder, suffix):
    whole, shard = stored(suffix), folder / f"b.{suffix}"
    shard.write_bytes(whole)
    assert outcome(folder) == (13, "")
    end = len(whole.rstrip(b"\0"))
    for cut in [*random.Random(0).sample(range(end), 40), *range(0, end, 512)]:
        shard.write_bytes(whole[:cut])
        assert shard.name in outcome(folder)[1], cut


@pytest.mark.parametrize("suffix", ["arrow", "tar", "json"])
def test_half_of_the_only_file_is_read(tmp_path, suffix):
    whole = stored(suffix)
    (tmp_path / "half").write_bytes(whole[: len(whole) // 2])
    rows, skipped = outcome(tmp_path / "half")
    assert 0 < rows < 12 and "half is cut off" in skipped


def test_a_damaged_row_group_is_named(tmp_path):
    data = bytearray(stored("parquet"))
    start = pq.read_metadata(io.BytesIO(data)).row_group(1).column(0).dictionary_page_offset
    data[start : start + 30] = b"\xff" * 30
    (tmp_path / "b.parquet").write_bytes(data)
    rows, skipped = outcome(tmp_path / "b.parquet")
    assert rows == 8 and "b.parquet is cut off or damaged" in skipped


def test_a_folder_of_broken_shards_names_them(tmp_path):
    for name in ("a.parquet", "b.parquet"):
        (tmp_path / name).write_bytes(stored("parquet")[:99])
    with pytest.raises(InspectorError, match=r"a\.parquet is cut off.*b\.parquet is cut off"):
        open_dataset(tmp_path)


UNREAD = {
    "b.jsonl.zst": b"\x28\xb5\x2f\xfd",
    "b.7z": b"7z",
    "b.xlsx": zipped("xl/workbook.xml", "<a/>"),
    "b.pkl": b"\x80\x04",
    "b.zip": zipped("b.jsonl", LINE)[:-30],
    "b.parquet": b"version https://git-lfs.github.com/spec/v1\n",
    "b.parquet.incomplete": b"PAR1",
    "b.jsonl": b"",
    "b.csv": b"picture,words\na.jpg,A cat\n",
    "coco.json": b'{"images": [{"file_name": "a.jpg"}], "annotations": [{"caption": "A cat"}]}',
    "dataset_info.json": b'{"more": {"file_name": "gone.json"}}',
}


@pytest.mark.parametrize("name", UNREAD)
@pytest.mark.parametrize("pattern", ["", "*"])
def test_data_that_is_not_read_is_named(folder, name, pattern):
    (folder / name).write_bytes(UNREAD[name])
    rows, skipped = outcome(folder / pattern)
    assert rows == 1 and name in skipped


@pytest.mark.parametrize("pattern", ["", "*", "**"])
def test_what_is_no_data_is_passed_over(folder, pattern):
    (folder / "images").mkdir()
    others = {
        "README.md": b"[![badge](a)](b)",
        "LICENSE": b"MIT",
        "train.yaml": b"stage: sft",
        "args.json": b'{"prompt": "x"}',
        "ds_z3.json": b'{"zero_optimization": {"stage": 3}}',
        "pieces.json": json.dumps({"model": {"vocab": {f"t{n}": n for n in range(100_000)}}}).encode(),
        "classes.json": b'["cat", "dog"]',
        "dataset_info.json": b'{"features": {"query": {"dtype": "string"}, "image": {"_type": "Image"}}}',
        "trainer_log.jsonl": b'{"loss": 1}\n{"loss": 0}\n',
        "model.safetensors": b"\0\0",
        "images.zip": zipped("a.jpg", "x"),
        "extras.zip": zipped("sizes.json", '{"small": 3}'),
        "images.tar": tar_of(jpg=b"x", png=b"x"),
        "images/a.jpg": b"x",
    }
    for name, content in others.items():
        (folder / name).write_bytes(content)
    assert outcome(folder / pattern) == (1, "")


def test_zips_and_files_with_no_suffix_are_read(folder):
    (folder / "b.zip").write_bytes(zipped("b.jsonl", LINE))
    (folder / "part-00000").write_bytes(LINE)
    assert outcome(folder) == (3, "")


def test_links_are_followed_once(folder, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/b.jsonl").write_bytes(LINE)
    for link, target in {"data/more": "more", "data/again": "more", "more/back": "data", "data/up": ""}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert outcome(folder) == (2, "")
    rows, skipped = outcome(folder, allowed=[folder])
    assert rows == 1 and "more leads to a file or folder that may not be opened" in skipped


@pytest.mark.parametrize(("name", "target"), [("b.jsonl", "gone"), ("shards", "gone"), ("loop", "loop")])
@pytest.mark.parametrize("pattern", ["", "*"])
def test_a_dangling_link_is_named(folder, name, target, pattern):
    (folder / name).symlink_to(target)
    assert f"{name} leads to" in outcome(folder / pattern)[1]


def test_a_folder_that_cannot_be_opened_is_named(folder, monkeypatch):
    def scandir(path, usual=os.scandir):
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied")
        return usual(path)

    (folder / "closed").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)  # root may open any folder
    assert "closed cannot be opened" in outcome(folder)[1]


def test_a_gap_among_numbered_shards_is_named(folder):
    for number in (0, 2):
        (folder / f"train-0000{number}-of-00003.jsonl").write_bytes(LINE)
    assert "train-00001-of-00003.jsonl is missing" in outcome(folder)[1]
    assert outcome(folder / "train-*") == (2, "")


def test_one_bad_entry_of_a_config_does_not_stop_the_others(folder):
    rows, skipped = outcome(Selection([Entry(name, str(folder / f"{name}.jsonl")) for name in "ab"]))
    assert rows == 1 and "b.jsonl was not found" in skipped

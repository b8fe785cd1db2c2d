import bz2
import gzip
import io
import json
import os
import random
import shutil
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.outputs.conftest import ids, row, write
from tests.outputs.splitting import split_rows
from vlm_inspector import audit
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import open_dataset
from vlm_inspector.formats.split import write_download


def lines(rows):
    return "".join(json.dumps(each) + "\r\n" for each in rows).encode()


def table(rows, delimiter):
    return "".join(f"{delimiter.join(cells)}\n" for cells in [rows[0], *(each.values() for each in rows)]).encode()


def columnar(rows, open_writer):
    file, data = io.BytesIO(), pa.Table.from_pylist(rows)
    with open_writer(file, data.schema) as writer:
        writer.write_table(data)
    return file.getvalue()


def tar(rows):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for each in rows:
            member, data = tarfile.TarInfo(f"{each['id']}.json"), json.dumps(each).encode()
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def zipped(rows):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a/rows.jsonl", lines(rows[:300]))
        archive.writestr("b/rows.json", json.dumps(rows[300:]))
    return file.getvalue()


CONTAINERS = {
    ".jsonl": lines,
    ".jsonl.gz": lambda rows: gzip.compress(lines(rows)),
    ".jsonl.bz2": lambda rows: bz2.compress(lines(rows)),
    ".json": lambda rows: json.dumps(rows, indent=2).encode(),
    ".csv": lambda rows: table(rows, ","),
    ".tsv": lambda rows: table(rows, "\t"),
    ".parquet": lambda rows: columnar(rows, pq.ParquetWriter),
    ".arrow": lambda rows: columnar(rows, pa.ipc.new_stream),
    ".tar": tar,
    ".zip": zipped,
}


def read(path):
    return [(sample.origin.id, sample.turns) for sample in open_dataset(path).samples()]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("source", "wanted"), [*zip(CONTAINERS, CONTAINERS, strict=True), (".json", ".jsonl"), (".jsonl", ".json")]
)
def test_clean_and_removed_rows_are_the_input(source, wanted, seed):
    draw = random.Random(seed)
    rows = [
        {"id": f"r{number}", "question": "Why é " * draw.randint(1, 150) + "?", "answer": f"A{number}."}
        for number in range(draw.randint(600, 900))
    ]
    Path(f"rows{source}").write_bytes(CONTAINERS[source](rows))
    removed = set(draw.sample(range(len(rows)), draw.randint(1, len(rows) - 1)))
    kept, dropped = split_rows(f"rows{source}", Path(f"clean{wanted}"), removed)
    whole = read(f"rows{source}")
    assert read(kept) == [each for number, each in enumerate(whole) if number not in removed]
    assert read(dropped) == [whole[number] for number in sorted(removed)]
    if source == wanted == ".jsonl":
        assert dropped.read_bytes() == lines(rows[number] for number in sorted(removed))
    elif wanted == ".jsonl":
        assert ids(dropped) == [f"r{number}" for number in sorted(removed)]
    elif wanted == ".json":
        assert json.loads(dropped.read_text()) == [rows[number] for number in sorted(removed)]
    else:
        assert kept.read_bytes()[:1] == Path(f"rows{source}").read_bytes()[:1] or source == ".tar"


def test_rows_past_max_samples_stay():
    report = audit(config="train.yaml", clean="clean.jsonl")
    assert (ids("clean.jsonl"), ids("clean.removed.jsonl")) == (["r0", "r2", "r3", "r4"], ["r1"])
    assert "2 of the clean rows were not checked." in report.to_dict()["notes"]


def test_a_configs_clean_rows_train_from_their_folder():
    config = Path("train.yaml").read_text().replace("max_samples: 3", "eval_dataset: test")
    Path("train.yaml").write_text(config)
    audit(config="train.yaml", clean="clean.jsonl")
    assert sorted(os.listdir("clean")) == ["dataset_info.json", "test.jsonl", "train.jsonl"]
    assert (ids("clean/test.jsonl"), ids("clean.removed/train.jsonl")) == (["r5", "r6"], ["r1"])
    Path("train.yaml").write_text(config + "dataset_dir: clean\nmedia_dir: data\n")
    report = audit(config="train.yaml")
    assert (report.rows, report.fails()) == (6, False)


def test_an_index_gets_the_new_files_and_lengths(monkeypatch):
    entries = {name: {"annotation": "data/train.jsonl", "root": "data", "length": 5} for name in ("once", "twice")}
    Path("meta.json").write_text(json.dumps(entries))
    Path("out").mkdir()
    audit("meta.json", "ms-swift", clean="out/clean.json")
    monkeypatch.chdir("out")
    for entry in json.loads(Path("clean.json").read_text()).values():
        assert (ids(entry["annotation"]), entry["length"]) == (["r0", "r2", "r3", "r4"], 4)
        assert Path(entry["root"], "a.png").exists()


def test_a_zip_stays_a_zip_with_its_media():
    shutil.make_archive("d", "zip", "data")
    shutil.rmtree("data")
    audit("d.zip", "ms-swift", clean="clean.zip")
    report = audit("clean.zip", "ms-swift")
    assert (report.rows, report.fails()) == (6, False)
    assert [each[0] for each in read("clean.removed.zip")] == ["r1"]


@pytest.mark.parametrize("source", ["data", "data/train.jsonl"])
def test_the_next_audit_reads_no_output(run_cli, source):
    os.unlink("data/dataset_info.json")
    outputs = "--clean", "data/clean.jsonl", "--findings", "data/f.jsonl", "--save", "data/report.json"
    before = audit("data", "ms-swift")
    assert [run_cli("audit", source, "-r", "ms-swift", *outputs).status for _ in range(2)] == [1, 1]
    for same in ("data", "data/*.json*", shutil.make_archive("d", "zip", "data")):
        after = audit(same, "ms-swift")
        assert (after.rows, after.findings) == (7, before.findings)
        assert [finding.code for finding in after.dataset_findings] == ["output-passed-over"]


def test_a_folder_of_outputs_gives_its_clean_rows_and_a_users_own():
    Path("out").mkdir()
    audit("data/train.jsonl", "ms-swift", clean="out/clean.jsonl")
    assert (len(read("out")), len(read("out/clean.removed.jsonl"))) == (4, 1)
    write("out/clean.removed.jsonl", [row(8), row(9)])
    write("out/findings.jsonl", [{"row": 1, "file": "a", "line": 1, **row(10)}])
    assert len(read("out")) == 7


def test_a_shard_that_was_not_read_leaves_no_clean_rows():
    Path("data/more.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InspectorError, match=r"would not add up.*more\.parquet"):
        audit("data", "ms-swift", clean="clean")
    assert not Path("clean").exists()
    audit("data", "ms-swift", clean="clean", ignore=["entry-skipped"])
    assert len(read("clean")) == 6


@pytest.mark.parametrize("source", ["d.zip", "data", "data/train.jsonl"])
def test_the_apps_download_opens_as_its_clean_rows(source):
    shutil.make_archive("d", "zip", "data")
    dataset = open_dataset(source)
    Path("reasons").write_text('{"row": 1}\n')
    with open("download.zip", "wb") as file:
        write_download(file, dataset, {1}, Path("reasons"))
    report = audit("download.zip", "ms-swift", media_root=None if source == "d.zip" else "data")
    assert (report.rows, report.fails()) == (len(dataset) - 1, False)


def test_a_file_that_an_earlier_run_left_among_the_clean_rows_is_named():
    os.unlink("data/dataset_info.json")
    audit("data", "ms-swift", clean="clean")
    os.unlink("data/test.jsonl")
    notes = audit("data", "ms-swift", clean="clean").to_dict()["notes"]
    assert "That folder also holds test.jsonl, which this audit did not write." in notes

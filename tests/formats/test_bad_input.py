"""One bad row costs only itself, and a file that is no dataset gets a message."""

import gzip
import io
import json
import os
import pickle
import random
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from tests.support import DATA, llava_row
from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import open_dataset, read_samples

FOLDER = DATA / "formats"
ROW = json.dumps(llava_row("Q", "A"))


def read(tmp_path, content, **options):
    path = tmp_path / "rows"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_samples(path, **options))


def tar_of(**members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for field, data in members.items():
            info = tarfile.TarInfo(f"{'long' * 40}/0.{field}")
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return file.getvalue()


@pytest.mark.parametrize("template", ["{0}\n{1}\n{0}\n", "[{0},\n{1},\n{0}]", "[\n  {0},\n  {1},\n  {0}\n]\n"])
@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (ROW[:-1] + ",}", "trailing comma"),
        (ROW[:-1], "broken JSON at line"),
        (ROW[:-2], "broken JSON at line"),
        (ROW.replace('"Q"', '"Q'), "column"),
        (ROW.replace('"Q"', "7"), "not a string"),
        (ROW.replace("Q", "\\ud83c"), "lone surrogate"),
        ('{"conversations": []}', "no turns"),
        ('{"text": "A cat."}', "only a caption"),
        ('{"chosen": "a", "rejected": "b"}', "preference data"),
        ('{"conversations": ' + "[" * 150 + "]" * 150 + "}", "nested deeper"),
        ('{"conversations": ' + "[" * 100_000, "nested deeper"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_row_costs_only_itself(tmp_path, template, broken, cause):
    first, bad, last = read(tmp_path, template.format(ROW, broken))
    assert not first.unreadable and not last.unreadable
    assert cause in bad.unreadable
    assert bad.origin.line == first.origin.line + 1 == last.origin.line - 1


@pytest.mark.parametrize("text", [f"[{ROW},]", f"[{ROW} {ROW}]", f"[{ROW},{ROW}", f"[{ROW},{ROW},"])
def test_an_array_that_the_trainer_cannot_load_is_not_clean(tmp_path, text):
    assert sum(bool(sample.unreadable) for sample in read(tmp_path, text)) == 1


@pytest.mark.parametrize("indent", [None, 2])
def test_a_large_array_keeps_its_lines(tmp_path, indent):
    text = json.dumps([llava_row("é}, {" * 40, str(n), id=n) for n in range(3000)], indent=indent, ensure_ascii=False)
    samples = read(tmp_path, text)
    assert [sample.origin.id for sample in samples] == [sample.origin.index for sample in samples] == list(range(3000))
    assert samples[-1].origin.line == text.count("\n", 0, text.rindex('"id"')) + (indent is None)


def test_a_line_past_the_limit_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    _, long, last = read(tmp_path, f"{ROW}\n{ROW.replace('Q', 'Q' * 10**6)}\n{ROW}")
    assert "limit" in long.unreadable
    assert (last.origin.line, last.unreadable) == (3, None)


def test_broken_cells_cost_their_row(tmp_path):
    samples = read(tmp_path, b'Title\n\nquestion,answer\n"open,A\nQ,A,more\n,\nQ\xe9,A\nQ,007\n')
    assert [(sample.origin.line, bool(sample.unreadable)) for sample in samples] == [(4, 0), (5, 1), (7, 1), (8, 0)]
    assert [remark.code for remark in samples[0].remarks] == ["needs-conversion"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"[]", "has no rows"),
        (b'{"model_type": "x"}', "its keys are model_type"),
        (b"image,caption\na.jpg,A cat\n", "only a caption"),
        (f"```json\n[\n  {ROW}\n]\n```".encode(), "text above its JSON"),
        (b"Dear reader", "not a dataset"),
        (ROW.encode("utf-16"), "UTF-16"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"PAR1 and no more", "damaged"),
        (gzip.compress(ROW.encode())[:-9], "cannot be unpacked"),
        (gzip.compress(bytes(1 << 20)) * 5000, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_dataset(tmp_path, content, cause):
    with pytest.raises(InspectorError, match=cause):
        read(tmp_path, content)


def test_a_pickle_runs_nothing(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (sample,) = read(tmp_path, tar_of(json=ROW.encode(), jpgs=pickle.dumps([Payload()])))
    assert "code and was not run" in sample.unreadable
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_pickled_arrays_and_nothing_else(tmp_path, protocol):
    def shard(**fields):
        pickled = {field: pickle.dumps(value, protocol) for field, value in fields.items()}
        return read(tmp_path, tar_of(json=ROW.encode(), **pickled))[0]

    pixels = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    image, video = shard(jpgs=[pixels], videos=[[pixels.transpose(2, 0, 1).astype(np.float32)]]).media
    assert image.converted and (image.source == pixels).all() and (video.source[0] == pixels).all()
    assert shard(jpgs=[pixels.astype(object)]).unreadable and shard(jpgs=[{1: pixels}]).unreadable
    assert shard(videos=np.empty((10**12, 0))).media == []


def test_damaged_files_never_crash(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "formats")
    chance, outcomes = random.Random(0), set()
    for name in json.loads((FOLDER / "expected.json").read_bytes()):
        for _ in range(8):
            data = bytearray((FOLDER / name).read_bytes())
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(min(len(data), chance.choice([2000, 10**6])) or 1)
                junk = chance.choice([b"", b'"', b"[", b"}", b",", b"\0", b"\n", b"\r", b"\xff", chance.randbytes(1)])
                data[at : at + chance.choice([1, 1, 1, 9, 10**6])] = junk
            (folder / name).write_bytes(data)
            try:
                dataset = open_dataset(folder / name, allowed=[folder])
                assert [sample.origin.index for sample in dataset.samples()] == list(range(len(dataset)))
                outcomes.add("read")
            except InspectorError:
                outcomes.add("refused")
        shutil.copy(FOLDER / name, folder / name)
    assert outcomes == {"read", "refused"}


def test_rows_of_any_shape_never_crash():
    chance = random.Random(0)
    keys = "conversations messages from value role content type text image images video videos url bytes system"
    keys = [*keys.split(), "history", "query", "texts", "question", "answers", "prompt", "width", "human", "<image_00>"]

    def value(depth):
        shape = chance.randrange(3 if depth else 1)
        if shape == 0:
            return chance.choice([None, 1, True, "", "user", "image", "text", "<image>", "a\0.jpg", "\ud800", "data:"])
        items = [value(depth - 1) for _ in range(chance.randrange(4))]
        return items if shape == 1 else {chance.choice(keys): item for item in items}

    rows = [
        {chance.choice(keys): value(3), "messages": [{"role": "user", "content": value(3)}] if n % 2 else None}
        for n in range(5000)
    ]
    assert sum(bool(sample.unreadable or sample.turns) for sample in read_samples(rows)) == len(rows)


def test_a_zip_stays_in_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "up.zip", "w") as archive:
        archive.writestr(f"../../..{tmp_path}/escaped.jsonl", ROW)
    assert len(list(read_samples(tmp_path / "up.zip", allowed=[tmp_path]))) == 1
    assert not (tmp_path / "escaped.jsonl").exists()

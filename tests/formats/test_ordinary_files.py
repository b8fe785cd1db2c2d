"""What pandas, `datasets` and spreadsheets write is read rightly, and flagged where a trainer would not read it so."""

import csv
import io
import json
import pickle
import random

import datasets
import pandas as pd
import pyarrow as pa
import pytest

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats import open_dataset

ROWS = [
    {
        "messages": [{"role": "user", "content": f'It\'s "{number}"?'}, {"role": "assistant", "content": "] [\n"}],
        "images": images,
    }
    for number, images in enumerate([["a.jpg", "b.jpg"], None, ["c.jpg"]])
]


def read(source, **options):
    """Each row's texts and media, and why a trainer would not read them."""
    dataset = open_dataset(source, **options)
    samples = [sample for chunk in pickle.loads(pickle.dumps(list(dataset.chunks()))) for sample in chunk.samples()]
    remarks = [*dataset.remarks, *(remark for sample in samples for remark in sample.remarks)]
    rows = [
        sample.unreadable or [*(turn.text for turn in sample.turns), *(media.name for media in sample.media)]
        for sample in samples
    ]
    return rows, " ".join(remark.message for remark in remarks if remark.code == "needs-conversion")


def read_text(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text.encode())
    return read(tmp_path / name, **options)


def test_json_columns(tmp_path):
    parts = [{"type": "image", "image": "a.jpg"}, {"type": "text", "text": "What?"}]
    rows = [{"messages": [{"role": "user", "content": parts}, {"role": "assistant", "content": "Red."}]}] * 2
    turn = {"role": datasets.Value("string"), "content": datasets.Json()}
    for number, feature in enumerate([datasets.List(turn), datasets.List(datasets.Json()), datasets.Json()]):
        loaded = datasets.Dataset.from_list(rows, datasets.Features(messages=feature))
        loaded.to_parquet(tmp_path / f"{number}.parquet")
        loaded.save_to_disk(tmp_path / str(number))
        for source in (loaded, tmp_path / f"{number}.parquet", tmp_path / str(number)):
            assert read(source) == read(rows)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_each_orient_of_pandas(tmp_path, orient, indent):
    rows, causes = read_text(tmp_path, "a.json", pd.DataFrame(ROWS).to_json(orient=orient, indent=indent))
    assert rows == read(ROWS)[0]
    assert ("a.json is one JSON object" in causes) == (orient != "records")


def test_cells_with_no_column_names(tmp_path):
    with pytest.raises(InspectorError, match="no column names"):
        read_text(tmp_path, "a.json", pd.DataFrame({"query": ["Q"], "response": ["A"]}).to_json(orient="values"))


def test_one_row_is_not_taken_for_columns(tmp_path):
    for row in (ROWS[0], {"conversations": {"from": ["human", "gpt"], "value": ["Q", "A"]}}):
        assert read_text(tmp_path, "a.json", json.dumps(row)) == read([row])


def test_tables_in_memory(tmp_path):
    table = pa.Table.from_pylist(ROWS)
    with_nan = pd.DataFrame([{key: value for key, value in row.items() if value} for row in ROWS])
    for source in (table, table.to_pandas(), table.to_pandas().to_dict("records"), with_nan):
        assert read(source) == read(ROWS)


@pytest.mark.parametrize("index", [False, True])
def test_lists_in_csv_cells(tmp_path, index):
    for frame in (pd.DataFrame(ROWS), pa.Table.from_pylist(ROWS).to_pandas()):  # lists, then numpy's arrays
        rows, causes = read_text(tmp_path, "a.csv", frame.to_csv(index=index))
        assert rows == read(ROWS)[0] and "`images` is a list in a CSV cell" in causes


@pytest.mark.parametrize(
    ("name", "text", "row", "cause"),
    [
        ("a.jsonl", '{"query": "Q", "response": "A", "images": NaN}', ["Q", "A"], "`images` is NaN"),
        ("a.jsonl", '{"query": "Q", "response": "A", "more": [NaN]}', ["Q", "A"], "NaN"),
        ("a.json", '[{"query": "NaN", "response": "A", "score": NaN}]', ["NaN", "A"], ""),
        ("a.jsonl", '{"question": "Q", "answer": 0}', ["Q", "0"], "`answer` is a number"),
        ("a.jsonl", '{"instruction": "Q", "output": 2.5}', ["Q", "2.5"], "`output` is a number"),
        ("a.jsonl", '{"question": "Q", "answers": [{"answer": "red"}]}', ["Q", "red"], "holds objects"),
        ("a.csv", "query,response\nQ,007\n", ["Q", "007"], "only numbers"),
        ("a.csv", "query,response\nQ,007\nQ,seven\n", ["Q", "007"], ""),
        ("a.csv", "My rows,\nquery,response\nQ,A\n", ["Q", "A"], "header on line 2"),
        ("a.csv", "\ufeff\nquery,response\nQ,A\n\n", ["Q", "A"], ""),
        ("a.csv", "query;response\nQ;A\n", ["Q", "A"], "semicolons"),
        ("a.csv", "Query,response\nQ,A\n", ["Q", "A"], "'Query'"),
        ("a.csv", "query,response\nQ,A\n,\n", ["Q", "A"], "empty cells"),
        ("a.csv", 'query,response\nQ,"Red\nand, later, blue"\n', ["Q", "Red\nand, later, blue"], ""),
        ("a.csv", 'query,response\nQ,"Red\nlater, blue"\n', ["Q", "Red\nlater, blue"], ""),
        ("a.csv", "prompt,completion\nQ,['a']\n", ["Q", "['a']"], ""),
        ("a.tsv", 'query\tresponse\nQ\t"Hi" there\n', ["Q", '"Hi" there'], "opens a quote"),
    ],
)
def test_what_a_trainer_reads_otherwise_is_flagged(tmp_path, name, text, row, cause):
    rows, causes = read_text(tmp_path, name, text)
    assert rows[0] == row and cause in causes and bool(cause) == bool(causes)


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("quote", ['"', '"Open'])
def test_a_lone_quote_joins_no_rows(tmp_path, name, delimiter, quote):
    rows = [["Mark?", quote, "a.jpg"], ["Colour?", "Red", "gone.jpg"], ["Size?", '12"', "a.jpg"]]
    found, causes = read_text(tmp_path, name, "\n".join(map(delimiter.join, [["query", "response", "image"], *rows])))
    assert found == rows and "line 2 opens a quote" in causes


@pytest.mark.parametrize("seed", range(10))
def test_any_text_survives_any_container(tmp_path, seed):
    chance = random.Random(seed)
    pieces = ["word", " ", '"', "'", ",", ";", "\n", "\r\n", "\\", "[", "}", "{", "NaN", "雪", "\u2028", "\x85", "7"]

    def text():
        return "".join(["x", *chance.choices(pieces, k=chance.randrange(8))])

    rows = [{"query": text(), "response": text()} for _ in range(100)]
    expected, ending = [list(row.values()) for row in rows], chance.choice(["\n", "\r\n"])
    texts = {
        "a.json": json.dumps(rows, indent=chance.choice([None, 0, 2]), ensure_ascii=False),
        "a.jsonl": ending.join(json.dumps(row, ensure_ascii=False) for row in rows),
    }
    for name, delimiter in (("a.csv", ","), ("a.tsv", "\t")):
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter).writerows([rows[0], *expected])
        texts[name] = file.getvalue()
    for name, content in texts.items():
        assert read_text(tmp_path, name, chance.choice(["", "\ufeff"]) + content) == (expected, "")
    assert read_text(tmp_path, "a.json", pd.DataFrame(rows).to_json())[0] == expected

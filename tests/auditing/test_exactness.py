"""The audit against inspect, and its advice against a second audit."""

from collections import Counter

import pytest

import vlm_inspector
from tests.auditing.datasets import audit_of, audited, awkward_dataset

CASES = [
    ("qwen2-vl", {"max_length": 1024}),
    ("internvl", {"max_length": 3000}),
    ("minicpm-v", {"max_length": 600}),
    ("minicpm-llama3-v", {"max_length": 700, "max_num_frames": 4}),
    ("llava-next", {"max_length": 2400}),
    ("nvila", {"max_length": 3000}),
    ("nvila-lite", {"max_length": 1200}),
    ("llamafactory", {"max_length": 704, "train_on_prompt": True}),
    ("llamafactory", {"max_length": 704, "neat_packing": True}),
    ("ms-swift", {"max_length": 900, "image_max_token_num": 800}),
    ("ms-swift", {"max_length": 900, "image_max_token_num": 800, "truncation_strategy": "left"}),
]
OF_THE_DATASET = ("duplicate-row", "mixed-modality", "mixed-column-types")
PROMISED = ("tokens", "cut", "rejected", "too_long")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return awkward_dataset(tmp_path_factory.mktemp("awkward"), 100)


@pytest.mark.parametrize(("recipe", "options"), CASES)
def test_totals_are_those_of_inspect(dataset, recipe, options):
    report = audit_of(dataset, recipe, options, advice=False, ignore=OF_THE_DATASET).run()
    rows = vlm_inspector.inspect(dataset, recipe, options).rows
    encodings = [row.encoding for row in rows if not row.rejection]
    described = report.to_dict()
    assert described["outcomes"] == {"encoded": len(encodings), "rejected": len(rows) - len(encodings)}
    assert described["tokens"] == {
        "total": sum(len(encoding.input_ids()) for encoding in encodings),
        "visual": sum(encoding.visual_count for encoding in encodings),
        "labelled": sum(encoding.trained_count for encoding in encodings),
    }
    codes = [sorted({finding.code for finding in row.findings}) for row in rows]
    assert [report.table.row(number)["codes"] for number in range(len(rows))] == codes
    assert described["findings"] == Counter(code for row in codes for code in row)


@pytest.mark.parametrize(("recipe", "options"), CASES)
def test_advice_comes_true(dataset, recipe, options):
    first = audited(dataset, recipe, options)
    assert first["too_long"]
    assert first["advice"]["budget"] or recipe == "llava-next"
    for advice in [*first["advice"]["max_length"], *first["advice"]["budget"]]:
        again = audited(dataset, recipe, options | advice["options"], advice=False)
        promised = {key: advice[key] for key in PROMISED if key in advice}
        assert {key: again[key] for key in promised} == promised, advice["options"]
        assert again["answers"]["cut"] <= (100 - advice.get("percent", 0)) / 100 * again["answers"]["total"]
    assert first["advice"]["max_length"][-1]["too_long"] == 0


def test_the_length_for_all_answers_is_the_least(dataset):
    length = audited(dataset, "internvl")["advice"]["max_length"][-1]["options"]["max_length"]
    assert audited(dataset, "internvl", {"max_length": length - 1})["too_long"] > 0


@pytest.mark.parametrize(("recipe", "options"), [CASES[1], CASES[2], CASES[9]])
def test_a_setting_saves_the_rows_that_it_promises(dataset, recipe, options):
    first = audited(dataset, recipe, options, advice=False)
    group = next(group for group in first["saved_by_setting"] if "max_length" in group["options"])
    again = audited(dataset, recipe, options | group["options"], advice=False)
    assert first["rows_with_errors"] - again["rows_with_errors"] == group["rows"] > 0

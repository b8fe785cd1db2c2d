import numpy as np
import pytest

import vlm_inspector
from tests.auditing.datasets import audit_of, audited, plain_rows, write_rows
from tests.support import llava_row, write_image
from vlm_inspector.auditing.advice import padding_waste
from vlm_inspector.auditing.plots import histogram
from vlm_inspector.checks.diagnose import diagnose
from vlm_inspector.errors import InspectorError


def examples(report, code):
    fault = next(fault for fault in report["faults"] if fault["code"] == code)
    return [(each["origin"]["index"], each["finding"]["message"]) for each in fault["examples"]]


def test_duplicates_ignore_ids_and_are_found_across_chunks(tmp_path):
    rows = plain_rows(tmp_path, 1200, other=1)
    rows += [rows[3] | {"id": "new"}, rows[1] | {"image": "a.jpg"}, rows[3]]
    report = audited(write_rows(tmp_path / "rows.jsonl", rows))
    assert examples(report, "duplicate-row") == [(1200, "The row repeats row 3."), (1202, "The row repeats row 3.")]


def test_mixtures_are_told_once_at_their_first_row(tmp_path):
    rows = [row | {"id": "x" if number > 700 else 1} for number, row in enumerate(plain_rows(tmp_path, 1200))]
    rows += [llava_row("Hi.", "Hello."), llava_row("Bye.", "Goodbye.")]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    for feeds_a_dummy_image in ("llamafactory", "ms-swift", "internvl", "nvila"):
        assert "mixed-modality" not in audited(path, feeds_a_dummy_image)["findings"]
    report = audited(path, "qwen2-vl")
    assert (report["findings"]["mixed-column-types"], report["findings"]["mixed-modality"]) == (1, 1)
    assert examples(report, "mixed-column-types")[0][0] == 701
    assert examples(report, "mixed-modality")[0][0] == 1200


def test_faults_come_worst_first_with_their_lines(tmp_path):
    rows = plain_rows(tmp_path, 4)
    report = audited(write_rows(tmp_path / "rows.jsonl", [*rows, "", "{broken", *rows]))
    assert report["findings"] == {"row-rejected": 1, "unreadable-row": 1, "duplicate-row": 4}
    assert [fault["severity"] for fault in report["faults"]] == ["error", "error", "warning"]
    assert report["faults"][0]["examples"][0]["origin"]["line"] == 6


def test_causes_come_before_the_more_frequent_rejection(tmp_path):
    rows = [llava_row("<image>", "A.", image="gone.jpg"), "{broken"]
    report = audited(write_rows(tmp_path / "rows.jsonl", rows))
    assert list(report["findings"].items()) == [("media-missing", 1), ("unreadable-row", 1), ("row-rejected", 2)]


def test_a_fault_that_is_told_once_claims_no_count(run_cli, tmp_path):
    rows = [{"question": f"{number}?", "answer": "Yes.", "id": key} for number, key in enumerate((1, "b", "c"))]
    out = run_cli("audit", write_rows(tmp_path / "rows.jsonl", rows), "--recipe", "nvila").out
    assert "note[mixed-column-types] told once" in out
    assert "error[needs-conversion] 3 rows" in out and out.count("does not read the question-answer layout") == 1
    assert "fix: Convert the rows to LLaVA's layout" in out


def test_half_a_jpeg_passes_only_an_audit_of_headers(tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", plain_rows(tmp_path, 40, half=21))
    whole = write_image(tmp_path / "half.jpg", 800, 600).read_bytes()
    (tmp_path / "half.jpg").write_bytes(whole[: len(whole) // 2])
    assert audited(path, headers_only=True)["findings"] == {}
    assert [row for row, _ in examples(audited(path), "media-corrupt")] == [21]


def test_lost_answers_are_counted(tmp_path):
    rows = [llava_row("Hi.", "word " * 50, "More?", "Yes."), llava_row("Hi.", "Hello.")]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    whole, cut = (audited(path, "internvl", {"max_length": limit}) for limit in (500, 60))
    assert cut["answers"] == {
        "total": 3,
        "cut": 2,
        "tokens_cut": whole["tokens"]["labelled"] - cut["tokens"]["labelled"],
    }
    assert (cut["cut"], whole["cut"]) == (1, 0)


def test_the_table_filters_sorts_and_finds_an_errors_rows(tmp_path):
    rows = plain_rows(tmp_path, 5, large=2)
    write_image(tmp_path / "large.jpg", 900, 900)
    path = write_rows(tmp_path / "rows.jsonl", [*rows, "{broken"])
    table = audit_of(path, "llamafactory", {"max_length": 200}).run().table
    assert table.select(sort="full_length", descending=True).tolist() == [2, 0, 1, 3, 4, 5]
    assert table.select(code="truncated-media").tolist() == [2]
    assert table.select(code="unreadable-row", outcome="rejected").tolist() == [5]
    row = table.row(2)
    message = (
        f"features and image tokens do not match: tokens: {row['placeholders'] + 35}, features {row['features'] + 35}"
    )
    assert table.select(diagnosis=diagnose(message)).tolist() == [2]
    assert table.select(diagnosis=diagnose("no numbers")).tolist() == []


@pytest.mark.parametrize(
    ("tokens", "features", "rows"),
    [(0, 256, [1]), (0, 1024, [1, 2, 3]), (256, 1792, [2, 3]), (0, 512, []), (0, 1792, []), (256, 256, [])],
)
def test_an_errors_numbers_may_be_the_sum_of_two_rows(tmp_path, tokens, features, rows):
    widths = [448, 448, 896, 896]
    names = [write_image(tmp_path / f"{width}.png", width, 448).name for width in widths]
    written = [llava_row("What?" if at else "<image>", "That.", image=name) for at, name in enumerate(names)]
    table = audit_of(write_rows(tmp_path / "rows.jsonl", written), "internvl").run().table
    assert (table["features"] - table["placeholders"]).tolist() == [0, 256, 768, 768]
    assert table.select(diagnosis=diagnose(f"tokens: {tokens}, features {features}")).tolist() == rows


def test_padding_waste():
    waste = padding_waste(np.array([10, 30, 10, 30, 20]), 2)
    assert (waste["in_order"], waste["by_length"]) == pytest.approx((40 / 140, 10 / 110))


def test_a_histogram_loses_no_row_and_sets_outliers_aside():
    plot = histogram(np.array([*range(1000), 10**6]), reach=2048)
    assert (sum(plot["counts"]), plot["beyond"], plot["most"]) == (1000, 1, 10**6)
    assert plot["step"] * len(plot["counts"]) > 2048


def test_the_function_takes_rows_and_saves_a_page(tmp_path):
    rows = [llava_row("<image>", "A cat.", image="</script><b>.jpg")]
    report = vlm_inspector.audit(rows, "qwen2-vl", media_root=tmp_path)
    report.save(tmp_path / "report.html")
    assert report.findings == {"media-missing": 1, "row-rejected": 1}
    assert (tmp_path / "report.html").read_text().count("</script>") == report._repr_html_().count("</script>") == 1
    assert vlm_inspector.audit([], "qwen2-vl").to_dict()["rows"] == 0
    with pytest.raises(InspectorError, match="Name a dataset and a recipe"):
        vlm_inspector.audit(rows)

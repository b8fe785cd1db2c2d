from playwright.sync_api import expect

from tests.auditing.datasets import write_rows
from tests.support import llava_row

NO_CONFIG = "FileNotFoundError: [Errno 2] No such file or directory: 'ds_z3_config.json'"


def test_a_script_with_its_yaml_is_one_config(page, tmp_path):
    (tmp_path / "sft.yaml").write_text("model: Qwen/Qwen2.5-VL-7B-Instruct\ndataset: rows.jsonl\nmax_length: 99")
    (tmp_path / "train.sh").write_text("LIMIT=777\nswift sft sft.yaml \\\n  --max_length $LIMIT\n")
    write_rows(tmp_path / "rows.jsonl", [llava_row("Hi?", "Hi.")])
    page.get_by_role("tab", name="Dataset").click()
    page.get_by_test_id("dataset-upload").set_input_files(sorted(tmp_path.iterdir()))
    expect(page.get_by_test_id("audit-totals")).to_contain_text("1 row")
    expect(page.get_by_role("button", name="max_length = 777 ✕")).to_be_visible()
    page.get_by_label("Your trainer's error").fill(NO_CONFIG)
    expect(page.get_by_test_id("error-answer")).to_contain_text("no fault of the data")
    expect(page.get_by_test_id("error-answer")).not_to_contain_text("No known")


def test_a_failure_that_is_not_the_datas_offers_no_audit(page):
    page.get_by_role("tab", name="Paste an error").click()
    page.get_by_label("Error message").fill(NO_CONFIG)
    expect(page.get_by_test_id("diagnosis")).to_contain_text("no fault of the data")
    expect(page.get_by_test_id("diagnosis")).not_to_contain_text("audit")

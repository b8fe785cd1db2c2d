import json

import pytest

from tests.auditing.datasets import plain_rows, write_rows
from tests.support import llava_row, write_image


@pytest.fixture
def faulty(tmp_path):
    """Row 1 is too long under 1,000 tokens, row 4 is broken, and row 5 repeats row 0."""
    rows = plain_rows(tmp_path, 4, large=1)
    write_image(tmp_path / "a.jpg", 400, 400)
    write_image(tmp_path / "large.jpg", 1200, 900)
    return write_rows(tmp_path / "rows.jsonl", [*rows, '{"broken', rows[0]])


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_report_in_the_terminal(run_cli, faulty):
    done = run_cli("audit", faulty, "--recipe", "internvl", "--set", "max_length=1000")
    assert done.status == 1
    for words in ("6 rows:", "error[truncated-media] 1 row", "rows.jsonl:5", "keeps 99%", "Errors in 2 of 6 rows."):
        assert words in done.out
    assert "1 of them would have none with --set max_length=3" in done.out


def test_users_text_cannot_steer_the_terminal(run_cli, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", [llava_row("<image>", "A.", image="\x1b[2J[red].jpg", id="\x1b[1m")])
    done = run_cli("audit", path, "--recipe", "internvl")
    assert "\x1b" not in done.out
    assert "<U+001B>[2J[red].jpg" in done.out


def test_fail_on_and_ignore(run_cli, faulty):
    gate = ("audit", faulty, "--recipe", "qwen2-vl", "--ignore", "unreadable-row", "--ignore", "row-rejected")
    assert run_cli(*gate).status == 0
    assert run_cli(*gate, "--fail-on", "warning").status == 1
    assert run_cli(*gate, "--fail-on", "warning", "--ignore", "duplicate-row").status == 0
    assert run_cli(*gate, "--ignore", "nonsense").status == 2


def test_clean_and_findings(run_cli, faulty, tmp_path):
    outputs = ("--clean", tmp_path / "clean.jsonl", "--findings", tmp_path / "findings.jsonl")
    report = json.loads(run_cli("audit", faulty, "-r", "internvl", "--set", "max_length=1000", "--json", *outputs).out)
    source = faulty.read_text().splitlines()
    assert (tmp_path / "clean.jsonl").read_text().splitlines() == [source[row] for row in (0, 2, 3, 5)]
    assert (tmp_path / "clean.removed.jsonl").read_text().splitlines() == [source[1], source[4]]
    reasons = lines_of(tmp_path / "clean.reasons.jsonl")
    assert [(each["row"], each["saved_by"]) for each in reasons] == [
        (1, report["saved_by_setting"][0]["options"]),
        (4, None),
    ]
    found = {(each["row"], each["code"]) for each in lines_of(tmp_path / "findings.jsonl") if each["row"] is not None}
    assert len(found) == sum(report["findings"].values())
    assert (5, "duplicate-row") in found


@pytest.mark.parametrize("flag", ["--clean", "--findings", "--save"])
def test_nothing_is_written_over_the_source(run_cli, faulty, tmp_path, flag):
    before = faulty.read_bytes()
    (tmp_path / "link.json").symlink_to(faulty)
    done = run_cli("audit", faulty, "--recipe", "internvl", flag, tmp_path / "link.json")
    assert (done.status, faulty.read_bytes()) == (2, before)
    assert "never overwritten" in done.err


def test_settings_in_toml_yield_to_flags(run_cli, faulty, tmp_path):
    settings = tmp_path / "audit.toml"
    settings.write_text(
        'file = "rows.jsonl"\nrecipe = "internvl"\nignore = ["duplicate-row"]\nbatch_size = 3\ndeep = true\n'
        'save = "report.html"\n[options]\nmax_length = 1000\nmax_dynamic_patch = 6\n'
    )
    report = json.loads(run_cli("audit", "--settings", settings, "--set", "max_length=999", "--json").out)
    assert (report["options"]["max_length"], report["options"]["max_dynamic_patch"]) == (999, 6)
    assert (report["batch_size"], report["deep"], "duplicate-row" in report["findings"]) == (3, True, False)
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("recipie = 'x'", "Did you mean 'recipe'"), ("recipe = [1]", "cannot be"), ("recipe = ", "line 1")],
)
def test_bad_settings_are_named(run_cli, faulty, tmp_path, text, message):
    (tmp_path / "audit.toml").write_text(text + "\n")
    done = run_cli("audit", faulty, "--settings", tmp_path / "audit.toml")
    assert done.status == 2
    assert message in done.err


def test_a_column_mapping(run_cli, tmp_path):
    write_image(tmp_path / "a.jpg")
    (tmp_path / "rows.csv").write_text("pic,q,a\na.jpg,What?,A cat.\n")
    mapping = [part for pair in ("image=pic", "question=q", "answer=a") for part in ("--column", pair)]
    report = json.loads(run_cli("audit", tmp_path / "rows.csv", "-r", "qwen2-vl", "--json", *mapping).out)
    assert report["outcomes"] == {"encoded": 1, "rejected": 0}


def test_a_trainers_config_is_the_whole_check(run_cli, tmp_path):
    (tmp_path / "data").mkdir()
    write_rows(tmp_path / "data/rows.jsonl", [llava_row("Hi.", "word " * 200), llava_row("Hi.", "Hello.")])
    (tmp_path / "data/dataset_info.json").write_text('{"mine": {"file_name": "rows.jsonl", "formatting": "sharegpt"}}')
    (tmp_path / "train.yaml").write_text(
        "model_name_or_path: Qwen/Qwen2.5-VL-7B-Instruct\ntemplate: qwen2_vl\ndataset: mine\ncutoff_len: 128\n"
    )
    report = json.loads(run_cli("audit", "--config", tmp_path / "train.yaml", "--json").out)
    assert json.loads(run_cli("audit", tmp_path / "train.yaml", "--json").out)["tokens"] == report["tokens"]
    assert (report["recipe"], report["rows"], report["cut"]) == ("llamafactory", 2, 1)

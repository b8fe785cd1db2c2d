"""Exit 0 means that every row was checked, and that the trainer takes it as it stands."""

import json
import unicodedata
from pathlib import Path

import pytest
import yaml

import vlm_inspector
from tests.recipes.trl_processors import SMOL
from tests.support import llava_row, write_image

TAGS = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}
ENTRY = {"formatting": "sharegpt", "columns": {"messages": "messages", "images": "images"}, "tags": TAGS}


def talk(question="What?", answer="Red.", roles=("user", "assistant"), **columns):
    return {"messages": [{"role": roles[0], "content": question}, {"role": roles[1], "content": answer}], **columns}


def shown(path, **columns):
    return talk("<image>What?", images=[path], **columns)


def with_turns(*turns):
    row = talk()
    row["messages"][1:1] = turns
    return row


@pytest.fixture
def audit(tmp_path, monkeypatch, run_cli):
    """Audits these rows under a recipe or a trainer's config, and gives the exit status and the report."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROOT_IMAGE_DIR", raising=False)
    for folder in ("data", "img", "images"):
        (tmp_path / folder).mkdir()
    write_image(tmp_path / "img/a.jpg")
    write_image(tmp_path / "images/b.jpg")

    def run(rows, *flags, recipe="ms-swift", config=None, entry=ENTRY, text=False):
        (tmp_path / "data/train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        source = ["data/train.jsonl", "-r", recipe]
        if config is not None:
            settings = {"model": "Qwen/Qwen3-VL-4B-Instruct", "dataset": ["data/train.jsonl"]}
            if recipe == "llamafactory":
                settings = {"model_name_or_path": settings["model"], "template": "qwen3_vl_nothink", "dataset": "mine"}
                info = {"mine": {"file_name": "train.jsonl", **entry}}
                (tmp_path / "data/dataset_info.json").write_text(json.dumps(info))
            (tmp_path / "train.yaml").write_text(yaml.safe_dump(settings | config))
            source = ["--config", "train.yaml"]
        finished = run_cli("audit", *source, *flags, *([] if text else ["--json"]))
        return finished.status, finished.out if text else json.loads(finished.out)

    return run


def messages(report, code):
    return [
        each["finding"]["message"] for fault in report["faults"] if fault["code"] == code for each in fault["examples"]
    ]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


UNCHECKED = {
    "url": shown("https://example.invalid/a.png"),
    "bucket": shown("s3://bucket/a.png"),
    "audio": talk("<audio>What?", audios=["a.wav"]),
    "audio part": talk([{"type": "audio", "audio": "a.wav"}]),
    "a call with no arguments": with_turns({"role": "assistant", "content": "", "tool_calls": [{"name": "f"}]}),
}


@pytest.mark.parametrize("recipe", ["ms-swift", "llamafactory"])
@pytest.mark.parametrize("kind", UNCHECKED)
def test_a_row_that_cannot_be_judged_is_counted_apart_and_kept(audit, tmp_path, recipe, kind):
    rows = [talk(), UNCHECKED[kind]]

    status, report = audit(rows, "--clean", "clean.jsonl", recipe=recipe)

    assert (status, report["verdict"], report["unchecked"], report["rows_with_errors"]) == (1, "unchecked", 1, 0)
    assert report["outcomes"] == {"encoded": 1, "rejected": 0}
    assert report["findings"]["not-checked"] == 1 and "row-rejected" not in report["findings"]
    assert lines(tmp_path / "clean.jsonl") == rows
    row = vlm_inspector.inspect(rows, recipe).to_dict()["rows"][1]
    assert row["outcome"] == "unchecked" and row["why"].startswith("The row was not checked") and "input_ids" not in row


def test_ignoring_the_code_passes_the_gate_but_calls_nothing_sound(audit):
    status, out = audit([talk(), UNCHECKED["url"]], "--ignore", "not-checked", text=True)

    assert status == 0 and "1 of 2 rows was not checked" in out and "No row has an error" not in out


def test_sound_rows_are_called_so_with_the_model_and_the_media_folder(audit, tmp_path):
    status, report = audit([shown("img/a.jpg")])

    assert (status, report["verdict"], report["model"]) == (0, "sound", "Qwen3-VL")
    assert report["notes"] == [f"Assumed media folder: {tmp_path}. The trainer must look there too."]


def test_a_dataset_that_a_config_names_and_that_is_not_at_hand_makes_the_audit_incomplete(audit):
    status, out = audit([talk()], config={"dataset": ["data/train.jsonl", "owner/name"]}, text=True)

    assert status == 1 and "incomplete" in out and "owner/name" in out and "No row has an error" not in out


def test_a_fault_of_the_recipe_is_no_all_clear(audit):
    status, out = audit([llava_row("What?", "Red.")], recipe="minicpm-v", text=True)

    assert status == 1 and "No row has an error" not in out


def test_the_rejection_does_not_repeat_its_causes_rows(audit):
    _, out = audit([shown("gone.jpg")], text=True)

    assert out.count("row 0") == 1 and "trains on a random other row" in out


class TestPaths:
    @pytest.mark.parametrize("recipe", ["ms-swift", "llamafactory"])
    @pytest.mark.parametrize(("path", "works"), [("b.jpg", "images/b.jpg"), ("img\\a.jpg", "img/a.jpg")])
    def test_a_config_finds_only_what_its_trainer_finds(self, audit, recipe, path, works):
        status, report = audit([shown(path), shown(works)], recipe=recipe, config={})

        assert (status, report["rows_with_errors"]) == (1, 1)
        assert messages(report, "media-missing")[0].endswith(f"the path that works is {works}.")

    def test_each_trainer_has_its_own_media_folder(self, audit, tmp_path):
        write_image(tmp_path / "data/c.jpg")

        assert audit([shown("c.jpg")], recipe="llamafactory", config={})[0] == 0
        assert audit([shown("c.jpg")], recipe="llamafactory", config={"media_dir": "nowhere"})[0] == 1
        assert audit([shown("c.jpg")], config={})[0] == 1
        assert audit([shown("c.jpg")], config={"ENV": {"ROOT_IMAGE_DIR": "data"}})[0] == 0

    def test_a_file_named_beside_a_config_is_held_to_it(self, audit):
        assert audit([shown("b.jpg")], "data/train.jsonl", config={})[0] == 1

    def test_a_dataset_that_is_only_beside_the_config_does_not_pass(self, audit, tmp_path):
        (tmp_path / "moved.jsonl").write_text(json.dumps(talk()))

        status, report = audit([], config={"dataset": ["/elsewhere/moved.jsonl"]})

        assert (status, [each["code"] for each in report["dataset_findings"]]) == (1, ["path-repaired"])

    @pytest.mark.parametrize(("stored", "written"), [("NFD", "NFC"), ("NFC", "NFD")])
    def test_a_repaired_path_is_an_error_that_gives_the_working_one(self, audit, tmp_path, stored, written):
        name = unicodedata.normalize(stored, "img/café.jpg")
        write_image(tmp_path / name)

        status, report = audit([shown("img\\a.jpg"), shown(unicodedata.normalize(written, name))])

        first, second = messages(report, "path-repaired")
        assert status == 1 and "works is img/a.jpg" in first and f"works is {name}" in second

    def test_paths_that_start_at_more_folders_than_the_trainer_has_do_not_pass(self, audit):
        rows = [llava_row("<image>\nWhat?", "Red.", image=path) for path in ("img/a.jpg", "b.jpg")]

        assert audit(rows, recipe="nvila")[1]["findings"] == {"media-folders-differ": 1}
        assert audit(rows[1:], recipe="nvila")[0] == 0


class TestLoaders:
    def test_a_mapping_that_would_read_the_rows_is_printed_and_then_passes_in_a_config(self, audit):
        rows = [talk("<image>What?", roles=("User", "Assistant"), image_path="img/a.jpg")]

        status, report = audit(rows, recipe="llamafactory")

        entry = json.loads("{" + report["notes"][0].partition("dataset_info.json: ")[2] + "}")
        assert status == 0 and entry["tags"]["user_tag"] == "User" and entry["columns"]["images"] == "image_path"
        assert audit(rows, recipe="llamafactory", config={}, entry=entry)[0] == 0
        assert audit(rows, recipe="llamafactory", config={})[0] == 1

    def test_a_column_in_another_case_is_read_by_ms_swift_alone(self, audit):
        assert audit([talk("<image>What?", Image="img/a.jpg")], config={})[0] == 0
        assert audit([llava_row("<image>\nWhat?", "Red.", Image="img/a.jpg")], recipe="nvila")[0] == 1

    @pytest.mark.parametrize("recipe", ["ms-swift", "llamafactory"])
    def test_a_file_that_the_trainer_refuses_by_its_name(self, audit, tmp_path, run_cli, recipe):
        (tmp_path / "rows.tsv").write_text("query\tresponse\nWhat?\tRed.\n")

        finished = run_cli("audit", "rows.tsv", "-r", recipe)

        assert finished.status == 1 and "The trainer stops at rows.tsv" in finished.out

    @pytest.mark.usefixtures("audit")
    def test_an_index_may_name_no_query_or_only_a_text(self):
        def verdict(row, **columns):
            Path("data/train.jsonl").write_text(json.dumps(row))
            Path("data/dataset_info.json").write_text(
                json.dumps({"x": {"file_name": "train.jsonl", "columns": columns}})
            )
            return vlm_inspector.audit("data/dataset_info.json", "llamafactory").verdict

        assert verdict({"q": "What?", "a": "Red."}, prompt="q", response="a") == "sound"
        assert verdict({"q": "What?", "input": "A car", "a": "Red."}, prompt="q", response="a") == "faulty"
        assert verdict({"text": "Once upon a time"}, prompt="text") == "unchecked"

    def test_a_column_that_the_config_names_and_no_row_has_stops_llamafactory(self, audit):
        status, report = audit([talk()], recipe="llamafactory", config={"max_samples": 5})

        assert status == 1 and "names `images`" in report["dataset_findings"][0]["message"]
        assert audit([talk(), shown("img/a.jpg")], recipe="llamafactory", config={})[0] == 0

    def test_an_index_is_a_mapping_too(self, audit, run_cli):
        audit([talk(roles=("human", "gpt"))], recipe="llamafactory", config={})

        assert run_cli("audit", "data/dataset_info.json", "-r", "llamafactory").status == 1

    def test_rows_that_no_one_mapping_reads_are_errors(self, audit):
        status, report = audit(
            [talk(), talk("Who?", roles=("User", "assistant")), talk(answer="Blue.")], recipe="llamafactory"
        )

        assert (status, report["findings"]) == (1, {"needs-conversion": 1})

    def test_a_key_that_ms_swift_must_be_told_of(self, audit):
        rows = [talk("<image>What?", img_path="img/a.jpg")]

        status, report = audit(rows)
        assert status == 0 and report["notes"][0].endswith("""--columns '{"img_path": "images"}'""")
        status, report = audit(rows, config={})
        assert (status, report["tokens"]["visual"], report["findings"]["media-column-misnamed"]) == (1, 0, 1)
        assert audit(rows, config={"columns": {"img_path": "images"}})[0] == 0

    @pytest.mark.parametrize(
        ("recipe", "row"),
        [
            ("ms-swift", talk(roles=("User", "Assistant"))),
            ("ms-swift", talk()["messages"]),
            ("ms-swift", {"texts": [{"user": "What?", "assistant": "Red."}]}),
            ("llamafactory", {"question": "What?", "answer": "Red.", "image": "img/a.jpg"}),
            ("llamafactory", talk([{"type": "text", "text": "What?"}])),
            ("internvl", llava_row("<image>\nWhat?", "Red.", images=["img/a.jpg"])),
            ("nvila", talk()),
        ],
    )
    def test_every_row_that_the_trainer_cannot_read_is_an_error(self, audit, tmp_path, recipe, row):
        status, report = audit([row, row], "--clean", "clean.jsonl", recipe=recipe)

        assert (status, report["findings"]["needs-conversion"], report["rows_with_errors"]) == (1, 2, 2)
        assert lines(tmp_path / "clean.jsonl") == [row, row] and "must still be converted" in str(report["notes"])

    def test_such_a_row_is_removed_from_among_rows_that_it_reads(self, audit, tmp_path):
        odd = talk("Who?", roles=("User", "assistant"))

        audit([odd, talk()], "--clean", "clean.jsonl")

        assert lines(tmp_path / "clean.removed.jsonl") == [odd]
        assert [reason["row"] for reason in lines(tmp_path / "clean.reasons.jsonl")] == [0]

    def test_trl_takes_a_typed_marker_for_text(self, audit):
        flags = "--set", f"model={SMOL}", "--set", "assistant_only_loss=true", "--set", "max_length=4096"

        assert audit([shown("img/a.jpg")], *flags, recipe="trl")[1]["findings"]["needs-conversion"] == 1
        assert audit([talk(images=["img/a.jpg"])], *flags, recipe="trl")[0] == 0

    @pytest.mark.parametrize(
        "columns",
        [
            {"pics": ["img/a.jpg"]},
            {"Picture": "gone.PNG"},
            {"clip": "a.mp4"},
            {"scan": {"bytes": None, "path": "img/a.jpg"}},
            {"images": ["img/a.jpg"], "image_2": "images/b.jpg"},
        ],
        ids=str,
    )
    @pytest.mark.parametrize("config", [None, {}])
    def test_media_that_nothing_reads_are_named(self, audit, columns, config):
        status, report = audit([talk(**columns)], config=config)

        assert status == 1 and f"`{list(columns)[-1]}`" in messages(report, "media-column-misnamed")[0]

    @pytest.mark.parametrize(
        "columns", [{"id": "7.jpg"}, {"image_id": "7.jpg"}, {"images": ["img/a.jpg"], "source": "coco/7.jpg"}], ids=str
    )
    def test_a_name_or_a_provenance_is_no_media_column(self, audit, columns):
        assert audit([talk(**columns)])[0] == 0

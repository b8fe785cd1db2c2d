"""Live recipes under a real LLaMA-Factory."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import vlm_inspector
from tests.recipes.trl_processors import save_processor
from tests.trainers import qwen_checkpoints
from vlm_inspector import configs
from vlm_inspector.auditing.run import Audit
from vlm_inspector.encoding import Kind
from vlm_inspector.errors import InspectorError
from vlm_inspector.inputs import told_apart
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import own
from vlm_inspector.ui.policy import Policy

MISBEHAVING = """
import os, time
from transformers import PreTrainedTokenizerFast

class Misbehaving(PreTrainedTokenizerFast):
    def encode(self, text, **named):
        if "CRASH" in text:
            os._exit(1)
        if "HANG" in text:
            time.sleep(600)
        if "FETCH" in text:
            import urllib.request
            urllib.request.urlopen(text.split("FETCH ")[1].split()[0])
        return super().encode(text, **named)
"""


def row(*texts, **files):
    turns = [
        text if isinstance(text, tuple) else (("user", "assistant")[at % 2], text) for at, text in enumerate(texts)
    ]
    return {"messages": [{"role": role, "content": content} for role, content in turns], **files}


ROWS = [
    row("<image>What is it?", "A cat.", images=["wide.jpg"]),
    row("a<image><image>user", "assistant", "é 中", "<think>\nhm\n</think>\n\nYes ", images=["wide.jpg", "tall.png"]),
    row("<video>1", "2", videos=["clip.mp4"]),
    row("<image>" + "word " * 300, "long " * 500, "More?", "No.", images=["wide.jpg"]),
    row("No picture?", ""),
    row("<image>Cut?", "Yes.", images=["cut.jpg"]),
    row("<image><image>Two?", "One.", images=["wide.jpg"]),
    row("One.", ("user", "Two."), ("assistant", "Three.")),
]


@pytest.fixture(scope="module")
def qwen(folder, write_config):
    qwen_checkpoints.prepare(folder, ["qwen3-vl"])
    model = {"model_name_or_path": str(folder / "qwen3-vl"), "template": "qwen3_vl_nothink"}
    return write_config("qwen", ROWS, cutoff_len=800, **model)


@pytest.fixture(scope="module")
def live(qwen, python):
    return vlm_inspector.inspect(config=qwen, trainer_python=python, collate=True)


@pytest.fixture(scope="module")
def gemma(folder):
    return {"model_name_or_path": save_processor("gemma3", folder / "gemma"), "template": "gemma3"}


def codes(findings):
    return [(each.code, each.turn, each.media, each.remedies) for each in findings]


def test_it_equals_the_built_in_recipe_in_rows_findings_fixes_and_batch(qwen, live, folder):
    built_in = vlm_inspector.inspect(config=qwen, trainer_python="none", collate=True)

    assert live.to_dict()["live"] and not built_in.to_dict()["live"]
    for ours, theirs in zip(built_in.rows, live.rows, strict=True):
        assert theirs.to_dict() | {"why": 0, "findings": 0} == ours.to_dict() | {"why": 0, "findings": 0}
        assert codes(theirs.findings) == codes(ours.findings)
        if ours.encoding:
            assert (theirs.encoding.kept, theirs.encoding.runs) == (ours.encoding.kept, ours.encoding.runs)
    assert live.batch.tensors.items() >= built_in.batch.tensors.items()
    assert built_in.notes[-1].startswith("LLaMA-Factory 0.9.5 is assumed")
    assert not (folder / "output").exists()


def test_a_refused_row_has_the_trainers_own_message(live):
    assert [each.rejection.explanation[:68] for each in live.rows[5:]] == [
        "The trainer raises, and the run stops: OSError: image file is trunca",
        "The trainer raises, and the run stops: ValueError: The number of ima",
        "The trainer skips the row: Invalid role tag in [{'role': 'user', 'co",
    ]


@pytest.mark.parametrize("options", [{"mask_history": True}, {"neat_packing": True}, {"template": "qwen3_vl"}])
def test_other_options_reach_the_trainer(qwen, live, options):
    ours = vlm_inspector.inspect(config=qwen, options=options, trainer_python="none", collate=True)
    theirs = Inspection(live.source.samples(), live.recipe.changed(options), collate=True, remedies=False)

    assert [each.to_dict().get("labels") for each in theirs.rows] == [
        each.to_dict().get("labels") for each in ours.rows
    ]
    assert theirs.batch.tensors.items() >= ours.batch.tensors.items()
    assert theirs.batch.placed([]) == ours.batch.placed([each.encoding for each in ours.rows[:5]])


def test_an_audit_is_held_to_the_trainer_on_path_and_gives_the_same_advice(qwen, live, python, monkeypatch, tmp_path):
    (tmp_path / "llamafactory-cli").write_text(f"#!{python}\n")
    (tmp_path / "llamafactory-cli").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    held = vlm_inspector.audit(qwen).to_dict()
    theirs = Audit(live.source, live.recipe).run().to_dict()

    assert "The built-in recipe agrees with your LLaMA-Factory 0.9.5 on 8 rows." in held["notes"]
    assert (held["live"], theirs["live"]) == (False, True)
    assert held["advice"]["budget"]
    assert all(theirs[key] == held[key] for key in ("advice", "findings", "tokens", "fates", "saved_by_setting"))


def test_the_trainer_replaces_a_recipe_that_differs(qwen, python, folder, write_config, tmp_path):
    checkpoint = shutil.copytree(folder / "qwen3-vl", folder / "other-qwen3-vl")
    settings = json.loads((checkpoint / "tokenizer_config.json").read_text())
    (checkpoint / "tokenizer_config.json").write_text(json.dumps(settings | {"add_prefix_space": True}))
    config = write_config("differs", ROWS[:2], model_name_or_path=str(checkpoint), template="qwen3_vl_nothink")
    report = vlm_inspector.audit(config, trainer_python=python, clean=tmp_path / "clean.jsonl").to_dict()

    (finding,) = report["recipe_findings"]
    assert (report["live"], report["rows"], finding["code"]) == (True, 2, "recipe-differs")
    assert "your LLaMA-Factory 0.9.5 differs on row 0" in finding["message"]
    assert len((tmp_path / "clean.jsonl").read_text().splitlines()) == 2


def test_a_family_without_a_recipe_gets_turns_and_grids(gemma, python, write_config, run_cli):
    call = ("function_call", '{"name":"look","arguments":{"at":"sky"}}')
    rows = [
        row(
            ("system", "Be brief."),
            ("user", "<image><image>Same?"),
            ("assistant", "No."),
            images=["wide.jpg", "tall.png"],
        ),
        row("Weather?", call, ("observation", "Blue."), "Fine."),
        ROWS[5],
    ]
    config = write_config("family", rows, **gemma)
    assert "--trainer-python" in run_cli("audit", config, "--trainer-python", "none").err
    result = vlm_inspector.inspect(config=config, trainer_python=python, collate=True)
    pictures, tools, cut = result.rows

    ids, decode = pictures.encoding.full_ids(), result.recipe.vocabulary.decode
    texts = [
        (span.turn, decode(ids[span.start : span.stop]).strip())
        for span in pictures.encoding.spans
        if span.kind is Kind.TEXT
    ]
    assert [pair for pair in texts if pair[1]] == [(0, "Be brief."), (1, "Same?"), (2, "No.")]
    assert [(run.media, run.patches.columns**2 == run.count) for run in pictures.encoding.runs] == [
        (0, True),
        (1, True),
    ]
    assert pictures.findings == []
    assert [span.turn for span in tools.encoding.spans if span.kind is Kind.STOP] == [1, 3]
    assert cut.findings[0].code == "media-corrupt"
    assert [each.code for each in result.batch_findings] == ["not-checked"]  # the checkpoint has no config.json


def test_a_checkpoints_code_runs_only_on_trust_and_a_crash_or_hang_costs_one_row(gemma, python, folder, write_config):
    checkpoint = shutil.copytree(gemma["model_name_or_path"], folder / "with-code")
    (checkpoint / "misbehaving.py").write_text(f"open({str(folder / 'ran')!r}, 'w')\n{MISBEHAVING}")
    settings = json.loads((checkpoint / "tokenizer_config.json").read_text())
    settings |= {"tokenizer_class": "Misbehaving", "auto_map": {"AutoTokenizer": [None, "misbehaving.Misbehaving"]}}
    (checkpoint / "tokenizer_config.json").write_text(json.dumps(settings))
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/cat.jpg"
        rows = [row(text, "Yes.") for text in ("First?", "CRASH", "HANG", f"FETCH {url} now", "Last?")]
        rows += [row("<image>?", "Yes.", images=[url]), row("<audio>?", "Yes.", audios=[url])]
        config = write_config("code", rows, **gemma | {"model_name_or_path": str(checkpoint)})
        with pytest.raises(InspectorError, match=r"did not start .* misbehaving\.py.* --trust-remote-code"):
            vlm_inspector.audit(config, trainer_python=python)
        assert not (folder / "ran").exists()
        report = vlm_inspector.audit(config, trainer_python=python, trust_remote_code=True, timeout=4).to_dict()
        server.shutdown()

    assert (report["outcomes"], report["unchecked"], asked) == ({"encoded": 2, "rejected": 2}, 3, [])
    (fault,) = [each for each in report["faults"] if each["code"] == "trainer-error"]
    assert [example["finding"]["message"][:12] for example in fault["examples"]] == ["Its process ", "It hangs on "]


def test_a_named_column_that_no_row_has_stops_the_trainer(gemma, python, write_config):
    config = write_config("absent", ROWS[:1], ("messages", "images", "videos"), **gemma)
    (finding,) = vlm_inspector.audit(config, trainer_python=python).to_dict()["dataset_findings"]

    assert (finding["severity"], "`videos`" in finding["message"]) == ("error", True)


def test_a_trainer_that_cannot_start_gives_its_cause(gemma, python, write_config):
    with pytest.raises(InspectorError, match=r"did not start .* Template gemma9 does not exist"):
        vlm_inspector.audit(write_config("wrong", ROWS, **gemma | {"template": "gemma9"}), trainer_python=python)


@pytest.mark.parametrize("stage", ["dpo", "kto"])
def test_preference_rows_are_the_trainers_own(stage, gemma, python, write_config):
    answers = {side: {"role": "assistant", "content": f"The {side} one."} for side in ("chosen", "rejected")}
    asked = [{"role": "user", "content": "<image>Which?"}]
    own = answers if stage == "dpo" else {"kto_tag": False}
    rows = [{"messages": asked + [answers["chosen"]] * (stage == "kto"), "images": ["wide.jpg"]} | own]
    config = write_config(stage, rows, stage=stage, **gemma)

    inspection = vlm_inspector.inspect(config=config, trainer_python=python)

    (row,) = inspection.rows
    taught = [inspection.recipe.vocabulary.decode(side.full_ids()[side.trained[0][0] :]) for side in row.encoding.sides]
    assert [text.split("<")[0] for text in taught] == ["The chosen one.", "The rejected one."][: len(own)]
    assert [side.visual_count for side in row.encoding.sides] == [256] * len(own)
    assert row.findings == []


def test_the_page_gets_the_operators_config_warm_and_no_other(gemma, python, write_config, monkeypatch):
    monkeypatch.setattr(own, "_from_files", {})
    monkeypatch.setattr(configs, "_warm", {})
    config = write_config("page", ROWS[:1], cutoff_len=900, **gemma)
    configs.keep_warm(config, python, trusts=False)
    _, read = told_apart(None, config)
    recipe = Policy(local=True).recipe(read.recipe, read.options | {"max_length": 500})

    assert (recipe.is_live, read.options["max_length"], recipe.length_limit) == (True, 900, 500)
    with pytest.raises(InspectorError, match="does not model template"):
        told_apart(None, config, [config.parent])

"""Qwen3.5 and 3.6, on a stand-in vocabulary. `make test-trainers` holds the same to the trainers."""

import json
import shutil

import huggingface_hub
import pytest

from tests.support import llava_row, sample_of, sized_image, sized_video, write_image
from vlm_inspector.configs import read_config
from vlm_inspector.encoding import IGNORE, Fate
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Severity
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.ui.policy import Policy
from vlm_inspector.vocab import load_vocabulary

LF, SWIFT = "llamafactory", "ms-swift"
EMPTY, THOUGHT, END = "<think>\n\n</think>\n\n", "<think>\nhm\n</think>\n\n", "<|im_end|>\n"


@pytest.fixture
def inspected(stand_ins):
    def inspect(recipe, sample, **options):
        usual = {"model": "qwen3.5", "tokenizer": str(stand_ins / "qwen3.5")}
        return Inspection([sample], load_recipe(recipe, usual | options), collate=True)

    return inspect


@pytest.fixture
def hub(monkeypatch, stand_ins):
    """The repositories that were asked for. It has only Qwen's dense ones."""
    asked = []

    def download(name, allow_patterns):
        assert all(pattern.endswith((".json", ".txt", "tokenizer.model")) for pattern in allow_patterns)
        asked.append(name)
        if name not in ("Qwen/Qwen3.5-4B", "Qwen/Qwen3.5-9B"):
            raise OSError("no connection")
        return stand_ins / "qwen3.5"

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    yield asked
    if asked:
        load_vocabulary.cache_clear()


def answers(result):
    """The text after each assistant header, and all that is trained."""
    encoding, decode = result.rows[0].encoding, result.recipe.vocabulary.decode
    written = [part.partition("<|im_start|>")[0] for part in decode(encoding.input_ids()).split("assistant\n")[1:]]
    return written, decode([label for label in encoding.labels() if label != IGNORE])


def faults(result):
    return {finding.code for finding in result.findings if finding.severity is not Severity.NOTE}


@pytest.mark.parametrize(
    ("recipe", "options", "written", "trained"),
    [
        (LF, {}, [THOUGHT + "A", "B"], [THOUGHT + "A", "B"]),
        (LF, {"template": "qwen3_5"}, [THOUGHT + "A", EMPTY + "B"], [THOUGHT + "A", EMPTY + "B"]),
        (LF, {"template": "qwen3_6", "enable_thinking": False}, [EMPTY + "A", EMPTY + "B"], ["A", "B"]),
        (SWIFT, {}, [THOUGHT + "A", EMPTY + "B"], [THOUGHT + "A", "B"]),
        (SWIFT, {"loss_scale": "last_round"}, ["A", EMPTY + "B"], ["B"]),
        (SWIFT, {"loss_scale": "last_round", "preserve_thinking": True}, [THOUGHT + "A", EMPTY + "B"], ["B"]),
        (SWIFT, {"add_non_thinking_prefix": False}, [THOUGHT + "A", "B"], [THOUGHT + "A", "B"]),
        (SWIFT, {"disable_ignore_empty_think": True}, [THOUGHT + "A", EMPTY + "B"], [THOUGHT + "A", EMPTY + "B"]),
    ],
)
def test_think_blocks(inspected, recipe, options, written, trained):
    result = inspected(recipe, sample_of("One?", THOUGHT + "A", "Two?", "B"), **options)

    assert answers(result) == ([text + END for text in written], END.join([*trained, ""]))
    dropped = {"reasoning-dropped"} if options.get("enable_thinking") is False else set()
    assert faults(result) == ({"empty-reasoning"} if EMPTY in trained[-1] else dropped)


def test_ms_swift_trims_and_lays_out_a_thought_and_drops_what_is_before_it(inspected):
    result = inspected(SWIFT, sample_of("One?", " So <think>hm </think>\nA \n"))

    assert answers(result)[0] == [THOUGHT + "A" + END]
    assert "text-rewritten" in {finding.code for finding in result.findings}


def test_an_image_whose_marker_is_dropped_is_a_fault(inspected):
    def result(side):
        return inspected(SWIFT, sample_of("One?", f"<image>{THOUGHT}A", media=[sized_image(side, side)]))

    assert result(100).rows[0].rejection.fate is Fate.SWAPPED
    assert result(96).rows[0].encoding.visual_count == 0
    assert Severity.ERROR in {finding.severity for finding in result(96).findings}


@pytest.mark.parametrize("recipe", [LF, SWIFT])
def test_media_have_the_real_ids(inspected, recipe):
    result = inspected(recipe, sample_of("<image><video>What?", "A cat.", media=[sized_image(640, 480), sized_video()]))

    ids = result.rows[0].encoding.input_ids()
    assert (ids[0], ids[-2], ids.count(248_056)) == (248_045, 248_046, 20 * 15)
    assert 248_057 in ids
    assert not faults(result)


def test_each_trainer_cuts_combining_marks_as_its_transformers_does(inspected, stand_ins, tmp_path):
    def ids(recipe, **options):
        return inspected(recipe, sample_of("One?", "Two."), **options).recipe.vocabulary.encode("ที่นี่มีแมว")

    as_stored = shutil.copytree(stand_ins / "qwen3.5", tmp_path / "saved")
    (as_stored / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "TokenizersBackend"}))

    assert ids(LF) == ids(LF, model="qwen3-vl", tokenizer=None) != ids(SWIFT)
    assert ids(LF, tokenizer=str(as_stored)) == ids(SWIFT)


def config_of(folder, allowed=None, **settings):
    (folder / "train.yaml").write_text(json.dumps(settings))
    return read_config(folder / "train.yaml", allowed)


@pytest.mark.parametrize(
    ("settings", "model"),
    [
        ({"model_name_or_path": "Qwen/Qwen3.5-35B-A3B", "template": "qwen3_5"}, "qwen3.5"),
        ({"model_name_or_path": "Qwen/Qwen3.6-27B", "template": "qwen3_5_nothink"}, "qwen3.6"),
        ({"model_name_or_path": "/models/mine", "template": "qwen3_5_nothink"}, "qwen3.5"),
        ({"model_name_or_path": "/models/mine", "template": "qwen3_6"}, "qwen3.6"),
        ({"model_name_or_path": "/models/mine", "template": "qwen2_vl"}, "qwen2.5-vl"),
        ({"model_name_or_path": "Qwen/Qwen2-VL-7B-Instruct", "template": "qwen2_vl"}, "qwen2-vl"),
        ({"model": "Qwen/Qwen3.6-35B-A3B", "model_type": "qwen3_5_moe", "template": "qwen3_5"}, "qwen3.6"),
        ({"model": "/cache/Qwen/Qwen3___5-4B", "enable_thinking": True, "agent_template": "qwen3_5"}, "qwen3.5"),
        ({"model": "/models/mine", "model_type": "qwen3_5_moe"}, "qwen3.5"),
        ({"model": "/models/mine", "model_type": "qwen2_vl"}, "qwen2-vl"),
    ],
)
def test_a_config_names_the_family(tmp_path, settings, model):
    config = config_of(tmp_path, **settings, dataset="rows")

    assert load_recipe(config.recipe, config.options).options.model == model


@pytest.mark.parametrize("name", ["Qwen/Qwen3.8-27B", "Qwen/Qwen3.5-Omni-Plus", "Qwen/Qwen3-5B", "runs/Qwen3.8-27B"])
def test_a_model_with_another_template_is_refused(tmp_path, name):
    (tmp_path / "runs/Qwen3.8-27B").mkdir(parents=True)
    (tmp_path / "runs/Qwen3.8-27B/config.json").write_text('{"model_type": "qwen3_5"}')

    with pytest.raises(InspectorError, match="covers"):
        config_of(tmp_path, model=name, model_type="qwen3_5")


def test_a_folder_gives_its_own_tokenizer(tmp_path, stand_ins):
    options = config_of(tmp_path, model=str(stand_ins / "qwen3.6"), dataset="rows").options

    assert (options["model"], options["tokenizer"]) == ("qwen3.6", str(stand_ins / "qwen3.6"))


def test_a_config_is_audited_with_the_tokenizer_on_the_hub(tmp_path, hub, run_cli):
    write_image(tmp_path / "a.png", 1024, 1024)
    (tmp_path / "rows.json").write_text(json.dumps([llava_row("<image>" * 4 + "Which?", "One.", images=["a.png"] * 4)]))
    columns = {"messages": "conversations", "images": "images"}
    entry = {"file_name": "rows.json", "formatting": "sharegpt", "columns": columns}
    (tmp_path / "dataset_info.json").write_text(json.dumps({"mine": entry}))
    usual = {"template": "qwen3_5", "dataset": "mine", "dataset_dir": str(tmp_path)}

    config_of(tmp_path, model_name_or_path="Qwen/Qwen3.5-9B", **usual)
    found = run_cli("audit", "--config", tmp_path / "train.yaml")
    config_of(tmp_path, model_name_or_path="Qwen/Qwen3.6-27B", **usual)
    refused = run_cli("audit", "--config", tmp_path / "train.yaml")

    assert (found.status, refused.status) == (1, 2)
    assert "truncated-media" in found.out
    assert "tokenizer=FOLDER" in refused.err
    assert "no connection" in refused.err


def test_a_visitor_gets_only_the_familys_own_repository(tmp_path, hub):
    for name in ("Qwen/Qwen3.5-9B", "someone/qwen3.5-tuned"):
        config = config_of(tmp_path, [tmp_path], model=name, dataset="rows")
        assert Policy(local=False).recipe(config.recipe, config.options).ids["<|im_end|>"] == 248_046

    assert hub == ["Qwen/Qwen3.5-4B"]


@pytest.mark.parametrize("recipe", [LF, SWIFT])
def test_qwen2_vl_numbers_a_videos_frame_pairs_one_by_one(recipe):
    rate = {"video_fps" if recipe == LF else "fps": 4}
    sample = sample_of("<video>What?", "It runs.", media=[sized_video()])
    result = Inspection([sample], load_recipe(recipe, {"model": "qwen2-vl"} | rate), collate=True)

    (run,), (visual,) = result.rows[0].encoding.runs, result.rows[0].encoding.visuals
    times = result.batch.tensors["position_ids"][-3][0][run.start : run.stop]
    assert sorted(set(times)) == [run.start + pair for pair in range(visual.pictures // 2)]
    assert not faults(result)

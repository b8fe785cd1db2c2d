import json

import pytest
import yaml
from tokenizers import Tokenizer, models

from tests.support import llava_row, write_image
from tests.trainers.qwen_checkpoints import config_files
from vlm_inspector.configs import read_config
from vlm_inspector.errors import InspectorError
from vlm_inspector.families import FAMILIES
from vlm_inspector.formats import open_dataset
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import load_recipe
from vlm_inspector.recipes.ms_swift import config as ms_swift

LF = {"model_name_or_path": "Qwen/Qwen3-VL-4B-Instruct", "template": "qwen3_vl_nothink", "dataset": "photos"}
SWIFT = {"model": "Qwen/Qwen2.5-VL-7B-Instruct", "dataset": ["data/photos.json"]}
PHOTOS = {
    "file_name": "photos.json",
    "formatting": "sharegpt",
    "columns": {"messages": "conversations", "images": "images"},
}
ROWS = [llava_row("<image>What?", f"Cat {number}.", images=["cat.jpg"]) for number in range(3)]


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in (*ms_swift.VARIABLES, *ms_swift.PIXEL_VARIABLES, *ms_swift.UNMODELLED_VARIABLES):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    """A trainer's working folder. Calling it writes a config two folders down, as the trainers' examples lie."""
    (tmp_path / "data").mkdir()
    (tmp_path / "examples/lora").mkdir(parents=True)
    write_image(tmp_path / "data/cat.jpg")  # where LLaMA-Factory looks
    write_image(tmp_path / "cat.jpg")  # and ms-swift

    def write(settings, rows=ROWS, name="train.yaml", **entries):
        (tmp_path / "data/photos.json").write_text(json.dumps(rows))
        (tmp_path / "data/dataset_info.json").write_text(json.dumps({"photos": PHOTOS} | entries))
        path = tmp_path / "examples/lora" / name
        path.write_text(json.dumps(settings, indent="\t") if name.endswith(".json") else yaml.safe_dump(settings))
        return path

    return write


@pytest.fixture
def checkpoint(tmp_path):
    def write(model, **changes):
        folder = tmp_path / "tuned"
        folder.mkdir()
        Tokenizer(models.BPE()).save(str(folder / "tokenizer.json"))
        files = config_files(model, FAMILIES[model])
        files["preprocessor_config.json"] |= changes
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        return folder

    return write


def inspected(path):
    config = read_config(path)
    return Inspection(open_dataset(config.datasets).samples(), load_recipe(config.recipe, config.options))


def options_of(path):
    config = read_config(path)
    return load_recipe(config.recipe, config.options).options


def codes(row):
    return {finding.code for finding in row.findings}


@pytest.mark.parametrize(("settings", "recipe"), [(LF, "llamafactory"), (SWIFT, "ms-swift")])
def test_a_config_is_all_that_an_inspection_needs(project, settings, recipe):
    result = inspected(project(settings | {"learning_rate": 1e-4, "lora_rank": 8}))

    assert result.recipe.name == recipe
    assert [row.encoding.visual_count > 0 for row in result.rows] == [True] * 3
    assert result.findings == []


def test_llamafactory_settings_become_options(project):
    given = {"cutoff_len": 512, "video_fps": 1, "neat_packing": True, "flash_attn": "fa2", "enable_thinking": None}

    options = options_of(project(LF | given))

    assert (options.max_length, options.video_fps, options.neat_packing) == (512, 1.0, True)
    assert (options.model, options.flash_attn, options.enable_thinking) == ("qwen3-vl", "fa2", None)


def test_only_the_named_datasets_are_read_up_to_max_samples(project):
    entries = {"again": PHOTOS, "other": {"file_name": "absent.json"}, "remote": {"hf_hub_url": "a/b"}}
    path = project(LF | {"dataset": "photos, remote", "eval_dataset": "again", "max_samples": 2}, **entries)

    config = read_config(path)

    assert [sample.turns[1].text for sample in open_dataset(config.datasets).samples()] == ["Cat 0.", "Cat 1."] * 2
    assert [remark.code for remark in config.datasets.remarks] == ["entry-skipped"]


def test_media_start_at_media_dir(project, tmp_path):
    (tmp_path / "pictures").mkdir()
    write_image(tmp_path / "pictures/cat.jpg", 300, 200)

    assert inspected(project(LF | {"media_dir": "pictures"})).rows[0].sample.media[0].width == 300


def test_a_column_that_dataset_info_does_not_name_is_not_read(project):
    rows = [ROWS[0] | {"system": "Be brief."}]

    (row,) = inspected(project(LF, rows, photos=PHOTOS | {"columns": {"messages": "conversations"}})).rows

    assert [turn.role for turn in row.sample.turns] == ["user", "assistant"]
    assert {"column-not-named", "placeholder-mismatch", "row-rejected"} <= codes(row)


def test_a_role_that_the_tags_do_not_name_drops_the_row(project):
    rows = [{"conversations": [{"from": "user", "value": "Hi"}, {"from": "gpt", "value": "Hello."}]}]

    assert {"unknown-role", "row-rejected"} <= codes(inspected(project(LF, rows)).rows[0])


def test_alpaca_columns_are_renamed(project):
    entry = {"file_name": "photos.json", "columns": {"prompt": "q", "response": "a"}}

    (row,) = inspected(project(LF, [{"q": "Hi", "a": "Hello.", "input": "unread"}], photos=entry)).rows

    assert [turn.text for turn in row.sample.turns] == ["Hi", "Hello."]


def test_a_saved_args_json_opens_with_its_defaults(project):
    defaults = {
        **dict.fromkeys(("system", "max_pixels", "agent_template", "norm_bbox", "rope_scaling", "enable_thinking")),
        **{name: [] for name in ("new_special_tokens", "cached_dataset", "external_plugins", "val_dataset")},
        "template": "qwen2_5_vl",
        "model_type": "qwen2_5_vl",
        "task_type": "causal_lm",
        "use_chat_template": True,
        "padding_side": "right",
        "loss_scale": "default",
        "template_backend": "swift",
        "columns": {},
        "truncation_strategy": "delete",
        "max_length": 128_000,
        "model_kwargs": {},
        "packing_length": None,
    }

    options = options_of(project(SWIFT | defaults, name="args.json"))

    wanted = {"model": "qwen2.5-vl", "model_name": SWIFT["model"].removeprefix("Qwen/"), "max_length": 128_000}
    wanted |= {"task": "sft", "loss_scale": "default", "truncation_strategy": "delete"}
    assert options == load_recipe("ms-swift", wanted).options


def test_ms_swift_variables_come_in_its_own_order(project, monkeypatch):
    monkeypatch.setenv("FPS", "3")
    monkeypatch.setenv("FPS_MAX_FRAMES", "20")
    given = {"ENV": {"MAX_PIXELS": 1003520, "FPS": 1}, "model_kwargs": '{"fps_max_frames": 12}', "system": "A\\nB"}

    options = options_of(project(SWIFT | given))

    assert (options.image_max_token_num, options.fps, options.fps_max_frames) == (1280, 3.0, 12)
    assert options.system == "A\nB"


def test_ms_swift_datasets_may_be_sampled_renamed_or_remote(project):
    given = {"dataset": ["data/photos.json#500", "swift/self-cognition#9"], "columns": {"q": "query", "a": "response"}}
    path = project(SWIFT | given, [{"q": "<image>", "a": "A cat.", "images": ["data/cat.jpg"]}])

    assert inspected(path).rows[0].encoding.visual_count == 391
    assert "swift/self-cognition" in read_config(path).datasets.remarks[0].message


def test_a_config_without_local_datasets_still_gives_its_options(project):
    config = read_config(project(SWIFT | {"dataset": "AI-ModelScope/LaTeX_OCR:human_handwrite#200", "max_length": 99}))

    assert config.options["max_length"] == 99
    with pytest.raises(InspectorError, match="LaTeX_OCR"):
        open_dataset(config.datasets)


def test_a_local_checkpoint_gives_its_tokenizer_and_limits(project, checkpoint):
    folder = checkpoint("qwen2.5-vl", max_pixels=200_704)

    options = options_of(project(LF | {"model_name_or_path": "tuned", "template": "qwen2_vl"}))

    assert (options.model, options.tokenizer) == ("qwen2.5-vl", str(folder))
    assert (options.processor_image_max_pixels, options.processor_video_max_pixels) == (200_704, 12_845_056)


def test_ms_swift_takes_its_default_length_from_a_local_checkpoint(project, checkpoint):
    options = options_of(project(SWIFT | {"model": str(checkpoint("qwen3-vl"))}))

    assert (options.model, options.max_length) == ("qwen3-vl", 262_144)


def test_a_checkpoint_with_another_geometry_is_refused(project, checkpoint):
    with pytest.raises(InspectorError, match="merge_size 1"):
        read_config(project(SWIFT | {"model": str(checkpoint("qwen3-vl", merge_size=1))}))


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (LF | {"stage": "ppo"}, "stage"),
        (LF | {"add_special_tokens": "<a>", "tokenized_path": "x"}, "add_special_tokens.*tokenized_path"),
        (LF | {"template": "llava"}, "template"),
        (LF | {"template": None}, "template"),
        (LF | {"template": "qwen2_vl"}, "qwen2_vl"),
        (LF | {"model_name_or_path": "Qwen/QVQ-72B-Preview", "template": "qwen2_vl"}, "QVQ"),
        (LF | {"cutoff_len": "long"}, "cutoff_len"),
        (LF | {"cutoff_len": [1]}, "cutoff_len"),
        (LF | {"max_samples": -1}, "max_samples"),
        (LF | {"dataset": "absent"}, "absent"),
        (LF | {"dataset": None}, "no dataset"),
        (LF | {"dataset_dir": "elsewhere"}, "elsewhere/dataset_info.json"),
        (SWIFT | {"loss_scale": "hermes"}, "loss_scale"),
        (SWIFT | {"rlhf_type": "ppo"}, "rlhf_type"),
        (SWIFT | {"use_chat_template": False}, "use_chat_template"),
        (SWIFT | {"padding_side": "left"}, "padding_side"),
        (SWIFT | {"new_special_tokens": ["<a>"]}, "new_special_tokens"),
        (SWIFT | {"external_plugins": ["plugin.py"]}, "external_plugins"),
        (SWIFT | {"rope_scaling": "yarn"}, "rope_scaling"),
        (SWIFT | {"ENV": {"SPATIAL_MERGE_SIZE": 1}}, "SPATIAL_MERGE_SIZE"),
        (SWIFT | {"template": "qwen3_vl"}, "template"),
        (SWIFT | {"model": "OpenGVLab/InternVL3-8B"}, "InternVL3"),
        (SWIFT | {"columns": {"boxes": "objects"}}, "objects"),
        (SWIFT | {"dataset": "data/absent.jsonl"}, "absent.jsonl"),
        ({"learning_rate": 1}, "model_name_or_path"),
    ],
)
def test_what_is_not_modelled_is_named(project, settings, named):
    with pytest.raises(InspectorError, match=named):
        inspected(project(settings))


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"ranking": True}, "ranking"),
        ({"formatting": "openai"}, "formatting"),
        ({"columns": {"messages": "conversations", "audios": "audios"}}, "audios"),
        ({"columns": {"images": "images"}}, "not messages"),
        ({"tags": {"user_tag": "user"}}, "role_tag"),
        ({"file_name": "absent.json"}, "absent.json"),
    ],
)
def test_an_entry_that_cannot_be_followed_is_named(project, changes, named):
    with pytest.raises(InspectorError, match=named):
        inspected(project(LF, photos=PHOTOS | changes))


@pytest.mark.parametrize("content", [b"", b"a: [", b"\xff\xff", b"- 1", b"a: !!python/name:os.sep", b"#" * 1_000_001])
def test_a_broken_file_gets_a_message(tmp_path, content):
    (tmp_path / "train.yaml").write_bytes(content)

    with pytest.raises(InspectorError, match=r"train\.yaml"):
        read_config(tmp_path / "train.yaml")


def test_files_dropped_side_by_side_are_found(project, tmp_path):
    path = project(LF | {"dataset_dir": "/another/machine"}).rename(tmp_path / "data/train.yaml")

    config = read_config(path, allowed=[tmp_path / "data"])

    assert len(open_dataset(config.datasets, allowed=[tmp_path / "data"])) == 3


def test_allowed_confines_paths_and_hides_the_environment(project, checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("FPS", "3")
    (tmp_path / "secret.txt").write_text("secret")
    allowed = [tmp_path / "examples", tmp_path / "data"]
    inside = SWIFT | {"model": str(checkpoint("qwen3-vl")), "template": "qwen3_vl"}

    assert read_config(project(inside), allowed).options == {
        "model": "qwen3-vl",
        "model_name": "tuned",
        "task": "sft",
        "max_length": None,
    }
    (tmp_path / "data/link.txt").symlink_to(tmp_path / "secret.txt")
    for system in ("secret.txt", "data/../secret.txt", "data/link.txt"):
        with pytest.raises(InspectorError, match="allowed folders"):
            read_config(project(inside | {"system": system}), allowed)
    with pytest.raises(InspectorError, match="allowed folders"):
        open_dataset(read_config(project(LF), allowed[:1]).datasets)


@pytest.mark.parametrize(
    ("settings", "meant"), [(LF | {"cutof_len": 512}, "cutoff_len"), (SWIFT | {"max_lenght": 512}, "max_length")]
)
def test_a_misspelled_setting_that_changes_tokens_is_an_error(project, settings, meant):
    with pytest.raises(InspectorError, match=f"Did you mean {meant}"):
        read_config(project(settings))


@pytest.mark.parametrize("settings", [LF, SWIFT])
def test_other_unknown_keys_are_named_and_known_ones_are_not(project, settings):
    notes = read_config(project(settings | {"learning_rate": 1, "lerning_rate": 1, "merge_turns": True})).notes

    assert "has no setting lerning_rate, merge_turns, and stops" in notes[0]

"""ms-swift's args.json, the YAML that `swift sft` takes, or a script's command."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from vlm_inspector.families import FAMILIES
from vlm_inspector.formats.indexes import Entry, Selection
from vlm_inspector.formats.layouts import COLUMNS, Reading
from vlm_inspector.recipes.kit.checkpoint import COVERED, MODEL_TYPES, NamedModel
from vlm_inspector.recipes.kit.settings import Config, Settings
from vlm_inspector.recipes.kit.unknown_keys import name_unknown_keys
from vlm_inspector.recipes.ms_swift.loader import UNREAD_KEYS
from vlm_inspector.recipes.ms_swift.options import MsSwiftOptions
from vlm_inspector.recipes.options import describe

_TASK_COLUMNS = ("rejected_response", "rejected_messages", "rejected_images", "label")
_SAMPLED = re.compile(r"(.+)#(\d+)")
_HUB_ID = re.compile(r"(\w+::)?\w[\w.-]*(/[\w.-]+)?(:.*)?")
_SUFFIXES = (".json", ".jsonl", ".csv", ".txt", ".parquet", ".arrow")
_OWN_NAMES = {info.trainer_name: name for name, info in describe(MsSwiftOptions).items() if info.trainer_name}
ARGUMENTS = [name for name in _OWN_NAMES if name.islower()]
VARIABLES = {variable: name for variable, name in _OWN_NAMES.items() if variable.isupper()}
TASKS = {**dict.fromkeys(("dpo", "orpo", "simpo", "cpo"), "preference"), "kto": "kto", "grpo": "rl"}  # by rlhf_type
DATA_KEYS = ("dataset", "val_dataset", "columns")
PIXEL_VARIABLES = {
    "MAX_PIXELS": "image_max_token_num",
    "MIN_PIXELS": "image_min_token_num",
    "VIDEO_MAX_PIXELS": "video_max_token_num",
    "VIDEO_MIN_PIXELS": "video_min_token_num",
}

# What changes tokens or labels beyond the recipe's options, each with the values that do not.
UNMODELLED: dict[str, Sequence[object]] = {
    "rlhf_type": tuple(TASKS),
    "sampler_type": (),
    "task_type": ("causal_lm",),
    "template_type": tuple(family.model_types[0] for family in FAMILIES.values()),
    "use_chat_template": (True,),
    "template_backend": ("swift",),
    "truncation_strategy": describe(MsSwiftOptions)["truncation_strategy"].choices,
    "loss_scale": describe(MsSwiftOptions)["loss_scale"].choices,
    "padding_side": ("right",),
    "new_special_tokens": (),
    "response_prefix": (),
    "agent_template": ("hermes", "qwen3_5"),
    "cached_dataset": (),
    "cached_val_dataset": (),
    "custom_dataset_info": (),
    "custom_register_path": (),
    "external_plugins": (),
    "disable_auto_column_mapping": (False,),
}
UNMODELLED_IN_RL: dict[str, Sequence[object]] = {"multi_turn_scheduler": (), "gym_env": (), "use_gym_env": (False,)}
_COMPLETION_ALIASES = ("max_new_tokens", "response_length")  # the later wins
UNMODELLED_VARIABLES: dict[str, Sequence[object]] = {
    "SPATIAL_MERGE_SIZE": (2,),
    "FRAME_FACTOR": (2,),
    "MAX_RATIO": (200,),
    "MODEL_SEQ_LEN": (128_000,),
    "FORCE_QWENVL_VIDEO_READER": ("decord",),
    "QWENVL_BBOX_FORMAT": ("legacy",),
    "RANDOM_DATASET_RESPONSE": (False, 0),
}
# Where a command's defaults are not those of `swift sft`.
_DEFAULTS: dict[str, dict[str, object]] = {
    "megatron": {"padding_free": True},
    "rlhf": {"rlhf_type": "dpo"},
    "pt": {"use_chat_template": False, "loss_scale": "all"},
}


def add_defaults(settings: Settings) -> None:
    for word in (settings.command or "").split():
        settings.values = _DEFAULTS.get(word, {}) | settings.values


def read(settings: Settings) -> Config:
    add_defaults(settings)
    name_unknown_keys(settings, "ms-swift", {*ARGUMENTS, *UNMODELLED, *DATA_KEYS})
    settings.refuse(_unmodelled(settings))
    checkpoint = _checkpoint(settings)
    variables = variables_of(settings)
    options = checkpoint.options() | settings.given(ARGUMENTS) | _media_options(settings, variables, checkpoint.model)
    options["task"] = TASKS.get((settings.text("rlhf_type") or "").lower(), "sft")
    if options["task"] == "rl":
        settings.refuse(UNMODELLED_IN_RL)
        for most in filter(None, settings.given(_COMPLETION_ALIASES).values()):
            options["max_completion_length"] = most
    if "max_length" not in options:
        if not settings.values.get("max_model_len"):
            settings.refuse({"rope_scaling": ()})  # it stretches the default length
        options["max_length"] = settings.plain("max_length", settings.values.get("max_model_len") or checkpoint.context)
    if (system := settings.text("system")) is not None:
        options["system"] = _system(settings, system)
    if any(settings.values.get(key) for key in ("streaming", "group_by_length")):
        options.setdefault("lazy_tokenize", False)
    return with_datasets(settings, options, variables)


def _unmodelled(settings: Settings) -> dict[str, Sequence[object]]:
    """Nearly every GRPO run has a plugin, for its reward functions."""
    if settings.values.get("rlhf_type") != "grpo" or not settings.values.get("external_plugins"):
        return UNMODELLED
    settings.notes.append("external_plugins were not run. They are taken to hold rewards, and no template or dataset.")
    return {key: values for key, values in UNMODELLED.items() if key != "external_plugins"}


def with_datasets(settings: Settings, options: dict[str, object], variables: Mapping[str, str]) -> Config:
    image_root = variables.get("ROOT_IMAGE_DIR")
    first = next((_without_count(name)[0] for name in settings.texts("dataset")), "")
    return Config(
        settings, "ms-swift", options, lambda: _datasets(settings, image_root), _entry(settings, first, "", image_root)
    )


def _checkpoint(settings: Settings) -> NamedModel:
    named = {key: name for key in ("model_type", "template") if (name := settings.text(key))}
    for key, name in named.items():
        if name not in MODEL_TYPES:
            raise settings.not_modelled(f"{key} is {name}. {COVERED}")
    checkpoint = NamedModel(
        settings,
        "model_dir" if _is_cached(settings) else "model",
        next((MODEL_TYPES[name] for name in named.values()), None),
    )
    for key, name in named.items():
        if name not in FAMILIES[checkpoint.model].model_types:
            raise settings.not_modelled(
                f"{key} is {name}, which does not belong to {FAMILIES[checkpoint.model].title}."
            )
    return checkpoint


def _is_cached(settings: Settings) -> bool:
    """args.json also records where the model was downloaded to."""
    return bool((folder := settings.text("model_dir")) and settings.find(f"{folder}/config.json"))


def variables_of(settings: Settings) -> dict[str, str]:
    """In ms-swift's order: model_kwargs over the environment, and that over the file's ENV."""
    known = {*VARIABLES, *PIXEL_VARIABLES, *UNMODELLED_VARIABLES, "ROOT_IMAGE_DIR"}
    outer = settings.outer_environment
    shell = {name: outer[name] for name in sorted(known - set(settings.environment)) if outer.get(name)}
    if shell:
        settings.notes.append(f"Taken from the environment: {', '.join(map('='.join, shell.items()))}.")
    model_kwargs = {str(name).upper(): value for name, value in _mapping(settings, "model_kwargs").items()}
    merged = _mapping(settings, "ENV") | shell | settings.environment | model_kwargs
    variables = {name: str(settings.plain(name, merged[name])) for name in known & set(merged)}
    settings.refuse(UNMODELLED_VARIABLES, variables)
    if not settings.command and not variables.keys() & {*VARIABLES, *PIXEL_VARIABLES}:
        settings.notes.append(
            "No variable such as MAX_PIXELS, IMAGE_MAX_TOKEN_NUM or FPS_MAX_FRAMES is set. A config does not record "
            "those of the shell: if the run has any, set them here too."
        )
    return variables


def _media_options(settings: Settings, variables: Mapping[str, str], model: str) -> dict[str, object]:
    options: dict[str, object] = {}
    for variable, name in PIXEL_VARIABLES.items():
        if pixels := variables.get(variable):
            if not pixels.isdecimal():
                raise settings.error(f"{variable} must be a whole number, not {pixels!r}.")
            options[name] = int(pixels) // FAMILIES[model].cell ** 2
    return options | {name: variables[variable] for variable, name in VARIABLES.items() if variable in variables}


def _datasets(settings: Settings, image_root: str | None) -> Selection:
    names = dict.fromkeys([*settings.texts("dataset"), *settings.texts("val_dataset")])
    entries, remote = [], []
    for written in names:
        name, sampled = _without_count(written)
        if not settings.find(name) and _HUB_ID.fullmatch(name) and not name.endswith(_SUFFIXES):
            remote.append(name)
            continue
        entries.append(_entry(settings, name, str(settings.require("dataset", name)), image_root))
        if sampled:
            settings.notes.append(f"The trainer draws {sampled} rows of {name}; here each of its rows counts once.")
    return settings.selection(entries, remote)


def _without_count(written: str) -> tuple[str, str | None]:
    return (match[1], match[2]) if (match := _SAMPLED.fullmatch(written)) else (written, None)


def _entry(settings: Settings, name: str, file: str, image_root: str | None) -> Entry:
    """The working folder comes before ROOT_IMAGE_DIR."""
    folders = settings.media_folders(image_root, name)[::-1]
    return Entry(name, file, None, _reading(settings), trainer_folders=folders)


def _reading(settings: Settings) -> Reading:
    columns = {
        str(settings.plain("columns", standard)): str(own) for own, standard in _mapping(settings, "columns").items()
    }
    if unknown := [standard for standard in columns if standard not in (*COLUMNS, *_TASK_COLUMNS, "_")]:
        settings.refuse({"columns renamed to": ()}, {"columns renamed to": unknown[0]})
    unread = tuple(key for key in (*UNREAD_KEYS, "kto_tag") if key not in columns.values())
    return Reading(columns=columns, declared=frozenset(columns.values()), unread=unread)


def _system(settings: Settings, system: str) -> str:
    if not system.endswith(".txt"):
        return system.replace("\\n", "\n")
    try:
        return re.sub("\r\n?", "\n", settings.content_of(settings.require("system", system)).decode())
    except UnicodeDecodeError:
        raise settings.error(f"system names {system}, which is not UTF-8. Save it so.") from None


def _mapping(settings: Settings, key: str) -> dict[str, Any]:
    """A mapping, or one written as JSON."""
    value = settings.values.get(key) or {}
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise settings.error(f"{key} is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise settings.error(f"{key} must hold keys with values.")
    return value

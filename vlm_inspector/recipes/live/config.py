"""A config as the trainer itself will take it: its datasets, and how to launch it."""

from collections.abc import Mapping, Sequence
from typing import Any

from vlm_inspector.recipes.kit.settings import Config, Settings
from vlm_inspector.recipes.live.host import Launch
from vlm_inspector.recipes.live.interpreter import Interpreter
from vlm_inspector.recipes.live.options import own_settings
from vlm_inspector.recipes.llamafactory.dataset_info import selected_datasets, unlisted_entry
from vlm_inspector.recipes.ms_swift import config as ms_swift
from vlm_inspector.sample import Remark

_PREPARED = ("tokenized_path", "cached_dataset", "cached_val_dataset")
_PATHS = (
    *("model_name_or_path", "model", "new_special_tokens_config", "new_special_tokens"),
    *("external_plugins", "custom_register_path", "custom_dataset_info"),
)
_OF_MEGATRON = {"micro_batch_size", "global_batch_size", "tensor_model_parallel_size", "recompute_granularity"}


class TrainersSettings(Settings):
    def refuse(self, harmless: Mapping[str, Sequence[object]], values: Mapping[str, object] | None = None) -> None:
        """The trainer is the judge of its own settings."""


def read(settings: TrainersSettings, trainer: str) -> Config:
    """It has no options, since the trainer reads them."""
    if trainer == "llamafactory":
        config = Config(settings, trainer, {}, lambda: selected_datasets(settings), unlisted_entry(settings))
    else:
        ms_swift.add_defaults(settings)
        config = ms_swift.with_datasets(settings, {}, ms_swift.variables_of(settings))
    for key in _PREPARED:
        for name in filter(settings.find, settings.texts(key)):
            config.remarks.append(Remark("entry-skipped", f"The trainer takes its rows from {key} {name}, unread here"))
    return config


def launch_of(settings: Settings, trainer: str, interpreter: Interpreter, trusts: bool) -> Launch:
    """Paths are given as they were found here, which may be from the config's folder."""
    values = dict(settings.values)
    if trainer == "llamafactory":
        anchor = f"{settings.text('dataset_dir') or 'data'}/dataset_info.json"
        if index := settings.find(anchor) or settings.find(str(settings.path.with_name("dataset_info.json"))):
            values["dataset_dir"] = str(index.parent)
    else:
        anchor = next(iter(settings.texts("dataset")), "").partition("#")[0]
        values |= _for_swift_sft(settings)
    values |= {key: _found(settings, values[key]) for key in _PATHS if values.get(key)}
    if str(values.get("system")).endswith(".txt"):
        values["system"] = _found(settings, values["system"])
    folder = str(settings.working_folders(anchor)[0])
    return Launch(trainer, interpreter, values, settings.environment, folder, trusts, tuple(own_settings(trainer)))


def _for_swift_sft(settings: Settings) -> dict[str, Any]:
    """Other commands, and the record of a run, have settings that `swift sft` would refuse."""
    values = settings.values
    is_megatron = "megatron" in settings.command if settings.command else not _OF_MEGATRON.isdisjoint(values)
    changes: dict[str, Any] = {}
    if is_megatron:
        changes["attn_impl"] = "flash_attn"
    if is_megatron or values.get("rlhf_type") or "model_dir" in values or "swift_version" in values:
        changes["other_command"] = True
    if (folder := settings.text("model_dir")) and settings.find(f"{folder}/config.json"):
        changes["model"] = folder
    return changes


def _found(settings: Settings, named: Any) -> Any:
    if isinstance(named, list):
        return [_found(settings, each) for each in named]
    return str(settings.find(named) or named) if isinstance(named, str) else named

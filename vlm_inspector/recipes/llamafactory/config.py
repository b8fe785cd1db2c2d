"""LLaMA-Factory's training YAML, with its dataset_info.json."""

from collections.abc import Sequence

from vlm_inspector.recipes.kit.checkpoint import NamedModel
from vlm_inspector.recipes.kit.packing import WINDOW
from vlm_inspector.recipes.kit.settings import Config, Settings
from vlm_inspector.recipes.kit.unknown_keys import name_unknown_keys
from vlm_inspector.recipes.llamafactory.dataset_info import selected_datasets, unlisted_entry
from vlm_inspector.recipes.llamafactory.options import TEMPLATE_MODELS, LlamaFactoryOptions
from vlm_inspector.recipes.options import describe

OPTION_NAMES = {info.trainer_name: name for name, info in describe(LlamaFactoryOptions).items() if info.trainer_name}
TASKS = {"sft": "sft", "dpo": "preference", "rm": "preference", "kto": "kto"}  # by stage
DATA_KEYS = ("dataset", "eval_dataset", "dataset_dir", "media_dir", "max_samples")

# What changes tokens or labels beyond the recipe's options, each with the values that do not.
UNMODELLED: dict[str, Sequence[object]] = {
    "stage": tuple(TASKS),
    "template": tuple(TEMPLATE_MODELS),
    "add_tokens": (),
    "add_special_tokens": (),
    "new_special_tokens": (),
    "new_special_tokens_config": (),
    "split_special_tokens": (False,),
    "ignore_pad_token_for_loss": (True,),
    "tool_format": ("qwen", "qwen3_5"),
    "tokenized_path": (),
    "image_resolution": (),
    "video_resolution": (),
}


def read(settings: Settings) -> Config:
    name_unknown_keys(settings, "llamafactory", {*OPTION_NAMES, *UNMODELLED, *DATA_KEYS})
    settings.refuse(UNMODELLED)
    if not (template := settings.text("template")):
        raise settings.error(f"template is not set. Set it, as to {', '.join(TEMPLATE_MODELS)}.")
    task = TASKS[(settings.text("stage") or "sft").lower()]
    checkpoint = NamedModel(settings, "model_name_or_path", TEMPLATE_MODELS.get(template))
    options = checkpoint.options() | checkpoint.pixel_limits() | {"task": task}
    options |= {OPTION_NAMES[key]: value for key, value in settings.given(OPTION_NAMES).items()}
    if settings.values.get("enable_thinking", True) is None:  # here null is a value of its own
        options["enable_thinking"] = None
    if options.get("packing") or options.get("neat_packing"):
        settings.refuse({"preprocessing_batch_size": (WINDOW,)})
    if not options.get("neat_packing"):
        options.pop("flash_attn", None)
    return Config(settings, "llamafactory", options, lambda: selected_datasets(settings), unlisted_entry(settings))

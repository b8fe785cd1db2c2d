"""The folder that SGLang is given: links to a checkpoint's data, and this project's classes in place of its code."""

import json
import shutil
from pathlib import Path
from typing import Any

from vlm_inspector.inference.nvila.checkpoint import NvilaCheckpoint
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.vila import IMAGE, VIDEO

_TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "merges.txt")
# Keys that can name code, and the training length, which SGLang would take for the context.
_LEFT_OUT = ("auto_map", "_name_or_path", "attn_implementation", "_attn_implementation", "model_max_length")


def write_folder(folder: Path, checkpoint: NvilaCheckpoint, added: dict[str, int]) -> None:
    shutil.copytree(Path(__file__).with_name("served"), folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for number, file in enumerate(sorted({weight.file for weight in checkpoint.weights.values()})):
        (folder / f"model-{number}.safetensors").symlink_to(file)
    source = Path(str(checkpoint.options["tokenizer"]))
    for name in _TOKENIZER_FILES:
        if file_found := next((path for path in (source / name, source / "llm" / name) if path.is_file()), None):
            (folder / name).symlink_to(file_found)
    (folder / "config.json").write_text(json.dumps(_config(checkpoint, added)))
    (folder / "tokenizer_config.json").write_text(json.dumps(_tokenizer_config(added)))
    (folder / "processor_config.json").write_text(
        json.dumps({"auto_map": {"AutoProcessor": "nvila_classes.Processor"}})
    )


def _config(checkpoint: NvilaCheckpoint, added: dict[str, int]) -> dict[str, Any]:
    lite = "Lite" if checkpoint.is_lite else ""
    text, vision = (
        {key: value for key, value in config.items() if key not in _LEFT_OUT}
        for config in (checkpoint.text, checkpoint.vision)
    )
    return {
        "model_type": "nvila",
        "architectures": [f"NVILA{lite}ForConditionalGeneration"],
        "auto_map": {"AutoConfig": "nvila_classes.NvilaConfig", "AutoProcessor": "nvila_classes.Processor"},
        "text_config": text | {"eos_token_id": added[chatml.END]},
        "vision_config": vision | {"vision_use_head": False},
        "image_token_id": added[IMAGE],
        "video_token_id": added[VIDEO],
        "transformers_version": "5.0.0",  # without one, transformers warns about Mistral's tokenizer
    }


def _tokenizer_config(added: dict[str, int]) -> dict[str, Any]:
    return {
        "tokenizer_class": "Qwen2Tokenizer",
        "eos_token": chatml.END,
        "added_tokens_decoder": {token: {"content": text, "special": True} for text, token in added.items()},
        "extra_special_tokens": {"image_token": IMAGE, "video_token": VIDEO},
        "chat_template": "{{ raise_exception('Prompts come as ids.') }}",
    }

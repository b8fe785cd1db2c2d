"""An NVILA checkpoint in either layout: its sizes, and where each weight lies. Nothing here needs torch."""

import json
from pathlib import Path
from typing import Any

from msgspec import Struct
from safetensors import SafetensorError, safe_open

from vlm_inspector.errors import InspectorError

LLM, TOWER, PROJECTOR = "llm.", "vision_tower.vision_model.", "mm_projector."
MODEL_TYPES = ("llava_llama", "nvila", "nvila_lite")
SCALES = (448, 896, 1344)
PATCH = 14

_RECIPES = {("mlp_downsample", True): "nvila", ("mlp_downsample_3x3_fix", False): "nvila-lite"}


class Weight(Struct, frozen=True):
    file: Path
    key: str  # its name in that file
    shape: tuple[int, ...]


class NvilaCheckpoint(Struct):
    recipe: str
    text: dict[str, Any]  # the config of Qwen2
    vision: dict[str, Any]  # the config of SigLIP
    options: dict[str, object] = {}  # the recipe's options that the checkpoint sets
    weights: dict[str, Weight] = {}  # by their names in the `-hf` layout

    @property
    def is_lite(self) -> bool:
        return self.recipe == "nvila-lite"


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InspectorError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error
    if not isinstance(content, dict):
        raise InspectorError(f"{path} holds no JSON object.")
    return content


def read_checkpoint(folder: Path) -> NvilaCheckpoint:
    config = read_json(folder / "config.json")
    if config["model_type"] == "llava_llama":
        checkpoint = _original(folder, config)
    else:
        text, vision = config.get("text_config") or {}, config.get("vision_config") or {}
        checkpoint = NvilaCheckpoint(config["model_type"].replace("_", "-"), text, vision, weights=_weights(folder, ""))
    checkpoint.options = {**checkpoint.options, "tokenizer": str(folder)}
    _require("the language model", checkpoint.text.get("model_type"), "qwen2")
    _require("use_sliding_window", bool(checkpoint.text.get("use_sliding_window")), False)
    _require("hidden_act", checkpoint.text.get("hidden_act", "silu"), "silu")
    _require("the vision tower", checkpoint.vision.get("model_type"), "siglip_vision_model")
    _require("image_size", checkpoint.vision.get("image_size"), SCALES[0])
    _require("patch_size", checkpoint.vision.get("patch_size"), PATCH)
    return checkpoint


def _original(folder: Path, config: dict[str, Any]) -> NvilaCheckpoint:
    text, vision, projector = (
        read_json(folder / part / "config.json") for part in ("llm", "vision_tower", "mm_projector")
    )
    kind = projector.get("mm_projector_type", ""), bool(config.get("dynamic_s2"))
    if kind not in _RECIPES:
        raise InspectorError(
            f"This VILA checkpoint is neither NVILA nor NVILA-Lite: its projector is {kind[0]!r}, "
            f"with Dynamic-S2 {'on' if kind[1] else 'off'}."
        )
    _require("mm_vision_select_layer", config.get("mm_vision_select_layer", -2), -2)
    if config.get("dynamic_s2"):
        _require("s2_scales", config.get("s2_scales"), ",".join(map(str, SCALES)))
        if (scale := config.get("s2_resize_output_to_scale_idx")) != len(SCALES) - 1:
            _require("s2_resize_output_to_scale_idx", scale, -1)
    names = ("max_tiles", "num_video_frames", *(() if config.get("dynamic_s2") else ("min_tiles",)))
    weights: dict[str, Weight] = {}
    for part in ("llm", "vision_tower", "mm_projector"):
        weights |= _weights(folder / part, f"{part}.")
    return NvilaCheckpoint(
        _RECIPES[kind], text, vision, {name: config[name] for name in names if config.get(name)}, weights
    )


def _require(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise InspectorError(f"This checkpoint is not one that NVILA's code runs: {what} is {found}, not {wanted}.")


def _weights(folder: Path, prefix: str) -> dict[str, Weight]:
    index = folder / "model.safetensors.index.json"
    names = set(read_json(index).get("weight_map", {}).values()) if index.is_file() else {"model.safetensors"}
    weights = {}
    for file in (folder / Path(str(name)).name for name in sorted(names)):
        if not file.is_file():
            raise InspectorError(f"{file} is missing. Only safetensors weights are read, as other kinds can run code.")
        try:
            with safe_open(file, "numpy") as tensors:
                for key in tensors.keys():  # noqa: SIM118
                    weights[_full_name(prefix + key)] = Weight(file, key, tuple(tensors.get_slice(key).get_shape()))
        except (SafetensorError, OSError) as error:
            raise InspectorError(f"{file} is cut off, damaged, or a Git LFS pointer: {error}.") from error
    return weights


def _full_name(name: str) -> str:
    """transformers 5 saves the tower without `vision_model`."""
    if name.startswith("vision_tower."):
        return TOWER + name.removeprefix("vision_tower.").removeprefix("vision_model.")
    return name

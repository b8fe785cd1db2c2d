"""The settings of a transformers processor that decide how many features the model's encoder makes."""

import re
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.vocab.checkpoint import PROCESSOR_FILES, find_folder

_MROPE = re.compile("Qwen|Glm4|Keye|PaddleOCR|Ernie")
_ONE_AXIS = re.compile("Llava|Gemma|Idefics|SmolVLM|InternVL|Pixtral|Mllama")


class Processor(Struct, frozen=True):
    """Under transformers' own names. The defaults are for a bare tokenizer."""

    processor_class: str = ""
    image_processor_type: str = ""
    merge_size: int = 2
    patch_size: int = 0
    spatial_merge_size: int = 1
    image_seq_len: int = 0
    image_seq_length: int = 0
    num_image_tokens: int = 0
    num_additional_image_tokens: int = 0
    vision_feature_select_strategy: str = "default"
    vision_aspect_ratio: str = "anyres_max_9"
    image_grid_pinpoints: tuple[tuple[int, int], ...] = ()  # each is a height and a width
    view_side: int = 0
    temporal_patch_size: int = 2
    do_center_crop: bool = False
    do_pad: bool = False

    @property
    def has_mrope(self) -> bool | None:
        """None if the model's kind is not known."""
        return True if _MROPE.match(self.processor_class) else False if _ONE_AXIS.match(self.processor_class) else None


def processor_of(source: Any) -> Processor:
    """From a processor, or from the files of a checkpoint. Anything else knows no settings."""
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        return settings_of(_saved(find_folder(str(path.parent) if path.is_file() else fspath(source))))
    if (images := getattr(source, "image_processor", None)) is None:
        return Processor()
    names = (*Processor.__struct_fields__, "size", "crop_size")
    found = {name: value for owner in (images, source) for name in names if (value := getattr(owner, name, None))}
    # A subclass counts as its base does.
    bases = [base for base in type(source).__mro__ if base.__module__.startswith("transformers.models.")]
    kind = (bases or [type(source)])[0]
    return settings_of(found | {"processor_class": kind.__name__, "image_processor_type": type(images).__name__})


def _saved(folder: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for file in filter(Path.is_file, map(folder.joinpath, PROCESSOR_FILES)):
        try:
            saved = msgspec.json.decode(file.read_text("utf-8-sig"), type=dict[str, Any])
            found |= dict(saved.get("image_processor") or {}) | saved
        except (OSError, ValueError, TypeError) as error:
            raise InspectorError(f"{file.name} in {folder} cannot be read: {error}") from error
    return found


def settings_of(found: Mapping[str, Any]) -> Processor:
    """A setting of another shape than is expected belongs to a family that is not counted."""
    known = {}
    side = next((found[name].get("height") for name in ("crop_size", "size") if hasattr(found.get(name), "get")), 0)
    for field in msgspec.structs.fields(Processor):
        try:
            if value := side if field.name == "view_side" else found.get(field.name):
                known[field.name] = msgspec.convert(value, field.type)
        except msgspec.ValidationError:
            continue
    return Processor(**known)

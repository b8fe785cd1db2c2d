"""Which model a config names and, where it is a local folder, what its files say."""

import re
from pathlib import Path, PurePath
from typing import Any

from vlm_inspector.families import FAMILIES, meant_by
from vlm_inspector.recipes.kit.family import (
    TITLES,
)
from vlm_inspector.recipes.kit.settings import Settings

MODEL_TYPES = meant_by(lambda family: family.model_types)
COVERED = f"The recipe covers {' and '.join(TITLES.rsplit(', ', 1))}."

_OTHER_TEMPLATE = r"qvq|qwen3[._]+[7-9](?![\db])"  # these have a family's model type, and write other text
_OTHER_QWEN = rf"qwen\d[-_]?vl|qwen\d(\.\d)?-(\d|omni)|{_OTHER_TEMPLATE}"
_LIMITS = {"min": "shortest_edge", "max": "longest_edge"}


class NamedModel:
    def __init__(self, settings: Settings, key: str, model_by_template: str | None) -> None:
        self.settings = settings
        name = self.name = settings.text(key) or ""
        found = settings.find(f"{name}/config.json") if name else None
        self.folder: Path | None = found.parent if found else None
        self.config = self._file("config.json")
        if self.folder:
            model_type = str(self.config.get("model_type"))
            if model_type not in MODEL_TYPES:
                raise settings.not_modelled(f"{key} is {name}, a model of type {model_type}. {COVERED}")
            named = _named_model(name, model_by_template)
            if not named and re.search(_OTHER_TEMPLATE, name.lower()):
                raise settings.not_modelled(f"{key} is {name}. {COVERED}")
            self.model = named if named and model_type in FAMILIES[named].model_types else MODEL_TYPES[model_type]
            self._check_geometry()
            return
        model = _named_model(name, model_by_template)
        if model is None:
            raise settings.not_modelled(f"{key} is {name or 'empty'}. {COVERED}")
        self.model = model
        if not self._is_makers:
            title = FAMILIES[model].title
            settings.notes.append(
                f"{name} is no checkpoint folder here, so {title}'s own tokenizer and limits are used."
                + ("" if _named_model(name, None) else " If it is of another family, set the option model.")
            )

    def options(self) -> dict[str, object]:
        options: dict[str, object] = {"model": self.model}
        if parts := PurePath(self.name).parts:
            # A run's folder, or a cache's, often says more than the step or the hash below it.
            telling = [part for part in parts if re.search(FAMILIES[self.model].name_pattern, part.lower())]
            options["model_name"] = (telling or parts)[-1]
        if self.folder:
            options["tokenizer"] = str(self.settings.wholly_allowed(self.folder))
        elif FAMILIES[self.model].hub_tokenizer and self._is_makers and self.settings.allowed is None:
            options["tokenizer"] = self.name  # its user may have it in the Hub's cache; a visitor chooses no download
        return options

    @property
    def _is_makers(self) -> bool:
        return self.name.startswith("Qwen/") and self.name.count("/") == 1

    @property
    def context(self) -> object:
        return _section(self.config, "text_config").get("max_position_embeddings") or self.config.get(
            "max_position_embeddings"
        )

    def pixel_limits(self) -> dict[str, object]:
        """The options `processor_*_pixels`."""
        limits, only_size = {}, FAMILIES[self.model].video_area_is_shared
        for kind in ("image", "video"):
            processor = self._processor(kind)
            for end, edge in _LIMITS.items():
                direct = None if kind == "video" and only_size else processor.get(f"{end}_pixels")
                if value := direct or _section(processor, "size").get(edge):
                    limits[f"processor_{kind}_{end}_pixels"] = self.settings.plain(f"{end}_pixels", value)
        return limits

    def _processor(self, kind: str) -> dict[str, Any]:
        """In transformers' order."""
        own = self._file("video_preprocessor_config.json") if kind == "video" else {}
        joint = _section(self._file("processor_config.json"), f"{kind}_processor")
        return joint or own or self._file("preprocessor_config.json")

    def _check_geometry(self) -> None:
        usual = {"patch_size": FAMILIES[self.model].patch, "merge_size": 2, "temporal_patch_size": 2, "do_resize": True}
        sections = [(self._processor("image"), usual), (self._processor("video"), usual)]
        if steps := FAMILIES[self.model].time_steps_a_second:
            sections.append((_section(self.config, "vision_config"), {"tokens_per_second": steps}))
        for section, wanted in sections:
            for name, value in wanted.items():
                if section.get(name) not in (None, value):
                    why = (
                        f"The checkpoint {self.folder} has {name} {section[name]}, and the recipe models only {value}."
                    )
                    raise self.settings.not_modelled(why)

    def _file(self, name: str) -> dict[str, Any]:
        path = self.settings.find(str(self.folder / name)) if self.folder else None
        return self.settings.mapping_in(path) if path else {}


def _named_model(name: str, model_by_template: str | None) -> str | None:
    """The last part of a path that names a Qwen model decides. A name of the user's own leaves it to the template."""
    for part in reversed(name.lower().split("/")):
        if model := next((name for name, family in FAMILIES.items() if re.search(family.name_pattern, part)), None):
            return model
        if re.search(_OTHER_QWEN, part):
            return None
    return model_by_template


def _section(mapping: dict[str, Any], name: str) -> dict[str, Any]:
    section = mapping.get(name)
    return section if isinstance(section, dict) else {}

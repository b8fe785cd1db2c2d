"""Datasets on the Hugging Face Hub."""

import os
import re

from vlm_inspector.errors import InspectorError, how_to_install

_match_id = re.compile(r"(?:hf://(?:datasets/)?)?(\w[\w.-]*/[\w.-]+)(?::([\w.-]*))?(?::(\w+))?").fullmatch


def is_hub_id(name: str) -> bool:
    """`owner/name`, `owner/name:config` or `owner/name:config:split`, unless `owner` is a folder here."""
    return bool(_match_id(name)) and (name.startswith("hf://") or not os.path.isdir(name.partition("/")[0]))


def download(name: str) -> list[str]:
    """The Arrow files of the split that is named, or else of `train`, or else of the first."""
    try:
        import datasets
    except ImportError as error:
        why = f"{name} is not a file, and reading it from the Hub needs the datasets library."
        raise InspectorError(f"{why} {how_to_install('hub')}") from error
    found = _match_id(name)
    assert found
    repository, config, split = found.groups()
    try:
        loaded = datasets.load_dataset(repository, config or None, split=split)
    except Exception as error:  # the library raises many kinds
        raise InspectorError(f"{name} is not a file, and was not loaded from the Hub: {error}") from error
    rows = loaded if split else loaded["train" if "train" in loaded else next(iter(loaded))]
    return [file["filename"] for file in rows.cache_files]

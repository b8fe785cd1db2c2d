"""Files that describe other files: InternVL's meta, LLaMA-Factory's dataset_info.json and energon's dataset.yaml."""

import os
from typing import Any

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.formats.layouts import Reading
from vlm_inspector.formats.layouts.conversations import TAGS
from vlm_inspector.formats.parsing import RowError, parse_json
from vlm_inspector.media import Locator
from vlm_inspector.sample import Remark

REMOTE_KEYS = ("hf_hub_url", "ms_hub_url", "om_hub_url", "script_url", "cloud_file_name")
DEFAULT_COLUMNS = {"prompt": "instruction", "query": "input", "response": "output", "messages": "conversations"}
DEFAULT_TAGS = dict(zip(TAGS, ("from", "value", "human", "gpt", "system"), strict=True))
TOOL_TAGS = {"function_tag": "function_call", "observation_tag": "observation"}
_STANDARD = {"prompt": "instruction", "query": "input", "response": "output"}
_NEEDED = {"alpaca": ("prompt", "response"), "sharegpt": ("messages",)}
_YAML_BYTES = 1 << 16


class Entry(Struct):
    """One of the datasets that an index or a trainer's config lists."""

    name: str
    file: str  # or a folder
    root: str | None = None  # where its media are
    reading: Reading | None = None
    length: int | None = None  # as declared
    limit: int | None = None  # only so many rows are read
    trainer_folders: tuple[str, ...] = ()  # where a config has its trainer look for media, and nowhere else


class Selection(Struct):
    """The datasets that a trainer's config names, as one source. Their paths are absolute."""

    entries: list[Entry]
    remarks: list[Remark] = []


class Index(Struct):
    written: dict[str, Any]
    file_key: str
    entries: list[Entry] = []
    remarks: list[Remark] = []


def read_index(head: bytes) -> Index | None:
    try:
        written = parse_json(head)
    except RowError:
        return None
    if not isinstance(written, dict) or not all(isinstance(entry, dict) for entry in written.values()):
        return None
    if any("annotation" in entry for entry in written.values()):
        index, add = Index(written, "annotation"), _add_internvl
    elif any(entry.keys() & {"file_name", *REMOTE_KEYS} for entry in written.values()):
        index, add = Index(written, "file_name"), _add_llamafactory
    else:
        return None
    remote = []
    for name, entry in written.items():
        if any(map(entry.get, REMOTE_KEYS)):
            remote.append(repr(name))
        elif not isinstance(entry.get(index.file_key), str):
            index.remarks.append(Remark("entry-skipped", f"{name!r} has no `{index.file_key}`"))
        else:
            add(index, name, entry)
    if remote:
        index.remarks.append(Remark("entry-skipped", f"Remote entries are not downloaded: {', '.join(remote)}"))
    return index


def _llamafactory_reading(name: str, entry: dict[str, Any], remarks: list[Remark]) -> Reading:
    formatting = "alpaca" if entry.get("formatting", "alpaca") == "alpaca" else "sharegpt"
    columns, tags = _names(entry.get("columns")), _names(entry.get("tags"))
    is_text = formatting == "alpaca" and list(columns) == ["prompt"]
    needed_columns = _NEEDED[formatting][: 1 if is_text or "chosen" in columns else None]
    for key, named, needed in (("columns", columns, needed_columns), ("tags", tags, TAGS[:4])):
        if named and (lacking := [each for each in needed if each not in named]):
            message = f"`{key}` of {name!r} leaves out {', '.join(lacking)}; LLaMA-Factory then drops their defaults"
            remarks.append(Remark("defaults-dropped", f"{message}, which were used here"))
    renames = {_STANDARD.get(key, key): own for key, own in columns.items()}
    unnamed = unnamed_keys(columns)
    declared = frozenset([*(DEFAULT_COLUMNS | columns).values(), *(DEFAULT_TAGS | tags).values(), *unnamed])
    return Reading(
        "alpaca" if formatting == "alpaca" else "messages", renames, tags, unnamed, declared=declared, is_text=is_text
    )


def unnamed_keys(columns: dict[str, str]) -> tuple[str, ...]:
    """The usual keys of what LLaMA-Factory reads only where `columns` names it, and this one does not."""
    usual = {
        "images": ("images", "image"),
        "videos": ("videos", "video"),
        "system": ("system",),
        "history": ("history",),
        "tools": ("tools",),
        **({"query": ("input",)} if "prompt" in columns else {}),
    }
    return tuple(
        key for column in usual if column not in columns for key in usual[column] if key not in columns.values()
    )


def _add_internvl(index: Index, name: str, entry: dict[str, Any]) -> None:
    root, length, repeat = entry.get("root"), entry.get("length"), entry.get("repeat_time", 1)
    root, length = root if isinstance(root, str) else None, length if isinstance(length, int) else None
    index.entries.append(Entry(name, entry["annotation"], root, length=length))
    if isinstance(repeat, int | float) and repeat != 1:
        effect = "repeats its rows" if repeat > 1 else "keeps only that share of its rows"
        message = f"{name!r} has `repeat_time` {repeat}, so the trainer {effect}; each is counted once here"
        index.remarks.append(Remark("rows-repeated", message))


def _add_llamafactory(index: Index, name: str, entry: dict[str, Any]) -> None:
    index.entries.append(Entry(name, entry["file_name"], reading=_llamafactory_reading(name, entry, index.remarks)))


def _names(value: object) -> dict[str, str]:
    return {key: own for key, own in value.items() if isinstance(own, str)} if isinstance(value, dict) else {}


def read_field_map(shard: str, locator: Locator, remarks: list[Remark]) -> dict[str, str]:
    """From the nearest .nv-meta/dataset.yaml, beside or above the shard."""
    folder = os.path.dirname(shard)
    while not (locator.permits(path := os.path.join(folder, ".nv-meta", "dataset.yaml")) and os.path.isfile(path)):
        if folder == (folder := os.path.dirname(folder)):
            return {}
    import yaml

    try:
        with open(path, "rb") as file:
            described = yaml.safe_load(file.read(_YAML_BYTES))
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise InspectorError(f".nv-meta/dataset.yaml cannot be read: {error}") from error
    if not isinstance(described, dict):
        return {}
    if isinstance(loader := described.get("sample_loader"), str):
        remarks.append(Remark("code-not-run", f"dataset.yaml names {loader}, which is code and was not run"))
    return _names(described.get("field_map"))

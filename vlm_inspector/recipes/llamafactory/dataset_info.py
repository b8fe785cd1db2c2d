"""The entries of dataset_info.json that a LLaMA-Factory config names, read exactly as the trainer reads them."""

from pathlib import Path
from typing import Any

from vlm_inspector.formats.indexes import (
    DEFAULT_COLUMNS,
    DEFAULT_TAGS,
    REMOTE_KEYS,
    TOOL_TAGS,
    Entry,
    Selection,
    unnamed_keys,
)
from vlm_inspector.formats.layouts import Reading
from vlm_inspector.recipes.kit.settings import Settings
from vlm_inspector.sample import Remark

NEEDED_TAGS = ("role_tag", "content_tag", "user_tag", "assistant_tag")
# From the trainer's name for each column that a formatting reads, to the readers' name.
_SHARED = {name: name for name in ("system", "images", "videos", "audios", "tools", "chosen", "rejected", "kto_tag")}
COLUMNS = {
    "alpaca": _SHARED | {"prompt": "instruction", "query": "input", "response": "output", "history": "history"},
    "sharegpt": _SHARED | {"messages": "messages"},
}


def selected_datasets(settings: Settings) -> Selection:
    names = _names(settings, "dataset")
    if not names:
        raise settings.error("It names no dataset. Set dataset to an entry of dataset_info.json.")
    if settings.values.get("predict_with_generate") and _names(settings, "eval_dataset"):
        settings.notes.append("eval_dataset is left out: with predict_with_generate, it is not encoded for training.")
    else:
        names += _names(settings, "eval_dataset")
    info_path = settings.require("dataset_dir", _info_name(settings))
    info = settings.mapping_in(info_path)
    folders, limit = _media_folders(settings, info_path.parent), settings.whole_number("max_samples")
    if limit is not None:
        settings.notes.append(f"max_samples: only the first {limit:,} rows of each dataset are read.")
    entries, remote = [], []
    for name in dict.fromkeys(names):
        if not isinstance(written := info.get(name), dict):
            raise settings.error(f"The dataset {name!r} is not defined in {info_path.name}. Add an entry for it.")
        if written.keys() & REMOTE_KEYS:
            remote.append(name)
            continue
        if not isinstance(written.get("file_name"), str):
            raise settings.error(f"The dataset {name!r} has no file_name in {info_path.name}. Add one.")
        path = settings.require(f"The dataset {name!r}", str(info_path.parent / written["file_name"]))
        if written.get("num_samples") is not None:
            settings.notes.append(f"The trainer draws num_samples rows of {name!r}; here each of its rows counts once.")
        entries.append(
            Entry(name, str(path), None, _reading(settings, name, written), limit=limit, trainer_folders=folders)
        )
    selection = settings.selection(entries, remote)
    folders_of_rows = [Path(entry.file) for entry in entries if Path(entry.file).is_dir()]
    selection.remarks += [remark for folder in folders_of_rows for remark in _mixed_folder(folder)]
    return selection


def unlisted_entry(settings: Settings) -> Entry:
    return Entry("", "", trainer_folders=_media_folders(settings, None))


def _info_name(settings: Settings) -> str:
    return f"{settings.text('dataset_dir') or 'data'}/dataset_info.json"


def _mixed_folder(folder: Path) -> list[Remark]:
    """The trainer gives everything that a folder holds to one loader."""
    kinds = {file.suffix.replace(".jsonl", ".json"): file.name for file in sorted(folder.iterdir())}
    message = (
        f"The trainer takes a folder only with files of one kind, and {folder.name} has {', '.join(kinds.values())}"
    )
    return [Remark("needs-conversion", message)] * (len(kinds) > 1)


def _names(settings: Settings, key: str) -> list[str]:
    return [name.strip() for text in settings.texts(key) for name in text.split(",")]


def _media_folders(settings: Settings, dataset_dir: Path | None) -> tuple[str, ...]:
    media_dir = settings.text("media_dir") or str(dataset_dir or Path(_info_name(settings)).parent)
    return settings.media_folders(media_dir, _info_name(settings))


def _reading(settings: Settings, name: str, written: dict[str, Any]) -> Reading:
    columns, tags = (
        _named(settings, name, written, *each)
        for each in (("columns", DEFAULT_COLUMNS), ("tags", DEFAULT_TAGS | TOOL_TAGS))
    )
    unmodelled = {
        f"formatting of {name!r}": (written.get("formatting"), tuple(COLUMNS)),
        f"the column audios of {name!r}": (columns.get("audios"), ()),
    }
    settings.refuse(
        {key: harmless for key, (_, harmless) in unmodelled.items()},
        {key: value for key, (value, _) in unmodelled.items()},
    )
    stage = (settings.text("stage") or "sft").lower()
    ranks = stage in ("dpo", "rm")
    if bool(written.get("ranking")) != ranks:
        raise settings.error(
            f"The dataset {name!r} has {'no ' * ranks}ranking: true, so LLaMA-Factory refuses it with stage {stage}. "
            "Preference pairs need both ranking: true and stage dpo or rm."
        )
    if stage != "kto":
        settings.refuse({"the column kto_tag": ()}, {"the column kto_tag": columns.get("kto_tag")})
    if not ranks:
        columns = {key: own for key, own in columns.items() if key not in ("chosen", "rejected")}
    answers = ("chosen", "rejected") if ranks else ("kto_tag",) if stage == "kto" else ()
    if lacking := [key for key in answers if key not in columns]:
        raise settings.error(f"With stage {stage}, the dataset {name!r} must name {' and '.join(lacking)} in columns.")
    formatting = "alpaca" if str(written.get("formatting") or "alpaca").lower() == "alpaca" else "sharegpt"
    if formatting == "alpaca":
        needed = ["query" if "query" in columns else "prompt"] + ["response"] * (not ranks)
        lacking = [key for key in needed if key not in columns]
    else:
        lacking = [key for key in ("messages", *NEEDED_TAGS) if key not in columns | tags]
    if lacking:
        raise settings.error(
            f"The dataset {name!r} names some columns or tags, but not {', '.join(lacking)}. LLaMA-Factory then drops "
            "their defaults, and cannot read the rows. Name them in dataset_info.json."
        )
    return Reading(
        "alpaca" if formatting == "alpaca" else "messages",
        {standard: columns[key] for key, standard in COLUMNS[formatting].items() if key in columns},
        tags,
        unnamed_keys(columns),
        exact=True,
        declared=frozenset([*columns.values(), *tags.values()]),
    )


def _named(
    settings: Settings, name: str, written: dict[str, Any], key: str, defaults: dict[str, str]
) -> dict[str, str]:
    """Naming any of them drops the defaults of the rest."""
    named = written.get(key, defaults)
    if not isinstance(named, dict):
        raise settings.error(f"{key} of the dataset {name!r} must hold keys with values.")
    return {standard: own for standard, own in named.items() if own and isinstance(own, str)}

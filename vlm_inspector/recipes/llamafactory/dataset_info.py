"""The entries of dataset_info.json that a LLaMA-Factory config names, read exactly as the trainer reads them."""

from pathlib import Path
from typing import Any

from vlm_inspector.formats.indexes import REMOTE_KEYS, Entry, Selection
from vlm_inspector.formats.layouts import Reading
from vlm_inspector.recipes.kit.settings import Settings

DEFAULT_COLUMNS = {"prompt": "instruction", "query": "input", "response": "output", "messages": "conversations"}
DEFAULT_TAGS = {
    "role_tag": "from",
    "content_tag": "value",
    "user_tag": "human",
    "assistant_tag": "gpt",
    "system_tag": "system",
}
NEEDED_TAGS = ("role_tag", "content_tag", "user_tag", "assistant_tag")
# From the trainer's name for each column that a formatting reads, to the readers' name.
_SHARED = {"system": "system", "images": "images", "videos": "videos"}
COLUMNS = {
    "alpaca": _SHARED | {"prompt": "instruction", "query": "input", "response": "output", "history": "history"},
    "sharegpt": _SHARED | {"messages": "messages"},
}


def selected_datasets(settings: Settings) -> Selection:
    names = _names(settings, "dataset")
    if not names:
        raise settings.error("It names no dataset.")
    if settings.values.get("predict_with_generate") and _names(settings, "eval_dataset"):
        settings.notes.append("eval_dataset is left out: with predict_with_generate, it is not encoded for training.")
    else:
        names += _names(settings, "eval_dataset")
    info_path = settings.require("dataset_dir", f"{settings.text('dataset_dir') or 'data'}/dataset_info.json")
    info = settings.mapping_in(info_path)
    root, limit = _media_root(settings, info_path), settings.whole_number("max_samples")
    if limit is not None:
        settings.notes.append(f"max_samples: only the first {limit:,} rows of each dataset are read.")
    entries, remote = [], []
    for name in dict.fromkeys(names):
        if not isinstance(written := info.get(name), dict):
            raise settings.error(f"The dataset {name!r} is not defined in {info_path.name}.")
        if written.keys() & REMOTE_KEYS:
            remote.append(name)
            continue
        if not isinstance(written.get("file_name"), str):
            raise settings.error(f"The dataset {name!r} has no file_name in {info_path.name}.")
        path = settings.require(f"The dataset {name!r}", str(info_path.parent / written["file_name"]))
        if written.get("num_samples") is not None:
            settings.notes.append(f"The trainer draws num_samples rows of {name!r}; here each of its rows counts once.")
        entries.append(Entry(name, str(path), str(root), _reading(settings, name, written), limit=limit))
    return settings.selection(entries, remote)


def _names(settings: Settings, key: str) -> list[str]:
    return [name.strip() for text in settings.texts(key) for name in text.split(",")]


def _media_root(settings: Settings, info_path: Path) -> Path:
    media_dir = settings.text("media_dir")
    found = settings.find(media_dir) if media_dir else None
    if media_dir and not found:
        settings.notes.append(f"media_dir {media_dir} was not found, so media are looked for beside the datasets.")
    return found or info_path.parent


def _reading(settings: Settings, name: str, written: dict[str, Any]) -> Reading:
    columns, tags = (
        _named(settings, name, written, *each) for each in (("columns", DEFAULT_COLUMNS), ("tags", DEFAULT_TAGS))
    )
    unmodelled = {
        f"formatting of {name!r}": (written.get("formatting"), tuple(COLUMNS)),
        f"ranking of {name!r}": (written.get("ranking"), (False,)),
        **{f"the column {key} of {name!r}": (columns.get(key), ()) for key in ("tools", "audios", "kto_tag")},
    }
    settings.refuse(
        {key: harmless for key, (_, harmless) in unmodelled.items()},
        {key: value for key, (value, _) in unmodelled.items()},
    )
    formatting = str(written.get("formatting") or "alpaca").lower()
    if formatting == "alpaca":
        lacking = [key for key in ("query" if "query" in columns else "prompt", "response") if key not in columns]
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
        tuple(key for column in ("images", "videos") if column not in columns for key in (column, column[:-1])),
        exact=True,
    )


def _named(
    settings: Settings, name: str, written: dict[str, Any], key: str, defaults: dict[str, str]
) -> dict[str, str]:
    """Naming any of them drops the defaults of the rest."""
    named = written.get(key, defaults)
    if not isinstance(named, dict):
        raise settings.error(f"{key} of the dataset {name!r} must hold keys with values.")
    return {standard: own for standard, own in named.items() if own and isinstance(own, str)}

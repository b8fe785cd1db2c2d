"""A command's flags in a TOML file."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vlm_inspector.errors import InspectorError, unknown_name

TABLES = ("options", "columns")  # in place of --set and --column
PATHS = ("media-root", "config", "save", "html", "findings", "clean")
MAYBE_PATHS = ("file", "recipe")  # or a Hub id, or a name


def defaults_in(path: Path, parameters: Sequence[Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """A default for each parameter that the file names, and its tables. Paths start at the file's folder."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InspectorError(f"{path} cannot be read as UTF-8 TOML: {error}") from None
    values = values.get("tool", {}).get("vlm-inspector", {}) if path.name == "pyproject.toml" else values
    known = {flag.removeprefix("--"): parameter for parameter in parameters for flag in parameter.opts}
    known = {key: parameter for key, parameter in known.items() if key not in ("settings", "set", "column", "-r")}
    defaults: dict[str, Any] = {}
    tables = {}
    for written, value in values.items():
        key = written.replace("_", "-")
        if key not in (*known, *TABLES):
            raise unknown_name(f"setting in {path.name}", written, [*known, *TABLES])
        if key in TABLES and isinstance(value, dict):
            tables[key] = value
        elif key not in TABLES and known[key].multiple and isinstance(value, list | str):
            defaults[known[key].name] = [str(each) for each in value] if isinstance(value, list) else [value]
        elif key not in TABLES and not known[key].multiple and isinstance(value, str | int | float):
            defaults[known[key].name] = _placed(key, str(value), path.parent)
        else:
            raise InspectorError(f"{path.name}: {written} cannot be {value!r}.")
    return defaults, tables


def _placed(key: str, value: str, folder: Path) -> str:
    beside = folder / Path(value).expanduser() if key in PATHS + MAYBE_PATHS else None
    is_path = key in PATHS or (key == "recipe" and value.endswith(".py")) or (key == "file" and "*" in value)
    return str(beside) if beside and (is_path or (key == "file" and beside.exists())) else value

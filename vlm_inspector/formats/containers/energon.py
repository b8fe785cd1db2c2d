"""From the members of one WebDataset or energon row to a row that the layouts read."""

import re
from typing import Any

from vlm_inspector.formats.layouts import MEDIA_KEYS, SIGNS, Prepared, no_known_keys
from vlm_inspector.formats.layouts.conversations import is_turn
from vlm_inspector.formats.parsing import RowError, parse_json
from vlm_inspector.media.locate import SUFFIXES
from vlm_inspector.sample import Media, MediaKind, Remark

_PICKLED: dict[str, MediaKind] = {"jpgs": "image", "videos": "video"}
_steps = re.compile(r"\[([^\]]*)\]").findall


def row_of(key: str, members: dict[str, bytes], field_map: dict[str, str]) -> Prepared:
    remarks: list[Remark] = []
    row = _mapped_row(key, members, field_map, remarks) if "context" in field_map else _own_row(key, members)
    if not isinstance(row.get("id"), str | int):
        row["id"] = key
    return Prepared(row, remarks)


def _own_row(key: str, members: dict[str, bytes]) -> dict[str, Any]:
    field = "json" if "json" in members else next((name for name in members if name.endswith(".json")), None)
    if field is None and "txt" not in members:
        raise RowError(no_known_keys(members))
    row = _value(members, field) if field else {}
    if not isinstance(row, dict):
        row = {"conversations": row}
    if "txt" in members and SIGNS.isdisjoint(row):  # a caption
        row = row | {"caption": _value(members, "txt")}
    for kind, names in MEDIA_KEYS.items():
        if media := [item for field in members for item in _media(key, field, members[field], kind)]:
            row = {name: value for name, value in row.items() if name not in names} | {kind: media}
    return dict(row)


def _media(key: str, field: str, data: bytes, kind: MediaKind) -> list[Media]:
    name = f"{key}.{field}"
    if _PICKLED.get(field) == kind:
        from vlm_inspector.formats.containers.pickles import load_pictures

        sources = load_pictures(data, field, videos=kind == "video")
        return [Media(kind, f"{name}[{number}]", source, converted=True) for number, source in enumerate(sources)]
    return [Media(kind, name, data)] if name.lower().endswith(SUFFIXES[kind]) else []


def _mapped_row(key: str, members: dict[str, bytes], paths: dict[str, str], remarks: list[Remark]) -> dict[str, Any]:
    questions = _follow(members, paths["context"])
    answers = _follow(members, paths["answers"]) if "answers" in paths else []
    paired = min(len(questions), len(answers))
    if len(questions) != len(answers):
        counts = f"{len(questions)} questions and {len(answers)} answers"
        remarks.append(Remark("answers-left-out", f"`field_map` gives {counts}; all past {paired} were left out"))
    turns = [
        {"from": role, "value": text}
        for pair in zip(questions, answers, strict=False)
        for role, text in zip(("human", "gpt"), pair, strict=True)
    ]
    stored = _value(members, paths["context"].partition("[")[0])
    if isinstance(stored, list) and len(stored) > len(turns) and all(map(is_turn, stored)):
        remarks.append(Remark("answers-left-out", f"`field_map` reads {len(turns)} of the row's {len(stored)} turns"))
    row: dict[str, Any] = {"conversations": turns}
    for kind in MEDIA_KEYS:
        if kind in paths:
            field = _field(members, paths[kind])
            row[kind] = _media(key, field, members[field], kind) or [Media(kind, f"{key}.{field}", members[field])]
    return row


def _field(members: dict[str, bytes], names: str) -> str:
    for name in names.split(","):  # energon takes the first that is there
        if name in members:
            return name
    raise RowError(f"`field_map` names `{names}`, and the row has only {', '.join(members)}")


def _value(members: dict[str, bytes], names: str) -> Any:
    field = _field(members, names)
    try:
        return parse_json(members[field]) if field.endswith("json") else members[field].decode()
    except (RowError, UnicodeDecodeError) as error:
        raise RowError(f"in `{field}`, {error}") from None


def _follow(members: dict[str, bytes], path: str) -> list[Any]:
    value = _value(members, path.partition("[")[0])
    try:
        for step in _steps(path):
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        raise RowError(f"`field_map` names `{path}`, which the row does not have") from None
    return value if isinstance(value, list) else [value]

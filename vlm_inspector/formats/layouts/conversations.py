"""Rows that list their turns: LLaVA, ShareGPT, InternVL, MiniCPM-V, Qwen-VL and `messages`."""

import json
from typing import Any

from vlm_inspector import limits
from vlm_inspector.formats.layouts.builder import Builder, list_of, text_of, wrong_type
from vlm_inspector.formats.layouts.markers import read_img_tags
from vlm_inspector.formats.layouts.parts import join_parts
from vlm_inspector.formats.layouts.strays import stray_kind
from vlm_inspector.formats.parsing import RowError, parse_json
from vlm_inspector.sample import (
    ANSWER_ROLES,
    ASSISTANT,
    IMAGE_MARKER,
    SYSTEM,
    TOOL,
    TOOL_CALL,
    TOOL_ROLES,
    USER,
    ToolCall,
    Turn,
)
from vlm_inspector.style import Form

TURN_KEYS = ("conversations", "messages", "conversation")
_ROLES = {
    **dict.fromkeys(("human", "user"), USER),
    **dict.fromkeys(("gpt", "assistant", "bot"), ASSISTANT),
    **dict.fromkeys(("system", "developer"), SYSTEM),
}
_ROLE_TAGS = {"user_tag": USER, "assistant_tag": ASSISTANT, "system_tag": SYSTEM}
_ANY_TAGS = _ROLE_TAGS | {"function_tag": TOOL_CALL, "observation_tag": TOOL}
TAG_OF = {role: tag for tag, role in _ANY_TAGS.items()}
TAG_OF |= {role: TAG_OF[meant] for role, meant in TOOL_ROLES.items()}
TAGS = ("role_tag", "content_tag", *_ROLE_TAGS)


def is_turn(value: object) -> bool:
    if not isinstance(value, dict) or not value.keys().isdisjoint(TURN_KEYS):
        return False
    return ("from" in value and "value" in value) or ("role" in value and "content" in value)


def read_conversation(row: dict[str, Any], builder: Builder) -> None:
    for key in TURN_KEYS:
        if (value := row.get(key)) is not None:
            break
    turns = as_list(value, key, builder)
    if turns and isinstance(turns[0], dict) and "human" in turns[0]:
        _read_pairs(turns, builder)
    elif read_turns(turns, builder) == "from":
        builder.layout = "llava"
        _read_llava_markers(builder)
    elif key == "conversations":
        builder.layout = "minicpm"
    elif Form.PARTS not in builder.forms:
        read_img_tags(builder)


def read_turns(turns: list[Any], builder: Builder) -> str:
    """Returns the key that held the roles."""
    tags, spelled, role_key = builder.tags, builder.spelled, "role"
    roles = _ROLES | {tags[tag].lower(): role for tag, role in _ANY_TAGS.items() if tag in tags} if tags else _ROLES
    if len(turns) > limits.ROW_TURNS:
        raise RowError(f"it has {len(turns):,} turns, and the limit is {limits.ROW_TURNS:,}")
    for number, turn in enumerate(turns, 1):
        if not isinstance(turn, dict):
            raise wrong_type(f"turn {number}", turn, "an object")
        role_key, text_key = ("role", "content") if turn.get("from") is None else ("from", "value")
        if tags:
            role_key, text_key = tags.get("role_tag", role_key), tags.get("content_tag", text_key)
        role, text = turn.get(role_key), turn.get(text_key)
        if not isinstance(role, str):
            raise RowError(f"turn {number} has the keys {list(turn)}, and needs `from` or `role` as a string")
        if text is None and turn.get("tool_calls"):
            text = ""
        if isinstance(text, list):
            text = join_parts(text, builder)
        elif not isinstance(text, str):
            raise wrong_type(f"`{text_key}` of turn {number}", text, "a string")
        elif IMAGE_MARKER in text:
            builder.forms.add(Form.TYPED_MARKERS)
        meant = roles.get(role.lower(), role)
        if tag := TAG_OF.get(meant):
            if builder.exact and role != tags.get(tag):
                message = f"the `tags` in dataset_info.json do not name the role {role!r} of turn {number}"
                builder.remark("unknown-role", message, len(builder.turns))
                meant = f"{role} (not in the tags)"
            else:
                spelled[tag, role] = None
        spelled["role_tag", role_key] = spelled["content_tag", text_key] = None
        builder.turns.append(Turn(meant, text))
        if len(turn) > 2:
            _read_other_keys(turn, text_key, number, builder)
    return role_key


def _read_other_keys(written: dict[str, Any], text_key: str, number: int, builder: Builder) -> None:
    turn = builder.turns[-1]
    if calls := written.get("tool_calls"):
        turn.calls = tuple(map(_call, calls if isinstance(calls, list) else [calls]))
    if turn.role in ANSWER_ROLES:
        _read_loss(written, number, builder)
    for key, value in written.items():
        if key != text_key and (kind := stray_kind(str(key), value, builder.media["image"] + builder.media["video"])):
            builder.remark("media-column-misnamed", f"The trainer never reads the {kind}s under `{key}` in a turn")


def _call(written: Any) -> ToolCall:
    function = written.get("function") or written if isinstance(written, dict) else written
    if not isinstance(function, dict):
        return ToolCall("", str(function))
    arguments = function.get("arguments")
    as_json = arguments if isinstance(arguments, str) else json.dumps(arguments, default=str)
    return ToolCall(str(function.get("name", "")), as_json)


def _read_loss(written: dict[str, Any], number: int, builder: Builder) -> None:
    turn, loss, scale = builder.turns[-1], written.get("loss"), written.get("loss_scale")
    if scale is not None and not (isinstance(scale, int | float) and abs(scale) < 1e30):
        raise RowError(f"`loss_scale` of turn {number} is not a finite number")
    turn.loss = None if loss is None else bool(loss)
    turn.loss_scale = None if scale is None else float(scale)
    if turn.loss is False or turn.loss_scale not in (None, 1):
        builder.forms.add(Form.TURN_LOSS)


def as_list(value: Any, key: str, builder: Builder) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        builder.forms.add(Form.TURNS_AS_STRING)
        try:
            value = parse_json(value.encode(errors="surrogatepass"))
        except RowError as error:
            raise RowError(f"the string in `{key}` has {error}") from error
    if isinstance(value, dict) and value and all(isinstance(column, list) for column in value.values()):
        if len({len(column) for column in value.values()}) > 1:
            raise RowError(f"the lists in `{key}` differ in length")
        builder.forms.add(Form.TURNS_AS_COLUMNS)
        return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]
    return value if isinstance(value, list) else list_of(value, f"`{key}`")


def _read_pairs(pairs: list[Any], builder: Builder) -> None:
    builder.layout = "swift-pairs"
    for pair in pairs:
        if not isinstance(pair, dict):
            raise wrong_type("a pair of turns", pair, "an object")
        builder.add_exchange(pair.get("human"), pair.get("assistant"), "`human`", "`assistant`")
    read_img_tags(builder)


def _read_llava_markers(builder: Builder) -> None:
    if ("user_tag", "user") in builder.spelled and read_img_tags(builder):
        builder.layout = "qwen-vl"
    elif builder.media["image"] and not builder.markers_before("image"):
        for turn in builder.turns:
            if "<ImageHere>" in turn.text:
                turn.text = turn.text.replace("<ImageHere>", IMAGE_MARKER)
                builder.forms.add(Form.IMAGE_HERE)


def read_prompt_completion(row: dict[str, Any], builder: Builder) -> None:
    """TRL: two lists of turns, or two strings."""
    for key, role in (("prompt", USER), ("completion", ASSISTANT)):
        value = row.get(key)
        if isinstance(value, list):
            builder.forms.add(Form.PROMPT_AS_TURNS)
            read_turns(value, builder)
        elif value is not None:
            builder.turns.append(Turn(role, text_of(value, f"`{key}`")))

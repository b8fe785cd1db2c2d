"""Rows that list their turns: LLaVA, ShareGPT, InternVL, MiniCPM-V, Qwen-VL and `messages`."""

from typing import Any

from vlm_inspector import limits
from vlm_inspector.formats.layouts.builder import Builder, list_of, text_of, wrong_type
from vlm_inspector.formats.layouts.markers import read_img_tags
from vlm_inspector.formats.layouts.parts import join_parts
from vlm_inspector.formats.parsing import RowError, parse_json
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, SYSTEM, USER, Turn

TURN_KEYS = ("conversations", "messages", "conversation")
_ROLES = {
    **dict.fromkeys(("human", "user"), USER),
    **dict.fromkeys(("gpt", "assistant", "bot"), ASSISTANT),
    **dict.fromkeys(("system", "developer"), SYSTEM),
}
_ROLE_TAGS = {"user_tag": USER, "assistant_tag": ASSISTANT, "system_tag": SYSTEM}
TAGS = ("role_tag", "content_tag", *_ROLE_TAGS)


def is_turn(value: object) -> bool:
    if not isinstance(value, dict) or not value.keys().isdisjoint(TURN_KEYS):
        return False
    return ("from" in value and "value" in value) or ("role" in value and "content" in value)


def read_conversation(row: dict[str, Any], builder: Builder) -> None:
    for key in TURN_KEYS:
        if (value := row.get(key)) is not None:
            break
    turns = _as_list(value, key, builder)
    if turns and isinstance(turns[0], dict) and "human" in turns[0]:
        _read_pairs(turns, builder)
    elif read_turns(turns, builder) == "from":
        builder.layout = "llava"
        _read_llava_markers(builder)
    elif key == "conversations":
        builder.layout = "minicpm"
    elif "content:parts" not in builder.spellings:
        read_img_tags(builder)


def read_turns(turns: list[Any], builder: Builder) -> str:
    """Returns the key that held the roles."""
    tags, role_key = builder.tags, "role"
    roles = _ROLES | {tags[tag].lower(): role for tag, role in _ROLE_TAGS.items() if tag in tags} if tags else _ROLES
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
        if len(turn) > 2 and turn.get("tool_calls"):
            builder.remark("content-left-out", f"the `tool_calls` of turn {number} were left out", len(builder.turns))
            text = text or ""
        if isinstance(text, list):
            text = join_parts(text, builder)
        elif not isinstance(text, str):
            raise wrong_type(f"`{text_key}` of turn {number}", text, "a string")
        if not builder.exact:
            builder.spellings.append("role:" + role)
        elif role.lower() in roles and role not in map(tags.get, _ROLE_TAGS):
            message = f"the `tags` in dataset_info.json do not name the role {role!r} of turn {number}"
            builder.remark("unknown-role", message, len(builder.turns))
            role += " (not in the tags)"
        builder.turns.append(Turn(roles.get(role.lower(), role), text))
        if len(turn) > 2 and builder.turns[-1].role == ASSISTANT:
            _read_loss(turn, number, builder)
    return role_key


def _read_loss(written: dict[str, Any], number: int, builder: Builder) -> None:
    turn, loss, scale = builder.turns[-1], written.get("loss"), written.get("loss_scale")
    if scale is not None and not (isinstance(scale, int | float) and abs(scale) < 1e30):
        raise RowError(f"`loss_scale` of turn {number} is not a finite number")
    turn.loss = None if loss is None else bool(loss)
    turn.loss_scale = None if scale is None else float(scale)
    if turn.loss is False or turn.loss_scale not in (None, 1):
        builder.spellings.append("turns:loss")


def _as_list(value: Any, key: str, builder: Builder) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        builder.spellings.append("turns:string")
        try:
            value = parse_json(value.encode(errors="surrogatepass"))
        except RowError as error:
            raise RowError(f"the string in `{key}` has {error}") from error
    if isinstance(value, dict) and value and all(isinstance(column, list) for column in value.values()):
        if len({len(column) for column in value.values()}) > 1:
            raise RowError(f"the lists in `{key}` differ in length")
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
    if "role:user" in builder.spellings and read_img_tags(builder):
        builder.layout = "qwen-vl"
    elif builder.media["image"] and not builder.markers_before("image"):
        for turn in builder.turns:
            if "<ImageHere>" in turn.text:
                turn.text = turn.text.replace("<ImageHere>", IMAGE_MARKER)
                builder.spellings.append("marker:<ImageHere>")


def read_prompt_completion(row: dict[str, Any], builder: Builder) -> None:
    """TRL: two lists of turns, or two strings."""
    for key, role in (("prompt", USER), ("completion", ASSISTANT)):
        value = row.get(key)
        if isinstance(value, list):
            read_turns(value, builder)
        elif value is not None:
            builder.turns.append(Turn(role, text_of(value, f"`{key}`")))

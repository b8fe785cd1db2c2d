"""From a parsed row of any layout to a Sample. The row's own keys say which layout it has."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from vlm_inspector import limits
from vlm_inspector.formats.layouts import conversations, exchanges
from vlm_inspector.formats.layouts.builder import Builder, media_of, text_of, type_name, wrong_type
from vlm_inspector.formats.layouts.captions import CAPTION_KEYS, read_caption
from vlm_inspector.formats.layouts.markers import is_named, read_named_markers
from vlm_inspector.formats.layouts.pairs import PREFERENCE_KEYS
from vlm_inspector.formats.layouts.prompts import PROBLEM, TRUTH_KEYS, read_problem
from vlm_inspector.formats.layouts.strays import stray_kind
from vlm_inspector.formats.layouts.tasks import TASK_KEYS, read_task
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.media.locate import SUFFIXES
from vlm_inspector.sample import SYSTEM, Media, MediaKind, Origin, Remark, Sample, Task, Turn
from vlm_inspector.style import Form, Names, Style


class Layout(Struct, frozen=True):
    name: str
    read: Callable[[dict[str, Any], Builder], None]
    signs: tuple[str, ...]  # any of these keys tells the layout
    others: tuple[str, ...] = ()


LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("messages", conversations.read_conversation, conversations.TURN_KEYS),
        Layout("texts", exchanges.read_texts, ("texts",)),
        Layout("alpaca", exchanges.read_alpaca, ("instruction", "input"), ("output", "history")),
        Layout("swift-query", exchanges.read_swift_query, ("query",), ("response", "history")),
        Layout("question-answer", exchanges.read_question_answer, ("question",), ("answer", "answers")),
        Layout("prompt-completion", conversations.read_prompt_completion, ("prompt",), ("completion",)),
        Layout(PROBLEM, read_problem, (PROBLEM,), ("response",)),
    )
}
MEDIA_KEYS: dict[MediaKind, tuple[str, ...]] = {
    "image": ("image_bytes", "image", "images", "image_path", "img_path", "file_name", "file_names"),
    "video": ("video", "videos", "video_path"),
}
_SYSTEM_KEYS = ("system", "system_prompt")
_AUDIO_KEYS = ("audio", "audios")
_TEMPLATE_KEYS = ("tools", "objects", "chat_template_kwargs")  # some trainers' templates read them
_EXTRA_KEYS = (*_SYSTEM_KEYS, *_AUDIO_KEYS, *_TEMPLATE_KEYS, "width", "width_list")
_SIZE_KEYS = ("width", "height", "width_list", "height_list")
SIGNS = frozenset(key for layout in LAYOUTS.values() for key in layout.signs)
COLUMNS = (
    *dict.fromkeys(key for layout in LAYOUTS.values() for key in layout.signs + layout.others),
    *MEDIA_KEYS["image"],
    *MEDIA_KEYS["video"],
    *_SYSTEM_KEYS,
    *_SIZE_KEYS,
    "id",
    "solution",
    "caption",
)


class Reading(Struct, frozen=True):
    """What the user or an index file says about the rows."""

    layout: str | None = None
    columns: dict[str, str] = {}  # from the standard key to the dataset's own
    tags: dict[str, str] = {}
    unnamed: tuple[str, ...] = ()  # keys that dataset_info.json should have named, if the rows have them
    exact: bool = False  # as LLaMA-Factory reads: no column and no role but those named
    declared: frozenset[str] | None = None  # as in Style
    unread: tuple[str, ...] = ()  # keys that are known here, but that a config's trainer passes over
    is_text: bool = False  # an index names only a text, as for pretraining
    prompt: str = ""  # the question that captions answer

    @property
    def signs(self) -> frozenset[str]:
        """The dataset's own keys that tell a row from other data."""
        standard = SIGNS.union(CAPTION_KEYS) if self.prompt else SIGNS
        return standard.union(own for key, own in self.columns.items() if key in standard)


class Prepared(Struct):
    """A row that a container has put together, with what it noticed on the way."""

    row: dict[str, Any]
    remarks: list[Remark]


class _Plan(Struct):
    """What follows from a row's keys and their types, which most rows of a dataset share."""

    layout: Layout | None
    media_keys: list[tuple[MediaKind, list[str]]]
    extras: list[str]
    columns: list[str]
    recased: dict[str, str]  # media keys in another case, such as `Image`
    has_task: bool
    strays: list[str]  # the keys that nothing reads, if their type can hold media
    column_types: tuple[tuple[str, str], ...]


def to_sample(row: Any, reading: Reading, origin: Origin) -> Sample:
    """Raises RowError."""
    if isinstance(row, Prepared):
        sample = to_sample(row.row, reading, origin)
        sample.remarks += row.remarks
        return sample
    raw = row
    if isinstance(row, list):
        row = {"messages": row}
    elif not isinstance(row, dict):
        raise wrong_type("the row", row, "an object or a list of turns")
    stored, plan = row, _plan(tuple(row), tuple(map(type, row.values())), reading.layout)
    column_types, strays = plan.column_types, plan.strays
    if plan.recased and not reading.exact:
        reading = replace(reading, columns=plan.recased | reading.columns)
    if reading.columns or reading.unread:
        row = _as_read(stored, reading)
        plan = _plan(tuple(row), tuple(map(type, row.values())), reading.layout)
        taken = (*reading.columns.values(), *reading.unnamed)
        strays = [key for key in stored if key not in taken and (key not in row or key in plan.strays)]
    if isinstance(row_id := row.get("id"), str | int):
        origin.id = row_id
    if reading.prompt and _is_caption(row, plan):
        return _captioned(row, plan, reading, origin)
    if plan.layout is None:
        raise RowError(no_known_keys(row))

    builder = Builder(plan.layout.name, reading.tags, reading.exact)
    if raw is not stored:
        builder.forms.add(Form.BARE_LIST)
    named = _read_media(row, plan, builder)
    plan.layout.read(row, builder)
    for kind, files in named:
        read_named_markers(files, kind, builder)
    _check_turns(builder.turns)
    for key in plan.extras:
        _read_extra(key, row, builder)
    media = builder.media_in_order()
    if len(media) > limits.ROW_MEDIA:
        raise RowError(f"it has {len(media):,} images and videos, and the limit is {limits.ROW_MEDIA:,}")
    _name_unread(stored, strays, reading, media, builder)
    style = _style(plan, reading, media, builder)
    sample = Sample(builder.turns, media, origin, builder.layout, style, builder.remarks)
    sample.raw, sample.column_types = raw, column_types
    if reading.is_text:
        sample.task = Task.TEXT
    elif plan.has_task:
        read_task(sample, row, builder)
        _check_turns(sample.turns + sample.rejected)
        sample.style = _style(plan, reading, media, builder)
    return sample


def _is_caption(row: dict[str, Any], plan: _Plan) -> bool:
    layout = plan.layout
    has_answer = layout and (not layout.others or any(row.get(key) is not None for key in layout.others))
    return not has_answer and not row.keys().isdisjoint(CAPTION_KEYS)


def _captioned(row: dict[str, Any], plan: _Plan, reading: Reading, origin: Origin) -> Sample:
    """No trainer reads the stored row so. Like a typed sample, it has no layout."""
    builder = Builder("", {})
    _read_media(row, plan, builder)
    read_caption(row, reading.prompt, builder)
    _check_turns(builder.turns)
    return Sample(builder.turns, builder.media_in_order(), origin, remarks=builder.remarks)


def _as_read(stored: dict[str, Any], reading: Reading) -> dict[str, Any]:
    row = {key: value for key, value in stored.items() if key not in reading.unread} if reading.unread else stored
    row = _renamed(row, reading.columns)
    return {key: value for key, value in row.items() if key in reading.columns or key == "id"} if reading.exact else row


def _name_unread(
    stored: dict[str, Any], strays: list[str], reading: Reading, media: list[Media], builder: Builder
) -> None:
    for key in reading.unnamed:
        if stored.get(key):
            message = f"dataset_info.json does not name `{key}`, so the trainer will not see it"
            builder.remark("column-not-named", message)
    for key in strays:
        if kind := stray_kind(str(key), stored[key], media):
            builder.remark("media-column-misnamed", f"The trainer never reads the {kind}s under `{key}`")


def _style(plan: _Plan, reading: Reading, media: list[Media], builder: Builder) -> Style:
    for each in media:
        if isinstance(each.source, str) and each.source.startswith(("data:", "file://")):
            builder.forms.add(Form.INLINE_MEDIA if each.source.startswith("data:") else Form.FILE_URLS)
    columns: Names = tuple([(key, reading.columns.get(key, key)) for key in plan.columns + builder.columns])
    return Style(columns, tuple(builder.spelled), frozenset(builder.forms), reading.declared)


def no_known_keys(keys: Iterable[object]) -> str:
    names = [str(key)[:40] for key in keys]
    found = f"its keys are {', '.join(names[:20]) or 'none'}"
    if not set(names).isdisjoint(PREFERENCE_KEYS):
        return f"it is preference data ({found}), not a conversation"
    if not set(names).isdisjoint(CAPTION_KEYS):
        return f"it has only a caption ({found}). Give the prompt that captions answer (--prompt)"
    needed = "conversations, messages, texts, instruction and output, query and response, question and answer"
    return f"it has no known layout: {found}, and it needs {needed}, or prompt and completion (or map its columns)"


@lru_cache(maxsize=256)
def _plan(keys: tuple[str, ...], types: tuple[type, ...], forced: str | None) -> _Plan:
    present = {key: kind for key, kind in zip(keys, types, strict=True) if kind is not type(None)}
    layout = LAYOUTS[forced] if forced else _layout_of(set(present))
    media_keys = [(kind, [key for key in names if key in present]) for kind, names in MEDIA_KEYS.items()]
    read = [*layout.signs, *layout.others] if layout else []
    any_media = {key for names in MEDIA_KEYS.values() for key in names}
    known = {*read, *_EXTRA_KEYS, *TASK_KEYS, *any_media}
    is_unanswered = layout and layout.name in (PROBLEM, "prompt-completion") and layout.others[0] not in keys
    may_ask = is_unanswered or not set(TRUTH_KEYS).difference(read).isdisjoint(keys)  # even if the truth is null
    return _Plan(
        layout,
        [(kind, names) for kind, names in media_keys if names],
        [key for key in _EXTRA_KEYS if key in present],
        [key for key in read if key in present],
        {own.lower(): own for own in map(str, present) if own.lower() in any_media.difference(present)},
        may_ask or not present.keys().isdisjoint(set(TASK_KEYS) - set(read)),
        [key for key, kind in present.items() if key not in known and kind not in (int, float, bool)],
        tuple((key, type_name(kind)) for key, kind in present.items()),
    )


def _layout_of(keys: set[str]) -> Layout | None:
    """A layout whose answer is there too wins over one that only has its question."""
    fitting = [layout for layout in LAYOUTS.values() if keys.intersection(layout.signs)]
    answered = [layout for layout in fitting if not layout.others or keys.intersection(layout.others)]
    return next(iter(answered + fitting), None)


def _renamed(row: dict[str, Any], columns: dict[str, str]) -> dict[str, Any]:
    renamed = {key: value for key, value in row.items() if key not in columns.values()}
    for standard, own in columns.items():
        if own in row:
            for rivals in (*MEDIA_KEYS.values(), conversations.TURN_KEYS):
                if standard in rivals:
                    renamed = {key: value for key, value in renamed.items() if key not in rivals}
            renamed[standard] = row[own]
    return renamed


def _read_media(row: dict[str, Any], plan: _Plan, builder: Builder) -> list[tuple[MediaKind, dict[str, Any]]]:
    """Takes one key of each kind, and bytes before paths. Returns the media that have named markers."""
    named = []
    for kind, keys in plan.media_keys:
        for key in keys if len(keys) == 1 else sorted(keys, key=lambda key: isinstance(row[key], str)):
            value = row[key]
            if is_named(value):
                named.append((kind, value))
            elif key == "file_name" and str(value).endswith(SUFFIXES["video"]):
                builder.media["video"] = media_of(value, "video", key)
            elif media := media_of(value, kind, key):
                builder.media[kind] = media
            else:
                continue
            builder.columns.append(key)
            break
    return named


def _check_turns(turns: list[Turn]) -> None:
    if not turns:
        raise RowError("it has no turns")
    for number, turn in enumerate(turns, 1):
        try:
            if not (turn.text.isascii() and turn.role.isascii()):
                (turn.role + turn.text).encode()
        except UnicodeEncodeError as error:
            raise RowError(f"turn {number} holds a lone surrogate, {error.object[error.start]!a}") from None


def _read_extra(key: str, row: dict[str, Any], builder: Builder) -> None:
    value = row[key]
    if key in _SIZE_KEYS:
        _declare_sizes(builder.media["image"], value, row.get(key.replace("width", "height")))
    elif isinstance(value, str | list | dict) and not value:
        return
    elif key in _TEMPLATE_KEYS:
        if value != "[]":
            builder.columns.append(key)
    elif key in _AUDIO_KEYS:
        sounds = value if isinstance(value, list) else [value]
        names = [sound if isinstance(sound, str) and len(sound) < 1000 else f"`{key}`" for sound in sounds]
        builder.media["audio"] = [Media("audio", name, name) for name in names]
    elif all(turn.role != SYSTEM for turn in builder.turns):
        builder.turns.insert(0, Turn(SYSTEM, text_of(value, f"`{key}`")))
        _check_turns(builder.turns[:1])
        builder.columns.append(key)


def _declare_sizes(images: list[Media], widths: Any, heights: Any) -> None:
    if not isinstance(widths, list) or not isinstance(heights, list):
        widths, heights = [widths], [heights]
    for image, width, height in zip(images, widths, heights, strict=False):
        if all(str(side).removesuffix(".0").isdecimal() and len(str(side)) < 12 for side in (width, height)):
            image.declared_size = int(float(width)), int(float(height))

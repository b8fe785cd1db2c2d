"""How a trainer's own loader wants its rows written."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from msgspec import Struct

from vlm_inspector.formats.indexes import TOOL_TAGS
from vlm_inspector.sample import SYSTEM, Remark, Sample, Task
from vlm_inspector.style import Form, Names, Style

LLAVA = "llava"

# Keys that mean the same to this program's readers, under LLaMA-Factory's name for that column.
_SYNONYMS = {
    "messages": ("conversations", "conversation", "messages"),
    "images": ("image", "images", "image_path", "img_path", "file_name", "file_names", "image_bytes"),
    "videos": ("video", "videos", "video_path"),
    "system": ("system", "system_prompt"),
}
_EXCHANGE = {
    "prompt": ("instruction", "query", "question", "prompt"),
    "query": ("input",),
    "response": ("output", "response", "answer", "answers", "completion"),
    "history": ("history",),
}
_COLUMN_OF = {key: column for column, keys in (_SYNONYMS | _EXCHANGE).items() for key in keys}
_PREFERENCE_COLUMNS = {"chosen": "chosen", "rejected": "rejected", "kto_tag": "kto_tag", "label": "kto_tag"}
_ROLES = {"user_tag": ("human", "user"), "assistant_tag": ("gpt", "assistant", "bot"), "system_tag": (SYSTEM,)}


class Misreading(Struct, frozen=True):
    message: str
    fix: str


class Dialect(Struct, frozen=True, cache_hash=True):
    described: str  # completes "Convert the rows to ..."
    layouts: tuple[str, ...]  # as in Sample.layout
    roles: tuple[str, ...]  # those that it reads with no mapping
    keys: tuple[str, ...]  # likewise, of the keys that have synonyms
    forms: tuple[Form, ...] = (Form.TYPED_MARKERS,)
    turn_keys: tuple[str, ...] = ("from", "value", "role", "content")
    template_keys: tuple[str, ...] = ()  # keys that its template reads, and the recipe does not
    tool_tasks: tuple[Task, ...] = ()  # those for which the recipe does model tools
    maps_columns: bool = False  # its config can name any column
    maps_tags: bool = False  # and any role, and any key of a turn
    ignores_case: bool = False  # of a column's name
    suffixes: tuple[str, ...] = ()  # of the files that it loads, if it goes by their names
    media_folders: int = 1  # how many it looks in, for each kind of file
    # What the user must set up for the trainer to read rows with these `needs`, if anything.
    explain: Callable[[Mapping[str, str]], str | None] = lambda needs: None
    by_task: "tuple[tuple[Task, Dialect], ...]" = ()  # where another task's rows are written otherwise

    def of_task(self, task: Task) -> "Dialect":
        return dict(self.by_task).get(task, self) if self.by_task else self

    def misses_system(self, sample: Sample) -> bool:
        """Whether the first turn came from a system key, which the trainer does not read although it reads the rest."""
        if self.maps_columns or "system" in self.keys or sample.layout not in self.layouts:
            return False
        is_first = len(sample.turns) > 1 and sample.turns[0].role == SYSTEM
        return is_first and any(map(sample.style.has, _SYNONYMS["system"]))

    def unloadable(self, file: str) -> Remark | None:
        if not self.suffixes or file.endswith(self.suffixes):
            return None
        return Remark("needs-conversion", f"The trainer stops at {file}: it takes only {', '.join(self.suffixes)}")

    def other_layout(self, layout: str) -> Misreading:
        message = f"The trainer does not read the {layout} layout. The rows are shown as they would be once converted."
        return Misreading(message, f"Convert the rows to {self.described}.")


@lru_cache(maxsize=256)
def misreadings(dialect: Dialect, layout: str, style: Style) -> list[Misreading]:
    """What the trainer would not read of a row, even with a mapping where it has none yet."""
    if layout not in dialect.layouts:
        return [] if layout == LLAVA else [dialect.other_layout(layout)]
    found = [
        Misreading(f"The trainer does not read {form}.", f"Convert the rows to {dialect.described}.")
        for form in sorted(style.forms.difference(dialect.forms))
    ]
    for standard, own in style.columns:
        if standard in _COLUMN_OF and (wanted := _instead_of_key(dialect, standard, own)) is not None:
            found += _unread(f"key {own!r}", own, wanted, dialect.maps_columns, style)
    for tag, own in style.tags:
        if tag in TOOL_TAGS:  # a role that the trainer does not know is another fault
            continue
        read = dialect.roles if tag in _ROLES else dialect.turn_keys
        wanted = [each for each in read if tag not in _ROLES or each in _ROLES[tag]]
        is_read = own in read and not (dialect.maps_tags and style.declared)  # a mapping replaces the defaults
        if not is_read and wanted:  # a system turn that has no place is another fault
            found += _unread(
                f"{'role' if tag in _ROLES else 'turn key'} {own!r}", own, wanted, dialect.maps_tags, style
            )
    return found


@lru_cache(maxsize=256)
def needs(dialect: Dialect, layout: str, style: Style) -> Names:
    """The mapping under which the trainer reads a row. It holds for a whole file, so its rows must agree on it."""
    if style.declared is not None or not dialect.maps_columns or layout not in dialect.layouts:
        return ()
    columns = [(_COLUMN_OF[standard], own) for standard, own in style.columns if standard in _COLUMN_OF]
    columns += [(_PREFERENCE_COLUMNS[key], own) for key, own in style.columns if key in _PREFERENCE_COLUMNS]
    columns += [(standard, own) for standard, own in style.columns if standard == "tools"]
    formatting = "sharegpt" if "messages" in dict(columns) else "alpaca"
    return (("formatting", formatting), *columns, *(style.tags if dialect.maps_tags else ()))


def _instead_of_key(dialect: Dialect, standard: str, own: str) -> list[str] | None:
    """For a key that the trainer would not read by itself, those that it would. None if there is nothing to change."""
    column, own = _COLUMN_OF[standard], own.lower() if dialect.ignores_case else own
    if column not in _SYNONYMS:
        return None if own == standard else [standard]
    wanted = [key for key in dialect.keys if key in _SYNONYMS[column]]
    # A video that the trainer has no place for is another fault; a system key is just not read.
    return None if own in wanted or not (wanted or dialect.maps_columns or column == "system") else wanted


def _unread(what: str, own: str, wanted: list[str], can_be_mapped: bool, style: Style) -> list[Misreading]:
    if can_be_mapped and (style.declared is None or own in style.declared):
        return []
    if can_be_mapped:
        return [Misreading(f"The config does not name the {what}, so the trainer does not read it.", "Name it there.")]
    fix = f"Write {' or '.join(map(repr, wanted))} instead." if wanted else "Move its text into a turn."
    return [Misreading(f"The trainer does not read the {what}.", fix)]


def llava_dialect(*media_keys: str, layouts: tuple[str, ...] = ()) -> Dialect:
    described = "LLaVA's layout: `conversations` of `from` and `value`"
    forms = (Form.TYPED_MARKERS, Form.NO_MARKERS, Form.ANSWER_LIST)  # the last two occur only in the other layouts
    return Dialect(described, (LLAVA, *layouts), ("human", "gpt", SYSTEM), ("conversations", *media_keys), forms)

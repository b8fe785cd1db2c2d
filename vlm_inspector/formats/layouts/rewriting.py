"""The readers' way back: edited turns go into their row, in its own layout, and all else in it stays."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, cast

from msgspec import Struct

from vlm_inspector.formats.layouts import MEDIA_KEYS, Reading, to_sample
from vlm_inspector.formats.layouts.builder import MARKERS, Builder
from vlm_inspector.formats.layouts.conversations import TAG_OF, TURN_KEYS, as_list
from vlm_inspector.formats.layouts.parts import XTUNER_MARKERS, media_kind
from vlm_inspector.formats.parsing import RowError
from vlm_inspector.sample import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    TOOL_CALL,
    TOOL_ROLES,
    USER,
    Media,
    MediaKind,
    Origin,
    Sample,
    Turn,
)
from vlm_inspector.style import Form

_split_at_markers = re.compile("<(image|video)>").split
_LLAVA_ROLES = {USER: "human", ASSISTANT: "gpt", TOOL_CALL: "function_call", TOOL: "observation"}
_EXCHANGE_KEYS = {
    "swift-query": ("query", "response"),
    "prompt-completion": ("prompt", "completion"),
    "problem": ("problem", "response"),
}
_LISTS = ("llava", "qwen-vl", "minicpm", "messages")
_IN_PAIRS = "it holds questions and their answers in turn, and nothing else"


class EditedTurn(Turn):
    was: int | None = None  # its index among the turns of the stored row


class EditedMedia(Struct):
    kind: MediaKind
    was: int | None  # its index among the media of the stored row
    path: str  # what a new one is called


def llava_row(turns: Sequence[Turn], media: Sequence[EditedMedia]) -> dict[str, Any]:
    """For turns that were typed."""
    row: dict[str, Any] = {}
    for kind in MARKERS:
        if paths := [each.path for each in media if each.kind == kind]:
            row[kind] = paths if len(paths) > 1 else paths[0]
    return row | {"conversations": [{"from": _LLAVA_ROLES.get(t.role, t.role), "value": t.text} for t in turns]}


def rewritten(
    row: Any, stored: Sample, reading: Reading, turns: Sequence[EditedTurn], media: Sequence[EditedMedia]
) -> Sample:
    """`stored` was read from `row`. The new row is read back, and is the result's `raw`.

    Raises RowError if the layout has no place for the edit.
    """
    for edits, among in ((turns, stored.turns), (media, stored.media)):
        if any(edit.was is not None and not 0 <= edit.was < len(among) for edit in edits):
            raise RowError("the edit belongs to another row")
    is_bare = isinstance(row, list)
    writer = _Writer({"messages": row} if is_bare else dict(row), stored, reading, media)
    writer.write(list(turns))
    fresh = writer.row["messages"] if is_bare and len(writer.row) == 1 else writer.row
    read = to_sample(fresh, reading, stored.origin or Origin())
    if len(read.turns) != len(turns) or not all(map(_reads_as, read.turns, turns)):
        raise RowError("it would be read as other turns")
    return read


def _reads_as(read: Turn, turn: Turn) -> bool:
    """A marker that is typed in the row's own spelling, such as <image_01>, comes back as <image>."""
    return _meant(read.role) == _meant(turn.role) and (
        turn.text in (read.text, read.text.removeprefix(read.added), read.written) or "<" in turn.text
    )


def _meant(role: str) -> str:
    return TOOL_ROLES.get(role, role)


class _Writer:
    def __init__(self, row: dict[str, Any], stored: Sample, reading: Reading, media: Sequence[EditedMedia]) -> None:
        self.row, self._stored, self._reading = row, stored, reading
        self._forms, self._tags = stored.style.forms, dict(stored.style.tags)
        self._media = {kind: [each for each in media if each.kind == kind] for kind in MARKERS}
        self._waiting = {kind: iter(each) for kind, each in self._media.items()}  # for their markers
        self._stored_marked = marked_media(stored)
        self._names = self._marker_names()
        self._parts: dict[int, Any] = {}  # the content part of each stored file that has one

    def write(self, turns: list[EditedTurn]) -> None:
        layout, skipped = self._stored.layout, self._write_system(turns)
        if self.row.get("chosen") is not None:
            self._write_chosen(turns)
        if layout in _LISTS:
            key = self._present(TURN_KEYS)
            self._store_list(key, self._turn_list(turns, self._stored_list(key), skipped))
        elif Form.PROMPT_AS_TURNS in self._forms:
            self._write_prompt_turns(turns, skipped)
        else:
            self._write_exchanges(turns, skipped)
        for kind in MARKERS:
            self._write_media(kind)

    def _key(self, standard: str) -> str:
        return self._reading.columns.get(standard, standard)

    def _present(self, standards: Sequence[str]) -> str:
        """The row's own name for the first of these keys that was read."""
        read = dict(self._stored.style.columns)
        return next((read[key] for key in standards if key in read), "")

    def _set(self, key: str, value: Any) -> None:
        """A number stays one until its text changes, and a key that is not needed is not added."""
        old = self.row.get(key)
        if str(old) != value and old != value and (old is not None or value not in (None, [])):
            self.row[key] = value

    def _write_system(self, turns: list[EditedTurn]) -> int:
        """Takes the first turn if it belongs under a key of its own. Returns how many stored turns came from there."""
        key = self._present(("system", "system_prompt"))
        has_list = self._stored.layout in _LISTS
        if turns and turns[0].role == SYSTEM and (key or not (has_list or Form.PROMPT_AS_TURNS in self._forms)):
            self.row[key or self._key("system")] = turns.pop(0).text
        elif key:
            del self.row[key]
        return int(bool(key))

    def _write_chosen(self, turns: list[EditedTurn]) -> None:
        old = self.row["chosen"]
        items = old if isinstance(old, list) else [old]
        if len(turns) <= len(items):
            raise RowError("a preference pair needs a prompt and its chosen answer")
        chosen = turns[-len(items) :]
        del turns[-len(items) :]
        if isinstance(old, str):
            self.row["chosen"] = chosen[0].text
        else:
            fresh = [self._with_text(item, turn) for item, turn in zip(items, chosen, strict=True)]
            self.row["chosen"] = fresh if isinstance(old, list) else fresh[0]

    def _with_text(self, item: dict[str, Any], turn: EditedTurn) -> dict[str, Any]:
        if turn.was is not None and turn.text == self._stored.turns[turn.was].text:
            return item
        key = self._turn_keys(item)[1]
        return item | {
            key: self._as_parts([turn.text], [], item[key]) if isinstance(item.get(key), list) else turn.text
        }

    def _stored_list(self, key: str) -> list[Any]:
        return as_list(self.row[key], key, Builder("", {}))

    def _store_list(self, key: str, items: list[dict[str, Any]]) -> None:
        value: Any = items
        if Form.TURNS_AS_COLUMNS in self._forms:
            names = dict.fromkeys(name for item in items for name in item)
            value = {name: [item.get(name) for item in items] for name in names}
        self.row[key] = json.dumps(value, ensure_ascii=False) if Form.TURNS_AS_STRING in self._forms else value

    def _write_prompt_turns(self, turns: list[EditedTurn], skipped: int) -> None:
        keys = self._key("prompt"), self._key("completion")
        prompt, completion = (self.row.get(key) or [] for key in keys)
        if isinstance(prompt, str) or isinstance(completion, str):
            raise RowError("only one of `prompt` and `completion` is a list of turns")
        items = self._turn_list(turns, prompt + completion, skipped)
        is_whole = [turn.was for turn in turns] == list(range(len(self._stored.turns)))[skipped:]
        split = len(prompt) if is_whole else len(items) - (bool(turns) and turns[-1].role == ASSISTANT)
        self._set(keys[0], items[:split])
        self._set(keys[1], items[split:])

    def _turn_keys(self, item: dict[str, Any]) -> tuple[str, str]:
        usual = ("role", "content") if item.get("from") is None else ("from", "value")
        return self._reading.tags.get("role_tag", usual[0]), self._reading.tags.get("content_tag", usual[1])

    def _turn_list(self, turns: list[EditedTurn], old: list[dict[str, Any]], skipped: int) -> list[dict[str, Any]]:
        for item, marked in zip(old, self._stored_marked[skipped:], strict=False):
            if isinstance(content := item.get(self._turn_keys(item)[1]), list):
                self._note_parts(content, marked)
        role_key, text_key = self._turn_keys(old[0])
        all_parts = all(isinstance(item.get(text_key), list) for item in old)
        items = []
        for turn in turns:
            if turn.was is None or not 0 <= turn.was - skipped < len(old):
                item, was = {role_key: None, text_key: [] if all_parts else ""}, None
            else:
                item, was = dict(old[turn.was - skipped]), turn.was
            own_role_key, own_text_key = self._turn_keys(item) if was is not None else (role_key, text_key)
            if was is None or _meant(turn.role) != _meant(self._stored.turns[was].role):
                item[own_role_key] = self._spelled_role(turn.role, own_role_key)
            item[own_text_key] = self._content(turn, item.get(own_text_key))
            items.append(item)
        return items

    def _spelled_role(self, role: str, role_key: str) -> str:
        usual = _LLAVA_ROLES.get(role, role) if role_key == "from" else role
        tag = TAG_OF.get(role, "")
        return self._tags.get(tag) or self._reading.tags.get(tag) or usual

    def _note_parts(self, parts: list[Any], marked: list[int | None]) -> None:
        for kind in MARKERS:
            own = [index for index in marked if index is not None and self._stored.media[index].kind == kind]
            self._parts |= zip(own, (part for part in parts if media_kind(part) == kind), strict=False)

    def _content(self, turn: EditedTurn, old: Any) -> Any:
        """The text with the row's own markers, or as parts. It takes the files that its markers stand for."""
        pieces = _split_at_markers(turn.text)
        texts, kinds = pieces[::2], cast(list[MediaKind], pieces[1::2])
        files = [next(self._waiting[kind], None) for kind in kinds]
        if old not in ("", []) and self._is_unchanged(turn, files):
            return old
        marks = list(zip(kinds, files, strict=True))
        if isinstance(old, list) or (marks and Form.PART_MEDIA in self._forms):
            return self._as_parts(texts, marks, old if isinstance(old, list) else [])
        return texts[0] + "".join(self._marker(*mark) + text for mark, text in zip(marks, texts[1:], strict=True))

    def _is_unchanged(self, turn: EditedTurn, files: list[EditedMedia | None]) -> bool:
        if turn.was is None or turn.text != self._stored.turns[turn.was].text:
            return False
        has_new = any(file and file.was is None for file in files)
        return not has_new and [file.was if file else None for file in files] == self._stored_marked[turn.was]

    def _marker(self, kind: MediaKind, file: EditedMedia | None) -> str:
        if file and (name := self._names.get(id(file))):
            return name
        if kind == "image" and file and Form.IMG_TAGS in self._forms:
            return f"<img>{self._source(file)}</img>"
        return "<ImageHere>" if kind == "image" and Form.IMAGE_HERE in self._forms else MARKERS[kind]

    def _as_parts(self, texts: list[str], marks: list[tuple[Any, EditedMedia | None]], old: list[Any]) -> list[Any]:
        old_texts = [part for part in old if not media_kind(part)]
        media = [self._media_part(*mark) for mark in marks]
        if Form.CONTEXT_MARKERS in self._forms:
            text = "".join(text + XTUNER_MARKERS[kind] for text, (kind, _) in zip(texts, marks, strict=False))
            return [*media, _text_part(text + texts[-1], old_texts)]
        parts = []
        for text, part in zip(texts, [*media, None], strict=True):
            parts += [_text_part(text, old_texts)] if text or not marks else []
            parts += [part] if part else []
        return parts

    def _media_part(self, kind: MediaKind, file: EditedMedia | None) -> Any:
        if file and file.was in self._parts:
            return self._parts[file.was]
        if not file or (self._present(MEDIA_KEYS[kind]) or Form.PART_MEDIA not in self._forms):
            return {"type": kind}
        if any(part.get("type") == "image_url" for part in self._parts.values()):
            return {"type": f"{kind}_url", f"{kind}_url": {"url": self._source(file)}}
        return {"type": kind, kind: self._source(file)}

    def _write_exchanges(self, turns: list[EditedTurn], skipped: int) -> None:
        if not turns or any(turn.role != (USER, ASSISTANT)[number % 2] for number, turn in enumerate(turns)):
            raise RowError(_IN_PAIRS)
        texts: list[Any] = [self._content(turn, "") for turn in turns] + [None] * (len(turns) % 2)
        if Form.NO_MARKERS in self._forms:
            texts[0] = self._without_implied_markers(texts)
        pairs, layout = [texts[at : at + 2] for at in range(0, len(texts), 2)], self._stored.layout
        if layout in ("texts", "swift-pairs"):
            key, asker = (self._key("texts"), "user") if layout == "texts" else (self._present(TURN_KEYS), "human")
            old = self._stored_list(key)
            kept: list[Any] = [{} if turn.was is None else old[max(turn.was - skipped, 0) // 2] for turn in turns[::2]]
            self._store_list(key, [k | {asker: q, "assistant": a} for k, (q, a) in zip(kept, pairs, strict=True)])
            return
        *history, (question, answer) = pairs
        if layout in ("alpaca", "swift-query"):
            self._set(self._key("history"), history)
        elif history:
            raise RowError("it holds one question and its answer")
        self._write_last_exchange(question, answer)

    def _without_implied_markers(self, texts: list[Any]) -> str:
        """The reader puts them first again, as long as the row has no marker at all."""
        implied = "".join(f"{marker}\n" * len(self._media[kind]) for kind, marker in MARKERS.items())
        rest: str = texts[0].removeprefix(implied)
        return texts[0] if any(len(_split_at_markers(text or "")) > 1 for text in (rest, *texts[1:])) else rest

    def _write_last_exchange(self, question: str, answer: str | None) -> None:
        layout = self._stored.layout
        if layout == "alpaca":
            self._write_instruction(question)
            self._set(self._key("output"), answer)
            return
        asks, answers = _EXCHANGE_KEYS.get(
            layout, ("question", "answer" if self.row.get(self._key("answer")) is not None else "answers")
        )
        self._set(self._key(asks), question)
        key = self._key(answers) if answers != "answers" or self._present(["answers"]) else self._key("answer")
        self._set(key, _answer_like(self.row.get(key), answer))

    def _write_instruction(self, question: str) -> None:
        """The reader joins `instruction` and `input` with a newline, so the edit goes to the one that it lies in."""
        keys = self._key("instruction"), self._key("input")
        first, second = (str(self.row.get(key) or "") for key in keys)
        if second and not first:
            second = question
        elif second and question.startswith(f"{first}\n") and question != f"{first}\n":
            second = question.removeprefix(f"{first}\n")
        elif second and question.endswith(f"\n{second}") and question != f"\n{second}":
            first = question.removesuffix(f"\n{second}")
        else:
            first, second = question, ""
        for key, text in zip(keys, (first, second), strict=True):
            if text or self.row.get(key):
                self._set(key, text)

    def _source(self, file: EditedMedia) -> Any:
        return file.path if file.was is None else self._stored.media[file.was].source

    def _marker_names(self) -> dict[int, str]:
        """By the `id` of each file, in a row whose markers are named."""
        names = {}
        for kind, files in self._media.items():
            if used := {media.marker for media in self._stored.media if media.kind == kind and media.marker}:
                free = (name for number in count() if (name := f"<{kind}_{number:02}>") not in used)
                for file in files:
                    names[id(file)] = (file.was is not None and self._stored.media[file.was].marker) or next(free)
        return names

    def _write_media(self, kind: MediaKind) -> None:
        files, stored = self._media[kind], self._stored.indices_of(kind)
        if [file.was for file in files] == stored:
            return
        key = self._present(MEDIA_KEYS[kind])
        if not key and (Form.PART_MEDIA in self._forms or (kind == "image" and Form.IMG_TAGS in self._forms)):
            return
        old = self.row.get(key)
        if any(self._stored.media[index].marker for index in stored):
            self.row[key] = {self._names[id(file)]: self._source(file) for file in files}
            return
        is_list = isinstance(old, list) and len(old) == len(stored)
        as_stored = dict(zip(stored, old if isinstance(old, list) and is_list else [old], strict=False))
        values = [as_stored[file.was] if file.was in as_stored else self._source(file) for file in files]
        key = key or self._key(kind if self._stored.layout in ("llava", "minicpm") else f"{kind}s")
        if values or is_list:
            self.row[key] = values if is_list or len(values) > 1 or key.endswith("s") else values[0]
        else:
            self.row.pop(key, None)
        if kind == "image":
            self._write_sizes([self._stored.media[file.was] if file.was is not None else None for file in files])

    def _write_sizes(self, images: list[Media | None]) -> None:
        """A declared size belongs to its image. Only those before the first new image can be listed."""
        sizes = [image and image.declared_size for image in images]
        known = [size for size in sizes[: [*sizes, None].index(None)] if size]
        for side, name in enumerate(("width", "height")):
            if isinstance(self.row.get(f"{name}_list"), list):
                self.row[f"{name}_list"] = [size[side] for size in known]
            elif name in self.row and not known:
                del self.row[name]


def marked_media(sample: Sample) -> list[list[int | None]]:
    """For each turn, the index of the file that each of its markers takes."""
    waiting: dict[str, Iterator[int]] = {kind: iter(sample.indices_of(kind)) for kind in MARKERS}
    return [[next(waiting[kind], None) for kind in _split_at_markers(turn.text)[1::2]] for turn in sample.turns]


def _text_part(text: str, old: list[Any]) -> Any:
    """Written like the next of the turn's own text parts, which it uses up."""
    like = old.pop(0) if old else {"type": "text", "text": ""}
    if isinstance(like, str):
        return text
    return like | {next((key for key in ("text", "value", "content") if like.get(key) is not None), "text"): text}


def _answer_like(old: Any, answer: str | None) -> Any:
    """Of a list of answers only the first is read, and it may be an annotator's object."""
    if answer is None:
        return None
    if isinstance(old, list):
        return [_answer_like(old[0] if old else None, answer), *old[1:]]
    if isinstance(old, dict):
        return old | {"answer": answer}
    return old if old is not None and str(old) == answer else answer

"""A recipe whose rows are encoded by the trainer itself."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import PurePath
from typing import Any, ClassVar, Self, cast
from weakref import WeakValueDictionary

from msgspec.structs import asdict, replace

from vlm_inspector.encoding import Batch, Encoding, Fate, Rejection
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import NOT_CHECKED, TRAINER_ERROR
from vlm_inspector.readback.alignment import Meant
from vlm_inspector.recipes import recipe_class
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.kit.prompts import without_answer
from vlm_inspector.recipes.live.batch import batch_of
from vlm_inspector.recipes.live.host import Opened, Opening
from vlm_inspector.recipes.live.line import Line, Reply
from vlm_inspector.recipes.live.options import options_of
from vlm_inspector.recipes.live.pairs import read_sides
from vlm_inspector.recipes.live.prompts import live_rollout
from vlm_inspector.recipes.live.reader import Reader
from vlm_inspector.recipes.live.rows import request_row
from vlm_inspector.recipes.live.trainers import TRAINERS, Trainer
from vlm_inspector.recipes.live.vocabulary import TrainersVocabulary
from vlm_inspector.recipes.ms_swift.pairs import check_labelled
from vlm_inspector.recipes.options import Options, describe, parse_options
from vlm_inspector.sample import Remark, Sample, Task, Turn
from vlm_inspector.vocab import Vocabulary

SLOW = 10  # times the timeout, for a video, a sound or a batch
MOST_SAID = 400  # characters of the trainer's message, which may quote the whole row
_FATES = {"stops": Fate.STOPS, "skipped": Fate.SKIPPED, "swapped": Fate.SWAPPED}
_SUGGESTIONS: dict[str, list[dict[str, object]]] = {
    "packed-rows-mix": [{"neat_packing": True}],
    "template-labelled": [{"enable_thinking": None}],
    "attention-mask-wrong": [{"neat_packing": True, "flash_attn": "fa2"}],
    "costly-image": [{"image_max_token_num": 1024}],
}


class LiveRecipe(Recipe[Options]):
    """`live_recipe` makes a subclass for each config."""

    is_live = True
    feeds_dummy_image = True
    line: ClassVar[Line]
    facts: ClassVar[Trainer]
    configured: ClassVar[Options]
    own_vocabulary: ClassVar[Vocabulary]
    _readers: ClassVar[dict[object, Reader]]
    _lost: ClassVar[dict[str, Reply]]  # rows that crash or hang the trainer are not tried again under other options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if options.tokenizer:
            raise InspectorError("A live recipe uses the trainer's own tokenizer. Name the checkpoint in the config.")
        known, usual = describe(self.options_type), asdict(self.configured)
        self._changes = tuple(
            (str(known[name].trainer_name), value) for name, value in asdict(options).items() if value != usual[name]
        )
        # Those that may change what the template writes, and take long to set up.
        self._wording = tuple(change for change in self._changes if type(change[1]) not in (int, float))
        if self._changes and (why := self.line.ask({"do": "accepts", "changes": self._changes}, SLOW).get("why")):
            raise InspectorError(f"{self.trainer} refuses these options: {why}")
        self.frame_list_fps = getattr(options, "video_fps", None) or getattr(options, "fps", None)

    def default_vocabulary(self) -> Vocabulary:
        return self.own_vocabulary

    @cached_property
    def reader(self) -> Reader:
        if self._wording not in self._readers:
            self._readers[self._wording] = Reader(self.line, self.vocabulary, self._wording)
        return self._readers[self._wording]

    @property
    def length_limit(self) -> int | None:
        """LLaMA-Factory ends a pack in at least one pad token."""
        limit, packs = (
            super().length_limit,
            self.facts.recipe == "llamafactory" and self._has("packing", "neat_packing"),
        )
        return limit and limit - packs

    def remarks(self) -> list[Remark]:
        return self.facts.remarks(self.options)

    def suggestions(self, code: str) -> list[dict[str, object]]:
        known = describe(self.options_type)
        changes = [change for change in _SUGGESTIONS.get(code, []) if change.keys() <= known.keys()]
        plain = f"{getattr(self.options, 'template', '')}_nothink"
        has_plain = code == "template-labelled" and "template" in known and plain in known["template"].choices
        return [{"template": plain}, *changes] if has_plain else changes

    def changed(self, changes: Mapping[str, object]) -> Self:
        return type(self)(parse_options(self.options_type, asdict(self.options) | dict(changes), self.name))

    def unmodelled(self, sample: Sample) -> str | None:
        if (task := self.line.opened.description.task) not in self.facts.tasks:
            return f"the config's task is {task}, which a live recipe does not encode"
        keys = (*self.dialect.template_keys, "objects") if self.dialect and sample.raw is None else ()
        lost = [key for key in keys if sample.style.has(key) and not (key == "tools" and sample.tools)]
        return f"the trainer reads its `{lost[0]}`, which only a stored or pasted row keeps" if lost else None

    def measured(self, sample: Sample) -> Sample:
        """Sounds are left to the trainer."""
        if any(media.kind == "audio" for media in sample.media):
            files = [replace(media, problem=None) if media.kind == "audio" else media for media in sample.media]
            sample = replace(sample, media=files)
        return super().measured(sample)

    def encode(self, sample: Sample) -> Encoding:
        if sample.task is Task.LABELLED and self.facts.recipe == "ms-swift":  # it reads these before it encodes
            check_labelled(sample)
        row, damaged = self._row(sample), next((media.problem for media in sample.all_media if media.problem), None)
        if not (reply := self._lost and self._lost.get(repr(row))):
            patience = SLOW if self._wording or any(media.kind != "image" for media in sample.media) else 1
            reply = self.line.ask(
                {"do": "encode", "row": row, "changes": self._changes, "pixels": bool(damaged)}, patience
            )
            if reply.get("lost"):
                self._lost[repr(row)] = reply
        is_prompt = sample.task is Task.PROMPTS
        encoding = read_sides(self.reader, without_answer(sample) if is_prompt else sample, reply, self._meant)
        if encoding and is_prompt:
            encoding = live_rollout(sample, encoding, self.options)
        if encoding and "sides" in reply:
            return encoding
        cause = "over-length" if reply.get("too_long") else damaged.code if damaged else TRAINER_ERROR
        raise _rejection(reply, cause, encoding)

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        request = {"do": "collate", "rows": list(map(self._row, samples)), "changes": self._changes}
        reply = self.line.ask(request, SLOW)
        if "fate" in reply:
            raise _rejection(reply, TRAINER_ERROR, None)
        return batch_of(reply["steps"], encodings)

    def _meant(self, turns: Sequence[Turn]) -> Meant:
        return Meant(*self.facts.intents(self.options, turns))

    def _row(self, sample: Sample) -> dict[str, Any]:
        return request_row(sample, self.facts.reads_any_row, self.line.opened.description.media_folders)

    def _has(self, *options: str) -> bool:
        return any(getattr(self.options, name, False) for name in options)


_KINDS: WeakValueDictionary[str, type[LiveRecipe]] = WeakValueDictionary()


def live_recipe(opened: Opened, opening: Opening | None = None) -> LiveRecipe:
    """Under the config's own settings. It keeps `opening`, and so the trainer, alive."""
    if known := _KINDS.get(opened.address):  # as in a forked worker
        return known(known.configured)
    launch, line = opened.launch, Line(opened, opening)
    facts, options = TRAINERS[launch.trainer], options_of(launch.trainer, opened.description)
    checkpoint = PurePath(str(launch.values.get("model_name_or_path") or launch.values.get("model"))).name
    vocabulary = TrainersVocabulary(checkpoint, line)
    reader = Reader(line, vocabulary, ())
    controls = (reader.aligner.frame.tokens | reader.lexicon.wrappers).union(reader.aligner.placeholders)
    built_in = recipe_class(launch.trainer)
    attributes = {
        "name": facts.recipe,
        "model": f"{checkpoint} ({opened.description.template})" if opened.description.template else checkpoint,
        "trainer": launch.title,
        "options_type": type(options),
        "control_tokens": tuple(
            text for text, token in vocabulary.added.items() if token in controls and _is_control(text)
        ),
        "video_decoder": facts.video_decoder,
        "bad_media_fate": built_in.bad_media_fate,
        "adds_missing_markers": built_in.adds_missing_markers,
        "dialect": built_in.dialect,
        "processor_settings": reader.processor,
        "line": line,
        "facts": facts,
        "configured": options,
        "own_vocabulary": vocabulary,
        "_readers": {(): reader},
        "_lost": {},
    }
    kind = _KINDS[opened.address] = cast(type[LiveRecipe], type("LiveRecipe", (LiveRecipe,), attributes))
    return kind(options)


def _is_control(text: str) -> bool:
    """Rows may write their own think blocks, and some tokenizers add runs of white space."""
    return bool(text.strip()) and "think" not in text and "channel" not in text


def _rejection(reply: Reply, cause: str, encoding: Encoding | None) -> Rejection:
    why = reply["why"].rstrip(".")
    why = why if len(why) <= MOST_SAID else f"{why[:MOST_SAID]}…"
    if reply["fate"] == "unchecked":
        return Rejection(Fate.UNKNOWN, why, NOT_CHECKED)
    return Rejection(_FATES[reply["fate"]], why, cause, encoding)

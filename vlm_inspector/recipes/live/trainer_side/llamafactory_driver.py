"""LLaMA-Factory's own parser, converters, dataset processors, templates and collator."""

from __future__ import annotations

import copy
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .driver import (
    Driver,
    Refused,
    Side,
    Values,
    fields_of,
    message_of,
    placeholder_ids,
    refuse_urls,
    runnable,
    typed,
    weightless_model,
)

_FILES = ("images", "videos", "audios")
_STAGES = {"preference": "rm", "kto": "kto"}  # under which the trainer loads each task's rows
_OWN_COLUMNS = {"rm": {"chosen": "chosen", "rejected": "rejected"}, "kto": {"kto_tag": "label"}}
_OWN_ROWS: Values = {
    "formatting": "sharegpt",
    "columns": {name: name for name in ("messages", "tools", *_FILES)},
    "tags": {
        "role_tag": "role",
        "content_tag": "content",
        "user_tag": "user",
        "assistant_tag": "assistant",
        "system_tag": "system",
        "function_tag": "tool_call",
        "observation_tag": "tool",
    },
}


class Warnings(logging.Handler):
    """The trainer only logs why it drops a row, or why it has no processor."""

    def __init__(self) -> None:
        super().__init__()
        self.said: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.said.append(record.getMessage())

    @contextmanager
    def heard(self) -> Iterator[list[str]]:
        self.said = []
        logging.getLogger("llamafactory").addHandler(self)
        try:
            yield self.said
        finally:
            logging.getLogger("llamafactory").removeHandler(self)


class LlamaFactoryDriver(Driver):
    length_setting = "cutoff_len"

    @staticmethod
    def preload() -> None:
        import llamafactory.data
        import llamafactory.model  # noqa: F401

    def __init__(self, values: Values, scratch: str) -> None:
        from llamafactory.model import load_tokenizer

        self._values, self._scratch, self._warnings = values, scratch, Warnings()
        self._models: dict[str, Any] = {}
        self._parse()
        with self._warnings.heard() as said:
            loaded = load_tokenizer(self._model_args)
        self.tokenizer, self.processor = loaded["tokenizer"], loaded["processor"]
        self._set_up()
        plugin = self._template.mm_plugin
        if self.processor is None and (plugin.image_token or getattr(plugin, "audio_token", None)):
            raise ValueError(next((text for text in said if "processor" in text), "The checkpoint has no processor."))

    def _parse(self) -> None:
        from llamafactory.hparams import parser

        fields = fields_of(parser._TRAIN_ARGS)
        values = {key: typed(value, fields.get(key)) for key, value in runnable(self._values, self._scratch).items()}
        self._model_args, self._data_args, self._training_args, self._tuning_args, _ = parser.get_train_args(values)

    def _set_up(self) -> None:
        from llamafactory.data import get_template_and_fix_tokenizer
        from llamafactory.data.template import TEMPLATES

        name = self._data_args.template
        pristine = copy.deepcopy(TEMPLATES.get(name))  # the trainer changes the registered one in place
        self._template = get_template_and_fix_tokenizer(self.tokenizer, self._data_args)
        if pristine:
            TEMPLATES[name] = pristine
        self._converters: dict[tuple[str | None, str], Any] = {}
        self._encoders = {stage: self._dataset_processor(False, stage) for stage in ("sft", *_STAGES.values())}
        self._frames: list[list[int]] = []
        self._watch_frames()

    def _watch_frames(self) -> None:
        plugin = self._template.mm_plugin
        if real := getattr(plugin, "_get_video_sample_indices", None):

            def sampled(*arguments: Any, **named: Any) -> Any:
                indices = real(*arguments, **named)
                self._frames.append([int(index) for index in indices])
                return indices

            plugin._get_video_sample_indices = sampled

    def _dataset_processor(self, packing: bool, stage: str = "sft") -> Any:
        from llamafactory.data.loader import _get_dataset_processor

        arguments = copy.copy(self._data_args)
        arguments.packing = packing
        return _get_dataset_processor(arguments, stage, self._template, self.tokenizer, self.processor)

    def changed(self, changes: Values) -> LlamaFactoryDriver:
        from llamafactory.model.patcher import patch_processor

        other = copy.copy(self)
        other._values = self._values | changes
        other._parse()
        if self.processor is not None:
            other.processor = copy.copy(self.processor)
            patch_processor(other.processor, self.tokenizer, other._model_args)
        if "template" in changes:  # it may add tokens, or replace the stop token
            other.tokenizer = copy.deepcopy(self.tokenizer)
        other._set_up()
        return other

    def setting(self, name: str) -> Any:
        value: Any = getattr(self._data_args, name, getattr(self._model_args, name, None))
        # The parser takes one off when it packs.
        return value + 1 if name == self.length_setting and self._data_args.packing else value

    def describe(self) -> Values:
        from llamafactory.data.template import TEMPLATES

        return {
            "task": self._tuning_args.stage,
            "template": self._data_args.template or "",
            "choices": {"template": sorted(TEMPLATES)},
            "media_folders": [os.path.abspath(self._data_args.media_dir), os.getcwd()],
            "placeholders": placeholder_ids(self.tokenizer, self.processor, self._template.mm_plugin),
        }

    def encode(self, row: Values) -> dict[str, Side]:
        try:
            with self._warnings.heard() as said:
                features = self._features(self._encoders[_stage(row)], [row])
            if not features:
                raise Refused("skipped", next((text for text in said if "does not exist" not in text), "it is dropped"))
            (made,) = features
            starts = {"chosen": "chosen_", "rejected": "rejected_"} if _stage(row) == "rm" else {"chosen": ""}
            tokens = {name: (made[f"{start}input_ids"], made[f"{start}labels"]) for name, start in starts.items()}
            files = [made.get(name) or [] for name in _FILES]
            self._frames.clear()
            inputs = {}
            if any(files):  # as the collator will, which is where some families first open a file
                counts = [[len(each)] for each in files]
                inputs = self._template.mm_plugin.get_mm_inputs(*files, *counts, [tokens["chosen"][0]], self.processor)
        except Refused:
            raise
        except Exception as error:
            raise Refused("stops", message_of(error)) from None
        return {name: Side(ids, labels, inputs, list(self._frames)) for name, (ids, labels) in tokens.items()}

    def _features(self, encoder: Any, rows: list[Values]) -> list[Values]:
        # Arrow gives a row null for a column that only other rows have.
        examples = [
            self._converter(row["dataset"], _stage(row))(defaultdict(type(None), _as_read(row))) for row in rows
        ]
        refuse_urls([example.get(f"_{name}") for example in examples for name in _FILES])
        columns = encoder.preprocess_dataset({name: [each[name] for each in examples] for name in examples[0]})
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def _converter(self, dataset: str | None, stage: str) -> Any:
        key = dataset, stage
        if key not in self._converters:
            from llamafactory.data.converter import get_dataset_converter
            from llamafactory.data.parser import DatasetAttr, get_dataset_list

            if dataset:
                (attributes,) = get_dataset_list([dataset], self._data_args.dataset_dir)
                if bool(attributes.ranking) != (stage == "rm"):
                    has = "has" if attributes.ranking else "lacks"
                    raise Refused("stops", f"the dataset {has} `ranking`, so it is not applicable in this stage")
            else:
                attributes = DatasetAttr("file", "rows")
                columns = _OWN_ROWS["columns"] | _OWN_COLUMNS.get(stage, {})
                attributes.join(_OWN_ROWS | {"columns": columns, "ranking": stage == "rm"})
            self._converters[key] = get_dataset_converter(attributes.formatting, attributes, self._data_args)
        return self._converters[key]

    def prepare_collator(self) -> None:
        from llamafactory.data import SFTDataCollatorWith4DAttentionMask as Collator

        self._is_flash = str(getattr(self._model_args.flash_attn, "value", self._model_args.flash_attn)) == "fa2"
        named = {
            "template": self._template,
            "model": self._model(),
            "tokenizer": self.tokenizer,
            "processor": self.processor,
            "pad_to_multiple_of": 8 if self._training_args.do_train else None,
            "label_pad_token_id": -100 if self._data_args.ignore_pad_token_for_loss else self.tokenizer.pad_token_id,
            "neat_packing": self._data_args.neat_packing,
            "attn_implementation": "flash_attention_2" if self._is_flash else "sdpa",
        }
        # block_diag_attn stays off: the mask is shown before it is expanded to four dimensions.
        self._collator = Collator(**{name: value for name, value in named.items() if name in fields_of([Collator])})

    def _model(self) -> Any:
        """Without weights. The collator asks it for position ids."""
        if "model" not in self._models:
            from llamafactory.model import load_config

            config = load_config(self._model_args)
            config = getattr(config, "thinker_config", config)
            self._models["model"] = weightless_model(config, self._model_args.trust_remote_code)
        return self._models["model"]

    def collate(self, rows: list[Values]) -> list[Mapping[str, Any]]:
        features = self._features(self._dataset_processor(self._data_args.packing), rows)
        one_a_step = self._data_args.neat_packing and self._is_flash
        return [self._collator(step) for step in ([[each] for each in features] if one_a_step else [features])]


def _stage(row: Values) -> str:
    return _STAGES.get(row["task"], "sft")


def _as_read(row: Values) -> Any:
    """The trainer takes a pair as a prompt and two answers."""
    own = row["row"]
    if row["dataset"] or "rejected_messages" not in own:
        return own
    *prompt, chosen = own["messages"]
    if own["rejected_messages"][:-1] != prompt:
        raise Refused("skipped", "its sides differ in more than the last answer")
    return own | {"messages": prompt, "chosen": chosen, "rejected": own["rejected_messages"][-1]}


DRIVER = LlamaFactoryDriver

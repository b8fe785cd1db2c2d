"""ms-swift's own parser, preprocessors, templates, packing and collator."""

from __future__ import annotations

import argparse
import copy
import inspect
import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from traceback import walk_tb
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
    weightless_model,
)

_FILES = ("images", "videos", "audios")
_OF_TOKENS = ("input_ids", "labels", "loss_scale", "length", "lengths", "channel", "position_ids", "attention_mask")
_MODES = {"preference": "rlhf", "kto": "kto", "rl": "transformers"}  # of the template, by task
_VISION_SETTINGS = "qwen_vl_utils.vision_process"  # the trainer copies its variables there, once


def _swift(name: str) -> Any:
    """Version 4 split `swift.llm` up."""
    for module in ("pipelines", "arguments", "dataset", "template", "llm", "llm.train", "llm.dataset"):
        with suppress(ImportError, AttributeError):
            return getattr(import_module(f"swift.{module}"), name)
    raise ImportError(f"This version of ms-swift has no {name}.")


class Columns:
    """Stands in for a dataset while the trainer chooses a preprocessor and renames its columns."""

    def __init__(self, names: dict[str, str]) -> None:
        self.features = names  # each name, and the row's own for it

    def rename_columns(self, renames: dict[str, str]) -> Columns:
        if taken := (set(self.features) - set(renames)) & set(renames.values()):
            raise ValueError(f"New column name {taken.pop()} already in the dataset.")
        return Columns({renames.get(name, name): own for name, own in self.features.items()})


class MsSwiftDriver(Driver):
    length_setting = "max_length"

    @staticmethod
    def preload() -> None:
        import swift.utils  # noqa: F401

        import_module("swift.pipelines.train" if _has("swift.pipelines") else "swift.llm.train")
        argparse.ArgumentParser.error = _raise  # type: ignore[method-assign, assignment]

    def __init__(self, values: Values, scratch: str) -> None:
        pipeline = _swift("SwiftSft")

        class WithoutWeights(pipeline):  # type: ignore[misc, valid-type]
            def _prepare_model_tokenizer(self, **_: Any) -> None:
                self.model, self.processor = self.args.get_model_processor(load_model=False)

        self._task = values.get("rlhf_type") or "sft"
        if self._task != "sft":
            values["loss_scale"] = values.get("loss_scale") or "last_round"  # as `swift rlhf` sets it
        for name, value in (values.pop("ENV", None) or {}).items():
            os.environ.setdefault(name, str(value))
        of_rollouts = _rollout_settings(values) if self._task == "grpo" else {}
        if of_rollouts:
            values["truncation_strategy"] = values.get("truncation_strategy") or "left"
            if any(values.get(key) for key in ("multi_turn_scheduler", "gym_env")):
                self._task = "multi-turn grpo"
        values = runnable(values, scratch) | {"add_version": False}
        if values.pop("other_command", False):  # its settings are a superset, or were recorded by a run
            known = {*fields_of([_swift("BaseArguments")]), *runnable({}, scratch), "add_version", "group_by_length"}
            values = {key: value for key, value in values.items() if key in known}
        self._pipeline = WithoutWeights(_arguments(values))
        self._args, self._template = self._pipeline.args, self._pipeline.template
        if of_rollouts:
            of_rollouts["vllm_max_model_len"] = of_rollouts["vllm_max_model_len"] or self._args.model_info.max_model_len
            self._args.__dict__.update(of_rollouts)
        self.processor, self.tokenizer = self._template.processor, self._template.tokenizer
        self._variables: Values = {}
        self._shared: Values = {"variables": {}, "usual": {}}  # with the drivers that `changed` makes
        self._preprocessors: dict[tuple[str, ...], Any] = {}
        self._frames: list[list[int]] = []
        self._watch_frames("decord", "VideoReader", "get_batch")
        self._watch_frames("torchcodec.decoders", "VideoDecoder", "get_frames_at")

    def _watch_frames(self, module: str, reader: str, method: str) -> None:
        try:
            kind = getattr(import_module(module), reader)
            real = getattr(kind, method)
        except Exception:  # torchcodec raises RuntimeError where it finds no FFmpeg
            return

        def read(video: Any, indices: Any) -> Any:
            self._frames.append([int(index) for index in indices])
            return real(video, indices)

        setattr(kind, method, read)

    def changed(self, changes: Values) -> MsSwiftDriver:
        other = copy.copy(self)
        other._variables = {name: value for name, value in changes.items() if name.isupper()}
        other._pipeline, other._args = copy.copy(self._pipeline), copy.copy(self._args)
        other._args.__dict__.update({name: value for name, value in changes.items() if not name.isupper()})
        other._args.max_length = other._args.max_length or self._args.model_info.max_model_len
        if other._args.packing:
            other._args.padding_free, other._args.lazy_tokenize = True, False
        other._pipeline.args = other._args
        other._set_variables()
        other._pipeline._prepare_template()
        other._template = other._pipeline.template
        return other

    def _set_variables(self) -> None:
        """They are the process's own, so each driver puts its values in place before it works."""
        if self._shared["variables"] == self._variables:
            return
        usual, module = self._shared["usual"], sys.modules.get(_VISION_SETTINGS)
        for name in self._variables:
            usual.setdefault(name, (os.environ.get(name), getattr(module, name, None)))
        for name, (written, value) in usual.items():
            if self._variables.get(name) is not None:
                written, value = str(self._variables[name]), self._variables[name]
            os.environ.pop(name, None)
            os.environ.update({} if written is None else {name: written})
            if hasattr(module, name):
                setattr(module, name, value)
        self._shared["variables"] = self._variables

    def setting(self, name: str) -> Any:
        if name.isupper():
            return getattr(sys.modules.get(_VISION_SETTINGS), name, os.environ.get(name))
        return getattr(self._args, name, None)

    def describe(self) -> Values:
        template = self._template
        others = {token: "image" for token in template.placeholder_tokens if isinstance(token, int)}
        named = placeholder_ids(self.tokenizer, self.processor, getattr(template, "config", None), template)
        return {
            "task": self._task if self._args.task_type == "causal_lm" else self._args.task_type,
            "template": self._args.template,
            "choices": {},
            "media_folders": [os.getcwd(), os.path.abspath(os.environ.get("ROOT_IMAGE_DIR", "."))],
            "placeholders": others | named,
        }

    def encode(self, row: Values) -> dict[str, Side]:
        self._frames.clear()
        made = self._encoded(row)
        if row["task"] == "rl":
            made["labels"] = [-100] * len(made["input_ids"])
        if row["task"] not in ("preference", "kto"):
            return {"chosen": self._side(made)}
        names = ("chosen", "rejected") if row["task"] == "preference" else ("chosen",)
        return {name: self._side(_under_prefix(made, f"{name}_")) for name in names}

    def _side(self, made: Any) -> Side:
        if not isinstance(made, dict) or "labels" not in made:
            raise Refused("unchecked", "the trainer makes something other than one sequence with labels of it")
        inputs = {name: value for name, value in made.items() if name not in _OF_TOKENS}
        ids, labels = (list(map(int, made[name])) for name in ("input_ids", "labels"))
        return Side(ids, labels, inputs, list(self._frames))

    def _encoded(self, row: Values) -> Any:
        self._set_variables()
        self._template.set_mode(_MODES.get(row["task"], "train"))
        strict, lazy = self._args.strict, self._args.lazy_tokenize
        try:
            standard = self._standard(row["row"], is_own=row["dataset"] is None)
        except Refused:
            raise
        except Exception as error:
            raise Refused("stops" if strict else "skipped", message_of(error)) from None
        refuse_urls([standard.get(name) for name in _FILES])
        try:
            if row["task"] == "rl":
                return self._as_rollout(standard)
            return self._template.encode(standard, return_length=True)
        except Exception as error:
            if self._template.model is None and self._template.use_model and _is_for_want_of_model(error):
                self._lend_model_to_encode()
                return self._encoded(row)
            too_long = isinstance(error, _swift("MaxLengthError"))
            fate = "stops" if strict and (lazy or not too_long) else "swapped" if lazy else "skipped"
            if row["task"] == "rl":  # only `delete` tries a prompt before its rollout
                fate = "swapped" if self._template.truncation_strategy == "raise" else "stops"
            raise Refused(fate, message_of(error), too_long) from None

    def _as_rollout(self, standard: Values) -> Any:
        import_module("swift.utils").remove_response(standard["messages"])
        return self._template.encode(standard, return_length=True)

    def _standard(self, row: Values, is_own: bool) -> Values:
        """What the trainer's loader makes of the row."""
        key = (*row, "") if is_own else tuple(row)
        if key not in self._preprocessors:
            self._preprocessors[key] = self._preprocessor(row, {} if is_own else self._args.columns)
        preprocessor, names = self._preprocessors[key]
        columns = {name: [row[own]] for name, own in names.items()}
        made = preprocessor.batched_preprocess(columns, strict=True, ignore_max_length_error=False)
        if not made.get("messages"):
            raise Refused("skipped", "its preprocessor finds no messages in it")
        keeps_all = not self._args.remove_unused_columns
        return {name: values[0] for name, values in made.items() if keeps_all or name in preprocessor.standard_keys}

    def _preprocessor(self, row: Values, renames: Values) -> tuple[Any, dict[str, str]]:
        rename = _swift("RowPreprocessor").safe_rename_columns
        columns = rename(Columns({name: name for name in row}), renames or {})
        preprocessor = _swift("AutoPreprocessor")()._get_preprocessor(columns)
        if not getattr(self._args, "disable_auto_column_mapping", False):
            try:
                columns = rename(columns, preprocessor.columns)
            except ValueError as error:
                raise Refused("stops", message_of(error)) from None
        return preprocessor, columns.features

    def prepare_collator(self) -> None:
        """Some templates ask the model, which has no weights here, for position ids."""
        if self._template.use_model:
            self._template.model = self._model()

    def _lend_model_to_encode(self) -> None:
        """Ovis, MiniCPM-V, CogVLM and others have the model prepare the pictures."""
        if "no model" not in self._shared:
            try:
                self._template.model = self._model()
                return
            except Exception as error:
                self._shared["no model"] = message_of(error)
        why = f"the template needs the model, which cannot be set up without weights ({self._shared['no model']})"
        raise Refused("unchecked", why)

    def _model(self) -> Any:
        if "model" not in self._shared:
            import torch

            try:
                with torch.device("meta"):
                    self._shared["model"], _ = self._args.get_model_processor(return_dummy_model=True, attn_impl=None)
            except OSError:  # Qwen2.5-Omni also loads its voices
                self._shared["model"] = weightless_model(self._template.config, trusts=False)
        return self._shared["model"]

    def collate(self, rows: list[Values]) -> list[Mapping[str, Any]]:
        features = [self._encoded(row) for row in rows]
        if not self._args.packing:
            return [self._template.data_collator(features)]
        packing = import_module(_swift("PackingDataset").__module__)
        strategy = getattr(self._args, "packing_strategy", None)
        takes_template = "template" in inspect.signature(packing.calculate_matched_group).parameters  # version 3
        packs, _ = packing.calculate_matched_group(
            *[self._template] * takes_template,
            [(each, len(each["input_ids"])) for each in features],
            self._args.packing_length or self._args.max_length,
            **({"strategy": strategy} if strategy else {}),
        )
        self._template.packing = True
        return [self._template.data_collator([[each for each, _ in pack]]) for pack in packs]


def _rollout_settings(values: Values) -> Values:
    """GRPO's own, which `swift sft` does not parse. Without vLLM, the context is the model's."""
    lengths = [values.get(key) for key in ("response_length", "max_new_tokens", "max_completion_length")]
    uses_vllm = str(values.get("use_vllm")).lower() in ("true", "1", "yes")
    return {
        "max_completion_length": int(next(filter(None, lengths), 512)),
        "use_vllm": uses_vllm,
        "vllm_max_model_len": int(values.get("vllm_max_model_len") or 0) * uses_vllm,
    }


def _is_for_want_of_model(error: Exception) -> bool:
    """The template found None in its place, or could not build one itself."""
    is_none = isinstance(error, AttributeError) and str(error).startswith("'NoneType'")
    return is_none or any(frame.f_code.co_name == "_get_model" for frame, _ in walk_tb(error.__traceback__))


def _raise(_: Any, message: str) -> None:
    """The parser would print its message and exit."""
    raise ValueError(message)


def _under_prefix(made: Values, prefix: str) -> Values:
    return {name[len(prefix) :]: value for name, value in made.items() if name.startswith(prefix)}


def _has(module: str) -> bool:
    from importlib.util import find_spec

    return find_spec(module) is not None


def _arguments(values: Values) -> list[str]:
    """As the trainer's command turns a YAML file into arguments."""
    arguments = []
    for key, value in values.items():
        if value is not None and value != []:
            items = value if isinstance(value, list) else [value]
            arguments += [f"--{key}", *(json.dumps(each) if isinstance(each, dict) else str(each) for each in items)]
    return arguments


DRIVER = MsSwiftDriver

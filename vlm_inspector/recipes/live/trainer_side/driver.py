"""What a trainer's driver is, and what the drivers share. Only plain data leave this process."""

from __future__ import annotations

import dataclasses
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

Values = dict[str, Any]

UNLIMITED = 1 << 30
SMALL_TENSOR = 4096  # of more numbers than this, a row's reply has only the shape
KINDS = ("image", "video", "audio")

# Settings for devices, speed, logging and saving. They change no token, and many are refused without a GPU.
_SET_ASIDE = re.compile(
    r"(deepspeed|zero_|fsdp|ddp_|ray_|fp8|kt_|vllm_|sglang_|swanlab_|trackio_|bnb_|hqq_|quant|torch_compile|eval_metric).*"
    r"|(pure_)?bf16|fp16|tf32|(bf|fp)16_full_eval|optim|torch_dtype|adapters|device_map|max_memory|local_rank|sequence_parallel_size"
    r"|use_(unsloth(_gc)?|galore|apollo|badam|adam_mini|swanlab|kt|mca|ray|flash_ckpt|liger_kernel|vllm|hyper_parallel)"
    r"|\w+_parallel_size|sequence_parallel|\w+_fusion|use_distributed_optimizer|(overlap|recompute|moe)_\w+"
    r"|enable_liger_kernel|mixture_of_depths|tuner_backend|infer_backend|plot_loss|report_to|push_to_hub|logging_dir"
    r"|output_dir|resume_from_checkpoint|predict_with_generate|do_predict|callbacks|accelerator_config|placement_strategy"
)


class Refused(Exception):
    """The trainer makes nothing of a row. `fate` is "stops", "skipped", "swapped" or "unchecked"."""

    def __init__(self, fate: str, why: str, too_long: bool = False) -> None:
        super().__init__(why)
        self.fate, self.why, self.too_long = fate, why, too_long


@dataclasses.dataclass
class Side:
    input_ids: list[int]
    labels: list[int]
    media_inputs: Mapping[str, Any]  # the tensors that the model gets of the row's files
    frames: list[list[int]]  # those sampled from each video file, if that was seen
    features: Any = None  # what the collator takes


class Driver(ABC):
    """One config in one trainer. A row is `{"dataset": name, "row": as stored, "task": what to encode it for}`.

    Without a dataset, it has `messages` of `role` and `content`, `images`, `videos`, `audios` and `tools`. A pair has
    them again after `rejected_`, and a KTO row has `label`.
    """

    length_setting: str
    tokenizer: Any
    processor: Any

    @staticmethod
    @abstractmethod
    def preload() -> None:
        """Import the trainer. This is done once for all configs, so it must read none."""

    @abstractmethod
    def __init__(self, values: Values, scratch: str) -> None: ...

    @abstractmethod
    def changed(self, changes: Values) -> Driver:
        """The same run under other settings. It is asked for often, so it must not load the tokenizer again."""

    @abstractmethod
    def setting(self, name: str) -> Any:
        """The value in force, or None if this model has no such setting."""

    @abstractmethod
    def describe(self) -> Values:
        """`task`, `template`, `choices`, `media_folders` and `placeholders`, as in the client's `Description`."""

    @abstractmethod
    def encode(self, row: Values) -> dict[str, Side]:
        """Each side of the row by its name; "chosen" and, for a pair, "rejected". Raises Refused."""

    @abstractmethod
    def prepare_collator(self) -> None:
        """If this raises, the batch is not checked."""

    @abstractmethod
    def collate(self, rows: list[Values]) -> list[Mapping[str, Any]]:
        """One batch or, where each packed line is a step of its own, several."""


def runnable(values: Values, scratch: str) -> Values:
    kept = {key: value for key, value in values.items() if not _SET_ASIDE.fullmatch(key)}
    return kept | {"output_dir": f"{scratch}/output", "use_cpu": True, "report_to": "none"}


def fields_of(classes: Iterable[Any]) -> dict[str, Any]:
    return {field.name: field for kind in classes for field in dataclasses.fields(kind) if field.init}


def typed(value: Any, field: Any) -> Any:
    """A script gives every value as text, and so does YAML 1.1 for 1e-4."""
    if isinstance(value, str) and field and "str" not in str(field.type) and "Literal" not in str(field.type):
        with suppress(ValueError):
            return json.loads(value.lower().replace("none", "null"))
        with suppress(ValueError):
            return float(value)
    return value


def message_of(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def refuse_urls(files: Any) -> None:
    """FFmpeg would fetch these itself, past the guard on Python's sockets."""
    if isinstance(files, dict):
        refuse_urls(files.get("path") if not files.get("bytes") else None)
    elif isinstance(files, (list, tuple)):
        for each in files:
            refuse_urls(each)
    elif isinstance(files, str) and re.match(r"(?!file:)[\w+.:-]+://", files.strip(), re.IGNORECASE):
        raise Refused("unchecked", f"{files[:200]} is a URL, and none is fetched")


def placeholder_ids(tokenizer: Any, *owners: Any) -> dict[int, str]:
    """The kind of file that each placeholder stands for, as far as these objects name them."""
    found, added = {}, tokenizer.get_added_vocab()
    for kind in reversed(KINDS):
        for owner in owners:
            for name in (f"{kind}_token", f"{kind}_token_id", f"{kind}_token_index"):
                value = getattr(owner, name, None)
                token = added.get(value) if isinstance(value, str) else value
                if isinstance(token, int):
                    found[token] = kind
    return found


def weightless_model(config: Any, trusts: bool) -> Any:
    import torch
    import transformers

    tasks = ("ImageTextToText", "MultimodalLM", "TextToWaveform", "Seq2SeqLM", "CausalLM")
    loaders = [loader for task in tasks if (loader := getattr(transformers, f"AutoModelFor{task}", None))]
    loader = next((each for each in loaders if type(config) in each._model_mapping), loaders[-1])
    with torch.device("meta"):
        return loader.from_config(config, trust_remote_code=trusts)


def plain(value: Any, most: int | None = None) -> Any:
    """Whole numbers as lists. Pixels, and any tensor of over `most` numbers, become `{"shape": ...}`."""
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        kind, shape = str(value.dtype), tuple(value.shape)
        size = value.numel() if hasattr(value, "numel") else value.size
        is_whole = ("int" in kind and "uint8" not in kind) or "bool" in kind
        if getattr(value, "is_meta", False) or not is_whole or len(shape) > 3 or (most and size > most):
            return {"shape": shape}
        return value.tolist()
    if isinstance(value, (list, tuple)):
        return [plain(each, most) for each in value]
    return value if isinstance(value, (int, float)) else None

"""Stands in for a processor that lives in another process, as far as reading a batch back needs one."""

from collections.abc import Callable
from typing import Any

from vlm_inspector.errors import InspectorError
from vlm_inspector.preflighting.hosts import Ask
from vlm_inspector.readback.processor import Processor

_TOKENS = [f"{name}_token_id" for name in ("image", "video", "audio", "eos", "pad")]
_ATTRIBUTES = [*Processor.__struct_fields__, "size", "crop_size", "name_or_path", *_TOKENS]
_PARTS = ("tokenizer", "image_processor", "backend_tokenizer")
_METHODS = ("apply_chat_template", "save_pretrained", "to_str")


def remote_processor(ask: Ask) -> Any:
    if (processor := _stand_in(ask, [])) is None:
        raise InspectorError(
            "Neither the trainer, its collator nor its dataset shows a tokenizer. Name the processor: "
            "`processor=`, or --processor with the checkpoint's folder."
        )
    return processor


def _stand_in(ask: Ask, path: list[str]) -> Any:
    if not (described := ask("describe", path, _ATTRIBUTES)):
        return None
    part = type(described["class"], (), {})()  # the class's name says how features are counted
    members = described["attributes"] | {name: _stand_in(ask, [*path, name]) for name in _PARTS if name not in path}
    members |= {name: _method(ask, [*path, name]) for name in _METHODS if ask("describe", [*path, name], [])}
    vars(part).update({name: member for name, member in members.items() if member is not None})
    return part


def _method(ask: Ask, path: list[str]) -> Callable[..., Any]:
    return lambda *arguments, **named: ask("call", path, arguments, named)

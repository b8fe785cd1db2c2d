"""The batches of preference and RL trainers, rewritten as ids and labels.

They mark the completion with a mask, and may keep the prompt, the chosen side and the rejected side apart.
"""

from typing import Any

import numpy as np

from vlm_inspector.encoding import IGNORE
from vlm_inspector.readback.tensors import (
    LABELS,
    POSITIONS,
    TOKEN_FLAGS,
    Line,
    ShapesDiffer,
    Tensors,
    first_shape,
    holder,
    lines_of,
)

Named = dict[str, Any]

IDS, MASK = "input_ids", "attention_mask"
COMPLETION_MASKS = ("completion_mask", "response_mask")
SIDES = ("chosen_", "rejected_")
_ROLLOUT_KEYS = ("response_mask", "responses", "completion_ids", "logits_to_keep", "advantages")
_PER_TOKEN = (IDS, MASK, "labels", "loss_scale", "loss_mask", *COMPLETION_MASKS, *TOKEN_FLAGS[:2])
_SHARED_MEDIA = ("pixel", "image", "video", "second_per_grid")


def tensors_of(batch: object) -> Tensors:
    """Of any trainer's batch. A pair's rejected sides follow all the chosen ones."""
    named, notes = holder(batch), []
    if named.get(IDS) is not None and named.get("labels") is not None:
        return Tensors(named)
    is_rollout = any(key in named for key in _ROLLOUT_KEYS)
    if all(side + IDS in named for side in SIDES):
        named = _stacked(*(_side(named, side) for side in SIDES))
        notes.append("The chosen sides come first, and then the rejected ones.")
    elif "completion_" + IDS in named:
        named = _side(named, "completion_")
    elif "prompt_ids" in named and "completion_ids" in named:
        named = _rollout(named)
    if mask := _completion_mask(named):
        named = _labelled(named, mask, is_rollout)
        notes.append(f"The labels are the ids that {mask} marks.")
    tensors = Tensors(named)
    tensors.notes, tensors.is_rollout = notes, is_rollout and bool(mask)
    tensors.trains_completions = bool(notes)
    return tensors


def _completion_mask(named: Named) -> str | None:
    """The mask to make labels from. KTO's `label` says whether a whole row is good."""
    if IDS not in named or any(named.get(name) is not None for name in LABELS if name != "label"):
        return None
    return next((name for name in COMPLETION_MASKS if named.get(name) is not None), None)


def _labelled(named: Named, name: str, is_rollout: bool) -> Named:
    """A rollout's mask covers only the last columns, where the responses are."""
    ids, masks = lines_of(IDS, named[IDS]), lines_of(name, named[name], flags=True)
    if is_rollout and len(masks) == len(ids):
        masks = [np.pad(mask, (max(0, len(line) - len(mask)), 0)) for line, mask in zip(ids, masks, strict=True)]
    _require_fit(name, masks, IDS, ids)
    labels = [np.where(mask, line, IGNORE) for line, mask in zip(ids, masks, strict=True)]
    others = {key: value for key, value in named.items() if key not in ("label", "loss_mask") and key[:3] != "KL_"}
    return others | {name: masks, "labels": labels}


def _rollout(named: Named) -> Named:
    """TRL's GRPO. `tool_mask` takes tools' results out of the loss."""
    own = ("prompt_ids", "prompt_mask", "completion_ids", "completion_mask")
    joined = _joined(named, *own)
    if named.get("tool_mask") is not None:
        trained, generated = joined["completion_mask"], lines_of("tool_mask", named["tool_mask"], flags=True)
        _require_fit("tool_mask", generated, own[2], lines_of(own[2], named[own[2]]))
        for line, flags in zip(trained, generated, strict=True):
            line[len(line) - len(flags) :] *= flags
    return {key: value for key, value in named.items() if key not in (*own, "tool_mask")} | joined


def _side(named: Named, prefix: str) -> Named:
    """A side's tensors under their usual names. Without labels or a mask, it holds only what follows the prompt."""
    shared = {key: value for key, value in named.items() if key.startswith(_SHARED_MEDIA)}
    own = {key.removeprefix(prefix): value for key, value in named.items() if key.startswith(prefix)}
    if "prompt_" + IDS in named and own.keys().isdisjoint(("labels", *COMPLETION_MASKS)):
        return shared | _joined(named, "prompt_" + IDS, "prompt_" + MASK, prefix + IDS, prefix + MASK)
    return shared | own


def _joined(named: Named, prompt: str, prompt_mask: str, completion: str, completion_mask: str) -> Named:
    prompts, shown = _with_mask(named, prompt, prompt_mask)
    completions, trained = _with_mask(named, completion, completion_mask)
    if len(prompts) != len(completions):
        raise ShapesDiffer(f"The shapes differ: {prompt} has {len(prompts)} rows, and {completion} {len(completions)}.")
    for row, flags in enumerate(shown):  # padding after a prompt goes before it, as the trainers flush it out
        if flags.any() and (padding := int(flags[::-1].argmax())):
            prompts[row], shown[row] = np.roll(prompts[row], padding), np.roll(flags, padding)
    return {
        IDS: list(map(np.append, prompts, completions)),
        MASK: list(map(np.append, shown, trained)),
        "completion_mask": [np.append(before * 0, flags) for before, flags in zip(shown, trained, strict=True)],
    }


def _with_mask(named: Named, name: str, mask_name: str) -> tuple[list[Line], list[Line]]:
    ids = lines_of(name, named[name])
    if named.get(mask_name) is None:
        return ids, [np.ones_like(line) for line in ids]
    mask = lines_of(mask_name, named[mask_name], flags=True)
    _require_fit(mask_name, mask, name, ids)
    return ids, mask


def _stacked(chosen: Named, rejected: Named) -> Named:
    stacked: Named = {}
    for key in chosen | rejected:
        values = [side[key] for side in (chosen, rejected) if side.get(key) is not None]
        if key.startswith(_SHARED_MEDIA):
            stacked[key] = values
        elif values and key in POSITIONS and len(first_shape(values[0])) == 3:  # axes, then rows
            stacked[key] = [_lines_of_all(key, list(axes)) for axes in zip(*values, strict=False)]
        elif values and key in (*_PER_TOKEN, *POSITIONS):
            stacked[key] = _lines_of_all(key, values)
    return stacked


def _lines_of_all(name: str, values: list[Any]) -> list[Line]:
    return [line for value in values for line in lines_of(name, value, flags=name.startswith("loss_"))]


def _require_fit(name: str, lines: list[Line], ids_name: str, ids: list[Line]) -> None:
    if list(map(len, lines)) != list(map(len, ids)):
        own, wanted = ([len(each), max(map(len, each), default=0)] for each in (lines, ids))
        raise ShapesDiffer(f"The shapes differ: {name} is {own}, and {ids_name} is {wanted}.")

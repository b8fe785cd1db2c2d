"""On a CPU, SmolVLM's tower is nearly all of a pass. It sees each tile alone, so a tile need be encoded only once:
a blank picture is one tile many times, and a grey tile leaves the far ones as they were."""

import hashlib
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from vlm_inspector.inference.pictures import Recent

FAMILIES = ("idefics3", "smolvlm")
KEPT_TILES = 48  # 3 MB each for the smallest SmolVLM


def keep_tiles(model: Any, kept: Recent[Tensor]) -> None:
    """Makes the model's tower use `kept`, if it is of these families and on a CPU."""
    if model.config.model_type not in FAMILIES or model.device.type != "cpu":
        return
    tower = model.model.vision_model
    forward = tower.forward

    def encode(tile: Tensor, mask: Tensor) -> Tensor:
        return forward(pixel_values=tile, patch_attention_mask=mask).last_hidden_state  # type: ignore[no-any-return]

    def tile_by_tile(pixel_values: Tensor, patch_attention_mask: Tensor, **_: object) -> BaseModelOutput:
        tiles = zip(pixel_values.split(1), patch_attention_mask.split(1), strict=True)  # type: ignore[no-untyped-call]
        states: Any = torch.cat([kept.get(_digest(*tile), 1, partial(encode, *tile)) for tile in tiles])
        return BaseModelOutput(last_hidden_state=states)

    tower.forward = tile_by_tile


def _digest(tile: Tensor, mask: Tensor) -> bytes:
    return hashlib.sha256(tile.float().numpy().tobytes() + mask.numpy().tobytes()).digest()

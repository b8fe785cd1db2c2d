# mypy: disable-error-code="no-untyped-call, no-any-return"
"""The model, on transformers' own blocks. It is built without weights, checked against a checkpoint, then filled."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional
from transformers import Qwen2Config, Qwen2ForCausalLM, SiglipVisionConfig
from transformers.models.qwen2.modeling_qwen2 import Qwen2RotaryEmbedding
from transformers.models.siglip.modeling_siglip import SiglipEncoderLayer, SiglipVisionEmbeddings

from vlm_inspector.encoding import Grid
from vlm_inspector.errors import InspectorError
from vlm_inspector.inference.engine import refuse_weights
from vlm_inspector.inference.nvila.checkpoint import LLM, PATCH, PROJECTOR, SCALES, TOWER, NvilaCheckpoint

PATCHES = SCALES[0] // PATCH  # along one side of a view
VIEWS_AT_ONCE = 32
HEAD = f"{LLM}lm_head.weight"

Reader = Callable[[str, torch.Size], Tensor]  # gives the weight of this name and shape


class Fold(nn.Module):
    """Makes one token of each square of patches, with zeros below and to the right where they run out."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, maps: Tensor) -> Tensor:
        side = self.side
        if maps.shape[1] % side or maps.shape[2] % side:
            maps = functional.pad(maps, (0, 0, 0, -maps.shape[2] % side, 0, -maps.shape[1] % side))
        squares = maps.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3)
        return squares.reshape(-1, side * side * maps.shape[-1])


class Vision(nn.Module):
    """The tower up to its last layer but one, and the projector."""

    def __init__(self, checkpoint: NvilaCheckpoint) -> None:
        super().__init__()
        config = SiglipVisionConfig(**checkpoint.vision)
        config._attn_implementation = "sdpa"
        self.is_lite = checkpoint.is_lite
        self.embeddings = SiglipVisionEmbeddings(config)
        with torch.device("meta"):
            self.layers = nn.ModuleList(SiglipEncoderLayer(config) for _ in range(config.num_hidden_layers - 1))
            self.projector = _projector(self.is_lite, config.hidden_size, checkpoint.text["hidden_size"])

    def parts(self) -> dict[str, nn.Module]:
        """By the prefix of their weights' names."""
        return {
            f"{TOWER}embeddings.": self.embeddings,
            f"{TOWER}encoder.layers.": self.layers,
            f"{PROJECTOR}layers.": self.projector,
        }

    def forward(self, views: Tensor, grids: Sequence[Grid]) -> Tensor:
        """The embeddings of one or more pictures, from their views as bytes: [views, height, width, 3]."""
        each = sum(grid.views for grid in grids)
        embeddings = []
        for batch in views.split(each * max(1, VIEWS_AT_ONCE // each)):
            maps = self._tower(batch)
            if not self.is_lite:
                maps = torch.stack([merge_scales(picture, grids) for picture in maps.split(each)])
            embeddings.append(self.projector(maps))
        return torch.cat(embeddings)

    def _tower(self, views: Tensor) -> Tensor:
        weight = self.embeddings.patch_embedding.weight
        pixels = views.to(weight.device).permute(0, 3, 1, 2).float() / 127.5 - 1
        hidden: Tensor = self.embeddings(pixels.to(weight.dtype)).contiguous()
        for layer in self.layers:
            hidden = layer(hidden, None)
        return hidden.unflatten(1, (PATCHES, PATCHES))


def merge_scales(maps: Tensor, grids: Sequence[Grid]) -> Tensor:
    """Dynamic-S2: each scale's tiles joined, averaged to the size of the last, and stacked in the channels."""
    if len(grids) == 1:
        return maps[0].repeat(1, 1, len(SCALES))
    height, width = grids[-1].rows * PATCHES, grids[-1].columns * PATCHES
    scales = []
    for grid, tiles in zip(grids, maps.split([grid.views for grid in grids]), strict=True):
        whole = tiles.unflatten(0, (grid.rows, grid.columns)).transpose(1, 2).flatten(2, 3).flatten(0, 1)
        if whole.shape[:2] != (height, width):
            down = _area_weights(whole.shape[0], height, maps.device)
            across = _area_weights(whole.shape[1], width, maps.device)
            whole = across @ (down @ whole.float().flatten(1)).unflatten(1, whole.shape[1:])
        scales.append(whole.to(maps.dtype))
    return torch.cat(scales, -1)


@cache
def _area_weights(source: int, target: int, device: torch.device) -> Tensor:
    """Area interpolation as a matrix, since Apple GPUs pool only between sizes that divide."""
    return functional.adaptive_avg_pool1d(torch.eye(source), target).T.contiguous().to(device)


def _projector(is_lite: bool, tower: int, hidden: int) -> nn.Sequential:
    if is_lite:
        front = [Fold(3), nn.LayerNorm(9 * tower), nn.Linear(9 * tower, 3 * tower), nn.GELU()]
        width = 3 * tower
    else:
        front, width = [Fold(2)], 4 * len(SCALES) * tower
    return nn.Sequential(*front, nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, hidden))


class Network:
    def __init__(self, checkpoint: NvilaCheckpoint) -> None:
        self.checkpoint = checkpoint
        try:
            self.vision = Vision(checkpoint)
            self.config = Qwen2Config(**checkpoint.text)
            with torch.device("meta"):
                self.llm = Qwen2ForCausalLM(self.config)
            self.llm.model.rotary_emb = Qwen2RotaryEmbedding(self.config)
        except Exception as error:  # transformers' validators raise many kinds
            raise InspectorError(f"The checkpoint's config does not describe a model: {error}") from error
        self._is_tied = self.config.tie_word_embeddings and HEAD not in checkpoint.weights

    def check(self) -> None:
        """Raises unless the checkpoint has just the weights that its config calls for."""
        last = f"{TOWER}encoder.layers.{len(self.vision.layers)}."
        parts = {**self.vision.parts(), LLM: self.llm}
        wanted = _shapes(parts)
        if self._is_tied:
            del wanted[HEAD]
        norm = nn.LayerNorm(self.vision.embeddings.embed_dim)
        unused = _shapes({f"{TOWER}post_layernorm.": norm, last: self.vision.layers[-1]})
        found = {name: weight.shape for name, weight in self.checkpoint.weights.items()}
        known = wanted | unused
        faults = [f"{name} is missing" for name in wanted if name not in found]
        for name, shape in found.items():
            if name in known and shape != known[name]:
                faults.append(f"{name} is {list(shape)}, not {list(known[name])}")
            elif name not in known and not name.startswith(f"{TOWER}head."):
                faults.append(f"{name} is not part of the model")
        refuse_weights(faults)

    def read(self, name: str, shape: torch.Size) -> Tensor:
        weight = self.checkpoint.weights[name]
        with safe_open(weight.file, "pt") as tensors:
            return tensors.get_tensor(weight.key)

    def fill_vision(self, read: Reader, device: torch.device, dtype: torch.dtype) -> None:
        for prefix, part in self.vision.parts().items():
            _fill(part, prefix, read, device, dtype)

    def fill_llm(self, read: Reader, device: torch.device, dtype: torch.dtype) -> None:
        _fill(self.llm.model, f"{LLM}model.", read, device, dtype)
        if self._is_tied:
            self.llm.lm_head.weight = self.llm.model.embed_tokens.weight
        else:
            _fill(self.llm.lm_head, f"{LLM}lm_head.", read, device, dtype)


def _shapes(parts: dict[str, nn.Module]) -> dict[str, tuple[int, ...]]:
    return {
        prefix + name: tuple(tensor.shape)
        for prefix, part in parts.items()
        for name, tensor in part.state_dict().items()
    }


def _fill(part: nn.Module, prefix: str, read: Reader, device: torch.device, dtype: torch.dtype) -> None:
    weights = {
        name: read(prefix + name, tensor.shape).to(device, dtype, copy=True)
        for name, tensor in part.state_dict().items()
    }
    part.load_state_dict(weights, assign=True)
    part.to(device).requires_grad_(False).eval()

# mypy: disable-error-code="no-untyped-call"
"""Qwen2's forward pass over a static cache, for one sequence, in few kernels."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right

PREFILLED_AT_ONCE = 4096
# cuDNN's kernel is left out: it plans anew for every length.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Layer(NamedTuple):
    attention_norm: Tensor
    qkv: Tensor
    qkv_bias: Tensor
    out: Tensor
    mlp_norm: Tensor
    gate_up: Tensor
    down: Tensor


class Decoder:
    def __init__(self, llm: Any, capacity: int) -> None:
        config = llm.config
        self.table: Tensor = llm.model.embed_tokens.weight
        self.norm: Tensor = llm.model.norm.weight
        self.head: Tensor = llm.lm_head.weight
        self.layers = [_fused(layer) for layer in llm.model.layers]
        self.eps: float = config.rms_norm_eps
        self.heads: int = config.num_attention_heads
        self.kv_heads: int = config.num_key_value_heads
        self.head_size: int = llm.model.layers[0].self_attn.head_dim
        cos, sin = llm.model.rotary_emb(self.table, torch.arange(capacity, device=self.table.device)[None])
        half = self.head_size // 2
        self.cos: Tensor = cos[0].contiguous()
        self.sin = torch.cat([-sin[0, :, :half], sin[0, :, half:]], -1)  # signed, so that a roll does the rotation
        self.cache = self.table.new_empty(len(self.layers), 2, self.kv_heads, capacity, self.head_size)
        self._replay = self._capture() if self.table.is_cuda else None

    @property
    def is_graphed(self) -> bool:
        return self._replay is not None

    def embed(self, ids: list[int]) -> Tensor:
        return functional.embedding(torch.tensor(ids, device=self.table.device), self.table)

    def prefill(self, embeddings: Tensor, start: int) -> Tensor:
        """The last hidden states of tokens that follow the first `start` of the cache. `embeddings` is overwritten."""
        with sdpa_kernel(_BACKENDS):
            for offset in range(0, len(embeddings), PREFILLED_AT_ONCE):
                self._forward(embeddings[offset : offset + PREFILLED_AT_ONCE], start + offset)
        return embeddings

    def logits(self, hidden: Tensor) -> Tensor:
        return functional.linear(self._normed(hidden, self.norm), self.head)

    def step(self, token: int, position: int) -> Tensor:
        """The logits after one more token. The next step may overwrite them."""
        if self._replay:
            return self._replay(token, position)
        return self.logits(self.prefill(self.embed([token]), position)[0])

    def _forward(self, hidden: Tensor, start: int) -> None:
        stop = start + len(hidden)
        cos, sin = self.cos[start:stop, None], self.sin[start:stop, None]
        rotated = self.heads + self.kv_heads
        mask = causal_lower_right(len(hidden), stop) if start and len(hidden) > 1 else None
        for layer, (keys, values) in zip(self.layers, self.cache, strict=True):
            qkv = functional.linear(self._normed(hidden, layer.attention_norm), layer.qkv, layer.qkv_bias)
            qkv = qkv.unflatten(1, (-1, self.head_size))
            qk = torch.addcmul(qkv[:, :rotated] * cos, qkv[:, :rotated].roll(self.head_size // 2, -1), sin)
            keys[:, start:stop] = qk[:, self.heads :].transpose(0, 1)
            values[:, start:stop] = qkv[:, rotated:].transpose(0, 1)
            seen = self._attend(qk[:, : self.heads], keys[None, :, :stop], values[None, :, :stop], mask)
            hidden.addmm_(seen, layer.out.T)
            gate, up = functional.linear(self._normed(hidden, layer.mlp_norm), layer.gate_up).chunk(2, -1)
            hidden.addmm_(functional.silu(gate).mul_(up), layer.down.T)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        if len(queries) == 1:  # the heads that share a key stand in as a sequence
            grouped = queries.reshape(1, self.kv_heads, -1, self.head_size)
            return functional.scaled_dot_product_attention(grouped, keys, values).reshape(1, -1)
        seen = functional.scaled_dot_product_attention(
            queries.transpose(0, 1)[None], keys, values, attn_mask=mask, is_causal=mask is None, enable_gqa=True
        )
        return seen[0].transpose(0, 1).flatten(1)

    def _normed(self, hidden: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(hidden, weight.shape, weight, self.eps)

    def _capture(self) -> Callable[[int, int], Tensor] | None:
        """One CUDA graph serves every step, since its kernels read the token and the position from the device."""
        token = torch.zeros(1, dtype=torch.long, device=self.table.device)
        position = torch.zeros(1, dtype=torch.int32, device=self.table.device)
        try:
            from vlm_inspector.inference.nvila.kernels import fused_step

            fused_step(self, token, position)  # compiles and tunes, which a capture cannot do
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Triton needs Linux, a C compiler and a recent GPU
            warnings.warn(f"Decoding without CUDA graphs, as Triton's kernels did not build: {error}", stacklevel=1)
            return None
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            logits = fused_step(self, token, position)

        def replay(next_token: int, next_position: int) -> Tensor:
            token.fill_(next_token)
            position.fill_(next_position)
            graph.replay()
            return logits

        return replay


def _fused(layer: Any) -> Layer:
    attention, mlp = layer.self_attn, layer.mlp
    qkv = [attention.q_proj, attention.k_proj, attention.v_proj]
    return Layer(
        layer.input_layernorm.weight,
        _joined(qkv),
        torch.cat([linear.bias for linear in qkv]),
        attention.o_proj.weight,
        layer.post_attention_layernorm.weight,
        _joined([mlp.gate_proj, mlp.up_proj]),
        mlp.down_proj.weight,
    )


def _joined(linears: list[nn.Linear]) -> Tensor:
    """One matrix for several layers, which keep views of it so that no weight is held twice."""
    joined = torch.cat([linear.weight for linear in linears])
    for linear, rows in zip(linears, joined.split([linear.out_features for linear in linears]), strict=True):
        linear.weight = nn.Parameter(rows, requires_grad=False)
    if joined.is_cuda:  # the freed blocks are too small for the next layer's matrix, and would add up to 8 GB
        torch.cuda.empty_cache()
    return joined

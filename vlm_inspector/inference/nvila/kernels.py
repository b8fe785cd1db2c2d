# mypy: ignore-errors
"""One decoding step as six Triton kernels a layer. A step is bound by reading the weights, so all else rides along."""

import torch
import triton
import triton.language as tl
from torch import Tensor

SPLITS = 32  # programs that share the cache of one key head
KEYS_AT_ONCE = 64
_TILINGS = [(1, 1024, 4), (1, 2048, 4), (1, 4096, 8), (2, 1024, 4), (2, 2048, 8), (4, 512, 4)]


@triton.autotune(
    [triton.Config({"ROWS": rows, "COLUMNS": columns}, num_warps=warps) for rows, columns, warps in _TILINGS],
    key=["OUTPUTS", "INPUTS", "NORMED", "GATED"],
)
@triton.jit
def project_kernel(
    vector, matrix, norm, added, result, eps,
    OUTPUTS: tl.constexpr, INPUTS: tl.constexpr, NORMED: tl.constexpr, GATED: tl.constexpr, ADDS: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """A matrix times a vector, with RMS norm before it, and SwiGLU or a sum after it."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    starts = matrix + rows.to(tl.int64)[:, None] * INPUTS
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    up_sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    squares = tl.zeros((1, COLUMNS), tl.float32)
    for first in range(0, INPUTS, COLUMNS):
        columns = first + tl.arange(0, COLUMNS)[None, :]
        inside = (rows[:, None] < OUTPUTS) & (columns < INPUTS)
        weights = tl.load(starts + columns, inside, 0.0, eviction_policy="evict_first")
        if GATED:
            up_weights = tl.load(starts + OUTPUTS * INPUTS + columns, inside, 0.0, eviction_policy="evict_first")
        values = tl.load(vector + columns, columns < INPUTS, 0.0).to(tl.float32)
        if NORMED:
            squares += values * values
            values *= tl.load(norm + columns, columns < INPUTS, 0.0).to(tl.float32)
        sums += weights.to(tl.float32) * values
        if GATED:
            up_sums += up_weights.to(tl.float32) * values
    scale = tl.rsqrt(tl.sum(squares, 1) / INPUTS + eps) if NORMED else 1.0
    total = tl.sum(sums, 1) * scale
    if GATED:
        total = total * tl.sigmoid(total) * tl.sum(up_sums, 1) * scale
    if ADDS:
        total += tl.load(added + rows, rows < OUTPUTS, 0.0).to(tl.float32)
    tl.store(result + rows, total, rows < OUTPUTS)


@triton.jit
def attend_kernel(
    qkv, cos, sin, keys, values, position, partial, log_sums, scale,
    GROUP: tl.constexpr, PADDED_GROUP: tl.constexpr, KV_HEADS: tl.constexpr, SIZE: tl.constexpr,
    CAPACITY: tl.constexpr, SPLITS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Rotates the new token, caches it, and attends over one share of one key head's cache."""
    kv_head, split = tl.program_id(0), tl.program_id(1)
    now = tl.load(position)
    dtype = keys.dtype.element_ty
    dims = tl.arange(0, SIZE)
    rolled = (dims + SIZE // 2) % SIZE
    cosines = tl.load(cos + now * SIZE + dims).to(tl.float32)
    sines = tl.load(sin + now * SIZE + dims).to(tl.float32)
    members = tl.arange(0, PADDED_GROUP)
    heads, real = kv_head * GROUP + members, members < GROUP
    query_at = qkv + heads[:, None] * SIZE
    queries = tl.load(query_at + dims[None, :], real[:, None], 0.0).to(tl.float32) * cosines[None, :]
    queries += tl.load(query_at + rolled[None, :], real[:, None], 0.0).to(tl.float32) * sines[None, :]
    key_at = qkv + (KV_HEADS * GROUP + kv_head) * SIZE
    new_key = (tl.load(key_at + dims).to(tl.float32) * cosines + tl.load(key_at + rolled).to(tl.float32) * sines).to(
        dtype
    )
    new_value = tl.load(key_at + KV_HEADS * SIZE + dims)
    head_start = kv_head * CAPACITY * SIZE
    if split == 0:  # no program reads this row: each takes the new token from its own registers
        tl.store(keys + head_start + now * SIZE + dims, new_key)
        tl.store(values + head_start + now * SIZE + dims, new_value)

    highest = tl.full((PADDED_GROUP,), -1e30, tl.float32)
    total = tl.zeros((PADDED_GROUP,), tl.float32)
    seen = tl.zeros((PADDED_GROUP, SIZE), tl.float32)
    first = split * BLOCK
    while first <= now:
        places = first + tl.arange(0, BLOCK)
        cached = places[:, None] < now
        offsets = head_start + places[:, None] * SIZE + dims[None, :]
        block_keys = tl.where(cached, tl.load(keys + offsets, cached, 0.0), new_key[None, :])
        block_values = tl.where(cached, tl.load(values + offsets, cached, 0.0), new_value[None, :])
        scores = tl.dot(queries.to(dtype), tl.trans(block_keys), input_precision="ieee") * scale
        scores = tl.where(places[None, :] <= now, scores, -1e30)
        new_highest = tl.maximum(highest, tl.max(scores, 1))
        shrink = tl.exp(highest - new_highest)
        shares = tl.exp(scores - new_highest[:, None])
        total = total * shrink + tl.sum(shares, 1)
        seen = seen * shrink[:, None] + tl.dot(shares.to(dtype), block_values, input_precision="ieee")
        highest = new_highest
        first += SPLITS * BLOCK
    total = tl.maximum(total, 1e-30)  # a share past the end has no keys
    slots = heads * SPLITS + split
    tl.store(partial + slots[:, None] * SIZE + dims[None, :], seen / total[:, None], real[:, None])
    tl.store(log_sums + slots, highest + tl.log(total), real)


@triton.jit
def join_kernel(partial, log_sums, result, SIZE: tl.constexpr, SPLITS: tl.constexpr):
    """Weighs one head's shares together."""
    head, dims = tl.program_id(0), tl.arange(0, SIZE)
    slots = head * SPLITS + tl.arange(0, SPLITS)
    logs = tl.load(log_sums + slots)
    weights = tl.exp(logs - tl.max(logs, 0))
    shares = tl.load(partial + slots[:, None] * SIZE + dims[None, :])
    tl.store(result + head * SIZE + dims, tl.sum(shares * weights[:, None], 0) / tl.sum(weights, 0))


def fused_step(decoder, token: Tensor, position: Tensor) -> Tensor:
    """What `Decoder.step` gives, with no value read on the host."""
    hidden, eps = decoder.table.index_select(0, token)[0], decoder.eps
    for layer, (keys, values) in zip(decoder.layers, decoder.cache, strict=True):
        qkv = _project(hidden, layer.qkv, eps, norm=layer.attention_norm, added=layer.qkv_bias)
        hidden = _project(_attend(decoder, qkv, keys, values, position), layer.out, eps, added=hidden)
        inner = _project(hidden, layer.gate_up, eps, norm=layer.mlp_norm, gated=True)
        hidden = _project(inner, layer.down, eps, added=hidden)
    return _project(hidden, decoder.head, eps, norm=decoder.norm)


def _project(
    vector: Tensor, matrix: Tensor, eps: float, norm: Tensor | None = None, added: Tensor | None = None, gated=False
) -> Tensor:
    outputs = len(matrix) // 2 if gated else len(matrix)
    result = vector.new_empty(outputs)
    project_kernel[lambda tiling: (triton.cdiv(outputs, tiling["ROWS"]),)](
        vector, matrix, vector if norm is None else norm, vector if added is None else added, result, eps,
        OUTPUTS=outputs, INPUTS=len(vector), NORMED=norm is not None, GATED=gated, ADDS=added is not None,
    )  # fmt: skip
    return result


def _attend(decoder, qkv: Tensor, keys: Tensor, values: Tensor, position: Tensor) -> Tensor:
    heads, size, group = decoder.heads, decoder.head_size, decoder.heads // decoder.kv_heads
    partial = qkv.new_empty(heads, SPLITS, size, dtype=torch.float32)
    log_sums = qkv.new_empty(heads, SPLITS, dtype=torch.float32)
    attend_kernel[decoder.kv_heads, SPLITS](
        qkv, decoder.cos, decoder.sin, keys, values, position, partial, log_sums, size**-0.5,
        GROUP=group, PADDED_GROUP=max(16, triton.next_power_of_2(group)), KV_HEADS=decoder.kv_heads, SIZE=size,
        CAPACITY=keys.shape[1], SPLITS=SPLITS, BLOCK=KEYS_AT_ONCE,
    )  # fmt: skip
    result = qkv.new_empty(heads * size)
    join_kernel[(heads,)](partial, log_sums, result, SIZE=size, SPLITS=SPLITS)
    return result

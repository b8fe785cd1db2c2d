"""Prints how far the fused step is from the torch one. Triton must be told to interpret before it is imported."""

import torch
from transformers import Qwen2Config, Qwen2ForCausalLM

from vlm_inspector.inference.nvila import kernels
from vlm_inspector.inference.nvila.decoder import Decoder

kernels.SPLITS, kernels.KEYS_AT_ONCE = 2, 16
kernels.project_kernel.configs = [kernels.triton.Config({"ROWS": 64, "COLUMNS": 64})]
torch.manual_seed(0)
config = Qwen2Config(
    vocab_size=70,
    hidden_size=96,
    intermediate_size=100,
    num_hidden_layers=2,
    num_attention_heads=6,
    num_key_value_heads=2,
)
llm = Qwen2ForCausalLM(config).requires_grad_(False)
for weight in llm.parameters():
    weight.normal_(0, 0.2 if weight.dim() == 2 else 1)
decoder = Decoder(llm, 64)
for length in (0, 15, 16, 45):
    decoder.cache.fill_(torch.nan)
    if length:
        decoder.prefill(decoder.embed(list(range(length))), 0)
    logits = kernels.fused_step(decoder, torch.tensor([7]), torch.tensor([length], dtype=torch.int32))
    written = decoder.cache[..., length, :].clone()
    print((logits - decoder.step(7, length)).abs().max().item())
    print((written - decoder.cache[..., length, :]).abs().max().item())

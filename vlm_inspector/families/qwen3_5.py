"""Qwen3-VL's pictures and added tokens, after a larger vocabulary."""

from msgspec.structs import replace

from vlm_inspector.families import qwen3_vl

# Not a size, such as qwen3-5b, and not one of the models that have other templates.
AFTER_VERSION = r"(?![\db]|.*(omni|embedding|reranker))"

FAMILY = replace(
    qwen3_vl.FAMILY,
    name="qwen3.5",
    title="Qwen3.5",
    name_pattern=rf"qwen3[-._]*5{AFTER_VERSION}",
    model_types=("qwen3_5", "qwen3_5_moe"),
    template="qwen3_5_nothink",
    thinking_template="qwen3_5",
    hybrid=True,
    calls_as_blocks=True,
    hub_tokenizer="Qwen/Qwen3.5-4B",
    tokenizer_class="Qwen3_5Tokenizer",
)

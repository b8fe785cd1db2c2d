from msgspec.structs import replace

from vlm_inspector.families import qwen3_5

FAMILY = replace(
    qwen3_5.FAMILY,
    name="qwen3.6",
    title="Qwen3.6",
    name_pattern=rf"qwen3[-._]*6{qwen3_5.AFTER_VERSION}",
    thinking_template="qwen3_6",
    retrained=True,
)

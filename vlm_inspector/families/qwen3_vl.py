from vlm_inspector.families import qwen2_5_vl
from vlm_inspector.families.qwen_vl import Family

FAMILY = Family(
    name="qwen3-vl",
    title="Qwen3-VL",
    name_pattern=r"qwen3[-_]?vl(?![-_](embedding|reranker))",
    model_types=("qwen3_vl", "qwen3_vl_moe"),
    template="qwen3_vl_nothink",
    thinking_template="qwen3_vl",
    added_tokens=(*qwen2_5_vl.FAMILY.added_tokens, "<tool_response>", "</tool_response>", "<think>", "</think>"),
    system="",
    context=262_144,
    patch=16,
    image_area=(65_536, 16_777_216),
    video_area=(4_096, 25_165_824),
    video_area_is_shared=True,
    writes_times=True,
    box_frame="thousandths",
)

from vlm_inspector.families.qwen_vl import HELPFUL, QWEN2_VL_TOKENS, Family

FAMILY = Family(
    name="qwen2-vl",
    title="Qwen2-VL",
    name_pattern=r"qwen2[-_]?vl",
    model_types=("qwen2_vl",),
    template="qwen2_vl",
    added_tokens=QWEN2_VL_TOKENS,
    system=HELPFUL,
    context=32_768,
    patch=14,
    image_area=(3_136, 12_845_056),
    video_area=(3_136, 12_845_056),
    box_frame="thousandths",
)

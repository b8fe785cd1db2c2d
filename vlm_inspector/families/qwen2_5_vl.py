from vlm_inspector.families.qwen_vl import HELPFUL, QWEN2_VL_TOKENS, Family

_CODE = ("fim_prefix", "fim_middle", "fim_suffix", "fim_pad", "repo_name", "file_sep")

FAMILY = Family(
    name="qwen2.5-vl",
    title="Qwen2.5-VL",
    name_pattern=r"qwen2[-._]*5[-_]?vl",
    model_types=("qwen2_5_vl",),
    template="qwen2_vl",
    added_tokens=(*QWEN2_VL_TOKENS, "<tool_call>", "</tool_call>", *(f"<|{name}|>" for name in _CODE)),
    system=HELPFUL,
    context=128_000,
    patch=14,
    image_area=(3_136, 12_845_056),
    video_area=(3_136, 12_845_056),
    time_steps_a_second=2,
    box_frame="resized",
)

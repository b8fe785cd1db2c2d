# mypy: ignore-errors
"""SGLang's own NVILA models, for a tower of any width and for the weight names of the original layout too."""

from sglang.srt.models import nvila, nvila_lite

PREFIXES = {
    ("model.", "lm_head."): "llm.",
    ("vision_model.", "embeddings.", "encoder.", "post_layernorm.", "head."): "vision_tower.",
    ("layers.",): "mm_projector.",
}


def renamed(weights):
    for name, tensor in weights:
        name = next((prefix + name for starts, prefix in PREFIXES.items() if name.startswith(starts)), name)
        if ".head." not in name:
            yield name, tensor


class NVILAForConditionalGeneration(nvila.NVILAForConditionalGeneration):
    def __init__(self, config, quant_config=None, prefix=""):
        nvila.MM_HIDDEN_SIZE = 3 * config.vision_config.hidden_size
        super().__init__(config, quant_config, prefix)

    def load_weights(self, weights):
        super().load_weights(renamed(weights))


class NVILALiteForConditionalGeneration(nvila_lite.NVILALiteForConditionalGeneration):
    def __init__(self, config, quant_config=None, prefix=""):
        nvila_lite.MM_HIDDEN_SIZE = config.vision_config.hidden_size
        super().__init__(config, quant_config, prefix)

    def load_weights(self, weights):
        super().load_weights(renamed(weights))


EntryClass = [NVILAForConditionalGeneration, NVILALiteForConditionalGeneration]

# mypy: ignore-errors
"""The config and processor that SGLang looks for in a checkpoint. Pixels and ids reach it ready-made."""

from transformers import PretrainedConfig, ProcessorMixin, Qwen2Config, SiglipVisionConfig


class NvilaConfig(PretrainedConfig):
    model_type = "nvila"
    sub_configs = {"text_config": Qwen2Config, "vision_config": SiglipVisionConfig}  # noqa: RUF012

    def __init__(self, text_config=None, vision_config=None, **others):
        self.text_config = Qwen2Config(**text_config or {})
        self.vision_config = SiglipVisionConfig(**vision_config or {})
        super().__init__(**others)


class Processor(ProcessorMixin):
    def __init__(self, tokenizer, chat_template=None):
        super().__init__(tokenizer, chat_template=chat_template)

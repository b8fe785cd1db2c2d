"""Copied into the stand-ins of checkpoints that bring their own code. It has only what ms-swift calls."""

from types import SimpleNamespace

import torch
from torchvision import transforms
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel, Qwen2Config, Qwen2ForCausalLM


class Config(PretrainedConfig):
    model_type = "stand_in"


class VisualTokenizer(torch.nn.Module):
    """Ovis's, which prepares pictures in place of a processor."""

    dtype = torch.float32

    def __init__(self):
        super().__init__()
        self.vit = torch.nn.Module()
        self.vit.config = SimpleNamespace(hidden_stride=2, temporal_patch_size=1)

    def preprocess_image(self, image, max_partition):
        return transforms.ToTensor()(image.resize((448, 448)))[None], [-301, -300, -302, -305]

    def preprocess(self, image, min_pixels, max_pixels):
        down, across = image.height // 32 * 2, image.width // 32 * 2
        pixels = transforms.ToTensor()(image.resize((across * 16, down * 16)))
        return pixels.reshape(down * across, -1), torch.tensor([[1, down, across]])


class Ovis(PreTrainedModel, GenerationMixin):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        sizes = {"vocab_size": 16, "hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 1}
        self.llm = Qwen2ForCausalLM(Qwen2Config(num_attention_heads=1, num_key_value_heads=1, **sizes))
        self.visual_tokenizer, self.vte = VisualTokenizer(), torch.nn.Embedding(16, 32)
        self.post_init()


class BasicImageTransform:
    """DeepSeek-OCR's, as is the function below."""

    def __init__(self, mean, std, normalize):
        self.mean = mean

    def __call__(self, image):
        return transforms.ToTensor()(image)


def dynamic_preprocess(image):
    return [image.resize((640, 640))] * 2, (2, 1)

"""Qwen checkpoints without weights, and what both of their trainers' sides need."""

import json
from functools import cache

TEXT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 16}
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8, "shared_expert_intermediate_size": 8}
QWEN3_5_WORDS = 248_044
# The model type, and how the names of the model's class and of its processors' start.
CLASSES = {
    "qwen3.6": ("qwen3_5_moe", "Qwen3_5Moe", "Qwen3VL", "Qwen3VL"),
    "qwen3.5": ("qwen3_5", "Qwen3_5", "Qwen3VL", "Qwen3VL"),
    "qwen3-vl": ("qwen3_vl", "Qwen3VL", "Qwen3VL", "Qwen3VL"),
    "qwen2.5-vl": ("qwen2_5_vl", "Qwen2_5_VL", "Qwen2_5_VL", "Qwen2VL"),
    "qwen2-vl": ("qwen2_vl", "Qwen2VL", "Qwen2VL", "Qwen2VL"),
}


def prepare(folder, names=tuple(CLASSES)):
    from vlm_inspector.families import FAMILIES

    for name in names:
        (folder / name).mkdir()
        files = config_files(name, FAMILIES[name]) | {"tokenizer.json": _tokenizer(FAMILIES[name])}
        for file, content in files.items():
            (folder / name / file).write_text(json.dumps(content))


def config_files(name, model):
    model_type, prefix, processor, video_processor = CLASSES[name]
    patches = {"patch_size": model.patch, "temporal_patch_size": 2}
    shared = patches | {"merge_size": 2, "processor_class": f"{processor}Processor"}
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 1e6}
    text = {"num_key_value_heads": 1, "head_dim": 16, "vocab_size": 151_936, "rope_parameters": rope}
    if model.hub_tokenizer:
        text |= {"vocab_size": 248_320, "layer_types": ["full_attention"]} | (EXPERTS if "moe" in model_type else {})
    vision = {"embed_dim": 16} if model_type == "qwen2_vl" else {"tokens_per_second": 2, "deepstack_visual_indexes": []}
    return {
        "config.json": {
            "model_type": model_type,
            "architectures": [f"{prefix}ForConditionalGeneration"],
            "dtype": "float32",
            "text_config": TEXT | text | {"max_position_embeddings": model.context},
            "vision_config": VISION | patches | vision,
        },
        "tokenizer_config.json": {
            "tokenizer_class": "Qwen2Tokenizer",
            "eos_token": "<|im_end|>",
            "pad_token": "<|endoftext|>",
        },
        "preprocessor_config.json": shared
        | {"image_processor_type": "Qwen2VLImageProcessor", "size": _size(model.image_area)},
        "video_preprocessor_config.json": shared
        | {"video_processor_type": f"{video_processor}VideoProcessor", "size": _size(model.video_area)},
    }


def _size(area):
    return {"shortest_edge": area[0], "longest_edge": area[1]}


def _tokenizer(model):
    """Qwen3.5's own words are in no package. Qwen2's stand in, with unused ones up to its first added id."""
    from vlm_inspector.vocab.builtin import QWEN3_5_PATTERN

    tokenizer = json.loads(_qwen2_tokenizer())
    words = tokenizer["model"]["vocab"]
    if model.hub_tokenizer:
        words |= {f"unused{number}": number for number in range(len(words), QWEN3_5_WORDS)}
        tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = QWEN3_5_PATTERN
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    added = enumerate(model.added_tokens, len(words))
    return tokenizer | {"added_tokens": [{"id": number, "content": text} | flags for number, text in added]}


@cache
def _qwen2_tokenizer():
    from importlib.metadata import distribution

    from tokenizers import normalizers
    from transformers.convert_slow_tokenizer import TikTokenConverter

    from vlm_inspector.vocab.builtin import QWEN_PATTERN

    ranks = distribution("qwen-agent").locate_file("qwen_agent/utils/qwen.tiktoken")
    tokenizer = TikTokenConverter(str(ranks), pattern=QWEN_PATTERN, extra_special_tokens=[]).converted()
    tokenizer.normalizer = normalizers.NFC()
    return tokenizer.to_str()


def random_family(random, folder):
    """The options that choose one. A tokenizer that is not built in is the stand-in's."""
    from vlm_inspector.families import FAMILIES

    name = random.choice(list(CLASSES))
    return {"model": name} | ({"tokenizer": str(folder / name)} if FAMILIES[name].hub_tokenizer else {})


def sometimes(random, **choices):
    """Each option is left at its default half of the time."""
    return {name: random.choice(values) for name, values in choices.items() if random.random() < 0.5}


def random_model(checkpoint):
    from transformers import AutoConfig, AutoModelForImageTextToText

    return AutoModelForImageTextToText.from_config(AutoConfig.from_pretrained(checkpoint))


def media_paths(row, folder):
    def located(names):
        return [located(name) if isinstance(name, list) else str(folder / name) for name in names]

    return {f"{kind}s": located(row.get(kind, [])) for kind in ("image", "video")}


def encoded_row(input_ids, labels, media_inputs, patch, frames):
    """A row as `Inspection.to_dict` has it. The views are read from the grids."""
    views = []
    for name, pictures in (("image_grid_thw", 1), ("video_grid_thw", 2)):
        for pairs, down, across in media_inputs[name].tolist() if name in media_inputs else ():
            views += [[[across * patch, down * patch]]] * (pairs * pictures)
    return {"outcome": "encoded", "input_ids": input_ids, "labels": labels, "views": views, "frames": frames}


def integer_tensors(batch):
    import torch

    return {
        name: value.tolist()
        for name, value in batch.items()
        if torch.is_tensor(value) and (name == "attention_mask" or not value.is_floating_point())
    }


def stacked(steps):
    """Steps of one line each, as the lines of one batch."""
    batch = {}
    for name in {name for step in steps for name in step}:
        values = [step[name] for step in steps if name in step]
        if name == "position_ids":
            batch[name] = [[lines[0] for lines in axis] for axis in zip(*values, strict=True)]
        else:
            batch[name] = values if name.startswith(("cu_", "max_")) else [line for value in values for line in value]
    return batch

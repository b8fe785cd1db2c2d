"""Qwen3-VL and Qwen2.5-VL checkpoints without weights, and what both of their trainers' sides need."""

import json

TEXT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 16}
CLASSES = {
    "qwen3-vl": ("qwen3_vl", "Qwen3VL", "Qwen3VLVideoProcessor"),
    "qwen2.5-vl": ("qwen2_5_vl", "Qwen2_5_VL", "Qwen2VLVideoProcessor"),
}


def prepare(folder):
    from vlm_inspector.families import FAMILIES

    for name, model in FAMILIES.items():
        (folder / name).mkdir()
        _write_tokenizer(folder / name, model.added_tokens)
        for file, content in config_files(name, model).items():
            (folder / name / file).write_text(json.dumps(content))


def config_files(name, model):
    model_type, prefix, video_processor = CLASSES[name]
    patches = {"patch_size": model.patch, "temporal_patch_size": 2}
    shared = patches | {"merge_size": 2, "processor_class": f"{prefix}Processor"}
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 1e6}
    text = {"num_key_value_heads": 1, "head_dim": 16, "vocab_size": 151_936, "rope_parameters": rope}
    return {
        "config.json": {
            "model_type": model_type,
            "architectures": [f"{prefix}ForConditionalGeneration"],
            "dtype": "float32",
            "text_config": TEXT | text | {"max_position_embeddings": model.context},
            "vision_config": VISION | patches | {"tokens_per_second": 2, "deepstack_visual_indexes": []},
        },
        "tokenizer_config.json": {
            "tokenizer_class": "Qwen2Tokenizer",
            "eos_token": "<|im_end|>",
            "pad_token": "<|endoftext|>",
        },
        "preprocessor_config.json": shared
        | {"image_processor_type": "Qwen2VLImageProcessor", "size": _size(model.image_area)},
        "video_preprocessor_config.json": shared
        | {"video_processor_type": video_processor, "size": _size(model.video_area)},
    }


def _size(area):
    return {"shortest_edge": area[0], "longest_edge": area[1]}


def _write_tokenizer(folder, added_tokens):
    from importlib.metadata import distribution

    from tokenizers import normalizers
    from transformers.convert_slow_tokenizer import TikTokenConverter

    from vlm_inspector.vocab.builtin import QWEN_PATTERN

    ranks = distribution("qwen-agent").locate_file("qwen_agent/utils/qwen.tiktoken")
    tokenizer = TikTokenConverter(str(ranks), pattern=QWEN_PATTERN, extra_special_tokens=added_tokens).converted()
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.save(str(folder / "tokenizer.json"))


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

"""Checkpoints without weights for many families: real processor classes around a small tokenizer.

Special tokens keep their real ids wherever a trainer has one in its code.
"""

import json
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.random_text import random_text
from tests.trainers import qwen_checkpoints


class StandIn(NamedTuple):
    config: dict
    tokens: dict  # by id
    roles: dict  # the tokenizer's names for them
    processor: str
    images: dict | None = None
    videos: dict | None = None
    settings: dict | None = None  # the processor's own
    byte_level: bool = True
    other_files: dict | None = None


def _from(first, tokens):
    return dict(enumerate(tokens.split(), first))


def _config(model_type, architecture, text=None, vision=None, **rest):
    parts = {"text_config": LAYER | (text or {}), "vision_config": vision or {}}
    named = {"model_type": model_type, "architectures": [f"{architecture}ForConditionalGeneration"]}
    return named | {"torch_dtype": "float32"} | parts | rest


def _images(name, **settings):
    return {"image_processor_type": f"{name}ImageProcessor"} | settings


def _videos(name, **settings):
    return {"video_processor_type": f"{name}VideoProcessor"} | settings


def _square(side):
    return {"height": side, "width": side}


LAYER = {"num_hidden_layers": 1, "max_position_embeddings": 32_768}
MROPE = {"rope_scaling": {"rope_type": "default", "mrope_section": [16, 24, 24]}}
SIGLIP = {"model_type": "siglip_vision_model", "num_hidden_layers": 1}
CLIP = {"model_type": "clip_vision_model", "num_hidden_layers": 2, "image_size": 336, "patch_size": 14}
WHISPER = {"feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 128, "return_attention_mask": True}
CHATML = _from(151_643, "<|endoftext|> <|im_start|> <|im_end|>")
CHATML_ROLES = {"pad_token": "<|endoftext|>", "eos_token": "<|im_end|>"}
THINK = _from(151_667, "<think> </think>")


def _qwen(name, model_type=None, architecture=None):
    from vlm_inspector.families import FAMILIES

    family = FAMILIES[name]
    files = qwen_checkpoints.config_files(name, family)
    tokens = dict(enumerate(family.added_tokens, qwen_checkpoints.QWEN3_5_WORDS if family.hub_tokenizer else 151_643))
    config = files["config.json"] | {"vision_start_token_id": min(tokens) + 9}
    if model_type:
        config |= {"model_type": model_type, "architectures": [f"{architecture}ForConditionalGeneration"]}
    config["text_config"] |= {"rope_scaling": config["text_config"].pop("rope_parameters")}
    images = files["preprocessor_config.json"]
    images |= {"min_pixels": family.image_area[0], "max_pixels": family.image_area[1]}
    return StandIn(
        config, tokens, CHATML_ROLES, images["processor_class"], images, files["video_preprocessor_config.json"]
    )


def _omni(model_type, prefix, patch, tokens, names):
    parts = ("audio", "audio_bos", "audio_eos", "vision_bos", "vision_eos", "image", "video")
    roles = {f"{part}_token": name for part, name in zip(parts, names.split(), strict=True)}
    ids = {token: number for number, token in tokens.items()}
    thinker = {
        "text_config": LAYER | MROPE,
        "vision_config": {"depth": 1, "patch_size": patch},
        "audio_config": {"encoder_layers": 1},
        "vision_start_token_id": ids[roles["vision_bos_token"]],
        "audio_start_token_id": ids[roles["audio_bos_token"]],
    } | {f"{kind}_token_id": ids[roles[f"{kind}_token"]] for kind in ("image", "video", "audio")}
    config = _config(model_type, prefix, thinker_config=thinker, enable_audio_output=False)
    del config["text_config"], config["vision_config"]
    sizes = {"patch_size": patch, "min_pixels": 3136, "max_pixels": 12_845_056}
    images, videos = _images("Qwen2VL", **sizes) | WHISPER, _videos("Qwen2VL", **sizes)
    return StandIn(config, CHATML | tokens, CHATML_ROLES | roles, f"{prefix}Processor", images, videos)


def _gemma4(model_type, prefix, processor=None, **config):
    roles = {"boi_token": "<|image>", "eoi_token": "<image|>", "image_token": "<|image|>"}
    roles |= {"boa_token": "<|audio>", "eoa_token": "<audio|>", "audio_token": "<|audio|>"}
    tokens = _from(0, "<pad> <eos> <bos>") | _from(98, "<|think|> <unused> <|channel> <channel|>")
    tokens |= _from(105, "<|turn> <turn|>") | _from(255_999, "<|image> <|audio>")
    tokens |= _from(258_880, "<|image|> <|audio|> <image|> <audio|> <|video|>")
    name = processor or prefix
    images = _images(name) | {"feature_extractor_type": f"{name}AudioFeatureExtractor"}
    config = _config(model_type, prefix, {"num_hidden_layers": 6}, audio_config={}, **config)
    return StandIn(config, tokens, GEMMA_ROLES | roles, f"{name}Processor", images, _videos(name), byte_level=False)


def _glm(model_type, prefix, processor):
    tokens = _from(151_329, "<|endoftext|> [MASK] [gMASK] [sMASK] <sop> <eop> <|system|> <|user|> <|assistant|>")
    tokens |= _from(151_338, "<|observation|> <|begin_of_image|> <|end_of_image|> <|begin_of_video|> <|end_of_video|>")
    tokens |= _from(151_343, "<|image|> <|video|> <think> </think> <answer> </answer>")
    rope = {"rope_scaling": {"rope_type": "default", "mrope_section": [8, 12, 12]}, "partial_rotary_factor": 0.5}
    config = _config(model_type, prefix, rope, {"depth": 1}, image_token_id=151_343, video_token_id=151_344)
    roles = dict.fromkeys(("pad_token", "eos_token"), "<|endoftext|>")
    return StandIn(config, tokens, roles, f"{processor}Processor", _images(processor), _videos(processor))


def _llava(model_type, prefix, images):
    tokens = _from(0, "<unk> <s> </s>") | _from(32_000, "<image> <pad>")
    images = _images(images, size={"shortest_edge": 336}, crop_size=_square(336))
    settings = {"patch_size": 14, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    config = _config(model_type, prefix, {"model_type": "llama"}, CLIP)
    return StandIn(config, tokens, LLAMA2_ROLES, f"{prefix}Processor", images, settings=settings, byte_level=False)


def _with_code(architecture, tokens, roles, module="modeling", **config):
    """A checkpoint whose classes are not in transformers."""
    classes = {"AutoConfig": f"{module}.Config", "AutoModelForCausalLM": f"{module}.Ovis"}
    config |= {"model_type": "stand_in", "architectures": [architecture], "auto_map": classes, "llm_config": LAYER}
    code = Path(__file__).with_name("checkpoint_code.py").read_text()
    return StandIn(config, tokens, roles, "", other_files={f"{module}.py": code})


def _keye():
    qwen = _qwen("qwen2.5-vl")
    own = _with_code("KeyeVL1_5ForConditionalGeneration", qwen.tokens, qwen.roles)
    return qwen._replace(config=own.config, other_files=own.other_files)


GEMMA_ROLES = {"pad_token": "<pad>", "eos_token": "<eos>", "bos_token": "<bos>"}
LLAMA2_ROLES = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>"}
DEEPSEEK_ROLES = {
    f"{role}_token": f"<\uff5c{name}\uff5c>"
    for role, name in (("bos", "begin▁of▁sentence"), ("eos", "end▁of▁sentence"), ("pad", "▁pad▁"))
}
INTERNVL = CHATML | _from(151_665, "<img> </img> <IMG_CONTEXT> <video>")
QWEN2_5_OMNI = "<|AUDIO|> <|audio_bos|> <|audio_eos|> <|vision_bos|> <|vision_eos|> <|IMAGE|> <|VIDEO|>"
QWEN3_OMNI = "<|audio_pad|> <|audio_start|> <|audio_end|> <|vision_start|> <|vision_end|> <|image_pad|> <|video_pad|>"
QWEN2_AUDIO = _from(151_646, "<|AUDIO|> <|audio_bos|> <|audio_eos|>")


@cache
def stand_ins():
    return {
        **{name: _qwen(name) for name in qwen_checkpoints.CLASSES},
        "qwen3-vl-moe": _qwen("qwen3-vl", "qwen3_vl_moe", "Qwen3VLMoe"),
        "qwen2.5-omni": _omni(
            "qwen2_5_omni",
            "Qwen2_5Omni",
            14,
            QWEN2_AUDIO | _from(151_652, "<|vision_bos|> <|vision_eos|> <|vision_pad|> <|IMAGE|> <|VIDEO|>"),
            QWEN2_5_OMNI,
        ),
        "qwen3-omni": _omni(
            "qwen3_omni_moe",
            "Qwen3OmniMoe",
            16,
            _from(151_652, "<|vision_start|> <|vision_end|> <|vision_pad|> <|image_pad|> <|video_pad|>")
            | THINK
            | _from(151_669, "<|audio_start|> <|audio_end|>")
            | {151_675: "<|audio_pad|>"},
            QWEN3_OMNI,
        ),
        "qwen2-audio": StandIn(
            _config("qwen2_audio", "Qwen2Audio", audio_config={"encoder_layers": 1}),
            CHATML | QWEN2_AUDIO,
            CHATML_ROLES,
            "Qwen2AudioProcessor",
            WHISPER,
        ),
        "gemma3": StandIn(
            _config("gemma3", "Gemma3", vision=SIGLIP | {"image_size": 896, "patch_size": 14}),
            _from(0, "<pad> <eos> <bos>")
            | _from(105, "<start_of_turn> <end_of_turn>")
            | _from(255_999, "<start_of_image> <end_of_image>")
            | {262_144: "<image_soft_token>"},
            GEMMA_ROLES
            | {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"},
            "Gemma3Processor",
            _images("Gemma3", size=_square(896)),
            byte_level=False,
        ),
        "gemma4": _gemma4("gemma4", "Gemma4"),
        "gemma4-unified": _gemma4("gemma4_unified", "Gemma4Unified"),
        "diffusion-gemma": _gemma4("diffusion_gemma", "DiffusionGemma", "Gemma4"),
        "internvl": StandIn(
            _config("internvl", "InternVL", {"model_type": "qwen2"}, {"num_hidden_layers": 1}),
            INTERNVL,
            CHATML_ROLES
            | {"start_image_token": "<img>", "end_image_token": "</img>"}
            | {"context_image_token": "<IMG_CONTEXT>", "video_token": "<video>"},
            "InternVLProcessor",
            _images("GotOcr2", size=_square(448)),
            _videos("InternVL", size=_square(448)),
        ),
        "internvl-with-code": _with_code("InternVLChatModel", INTERNVL, CHATML_ROLES, max_dynamic_patch=12),
        "ovis2": _with_code("Ovis", CHATML, CHATML_ROLES),
        "ovis2.5": _with_code("Ovis2_5", CHATML | THINK, CHATML_ROLES),
        "keye-vl": _keye(),
        "deepseek-ocr": _with_code(
            "DeepseekOCRForCausalLM",
            dict(enumerate(DEEPSEEK_ROLES.values())) | {128_815: "<image>"},
            DEEPSEEK_ROLES,
            "modeling_deepseekocr",
        ),
        "glm-4.1v": _glm("glm4v", "Glm4v", "Glm4v"),
        "glm-4.6v": _glm("glm4v_moe", "Glm4vMoe", "Glm46V"),
        "llava-1.5": _llava("llava", "Llava", "CLIP"),
        "llava-next": _llava("llava_next", "LlavaNext", "LlavaNext"),
        "pixtral": StandIn(
            _config(
                "llava",
                "Llava",
                {"model_type": "mistral"},
                {"model_type": "pixtral", "num_hidden_layers": 1},
                image_token_index=10,
            ),
            _from(0, "<unk> <s> </s> [INST] [/INST]") | _from(10, "[IMG] <pad> [IMG_BREAK] [IMG_END]"),
            LLAMA2_ROLES,
            "PixtralProcessor",
            _images("Pixtral"),
        ),
        "mllama": StandIn(
            _config("mllama", "Mllama", vision={"num_hidden_layers": 1, "num_global_layers": 1}),
            _from(128_000, "<|begin_of_text|> <|end_of_text|>")
            | {128_004: "<|finetune_right_pad_id|>", 128_256: "<|image|>"}
            | _from(128_006, "<|start_header_id|> <|end_header_id|> <|eom_id|> <|eot_id|> <|python_tag|>"),
            {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>", "pad_token": "<|finetune_right_pad_id|>"},
            "MllamaProcessor",
            _images("Mllama", size=_square(560)),
        ),
        "llama4": StandIn(
            _config("llama4", "Llama4", vision={"num_hidden_layers": 1}),
            _from(200_000, "<|begin_of_text|> <|end_of_text|>")
            | _from(200_005, "<|header_start|> <|header_end|> <|eom|> <|eot|>")
            | {200_018: "<|finetune_right_pad|>", 200_090: "<|image|>", 200_092: "<|patch|>"}
            | _from(
                200_080, "<|image_start|> <|image_end|> <|unused|> <|spare|> <|tile_x_separator|> <|tile_y_separator|>"
            ),
            {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot|>", "pad_token": "<|finetune_right_pad|>"},
            "Llama4Processor",
            _images("Llama4"),
        ),
        "minicpm-v-4.6": StandIn(
            _config("minicpmv4_6", "MiniCPMV4_6", {"model_type": "qwen3_5_text"}, image_token_id=151_680),
            CHATML
            | THINK
            | _from(151_680, "<|image_pad|> <|video_pad|> <image> </image> <slice> </slice> <image_id> </image_id>"),
            CHATML_ROLES
            | {"image_token": "<|image_pad|>", "video_token": "<|video_pad|>"}
            | {f"{part}_start_token": f"<{part}>" for part in ("image", "slice", "image_id")}
            | {f"{part}_end_token": f"</{part}>" for part in ("image", "slice", "image_id")},
            "MiniCPMV4_6Processor",
            _images("MiniCPMV4_6"),
            _videos("MiniCPMV4_6"),
        ),
        "paddleocr-vl": StandIn(
            _config("paddleocr_vl", "PaddleOCRVL", MROPE, {"num_hidden_layers": 1}),
            _from(0, "<unk> <s> </s> <pad>")
            | {100_273: "<|begin_of_sentence|>", 100_272: "<|end_of_sentence|>", 100_295: "<|IMAGE_PLACEHOLDER|>"}
            | _from(101_305, "<|IMAGE_START|> <|IMAGE_END|>"),
            LLAMA2_ROLES | {"image_token": "<|IMAGE_PLACEHOLDER|>"},
            "PaddleOCRVLProcessor",
            _images("PaddleOCRVL"),
            byte_level=False,
        ),
        "hunyuan-ocr": StandIn(
            _config("hunyuan_vl", "HunYuanVL", vision={"num_hidden_layers": 1}),
            {120_000: _hunyuan("begin▁of▁sentence"), 120_002: _hunyuan("▁pad▁"), 120_021: _hunyuan("place▁holder▁no▁3")}
            | {120_006: _hunyuan("User"), 120_007: _hunyuan("Assistant")}
            | {120_018 + number: _hunyuan(f"place▁holder▁no▁{number}") for number in (100, 101, 102)},
            {
                "bos_token": _hunyuan("begin▁of▁sentence"),
                "pad_token": _hunyuan("▁pad▁"),
                "eos_token": _hunyuan("Assistant"),
            }
            | {
                f"image{part}_token": _hunyuan(f"place▁holder▁no▁{number}")
                for number, part in enumerate(("_start", "_end", ""), 100)
            },
            "HunYuanVLProcessor",
            _images("HunYuanVL"),
        ),
    }


def _hunyuan(name):
    return f"<\uff5chy_{name}\uff5c>"


def write_stand_in(name, folder):
    stand_in = stand_ins()[name]
    own = {"processor_class": stand_in.processor} if stand_in.processor else {}
    usual = {role: token for role, token in stand_in.roles.items() if role in ("bos_token", "eos_token", "pad_token")}
    extra = {role: token for role, token in stand_in.roles.items() if role not in usual}
    files = {
        "config.json": stand_in.config,
        "tokenizer.json": _tokenizer(stand_in),
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "extra_special_tokens": extra}
        | {"model_input_names": ["input_ids", "attention_mask"]}
        | usual
        | own,
        "preprocessor_config.json": stand_in.images and stand_in.images | own,
        "video_preprocessor_config.json": stand_in.videos and stand_in.videos | own,
        "processor_config.json": stand_in.settings and stand_in.settings | own,
    }
    folder.mkdir(parents=True, exist_ok=True)
    texts = {file: json.dumps(content) for file, content in files.items() if content} | (stand_in.other_files or {})
    for file, text in texts.items():
        (folder / file).write_text(text)
    return folder


def _tokenizer(stand_in):
    """Most ids are unused, so that it loads in a moment."""
    tokenizer = json.loads(_words(stand_in.byte_level))
    free = (number for number in range(10_000) if number not in stand_in.tokens)
    words = dict(zip(tokenizer["model"]["vocab"], free, strict=False))
    tokenizer["model"]["vocab"] = words | {token: number for number, token in stand_in.tokens.items()}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    added = [{"id": number, "content": token} | flags for number, token in sorted(stand_in.tokens.items())]
    return tokenizer | {"added_tokens": added}


@cache
def _words(byte_level):
    from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

    from vlm_inspector.vocab.builtin import QWEN_PATTERN

    backend, random = Tokenizer(models.BPE(byte_fallback=not byte_level)), Random(0)
    if byte_level:
        split = pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated")
        backend.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
        backend.decoder, letters, spelled = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet(), []
    else:
        backend.normalizer = normalizers.Replace(" ", "▁")
        backend.pre_tokenizer = pre_tokenizers.Split(Regex("▁?[^▁\n]+|\n+"), "isolated")
        backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        letters, spelled = [*map(chr, range(33, 127)), "\n", "▁"], [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = trainers.BpeTrainer(vocab_size=700, initial_alphabet=letters, special_tokens=spelled, show_progress=False)
    backend.train_from_iterator([random_text(random) + ".\n\n" for _ in range(300)], trainer)
    return backend.to_str()

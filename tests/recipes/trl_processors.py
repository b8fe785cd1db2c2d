"""Real processor classes with their published settings, around small tokenizers that are trained on the spot."""

from random import Random

from tests.random_text import random_text

SMOL = "HuggingFaceTB/SmolVLM-256M-Instruct"
CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def blocks(image, text="{{ b.text }}"):
    return (
        "{% for b in m.content %}{% if b.type == 'image' %}{{ '"
        + image
        + "' }}{% else %}"
        + text
        + "{% endif %}{% endfor %}"
    )


def chatml(body, opening=""):
    turns = "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' }}" + body + "{{ '<|im_end|>\\n' }}{% endfor %}"
    return opening + turns + "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"


DEFAULT_SYSTEM = "{% if messages[0].role != 'system' %}{{ '<|im_start|>system\\nBe helpful.<|im_end|>\\n' }}{% endif %}"
QWEN = chatml(blocks("<|vision_start|><|image_pad|><|vision_end|>"), DEFAULT_SYSTEM)
# Images come first, and the tags leave the stop token out.
ONEVISION = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + ' ' }}"
    + blocks("<image>", "")
    + blocks(
        "",
        "{% if m.role == 'assistant' %}{% generation %}{{ '\\n' + b.text }}{% endgeneration %}"
        "{% else %}{{ '\\n' + b.text }}{% endif %}",
    )
    + "<|im_end|>{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
# Text is trimmed, the system prompt joins the first question, and roles must alternate.
GEMMA = (
    "{{ bos_token }}{% set system = messages[0].role == 'system' %}{% for m in messages[system | int :] %}"
    "{% if (m.role == 'user') != (loop.index is odd) %}{{ raise_exception('Roles must alternate') }}{% endif %}"
    "{{ '<start_of_turn>' + ('model' if m.role == 'assistant' else m.role) + '\\n' }}"
    "{% if loop.first and system %}{{ messages[0].content[0].text + '\\n\\n' }}{% endif %}"
    + blocks("<start_of_image>", "{{ b.text | trim }}")
    + "{{ '<end_of_turn>\\n' }}{% endfor %}{% if add_generation_prompt %}{{ '<start_of_turn>model\\n' }}{% endif %}"
)
# Nothing ends an answer.
VICUNA = (
    "{% for m in messages %}{{ m.role.upper() + ': ' }}"
    + blocks("<image>\\n", "{{ b.text + ' ' }}")
    + "{% endfor %}{% if add_generation_prompt %}ASSISTANT:{% endif %}"
)


def tokenizer(special, byte_level=True, **named):
    from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    from vlm_inspector.vocab.builtin import QWEN_PATTERN

    backend, random = Tokenizer(models.BPE(byte_fallback=not byte_level)), Random(0)
    if byte_level:
        split = pre_tokenizers.Split(Regex(QWEN_PATTERN), "isolated")
        backend.normalizer, backend.decoder = normalizers.NFC(), decoders.ByteLevel()
        backend.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    else:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never")
        letters = [*map(chr, range(32, 127)), "\n"]
        trainer = trainers.BpeTrainer(vocab_size=300, initial_alphabet=letters, show_progress=False)
    backend.train_from_iterator([random_text(random) + ".\n\n" for _ in range(300)], trainer)
    backend.add_special_tokens([*special, *named.values()])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token=special[0],
        bos_token=None if special is CHATML else special[1],
        eos_token=special[2],
        extra_special_tokens=named,
        model_input_names=["input_ids", "attention_mask"],
    )


def qwen(t, template=QWEN):
    wrappers = {"vision_bos_token": "<|vision_start|>", "vision_eos_token": "<|vision_end|>"}
    words = tokenizer(CHATML, image_token="<|image_pad|>", video_token="<|video_pad|>", **wrappers)
    images = t.Qwen2VLImageProcessor(size={"shortest_edge": 3136, "longest_edge": 1003520})
    return t.Qwen2_5_VLProcessor(images, words, t.Qwen2VLVideoProcessor(), chat_template=template)


def onevision(t, template=ONEVISION):
    words = tokenizer(CHATML, image_token="<image>", video_token="<video>")
    return t.LlavaOnevisionProcessor(
        t.LlavaOnevisionImageProcessor(), words, t.LlavaOnevisionVideoProcessor(), 729, "full", chat_template=template
    )


def internvl(t, template=chatml(blocks("<IMG_CONTEXT>\\n"))):  # noqa: B008
    wrappers = {"start_image_token": "<img>", "end_image_token": "</img>"}
    words = tokenizer(CHATML, context_image_token="<IMG_CONTEXT>", video_token="<video>", **wrappers)
    images = t.GotOcr2ImageProcessor(size={"height": 448, "width": 448})
    return t.InternVLProcessor(images, words, t.InternVLVideoProcessor(), chat_template=template)


def gemma3(t, template=GEMMA):
    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    words = tokenizer(["<pad>", "<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"], byte_level=False, **named)
    return t.Gemma3Processor(t.Gemma3ImageProcessor(size={"height": 896, "width": 896}), words, template)


def llava_next(t, template=VICUNA):
    return _llava(t.LlavaNextProcessor, t.LlavaNextImageProcessor, template)


def llava(t, template=VICUNA):
    return _llava(t.LlavaProcessor, t.CLIPImageProcessor, template)


def _llava(processor, image_processor, template):
    images = image_processor(size={"shortest_edge": 336}, crop_size={"height": 336, "width": 336})
    words = tokenizer(["<pad>", "<s>", "</s>"], byte_level=False, image_token="<image>")
    return processor(images, words, 14, "default", chat_template=template, num_additional_image_tokens=1)


def pixtral(t, template=chatml(blocks("[IMG]"))):  # noqa: B008
    words = tokenizer(CHATML, image_token="[IMG]", image_break_token="[IMG_BREAK]", image_end_token="[IMG_END]")
    return t.PixtralProcessor(t.PixtralImageProcessor(), words, chat_template=template)


def idefics2(t, template=chatml(blocks("<image>"))):  # noqa: B008
    words = tokenizer(CHATML, image_token="<image>", image_boundary_token="<fake_token_around_image>")
    return t.Idefics2Processor(t.Idefics2ImageProcessor(), words, chat_template=template)


BUILDERS = {
    build.__name__: build for build in (qwen, onevision, internvl, gemma3, llava_next, llava, pixtral, idefics2)
}


def save_processor(name, folder, **template):
    import transformers

    BUILDERS[name](transformers, **template).save_pretrained(folder)
    return str(folder)

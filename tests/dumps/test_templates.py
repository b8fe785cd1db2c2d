"""Turns are found under each family's markers, with each kind of tokenizer."""

import pytest

from tests.dumps.batches import codes
from tests.recipes import trl_processors
from vlm_inspector import InspectorError, inspect_batch

TEXTS = ["What is on the left?", "A red cat.", "Why?", "42 of them."]
# What comes before the first question, before a later one, before an answer, and the stop token.
MARKERS = {
    "ChatML": ("<|im_start|>user\n", "\n<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n", "<|im_end|>"),
    "Gemma": (
        "<s><start_of_turn>user\n",
        "\n<start_of_turn>user\n",
        "<end_of_turn>\n<start_of_turn>model\n",
        "<end_of_turn>",
    ),
    "SmolVLM": ("<|im_start|>User: ", "\nUser: ", "<end_of_utterance>\nAssistant: ", "<end_of_utterance>"),
    "Vicuna": ("<s>USER: ", "USER: ", " ASSISTANT: ", "</s>"),
    "[INST]": ("<s>[INST] ", "<s>[INST] ", " [/INST] ", "</s>"),
    "Phi": ("<s><|user|>\n", "\n<|user|>\n", "<|end|>\n<|assistant|>\n", "<|end|>"),
    "the tokenizer's own": ("<s>### Question:\n", "\n### Question:\n", "\n### Reply:\n", "</s>"),
}
OWN = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}{{ '### Question:\n' + m.content + '\n' }}"
    "{% else %}{{ '### Reply:\n' + m.content + '</s>\n' }}{% endif %}{% endfor %}"
)


@pytest.fixture(scope="module")
def tokenizer():
    special = "<pad> <s> </s> <|im_start|> <|im_end|> <start_of_turn> <end_of_turn> <end_of_utterance> <|end|>"
    made = trl_processors.tokenizer(special.split())
    made.chat_template = OWN
    return made


def row(tokenizer, family, texts=TEXTS, labels_stop=True):
    first, later, reply, stop = MARKERS[family]
    ids, labels = [], []
    for at in range(0, len(texts), 2):
        prompt, answer = (
            (later if at else first) + texts[at] + reply.rstrip(" "),
            " " * reply.endswith(" ") + texts[at + 1],
        )
        for text, trained in ((prompt, False), (answer, True), (stop, labels_stop)):
            ids += (tokens := tokenizer.encode(text, add_special_tokens=False))
            labels += tokens if trained else [-100] * len(tokens)
    return {"input_ids": [ids], "labels": [labels]}


@pytest.mark.parametrize("family", MARKERS)
def test_turns_and_faults(tokenizer, family):
    result = inspect_batch(row(tokenizer, family), tokenizer)
    assert result.to_dict()["template"] == family
    assert [(turn.role, turn.text.strip()) for turn in result.rows[0].sample.turns] == [
        *zip(["user", "assistant"] * 2, TEXTS, strict=True)
    ]
    assert result.findings == []
    assert codes(row(tokenizer, family, labels_stop=False), tokenizer) == {"stop-token-unlabelled"}


@pytest.mark.parametrize("family", ["ChatML", "SmolVLM", "Vicuna"])
def test_a_role_word_in_an_answer_is_text(tokenizer, family):
    result = inspect_batch(row(tokenizer, family, ["Quote it.", "It says USER: hi\nUser: no."]), tokenizer)
    assert len(result.rows[0].sample.turns) == 2
    assert result.findings == []


def test_two_bos(tokenizer):
    batch = row(tokenizer, "Gemma")
    doubled = {name: [lines[0][:1] + lines[0]] for name, lines in batch.items()}
    assert codes(doubled, tokenizer) == {"double-bos"}


def test_each_kind_of_tokenizer(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path)
    batch = row(tokenizer, "ChatML", labels_stop=False)
    for kind in (tokenizer.backend_tokenizer, tmp_path, str(tmp_path / "tokenizer.json")):
        assert codes(batch, kind) == {"stop-token-unlabelled"}
    with pytest.raises(InspectorError, match="not int"):
        inspect_batch(batch, 3)


@pytest.mark.parametrize("name", ["qwen", "onevision", "internvl", "gemma3", "pixtral"])
def test_a_processors_output_with_every_token_labelled(name):
    import transformers
    from PIL import Image

    processor = trl_processors.BUILDERS[name](transformers)
    question = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": TEXTS[0]}]}
    answers = [{"role": "assistant", "content": [{"type": "text", "text": text}]} for text in TEXTS[1:3]]
    texts = [processor.apply_chat_template([question, answer]) for answer in answers]
    batch = processor(images=[[Image.new("RGB", (64, 64))]] * 2, text=texts, padding=True, return_tensors="pt")
    batch["labels"] = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    result = inspect_batch(batch, processor)
    assert {each.code for each in result.findings} == {"prompt-labelled", "media-labelled", "template-labelled"}
    assert [(len(each.sample.media), each.sample.turns[-1].text) for each in result.rows] == [
        (1, TEXTS[1]),
        (1, TEXTS[2]),
    ]
    assert result.batch.pixel_shapes["pixel_values"] == [tuple(batch["pixel_values"].shape)]

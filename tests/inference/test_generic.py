"""A transformers model through the same interface: SmolVLM's processor, on a shrunken model."""

import pytest
import torch
from PIL import Image
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from tests.inference.support import FIXTURES, about
from vlm_inspector import InspectorError
from vlm_inspector.inference import Sampling, load_model
from vlm_inspector.inference.catalog import SMOLVLM

PICTURE = FIXTURES / "images" / "portrait.png"
QUESTION = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What?"}]}
ANSWER = {"role": "assistant", "content": [{"type": "text", "text": "Some shapes."}]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("small"), AutoConfig.from_pretrained(SMOLVLM)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config.vision_config.update(sizes)
    config.text_config.update(sizes | {"num_key_value_heads": 1, "head_dim": 16, "initializer_range": 0.5})
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    AutoProcessor.from_pretrained(SMOLVLM).save_pretrained(folder)
    return load_model(folder, device="cpu")


def processed(model, messages, **options):
    processor = model.recipe().checkpoint.processor
    text = processor.apply_chat_template(messages, **options)
    return processor(text=text, images=[Image.open(PICTURE)], add_special_tokens=False, return_tensors="pt")


def test_loss_is_transformers_own_on_the_answer_only(model):
    score = model.score(about("<image>What?", "Some shapes.", images=[PICTURE]), blank=True)
    output = model.engine.model(**processed(model, [QUESTION, ANSWER]), labels=torch.tensor([score.encoding.labels()]))
    assert score.loss == pytest.approx(output.loss.item(), abs=1e-4)
    assert "".join(token.text for token in score.tokens) == " Some shapes.<end_of_utterance>\n"
    assert score.blank_loss != score.loss
    assert "max_length=null" in score.source and "assistant_only_loss=true" in score.source


def test_greedy_tokens_are_generates_own(model):
    inputs = processed(model, [QUESTION], add_generation_prompt=True)
    expected = model.engine.model.generate(**inputs, max_new_tokens=5)[0, -5:].tolist()
    sample = about("<image>What?", "Some shapes.", images=[PICTURE])
    stream = model.chat(sample, Sampling(max_new_tokens=5000))
    assert next(stream).tokens == (expected[0],)
    stream.close()
    assert list(model.answer(sample, Sampling(max_new_tokens=5)).tokens) == expected
    assert model.train_against_serve(sample) is None


def test_embed_image_gives_what_the_language_model_receives(model):
    inputs = processed(model, [QUESTION])
    received = model.engine.model(**inputs, output_hidden_states=True).hidden_states[0]
    is_image = inputs["input_ids"] == model.engine.model.config.image_token_id
    torch.testing.assert_close(model.embed_image(PICTURE), received[is_image])


def test_a_video_is_refused(model, tmp_path):
    Image.open(PICTURE).save(tmp_path / "0.png")
    with pytest.raises(InspectorError, match="video"):
        model.answer(about("<video>What?", videos=[tmp_path]))

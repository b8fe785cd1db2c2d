"""A transformers model through the same interface: SmolVLM's processor, on a shrunken model."""

import pytest
import torch
import transformers
from PIL import Image
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from tests.inference.support import FIXTURES, about
from tests.recipes.trl_processors import save_processor
from vlm_inspector import InspectorError
from vlm_inspector.inference import Sampling, load_model
from vlm_inspector.inference.catalog import SMOLVLM
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import Current, EditorSample
from vlm_inspector.ui.tabs.model.host import Host
from vlm_inspector.ui.tabs.model.tab import ModelRequest, _Asker

PICTURE = FIXTURES / "images" / "portrait.png"
QUESTION = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What?"}]}
ANSWER = {"role": "assistant", "content": [{"type": "text", "text": "Some shapes."}]}
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
TEXT = SIZES | {"num_key_value_heads": 1, "head_dim": 16, "initializer_range": 0.5}


def other_config(family, tokenizer):
    text, image = TEXT | {"vocab_size": len(tokenizer)}, {"image_token_id": tokenizer.image_token_id}
    if family == "qwen":
        rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
        vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 16}
        return transformers.Qwen2_5_VLConfig(
            text_config=text | {"rope_parameters": rope}, vision_config=vision, **image
        )
    vision = SIZES | {"model_type": "clip_vision_model", "image_size": 336, "patch_size": 14}
    return transformers.LlavaNextConfig(text_config=text, vision_config=vision, **image)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("small"), AutoConfig.from_pretrained(SMOLVLM)
    config.vision_config.update(SIZES)
    config.text_config.update(TEXT)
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


@pytest.mark.parametrize("options", [{}, {"assistant_only_loss": True}])
def test_the_page_scores_the_tokens_that_its_options_train(model, options):
    sample, policy = about("<image>What?", "Some shapes.", images=[PICTURE]), Policy(local=True)
    request = ModelRequest(model.name, Current("trl", options, EditorSample.of(sample)))
    _, used = _Asker(policy, Host(policy))._inputs(request, model)
    inspected = policy.recipe("trl", options | {"model": model.name}).encode(sample)
    assert model.recipe(used).encode(sample).labels() == inspected.labels()


def test_a_tile_is_encoded_once_and_as_without_the_cache(model):
    sample, passes = about("<image>What?", "Some shapes.", images=[PICTURE]), []
    model.engine.release()
    with model.engine.model.model.vision_model.encoder.register_forward_hook(lambda *_: passes.append(1)):
        score = model.score(sample, blank=True)
    assert len(passes) <= score.encoding.visuals[0].views + 1
    plain = AutoModelForImageTextToText.from_pretrained(model.name, dtype=torch.float32)
    output = plain(**processed(model, [QUESTION, ANSWER]), labels=torch.tensor([score.encoding.labels()]))
    assert score.loss == pytest.approx(output.loss.item(), abs=1e-4)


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


def test_a_picture_goes_through_the_tower_once(model):
    passes, sample = [], about("<image>What?", "Shapes.", images=[PICTURE])
    model.engine.release()
    with model.engine.model.model.vision_model.register_forward_hook(lambda *_: passes.append(1)):
        for _ in range(2):
            model.answer(sample, Sampling(max_new_tokens=1))
        assert len(passes) == 1
        model.score(sample)
    assert len(passes) == 1


def test_a_video_is_refused(model, tmp_path):
    Image.open(PICTURE).save(tmp_path / "0.png")
    with pytest.raises(InspectorError, match="video"):
        model.answer(about("<video>What?", videos=[tmp_path]))


@pytest.mark.parametrize("family", ["qwen", "llava_next"])
def test_other_families_give_transformers_own_loss_and_tokens(family, tmp_path):
    tokenizer = AutoProcessor.from_pretrained(save_processor(family, tmp_path)).tokenizer
    AutoModelForImageTextToText.from_config(other_config(family, tokenizer)).save_pretrained(tmp_path)
    other, sample = load_model(tmp_path, device="cpu"), about("<image>What?", "Some shapes.", images=[PICTURE])
    score, reference = other.score(sample), other.engine.model
    output = reference(**processed(other, [QUESTION, ANSWER]), labels=torch.tensor([score.encoding.labels()]))
    assert score.loss == pytest.approx(output.loss.item(), abs=1e-4)
    expected = reference.generate(**processed(other, [QUESTION], add_generation_prompt=True), max_new_tokens=3)
    assert list(other.answer(sample, Sampling(max_new_tokens=3)).tokens) == expected[0, -3:].tolist()
    assert other.embed_image(PICTURE).shape == (score.encoding.visual_count, 16)

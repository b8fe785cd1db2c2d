"""NVILA against the reference code's outputs, and against transformers' own Qwen2."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from tests.inference.support import CHECKPOINTS, EXPECTED, FIXTURES, about, expanded, losses, tiny
from tests.support import write_image, write_video
from vlm_inspector.encoding import Grid
from vlm_inspector.inference import Sampling, with_answer, with_question
from vlm_inspector.inference.engine import Request
from vlm_inspector.inference.nvila import decoder
from vlm_inspector.inference.nvila.views import cut


def expected_tensors(model):
    return load_file(FIXTURES / f"expected-{model.recipe().name}.safetensors")


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_embeddings_match_the_reference(name):
    model = tiny(name)
    for image in ("landscape", "portrait", "square"):
        embeddings = model.embed_image(FIXTURES / "images" / f"{image}.png")
        torch.testing.assert_close(embeddings, expected_tensors(model)[f"{image}.tiled"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_prompts_logits_and_greedy_tokens_match_the_reference(name):
    model = tiny(name)
    for key, case in EXPECTED[model.recipe().name]["prompts"].items():
        sample = about(case["text"], images=case["images"])
        prompt = model.prompt(sample)
        assert prompt.input_ids() == expanded(case["input_ids"])
        assert list(model.answer(sample, Sampling(max_new_tokens=12)).tokens) == case["greedy_ids"]
        engine = model.engine
        hidden = engine.hidden_states(Request(prompt, sample.media), prompt.length - 1, prompt.length)
        logits = [engine.decoder.logits(hidden[0])]
        logits += [engine.decoder.step(token, prompt.length + at) for at, token in enumerate(case["greedy_ids"][:-1])]
        expected = expected_tensors(model)[f"{key}.logits"]
        torch.testing.assert_close(torch.stack(logits)[:, :261], expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["tiny-nvila-hf", "tiny-nvila-lite"])
def test_loss_is_transformers_own_with_images_of_different_tile_counts(name):
    model = tiny(name)
    sample = about("<image><image>Which?", "The first.\nOr not.", "Why?", "So.", images=["portrait.png", "square.png"])
    score = model.score(sample)
    ids, llm = torch.tensor(score.encoding.input_ids()), model.engine.network.llm
    is_image = ids == model.recipe().ids["<image>"]
    embeddings = llm.model.embed_tokens(ids.masked_fill(is_image, 0))
    embeddings[is_image] = torch.cat([expected_tensors(model)[f"{key}.tiled"] for key in ("portrait", "square")])
    output = llm(inputs_embeds=embeddings[None], labels=torch.tensor([score.encoding.labels()]))
    assert score.loss == pytest.approx(output.loss.item(), abs=1e-4)
    first = score.tokens[0]
    likeliest = output.logits[0, first.position - 1].softmax(-1).topk(5)
    assert [each.id for each in first.alternatives] == likeliest.indices.tolist()
    assert [each.probability for each in first.alternatives] == pytest.approx(likeliest.values.tolist(), abs=1e-4)


@pytest.mark.parametrize("name", ["tiny-nvila", "tiny-nvila-lite"])
def test_video_frames_are_embedded_as_untiled_images(name, tmp_path):
    model, frames = tiny(name), ["landscape.png", "portrait.png"]
    for number, frame in enumerate(frames):
        (tmp_path / f"{number}.png").write_bytes((FIXTURES / "images" / frame).read_bytes())
    reply = model.answer(
        about("Compare them.", videos=[tmp_path]), Sampling(max_new_tokens=12), {"num_video_frames": 2}
    )
    assert list(reply.tokens) == EXPECTED[model.recipe().name]["prompts"]["two-images"]["greedy_ids"]
    clip = about("<video>What?", "Grey.", videos=[write_video(tmp_path / "clip.mp4")])
    assert len(model.score(clip, {"num_video_frames": 2}).tokens) == len("Grey.") + 1


def test_a_follow_up_runs_only_its_new_tokens_and_gives_the_same_answer(monkeypatch):
    model, sampling = tiny("tiny-nvila"), Sampling(max_new_tokens=6)
    first = about("What?", images=["square.png"])
    model.answer(first, sampling)
    second = with_question(with_answer(first, "A square."), "Sure?")
    lengths, prefill = [], decoder.Decoder.prefill
    monkeypatch.setattr(decoder.Decoder, "prefill", lambda *given: lengths.append(len(given[1])) or prefill(*given))
    reused = model.answer(second, sampling)
    assert lengths[0] < 50
    model.engine.release()
    monkeypatch.setattr(decoder, "PREFILLED_AT_ONCE", 1000)
    assert model.answer(second, sampling).tokens == reused.tokens


def test_a_file_that_is_overwritten_is_encoded_again(tmp_path):
    path = write_image(tmp_path / "a.png", 64, 64)
    sample = about("What?", "This.", images=[path])
    grey = losses(tiny().score(sample))
    Image.new("RGB", (64, 64), "red").save(path)
    assert losses(tiny().score(sample)) != pytest.approx(grey)


def test_views_cut_in_threads_equal_one_pillow_resize():
    rng = random.Random(0)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(300):
            width, height = (rng.choice([rng.randint(1, 8), rng.randint(1, 400)]) for _ in range(2))
            picture = Image.frombytes("RGB", (width, height), rng.randbytes(width * height * 3))
            grid = Grid("tile", 32, 32, rng.randint(1, 4), rng.randint(1, 4))
            whole = np.asarray(picture.resize(grid.size, Image.Resampling.BICUBIC))
            tiles = whole.reshape(grid.rows, 32, grid.columns, 32, 3).swapaxes(1, 2).reshape(-1, 32, 32, 3)
            assert np.array_equal(np.stack(cut(picture, [grid], pool)), tiles), (width, height, grid)

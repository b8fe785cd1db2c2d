"""Chat, the picture's effect, training against serving, and what goes wrong."""

import json
import shutil
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from tests.inference.support import FIXTURES, about, losses, tiny
from tests.support import write_video
from vlm_inspector import InspectorError
from vlm_inspector.inference import Sampling, SharedModel, load_model, unanswered, with_answer
from vlm_inspector.inference.logits import Sampler
from vlm_inspector.inference.nvila.decoder import Decoder

SHORT, ENDLESS = Sampling(max_new_tokens=8), Sampling(max_new_tokens=30_000)
FOUR_TILES = {"max_tiles": 4}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FIXTURES / "tiny-nvila-lite-hf", tmp_path / "model")


def test_replies_grow_and_the_last_says_why_it_ended():
    *growing, last = tiny().chat(about("Hello."), SHORT)
    assert [len(reply.tokens) for reply in growing] == list(range(1, 9))
    assert all(last.text.startswith(reply.text) and reply.finish is None for reply in growing)
    assert last.finish == "length" and last.seconds_to_first_token > 0 and last.tokens_per_second > 0


def test_the_stop_token_ends_an_answer_and_is_not_shown(monkeypatch):
    recipe = tiny().recipe()
    tokens = iter([*recipe.vocabulary.encode("é🫠"), recipe.ids["<|im_end|>"]])
    monkeypatch.setattr(Sampler, "choose", lambda *_: next(tokens))
    replies = list(tiny().chat(about("Hello.")))
    assert {reply.text for reply in replies} == {"", "é", "é🫠"}
    assert replies[-1].finish == "stop"


def test_a_seed_repeats_a_sampled_answer_and_a_small_top_p_is_greedy():
    def sampled(**settings):
        return tiny().answer(about("Hello."), Sampling(max_new_tokens=8, temperature=5, **settings)).tokens

    assert sampled(seed=1) == sampled(seed=1) != sampled(seed=2)
    assert sampled(top_p=1e-6) == tiny().answer(about("Hello."), SHORT).tokens


def test_an_answer_replaces_the_samples_own_and_media_of_dropped_turns_go_with_them():
    sample = about("<image>A?", "B <image>", images=["square.png", "portrait.png"])
    assert len(unanswered(sample).media) == 1
    assert [turn.text for turn in with_answer(sample, "C<image>").turns] == ["<image>A?", "C"]


@pytest.mark.parametrize("how", ["stop", "close"])
def test_a_stopped_answer_frees_the_model(how):
    stop = threading.Event()
    stream = tiny().chat(about("Go on."), ENDLESS, stop=stop)
    next(stream)
    if how == "stop":
        stop.set()
        assert list(stream)[-1].finish == "cancelled"
    stream.close()
    assert len(tiny().answer(about("Hello."), SHORT).tokens) == 8


def test_stopped_scoring_gives_no_partial_loss():
    stop = threading.Event()
    stop.set()
    with pytest.raises(InspectorError, match="was stopped"):
        tiny().score(about("Hello.", "Hi."), stop=stop)


def test_a_reader_that_never_returns_holds_nobody_up():
    abandoned = tiny().chat(about("Go on."), Sampling(max_new_tokens=50))
    next(abandoned)
    assert len(tiny().answer(about("Hello."), SHORT).tokens) == 8


def test_users_at_once_get_what_each_would_alone():
    samples = [about(f"Question {number}?", images=["square.png"] * (number % 3)) for number in range(6)]
    alone = [tiny().answer(sample, SHORT).tokens for sample in samples]
    with ThreadPoolExecutor(6) as users:
        assert list(users.map(lambda sample: tiny().answer(sample, SHORT).tokens, samples)) == alone
    assert len(set(alone)) > 1


def test_running_out_of_memory_gives_a_message_and_the_next_request_works(monkeypatch):
    expected = tiny().answer(about("Hello."), SHORT).tokens
    with monkeypatch.context() as patch:
        patch.setattr(Decoder, "step", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        with pytest.raises(InspectorError, match="ran out of memory"):
            tiny().answer(about("Hello."), SHORT)
    assert "decoder" not in vars(tiny().engine)
    assert tiny().answer(about("Hello."), SHORT).tokens == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" * 40_000, "context holds 32,768"),
        ("<image>What?", "more <image> markers"),
        ("<vila/sentinel>", "has no embedding"),
    ],
    ids=["long", "marker", "token"],
)
def test_a_prompt_that_cannot_be_served_says_why(text, message):
    with pytest.raises(InspectorError, match=message):
        tiny().answer(about(text))


def test_a_blank_picture_is_a_grey_file_and_a_tile_is_grey_at_every_scale(tmp_path):
    def asked(picture):
        picture.save(tmp_path / "changed.png")
        return losses(tiny().score(about("What?", "It.", images=[tmp_path / "changed.png"]), FOUR_TILES))

    sample = about("What?", "It.", images=["square.png"])
    score = tiny().score(sample, FOUR_TILES, blank=True)
    grey = asked(Image.new("RGB", (660, 660), (128,) * 3))
    assert [token.blank_loss for token in score.tokens] == pytest.approx(grey, abs=1e-4)
    assert list(score.overlay(picture=True).values) == [token.position for token in score.tokens]
    effects = list(tiny().tile_effects(sample, score.tokens[1].position, FOUR_TILES))
    picture = Image.open(FIXTURES / "images/square.png").convert("RGB")
    picture.paste((128,) * 3, (330, 0, 660, 330))
    assert len(effects) == 4 and effects[1].tile.box == (0.5, 0, 1, 0.5)
    assert effects[1].change == pytest.approx(asked(picture)[1] - score.tokens[1].loss, abs=1e-4)
    assert abs(effects[1].change) > 1e-3


def test_the_tiles_of_a_video_are_its_frames(tmp_path):
    sample, options = about("What?", "It.", videos=[write_video(tmp_path / "a.mp4")]), {"num_video_frames": 2}
    position = tiny().score(sample, options).tokens[0].position
    assert [effect.tile.frame for effect in tiny().tile_effects(sample, position, options)] == [0, 1]


def test_a_row_whose_answer_is_cut_away_has_no_loss():
    score = tiny().score(about("What?", "It.", images=["square.png"]), {"max_length": 100})
    assert score.loss is None and "max_length=100" in score.source


@pytest.mark.parametrize("name", ["tiny-nvila", "tiny-nvila-lite"])
def test_train_against_serve(name):
    def compared(*texts, images=("square.png",)):
        return tiny(name).train_against_serve(about(*texts, images=images))

    assert compared("<image>\nWhat?", "It.", "Why?", "So.") is None
    moved = compared("What?\n<image>", "It.")
    assert moved.turn == 1 and moved.before.endswith("user\n")
    assert moved.training.startswith("<image>×") and moved.serving.startswith("What?")
    assert compared("<image><image>What?", "It.", images=["square.png", "portrait.png"]) is not None


def test_prefetch_prepares_what_the_question_will_need(monkeypatch):
    tiny().engine.forget()
    tiny().prefetch(about(images=["portrait.png"]))
    monkeypatch.setattr(tiny().engine.cutter, "_views", None)
    assert tiny().answer(about("What?", images=["portrait.png"]), SHORT).finish == "length"


def test_zero_gpu_gets_one_generator_function_for_all_work(monkeypatch):
    calls = []
    spaces = types.SimpleNamespace(GPU=lambda duration: lambda serve: lambda *all: calls.append(all[0]) or serve(*all))
    monkeypatch.setitem(sys.modules, "spaces", spaces)
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    model = load_model(FIXTURES / "tiny-nvila-lite", device="cpu")
    assert "decoder" not in vars(model.engine)
    model.answer(about("Hello."), SHORT), model.score(about("Hello.", "Hi."))
    assert calls == ["generate", "predict"]


def test_sharded_weights_load(copy):
    weights = load_file(copy / "model.safetensors")
    shard_of = {name: f"model-{number % 2}.safetensors" for number, name in enumerate(weights)}
    for shard in set(shard_of.values()):
        save_file({name: weights[name] for name in weights if shard_of[name] == shard}, copy / shard)
    (copy / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    (copy / "model.safetensors").rename(copy / "unused")
    assert load_model(copy).answer(about("Hello."), SHORT).tokens == tiny().answer(about("Hello."), SHORT).tokens


def test_every_weight_name_and_shape_is_checked(copy):
    weights = {name: tensor.clone() for name, tensor in load_file(copy / "model.safetensors").items()}
    weights["llm.model.extra"] = weights.pop("llm.model.norm.weight")
    weights["mm_projector.layers.1.bias"] = torch.zeros(3)
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(InspectorError) as caught:
        load_model(copy)
    for fault in ("llm.model.norm.weight is missing", "llm.model.extra is not part", "bias is [3], not [144]"):
        assert fault in str(caught.value)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", "version https://git-lfs", "Git LFS pointer"),
        ("config.json", "{", "cannot be read"),
        ("config.json", '{"model_type": "nvila"}', "the language model is None"),
        ("config.json", '{"model_type": "gpt2"}', "not an image-text-to-text model"),
    ],
)
def test_a_wrong_checkpoint_says_why(copy, file, content, message):
    (copy / file).write_text(content)
    with pytest.raises(InspectorError, match=message):
        load_model(copy)


def test_a_shared_model_is_kept_until_another_is_there(copy):
    shared = SharedModel()
    first = shared.load(str(copy))
    with pytest.raises(InspectorError, match="neither a checkpoint's folder"):
        shared.load("./no/such/folder")
    assert shared.load(str(copy)) is first
    assert shared.load(str(FIXTURES / "tiny-nvila")).recipe().name == "nvila"
    with pytest.raises(InspectorError, match="unloaded"):
        first.answer(about("Hello."))

"""The CUDA path. `make test-gpu` runs these."""

import pytest
import torch
from safetensors.torch import load_file

from benchmarks.nvila import BF16_TOLERANCE, Plain, logit_error, random_model
from tests.inference.support import CHECKPOINTS, EXPECTED, FIXTURES, about
from vlm_inspector import InspectorError
from vlm_inspector.inference import Sampling, load_model, with_answer, with_question

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

TWO_LAYERS_OF_8B = (3584, 18944, 2, 28, 4), (1152, 4304, 3, 16)
TWO_LAYERS_OF_2B = (1536, 8960, 2, 12, 2), (1152, 4304, 3, 16)


@pytest.mark.filterwarnings("ignore:Decoding without CUDA graphs")  # heads of 8 are too small for the kernels
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_the_reference_outputs_on_cuda(name, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    with load_model(FIXTURES / name, dtype="float32") as model:
        recipe = model.recipe().name
        for case in EXPECTED[recipe]["prompts"].values():
            reply = model.answer(about(case["text"], images=case["images"]), Sampling(max_new_tokens=12))
            assert list(reply.tokens) == case["greedy_ids"]
    expected = load_file(FIXTURES / f"expected-{recipe}.safetensors")["landscape.tiled"]
    with load_model(FIXTURES / name) as model:
        assert (model.embed_image(FIXTURES / "images/landscape.png") - expected).norm() < 2e-2 * expected.norm()


@pytest.mark.parametrize("shapes", [TWO_LAYERS_OF_8B, TWO_LAYERS_OF_2B])
def test_the_graph_and_the_reused_prefix_agree_with_plain_transformers(shapes):
    with random_model(shapes, torch.device("cuda"), torch.bfloat16) as model:
        sample = about("What?", images=["landscape.png"])
        assert logit_error(model, Plain(model), sample) < BF16_TOLERANCE
        assert model.engine.decoder.is_graphed
        longer = with_answer(with_question(with_answer(sample, "Shapes."), "Which?"), "Round ones.")
        reused = model.score(longer).loss
        model.engine.forget()
        assert model.score(longer).loss == pytest.approx(reused, rel=1e-2)
        sampling = Sampling(max_new_tokens=8, temperature=1, top_p=0.9, seed=1)
        assert len(model.answer(sample, sampling).tokens) == 8


def test_running_out_of_memory_frees_it_and_the_next_request_works():
    with random_model(TWO_LAYERS_OF_8B, torch.device("cuda"), torch.bfloat16) as model:
        model.answer(about("Hello."), Sampling(max_new_tokens=2))
        torch.cuda.empty_cache()
        held = torch.cuda.memory_allocated()
        torch.cuda.set_per_process_memory_fraction(torch.cuda.memory_reserved() / torch.cuda.mem_get_info()[1])
        try:
            with pytest.raises(InspectorError, match="ran out of memory"):
                model.answer(about("word " * 30_000))
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        assert torch.cuda.memory_allocated() <= held
        assert len(model.answer(about("Hello."), Sampling(max_new_tokens=4)).tokens) == 4

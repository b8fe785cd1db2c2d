"""NVILA-8B's shapes with random weights: the torch engine beside plain transformers, and the hardware's floor.

Without a CUDA device it runs the same code on a small model, which says nothing about a GPU.
"""

import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from transformers import SiglipVisionConfig, SiglipVisionModel

from benchmarks.timing import race, report
from vlm_inspector.geometry.tiles import dynamic_s2_grids
from vlm_inspector.inference import Model, Sampling, sample_about, with_answer, with_question
from vlm_inspector.inference.engine import Request
from vlm_inspector.inference.logits import pick_device
from vlm_inspector.inference.nvila.checkpoint import NvilaCheckpoint
from vlm_inspector.inference.nvila.in_process import TorchEngine
from vlm_inspector.inference.nvila.network import Network

# Hidden size, MLP size, layers and heads; for the language model, key heads too.
NVILA_8B = (3584, 18944, 28, 28, 4), (1152, 4304, 27, 16)
SMALL = (128, 320, 2, 4, 2), (32, 64, 3, 1)
SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
NEW_TOKENS = 128
BF16_TOLERANCE = 5e-2  # the norm of the error over the norm of the logits
OURS, PLAIN = "VLM Inspector", "plain transformers"


def random_model(shapes, device, dtype):
    text = dict(zip(SIZES, shapes[0], strict=True), vocab_size=151648, rope_theta=1e6, max_position_embeddings=32768)
    vision = dict(zip(SIZES, shapes[1], strict=False), image_size=448, patch_size=14, vision_use_head=False)
    generator = torch.Generator(device).manual_seed(0)

    def read(name, shape):
        if len(shape) == 1 and name.endswith("weight"):
            return torch.ones(shape)
        # Layers add little to the stream, as in a trained model; otherwise rounding errors grow with each one.
        gain = 0.1 if name.endswith(("o_proj.weight", "down_proj.weight", "out_proj.weight", "fc2.weight")) else 1
        spread = 1 if "embed_tokens" in name else 0.02 if len(shape) == 1 else gain * shape[1:].numel() ** -0.5
        return torch.randn(shape, generator=generator, device=device, dtype=dtype).mul_(spread)

    engine = TorchEngine(Network(NvilaCheckpoint("nvila", text, vision)), read, device, dtype)
    engine.stop_ids = frozenset()
    return Model("random weights", engine)


class Plain:
    """The straightforward way, on the same weights: Pillow, the whole tower, then `generate`."""

    def __init__(self, model):
        network = model.engine.network
        self.model, self.llm, self.projector = model, network.llm, network.vision.projector
        tower = SiglipVisionModel(SiglipVisionConfig(**network.checkpoint.vision))
        self.tower = tower.to(self.llm.device, self.llm.dtype).eval()
        blocks = getattr(self.tower, "vision_model", self.tower)
        blocks.embeddings.load_state_dict(network.vision.embeddings.state_dict())
        blocks.encoder.layers[:-1].load_state_dict(network.vision.layers.state_dict())

    @torch.no_grad()
    def embeddings(self, sample):
        with Image.open(sample.media[0].location) as file:
            picture = file.convert("RGB")
        grids = dynamic_s2_grids(*picture.size, 12, 448)
        views = []
        for grid in grids:
            whole = torch.from_numpy(np.array(picture.resize(grid.size, Image.Resampling.BICUBIC)))
            views.append(whole.unfold(0, 448, 448).unfold(1, 448, 448).flatten(0, 1) / 127.5 - 1)
        pixels = torch.cat(views).to(self.llm.device, self.llm.dtype)
        features = self.tower(pixels, output_hidden_states=True).hidden_states[-2]
        scales = []
        for grid, tiles in zip(grids, features.split([grid.views for grid in grids]), strict=True):
            joined = tiles.reshape(grid.rows, grid.columns, 32, 32, -1).permute(4, 0, 2, 1, 3)
            joined = joined.reshape(1, -1, grid.rows * 32, grid.columns * 32).float()
            scales.append(functional.interpolate(joined, (grids[-1].rows * 32, grids[-1].columns * 32), mode="area"))
        ids = torch.tensor(self.model.prompt(sample).input_ids(), device=self.llm.device)
        is_image = ids == self.model.recipe().ids["<image>"]
        embeddings = self.llm.model.embed_tokens(ids.masked_fill(is_image, 0))
        embeddings[is_image] = self.projector(torch.cat(scales, 1).permute(0, 2, 3, 1).to(self.llm.dtype))
        return embeddings[None]

    def generate(self, embeddings, tokens):
        mask = torch.ones(embeddings.shape[:2], dtype=torch.long, device=embeddings.device)
        return self.llm.generate(inputs_embeds=embeddings, attention_mask=mask, max_new_tokens=tokens).tolist()

    def seconds_a_token(self, embeddings):
        runs = {tokens: lambda tokens=tokens: self.generate(embeddings, tokens) for tokens in (1, NEW_TOKENS)}
        seconds = race(runs, rounds=1, warm_up=False)
        return (seconds[NEW_TOKENS] - seconds[1]) / (NEW_TOKENS - 1)


@torch.no_grad()
def logit_error(model, plain, sample, steps=8):
    """The worst relative error over the prompt's last position and some decoding steps."""
    tokens = model.answer(sample, Sampling(max_new_tokens=steps)).tokens
    prompt, decoder = model.prompt(sample), model.engine.decoder
    model.engine.forget()
    hidden = model.engine.hidden_states(Request(prompt, sample.media), prompt.length - 1, prompt.length)
    ours = [decoder.logits(hidden[0])]
    ours += [decoder.step(token, prompt.length + at).clone() for at, token in enumerate(tokens)]
    embeddings = torch.cat([plain.embeddings(sample), decoder.embed(list(tokens))[None]], 1)
    theirs = plain.llm(inputs_embeds=embeddings, logits_to_keep=steps + 1).logits[0].float()
    return ((torch.stack(ours).float() - theirs).norm(dim=1) / theirs.norm(dim=1)).max().item()


def write_photo(path, width=4032, height=3024):
    """Smooth shapes under some grain, so that the JPEG is as large as a phone's."""
    rng = np.random.default_rng(0)
    smooth = Image.fromarray(rng.integers(16, 240, (48, 64, 3), np.uint8)).resize((width, height))
    grainy = np.asarray(smooth) + rng.integers(-8, 9, (height, width, 1), np.int16)
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(path, quality=90)
    return path


def hardware_rates(device, dtype):
    """Bytes and operations a second: the best of some plain copies and matrix products."""
    on_gpu = device.type == "cuda"
    source = torch.ones(2**30 if on_gpu else 2**25, device=device, dtype=dtype)
    target, square = torch.empty_like(source), torch.randn((8192 if on_gpu else 1024,) * 2, device=device, dtype=dtype)

    def best(work):
        seconds = []
        for _ in range(4):
            start = time.perf_counter()
            [work() for _ in range(5)][-1].flatten()[0].item()
            seconds.append((time.perf_counter() - start) / 5)
        return min(seconds)

    return 2 * source.nbytes / best(lambda: target.copy_(source)), 2 * len(square) ** 3 / best(lambda: square @ square)


def print_floors(model, sample, seconds_a_token, device, dtype):
    bandwidth, operations = hardware_rates(device, dtype)
    decoder, prompt = model.engine.decoder, model.prompt(sample)
    weights = [tensor for layer in decoder.layers for tensor in layer]
    cache = decoder.cache[..., : prompt.length + NEW_TOKENS // 2, :]
    read = sum(tensor.numel() for tensor in (*weights, decoder.head, cache)) * dtype.itemsize
    tower = sum(tensor.numel() for tensor in model.engine.network.vision.layers.parameters())
    work = 2 * (prompt.length * sum(map(torch.numel, weights)) + prompt.visuals[0].views * 1024 * tower)
    print(f"\nThe floor, at a measured {bandwidth / 1e9:,.0f} GB/s and {operations / 1e12:,.2f} TFLOP/s")
    print(f"  first token: {work / operations * 1000:,.1f} ms of matrix products, after the JPEG is decoded")
    print(f"  decoding: {read / 1e9:,.2f} GB a token, so at most {bandwidth / read:,.1f} tokens a second")
    print(f"  ours: {1 / seconds_a_token:,.1f}, or {read / bandwidth / seconds_a_token:.0%} of that (target: 80%)")


def main():
    on_gpu = torch.cuda.is_available()
    device, dtype = pick_device("cuda" if on_gpu else "cpu", None)
    rounds = 5 if on_gpu else 2
    print(f"NVILA-8B's shapes on {torch.cuda.get_device_name()}" if on_gpu else "No GPU: a small model on the CPU")
    model = random_model(NVILA_8B if on_gpu else SMALL, device, dtype)
    one, whole = Sampling(max_new_tokens=1), Sampling(max_new_tokens=NEW_TOKENS)
    with tempfile.TemporaryDirectory() as folder:
        sample = with_question(sample_about([write_photo(Path(folder, "photo.jpg"))]), "Describe this photo.")
        model.answer(sample, whole)
        if on_gpu:
            print(f"CUDA graphs: {'on' if model.engine.decoder.is_graphed else 'OFF'}")
            print(f"Peak memory: {torch.cuda.max_memory_reserved() / 2**30:.1f} GiB (target: fits a 24 GB card)")
        plain = Plain(model)
        print(f"Logit error: {logit_error(model, plain, sample):.1e} (target: under {BF16_TOLERANCE})")

        def from_the_file():
            model.engine.forget()
            model.answer(sample, one)

        first = race({OURS: from_the_file, PLAIN: lambda: plain.generate(plain.embeddings(sample), 1)}, rounds)
        report("From a 12 MP file to the first token", first, OURS, "2x")

        answered, numbers = with_answer(sample, "Soft patches of colour."), count()

        def follow_up():
            return with_question(answered, f"{next(numbers) % 10}: which colour is in the top left corner?")

        rivals = {
            OURS: lambda: model.answer(follow_up(), one),
            PLAIN: lambda: plain.generate(plain.embeddings(follow_up()), 1),
        }
        report("A follow-up question, to its first token", race(rivals, rounds), OURS, "10x")

        embeddings = plain.embeddings(sample)
        pairs = [
            (1 / model.answer(sample, whole).tokens_per_second, plain.seconds_a_token(embeddings))
            for _ in range(rounds + 1)
        ]
        decoding = dict(zip((OURS, PLAIN), map(statistics.median, zip(*pairs[1:], strict=True)), strict=True))
        report(f"Each of {NEW_TOKENS} new tokens", decoding, OURS, "2x")
        print_floors(model, sample, decoding[OURS], device, dtype)


if __name__ == "__main__":
    main()

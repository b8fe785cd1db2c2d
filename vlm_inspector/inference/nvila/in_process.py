"""NVILA in this process. Each picture is encoded once, and whatever a request shares with the last is not run again."""

from collections.abc import Generator
from functools import cached_property

import torch
from torch import Tensor

from vlm_inspector.encoding import Visual, shared_length
from vlm_inspector.inference.engine import Prediction, Request
from vlm_inspector.inference.logits import SCORED_AT_ONCE, Sampler, predictions
from vlm_inspector.inference.nvila.base import NvilaEngine, visuals_before
from vlm_inspector.inference.nvila.decoder import Decoder
from vlm_inspector.inference.nvila.network import Network, Reader
from vlm_inspector.inference.pictures import Recent, fingerprint
from vlm_inspector.inference.results import Sampling

KEPT_EMBEDDINGS = 32_768  # 235 MB at NVILA-8B's width


class TorchEngine(NvilaEngine):
    name = "torch"

    def __init__(self, network: Network, read: Reader, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(network)
        self.device = device.type
        network.fill_vision(read, device, dtype)
        network.fill_llm(read, device, dtype)
        self._features: Recent[Tensor] = Recent(KEPT_EMBEDDINGS)
        self._cached: list[int | bytes] = []  # what each row of the cache holds: an id, or a part of some picture

    @cached_property
    def decoder(self) -> Decoder:
        """Built at first use, as ZeroGPU has no real device before that."""
        return Decoder(self.network.llm, self.context)

    @torch.no_grad()
    def generate(self, request: Request, sampling: Sampling) -> Generator[int, None, None]:
        length = request.encoding.length
        logits = self.decoder.logits(self.hidden_states(request, length - 1, length)[0])
        sampler = Sampler(sampling)
        for remaining in reversed(range(sampling.max_new_tokens)):
            token = sampler.choose(logits)
            if token in self.stop_ids or not remaining:
                yield token
                return
            logits = self.decoder.step(token, len(self._cached))  # a GPU works on while the token is shown
            self._cached.append(token)
            yield token

    @torch.no_grad()
    def predict(self, request: Request, targets: dict[int, int], top: int) -> Generator[Prediction, None, None]:
        indices = list(targets)
        hidden = self.hidden_states(request, indices[0] - 1, indices[-1])
        for at in range(0, len(indices), SCORED_AT_ONCE):
            some = indices[at : at + SCORED_AT_ONCE]
            logits = self.decoder.logits(hidden[[index - indices[0] for index in some]])
            yield from predictions(logits, [targets[index] for index in some], top)

    @torch.no_grad()
    def embed(self, request: Request) -> Generator[Tensor, None, None]:
        yield self._embeddings(request, request.encoding.visuals[0]).to("cpu", torch.float32, copy=True)

    def hidden_states(self, request: Request, start: int, stop: int) -> Tensor:
        """At the positions from `start` to `stop`. The cache then ends at `stop`."""
        encoding = request.encoding
        ids = encoding.full_ids()[:stop]
        visuals = {visual.media: visual for visual in visuals_before(encoding, stop)}
        runs = [(run, min(run.stop, stop)) for run in encoding.runs if run.start < stop]
        keys = {media: fingerprint(request, visual) for media, visual in visuals.items()}
        contents: list[int | bytes] = [*ids]
        for run, end in runs:
            contents[run.start : end] = [keys[run.media]] * (end - run.start)
            ids[run.start : end] = [0] * (end - run.start)  # a placeholder may have no row in the table
        shared = shared_length(self._cached, contents[:start])

        embeddings = self.decoder.embed(ids[shared:])
        used = dict.fromkeys(visuals, 0)
        features: dict[int, Tensor] = {}
        for run, end in runs:
            if end > shared:
                if run.media not in features:
                    features[run.media] = self._embeddings(request, visuals[run.media])
                begin, offset = max(run.start, shared), used[run.media] - run.start
                embeddings[begin - shared : end - shared] = features[run.media][begin + offset : end + offset]
            used[run.media] += run.count
        del self._cached[shared:]  # first, in case the pass fails
        hidden = self.decoder.prefill(embeddings, shared)
        self._cached = contents
        return hidden[start - shared :]

    def _embeddings(self, request: Request, visual: Visual) -> Tensor:
        key = fingerprint(request, visual)
        return self._features.get(key, visual.features, lambda: self.encode_views(request, visual))

    def forget(self) -> None:
        """Make the next request start from its files."""
        self.cutter.clear()
        self._features.clear()
        self._cached = []

    def release(self) -> None:
        self.forget()
        self.__dict__.pop("decoder", None)

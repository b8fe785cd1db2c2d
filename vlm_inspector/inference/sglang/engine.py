"""Turns an Encoding into SGLang's request. Counts must be exact, since a wrong one kills the worker."""

from collections.abc import Generator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from vlm_inspector.errors import InspectorError
from vlm_inspector.inference.engine import Prediction, Request
from vlm_inspector.inference.nvila.base import NvilaEngine, visuals_before
from vlm_inspector.inference.nvila.network import Network
from vlm_inspector.inference.results import Sampling
from vlm_inspector.inference.sglang.folder import write_folder
from vlm_inspector.inference.sglang.process import EngineProcess
from vlm_inspector.recipes.vila import IMAGE

RESERVED = 8  # SGLang keeps a few positions of the context for itself
_ON_A_CPU = {
    "attention_backend": "torch_native",
    "mem_fraction_static": 0.5,
    "disable_radix_cache": True,
    "chunked_prefill_size": -1,
    # Under its own name, SigLIP's MLP is padded to a multiple of 32 and its weights no longer load.
    "json_model_override_args": '{"vision_config": {"model_type": "siglip_unpadded"}}',
}


class SglangEngine(NvilaEngine):
    name = "sglang"

    def __init__(self, network: Network, device: torch.device, dtype: torch.dtype) -> None:
        if device.type not in ("cpu", "cuda"):
            raise InspectorError("The sglang engine runs on CUDA or a CPU. Use the torch engine here.")
        super().__init__(network)
        self.device = device.type
        self._settings = {
            "trust_remote_code": True,  # the folder's only code is this project's
            "device": device.type,
            "dtype": str(dtype).removeprefix("torch."),
            "max_total_tokens": self.context,
            **(_ON_A_CPU if device.type == "cpu" else {}),
        }
        self.context -= RESERVED
        self._worker: EngineProcess | None = None
        self._has_vision = False
        self.worker()

    def worker(self) -> EngineProcess:
        if self._worker and not self._worker.process.is_alive:
            self.release()
        if self._worker is None:
            fill = partial(write_folder, checkpoint=self.network.checkpoint, added=self.recipe({}).vocabulary.added)
            self._worker = EngineProcess(fill, self._settings)
        return self._worker

    def generate(self, request: Request, sampling: Sampling) -> Generator[int, None, None]:
        if sampling.seed is not None and sampling.temperature:
            raise InspectorError("The sglang engine takes no seed. Leave it out, or use the torch engine.")
        settings = {
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "max_new_tokens": sampling.max_new_tokens,
            "stop_token_ids": list(self.stop_ids),
        }
        yield from self.worker().ask(
            "generate", self._prompt(request, request.encoding.length) | {"sampling": settings}
        )

    def predict(self, request: Request, targets: dict[int, int], top: int) -> Generator[Prediction, None, None]:
        prompt = self._prompt(request, max(targets) + 1)
        yield from self.worker().ask("predict", prompt | {"indices": list(targets), "top": top})

    @torch.no_grad()
    def embed(self, request: Request) -> Generator[Tensor, None, None]:
        """SGLang does not hand its embeddings out, so the tower is run here, on the CPU."""
        if not self._has_vision:
            self.network.fill_vision(self.network.read, torch.device("cpu"), torch.float32)
            self._has_vision = True
        yield self.encode_views(request, request.encoding.visuals[0])

    def release(self) -> None:
        super().release()
        if self._worker:
            self._worker.stop()
            self._worker = None

    def _prompt(self, request: Request, length: int) -> dict[str, Any]:
        """The first `length` tokens, and on to the end of any picture begun. Frames go as images."""
        encoding, ids = request.encoding, request.encoding.full_ids()
        visuals = visuals_before(encoding, length)
        begun = {visual.media for visual in visuals}
        runs = [run for run in encoding.runs if run.media in begun]
        for run in runs:
            ids[run.start : run.stop] = [self.ids[IMAGE]] * run.count
        blocks = [
            [visual.grids[-1].rows, visual.grids[-1].columns] if len(visual.grids) > 1 else None
            for visual in visuals
            for _ in range(visual.pictures)
        ]
        return {
            "ids": ids[: max([length, *(run.stop for run in runs)])],
            "views": b"".join(self.cutter.views(request, visual).tobytes() for visual in visuals),
            "blocks": None if self.network.checkpoint.is_lite else blocks,
        }

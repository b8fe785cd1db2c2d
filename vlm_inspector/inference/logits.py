"""From logits to a token or a loss, and the device that they are computed on."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from vlm_inspector.errors import InspectorError, unknown_name
from vlm_inspector.inference.engine import Prediction
from vlm_inspector.inference.results import Sampling

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
SCORED_AT_ONCE = 256  # rows of float32 logits


def pick_device(device: str | None, dtype: str | None) -> tuple[torch.device, torch.dtype]:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = device or next(name for name, is_there in present.items() if is_there)
    if device not in present:
        raise unknown_name("device", device, present)
    if not present[device]:
        raise InspectorError(f"torch finds no {device} device on this machine.")
    dtype = dtype or ("float32" if device == "cpu" else "bfloat16")
    if dtype not in DTYPES:
        raise unknown_name("dtype", dtype, DTYPES)
    return torch.device(device), DTYPES[dtype]


class Sampler:
    """One request's choices. It shares no random state with another's."""

    def __init__(self, sampling: Sampling) -> None:
        self._sampling = sampling
        self._generator: torch.Generator | None = None

    def choose(self, logits: Tensor) -> int:
        temperature, top_p, seed = self._sampling.temperature, self._sampling.top_p, self._sampling.seed
        if temperature < 1e-5:
            return int(logits.argmax())
        if self._generator is None:
            self._generator = torch.Generator(logits.device)
            self._generator.manual_seed(self._generator.seed() if seed is None else seed)
        probabilities = (logits.float() / temperature).softmax(-1)
        if top_p == 1:
            return int(torch.multinomial(probabilities, 1, generator=self._generator))
        ranked, ids = probabilities.sort(descending=True)
        ranked = ranked.masked_fill(ranked.cumsum(-1) - ranked >= top_p, 0)
        return int(ids[torch.multinomial(ranked, 1, generator=self._generator)])


def predictions(logits: Tensor, targets: Sequence[int], top: int) -> Iterator[Prediction]:
    """One row of logits for each target."""
    log_probabilities = logits.float().log_softmax(-1)
    losses = -log_probabilities.gather(1, torch.tensor(targets, device=logits.device)[:, None])[:, 0]
    values, ids = log_probabilities.topk(top)
    for loss, row_ids, row_values in zip(losses.tolist(), ids.tolist(), values.tolist(), strict=True):
        yield loss, list(zip(row_ids, row_values, strict=True))

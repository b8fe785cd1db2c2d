"""Any image-text-to-text model of transformers, on the tokens of the `trl` recipe."""

import sys
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import wraps
from inspect import signature
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any, cast

import torch
from PIL import ImageOps
from torch import Tensor
from transformers import AutoModelForImageTextToText, GenerationConfig
from transformers.utils.logging import disable_progress_bar

from vlm_inspector.encoding import Encoding
from vlm_inspector.errors import InspectorError
from vlm_inspector.inference.engine import Engine, Prediction, Request, refuse_weights
from vlm_inspector.inference.logits import SCORED_AT_ONCE, Sampler, predictions
from vlm_inspector.inference.pictures import Recent, decoded, fingerprint, painted
from vlm_inspector.inference.results import Sampling
from vlm_inspector.inference.tile_cache import KEPT_TILES, keep_tiles
from vlm_inspector.recipes import load_recipe
from vlm_inspector.sample import Sample

UNSTATED_CONTEXT = 32_768
KEPT_SAMPLES = 3


class _Interrupted(Exception):
    """Leaves transformers' code early."""


class TransformersEngine(Engine):
    name = "torch"

    def __init__(self, folder: Path, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self.model = _load(folder, dtype).to(device).eval()
        self.device = device.type
        self._generating = ThreadPoolExecutor(1, "generate")  # each new thread would keep a heap of its own
        self._features: Recent[object] = Recent(KEPT_SAMPLES)
        self._tiles: Recent[Tensor] = Recent(KEPT_TILES)
        keep_tiles(self.model, self._tiles)
        self._options: dict[str, object] = {"model": name, "max_length": None}
        self._recipe = cast(Any, load_recipe("trl", self._options))
        self.context = getattr(self.model.config.get_text_config(), "max_position_embeddings", UNSTATED_CONTEXT)
        self.token_count = self.model.get_input_embeddings().num_embeddings
        declared = self.model.generation_config.eos_token_id
        ending = self._recipe.checkpoint.template.stop_token
        stops = [*(declared if isinstance(declared, list) else [declared]), self._recipe.vocabulary.added.get(ending)]
        self.stop_ids = frozenset(token for token in stops if token is not None)
        # The checkpoint's own penalties and beams would change what `Sampling` asks for.
        config = self.model.generation_config
        self.model.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            eos_token_id=sorted(self.stop_ids) or None,
            pad_token_id=config.pad_token_id,
            decoder_start_token_id=config.decoder_start_token_id,
        )

    def recipe(self, options: Mapping[str, object]) -> Any:
        if options.get("tokenizer") or options.get("model") not in (None, self._options["model"]):
            raise InspectorError("A model takes its own processor: leave out the options model and tokenizer.")
        if options.keys() & {"assistant_only_loss", "dataset_format", "completion_only_loss"}:
            answers_only: dict[str, object] = {}
        elif self._recipe.can_train_answers_only:
            answers_only = {"assistant_only_loss": True}
        else:
            answers_only = {"dataset_format": "prompt_completion"}
        return load_recipe("trl", {**self._options, **answers_only, **options, "model": self._options["model"]})

    def prompt(self, sample: Sample, recipe: Any) -> Encoding:
        if sample.indices_of("video"):
            raise InspectorError("This model is run on images only. NVILA takes video.")
        return self._recipe.encode_prompt(sample)  # type: ignore[no-any-return]

    def generate(self, request: Request, sampling: Sampling) -> Generator[int, None, None]:
        inputs, sampler = self.inputs(request), Sampler(sampling)
        tokens: SimpleQueue[int | None] = SimpleQueue()
        closed = Event()

        def choose(ids: Tensor, scores: Tensor) -> Tensor:
            if closed.is_set():
                raise _Interrupted
            token = sampler.choose(scores[0])
            tokens.put(token)
            forced = torch.full_like(scores, -torch.inf)
            forced[0, token] = 0
            return forced

        with self._remembering(request):
            done = self._generating.submit(
                self.model.generate, **inputs, max_new_tokens=sampling.max_new_tokens, logits_processor=[choose]
            )
            done.add_done_callback(lambda _: tokens.put(None))
            try:
                while (token := tokens.get()) is not None:
                    yield token
            finally:
                closed.set()
                wait([done])
        done.result()

    @torch.no_grad()
    def predict(self, request: Request, targets: dict[int, int], top: int) -> Generator[Prediction, None, None]:
        inputs, before = self.inputs(request), torch.tensor(list(targets), device=self.device) - 1
        with self._remembering(request):
            if "logits_to_keep" in signature(self.model.forward).parameters:
                logits = self.model(**inputs, use_cache=False, logits_to_keep=before).logits[0]
            else:
                logits = self.model(**inputs, use_cache=False).logits[0, before]
        ids = list(targets.values())
        for at in range(0, len(ids), SCORED_AT_ONCE):
            yield from predictions(logits[at : at + SCORED_AT_ONCE], ids[at : at + SCORED_AT_ONCE], top)

    @torch.no_grad()
    def embed(self, request: Request) -> Generator[Tensor, None, None]:
        received = []

        def intercept(module: object, arguments: object, keywords: dict[str, Any]) -> None:
            received.append(keywords.get("inputs_embeds"))
            raise _Interrupted

        with self.model.get_decoder().register_forward_pre_hook(intercept, with_kwargs=True), suppress(_Interrupted):
            self.model(**self.inputs(request))
        if not received or received[0] is None or not request.encoding.runs:
            raise InspectorError("This model does not put image embeddings among its tokens.")
        yield torch.cat([received[0][0, run.start : run.stop] for run in request.encoding.runs]).float().cpu()

    def inputs(self, request: Request) -> dict[str, Any]:
        """The keyword arguments of the model's forward pass."""
        encoding = request.encoding
        if encoding.visual_count != sum(run.count for run in encoding.runs):
            raise InspectorError("max_length cuts into an image, so the model raises on this row.")
        pictures = [
            painted(ImageOps.exif_transpose(picture), request.blanks_of(visual))
            for visual in encoding.visuals
            for picture in decoded(request.media[visual.media])
        ]
        rows = [encoding.input_ids()]
        lists = {"input_ids": rows, "attention_mask": [[1] * len(rows[0])]}
        lists |= self._recipe.checkpoint.images.token_types(rows)
        inputs = {name: torch.tensor(values) for name, values in lists.items()} | self._recipe.pixel_inputs(pictures)
        return {name: self._placed(value) for name, value in inputs.items()}

    def release(self) -> None:
        self._features.clear()
        self._tiles.clear()

    @contextmanager
    def _remembering(self, request: Request) -> Iterator[None]:
        """On a CPU the tower is most of the work, and a follow-up shows it the same pictures."""
        inner = self.model.base_model
        key = b"".join(fingerprint(request, visual) for visual in request.encoding.visuals)
        if encode := getattr(inner, "get_image_features", None):

            @wraps(encode)
            def remembered(*arguments: Any, **keywords: Any) -> object:
                return deepcopy(self._features.get(key, 1, lambda: encode(*arguments, **keywords)))

            inner.get_image_features = remembered
        try:
            yield
        finally:
            vars(inner).pop("get_image_features", None)

    def _placed(self, value: object) -> object:
        if not isinstance(value, Tensor):
            return value
        return value.to(self.device, self.model.dtype if value.is_floating_point() else value.dtype)


def _load(folder: Path, dtype: torch.dtype) -> Any:
    if not sys.stderr.isatty():
        disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=dtype,
            trust_remote_code=False,
            use_safetensors=True,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    except Exception as error:  # transformers raises many kinds
        reason = str(error).partition("\n")[0]
        raise InspectorError(f"This is not an image-text-to-text model that transformers loads: {reason}") from error
    model, report = loaded
    faults = [f"{name} is missing" for name in sorted(report["missing_keys"])]
    faults += [f"{name} is {list(found)}, not {list(wanted)}" for name, found, wanted in report["mismatched_keys"]]
    faults += [f"{name} is not part of the model" for name in sorted(report["unexpected_keys"])]
    refuse_weights(faults)
    return model

"""From a name to a Model."""

import os
from pathlib import Path
from threading import RLock

from vlm_inspector.errors import InspectorError, unknown_name
from vlm_inspector.inference.catalog import Progress, default_model, fetch, on_zero_gpu, require_packages
from vlm_inspector.inference.conversation import with_question
from vlm_inspector.inference.engine import Engine
from vlm_inspector.inference.line import free_memory, is_out_of_memory
from vlm_inspector.inference.model import Model, refusals
from vlm_inspector.inference.results import Sampling
from vlm_inspector.sample import Sample

ENGINES = ("torch", "sglang")


def load_model(
    hub_id_or_folder: str | os.PathLike[str] | None = None,
    engine: str = "torch",
    *,
    device: str | None = None,
    dtype: str | None = None,
    progress: Progress | None = None,
) -> Model:
    """NVILA, NVILA-Lite, or any image-text-to-text model of transformers. None of a checkpoint's code is run.

    The default is the model that suits this machine, on its best device: in bfloat16 on a GPU, in float32 on a CPU.
    """
    require_engine(engine)
    name = default_model(device) if hub_id_or_folder is None else os.fspath(hub_id_or_folder)
    try:
        with refusals():
            return _ready(Model(name, _engine(name, engine, device, dtype, progress)))
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
    free_memory()
    raise InspectorError(f"{name} does not fit in this device's memory. Try a smaller model.")


class SharedModel:
    """The one model that all of an app's visitors use. Loading another unloads it first, to make room."""

    def __init__(self) -> None:
        self.model: Model | None = None
        self._loading = RLock()

    def load(self, name: str, engine: str = "torch", progress: Progress | None = None) -> Model:
        with self._loading:
            if self.model and (self.model.name, self.model.engine.name) == (name, engine):
                return self.model
            require_engine(engine)
            fetch(name, progress)  # the old model serves during the download, and stays if that fails
            self.unload()
            self.model = load_model(name, engine)
            if self.model.engine.device == "cpu":
                self.model.give_way()
            return self.model

    def unload(self) -> None:
        with self._loading:
            old, self.model = self.model, None
            if old:
                old.close()


def require_engine(engine: str) -> None:
    """Says what is missing before a long download, not after."""
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    require_packages()
    if engine == "sglang":
        from vlm_inspector.inference.sglang.process import interpreter

        if on_zero_gpu():
            raise InspectorError("The sglang engine needs a GPU of its own. On ZeroGPU, use the torch engine.")
        interpreter()
    elif on_zero_gpu():
        import spaces  # noqa: F401  # it must come before torch touches CUDA


def _engine(name: str, engine: str, device: str | None, dtype: str | None, progress: Progress | None) -> Engine:
    from vlm_inspector.inference.logits import pick_device
    from vlm_inspector.inference.nvila.checkpoint import MODEL_TYPES, read_checkpoint, read_json

    place, precision = pick_device(device, dtype)
    folder = fetch(name, progress)
    if read_json(folder / "config.json").get("model_type") not in MODEL_TYPES:
        if engine == "sglang":
            raise InspectorError(f"The sglang engine runs NVILA and NVILA-Lite only. Use the torch engine for {name}.")
        from vlm_inspector.inference.generic import TransformersEngine

        return TransformersEngine(folder, str(folder) if Path(name).expanduser().is_dir() else name, place, precision)
    from vlm_inspector.inference.nvila.network import Network

    network = Network(read_checkpoint(folder))
    network.check()
    if engine == "sglang":
        from vlm_inspector.inference.sglang.engine import SglangEngine

        return SglangEngine(network, place, precision)
    from vlm_inspector.inference.nvila.in_process import TorchEngine

    return TorchEngine(network, network.read, place, precision)


def _ready(model: Model) -> Model:
    """On CUDA, kernels are built and captured now and not in the user's first answer."""
    if model.engine.device == "cuda" and not on_zero_gpu():
        model.answer(with_question(Sample([]), "Hello."), Sampling(max_new_tokens=2))
    return model

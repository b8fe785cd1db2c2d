"""Which model to offer, what its download costs, and the download itself."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

from msgspec import Struct

from vlm_inspector.errors import InspectorError, how_to_install

Progress: TypeAlias = Callable[[int, int], None]  # bytes done, bytes in all

NVILA_8B = "Efficient-Large-Model/NVILA-8B"
NVILA_LITE_2B = "Efficient-Large-Model/NVILA-Lite-2B"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
NVILA_8B_NEEDS = 21 * 2**30  # weights, a full cache, and room to work
NVILA_LICENCE = "CC BY-NC-SA 4.0, for non-commercial use only"

_NOTES = {
    NVILA_8B: "NVILA with 8 billion parameters. It needs a GPU with 24 GB.",
    NVILA_LITE_2B: "NVILA-Lite with 2 billion parameters, for a GPU that NVILA-8B does not fit.",
    SMOLVLM: "SmolVLM with 256 million parameters: a small model that runs on a CPU. It is not NVILA.",
}
_DATA_FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]  # no code, and no pickle
_OTHER_COPIES = ["onnx/*", "checkpoint-*/*", "consolidated*", "trainer_state.json"]


class Offer(Struct, frozen=True):
    """What to show before a model is loaded."""

    name: str
    note: str
    licence: str | None  # None for a folder, or where the Hub names none
    download_bytes: int  # 0 if it is all on this machine

    def __str__(self) -> str:
        size = f"Download: {self.download_bytes / 1e9:,.2f} GB." if self.download_bytes else "Nothing to download."
        licence = f"Licence: {self.licence}." if self.licence else ""
        return " ".join(filter(None, [f"{self.name}.", self.note, size, licence]))


def missing_packages() -> str | None:
    """What to tell the user if no model can run here."""
    if missing := [name for name in ("torch", "torchvision", "transformers") if find_spec(name) is None]:
        return f"Running a model needs {', '.join(missing)}. {how_to_install('model')}"
    return None


def require_packages() -> None:
    if message := missing_packages():
        raise InspectorError(message)


def on_zero_gpu() -> bool:
    """There, a model must be loaded while the app starts, not in a request."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def default_model(device: str | None = None) -> str:
    if device == "cpu":
        return SMOLVLM
    if on_zero_gpu():
        return NVILA_8B
    require_packages()
    import torch

    if torch.cuda.is_available():
        room = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()
    elif torch.backends.mps.is_available():
        room = torch.mps.recommended_max_memory()
    else:
        return SMOLVLM
    return NVILA_8B if room >= NVILA_8B_NEEDS else NVILA_LITE_2B


def offer(name: str) -> Offer:
    """Asks the Hub, and downloads nothing."""
    if _folder(name):
        return Offer(name, "", None, 0)
    from huggingface_hub import model_info

    licence = NVILA_LICENCE if name.startswith("Efficient-Large-Model/NVILA") else None
    try:
        size = sum(file.file_size or 0 for file in _snapshot(name, dry_run=True) if file.will_download)
        licence = licence or getattr(model_info(name).card_data, "license", None)
    except Exception as error:
        _downloaded(name, error)
        size = 0
    return Offer(name, _NOTES.get(name, ""), licence, size)


def fetch(name: str, progress: Progress | None = None) -> Path:
    """The checkpoint's folder, downloaded if need be."""
    if folder := _folder(name):
        return folder
    try:
        if progress:
            _download_showing(name, progress)
        return Path(_snapshot(name))
    except Exception as error:
        return _downloaded(name, error)


def _folder(name: str) -> Path | None:
    path = Path(name).expanduser()
    if name and path.is_dir():
        return path.resolve()
    if not name or path.exists() or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise InspectorError(f"{name!r} is neither a checkpoint's folder nor a Hub id.")
    return None


def _snapshot(name: str, **options: Any) -> Any:
    from huggingface_hub import snapshot_download

    return snapshot_download(
        name, allow_patterns=_DATA_FILES, ignore_patterns=_OTHER_COPIES, tqdm_class=_bar(lambda _: None), **options
    )


def _download_showing(name: str, progress: Progress) -> None:
    from huggingface_hub import hf_hub_download

    files = [file for file in _snapshot(name, dry_run=True) if file.will_download]
    done, total = 0, sum(file.file_size or 0 for file in files)
    for file in files:
        size = file.file_size or 0
        bar = _bar(lambda count, done=done, size=size: progress(done + min(count, size), total))
        hf_hub_download(name, file.filename, revision=file.commit_hash, tqdm_class=bar)
        done += size
        progress(done, total)


def _bar(report: Callable[..., None]) -> Any:
    """A progress bar class that draws nothing and reports its count."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, name: object = None, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            report(int(self.n))

    return Bar


def _downloaded(name: str, error: Exception) -> Path:
    """After the Hub has failed: an earlier download, or else why there is none."""
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        return Path(_snapshot(name, local_files_only=True))
    except Exception:
        causes = (error, error.__cause__)
        if any(isinstance(cause, GatedRepoError) for cause in causes):
            why = "is gated. Accept its terms on its Hub page, then run `hf auth login` or set HF_TOKEN."
        elif any(isinstance(cause, RepositoryNotFoundError) for cause in causes):
            why = "is not a folder, and the Hub has no such model. If it is private, run `hf auth login`."
        else:
            why = "is not a folder, and the Hub did not give it: " + str(causes[1] or error).strip().partition("\n")[0]
        raise InspectorError(f"{name} {why}") from error

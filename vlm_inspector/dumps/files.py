"""Reads a batch that a trainer saved. No code in a file is run."""

import json
import pickle
import zipfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError, how_to_install, require

JSON_BYTES = 256 << 20


def read_dump(path: str | PathLike[str]) -> object:
    file = Path(path).expanduser()
    reader = READERS.get(file.suffix.lower())
    if not file.is_file():
        raise InspectorError(f"{path} is not a file.")
    if reader is None:
        raise InspectorError(f"{file.name} is not a dump: its name must end in one of {', '.join(READERS)}.")
    try:
        return reader(file)
    except InspectorError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InspectorError(f"{file.name} cannot be read as {file.suffix}: {reason}") from error


def _refuse_large(file: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InspectorError(
            f"{file.name} holds {size >> 20:,} MB, and the limit is {limit >> 20:,} MB. Save it without its pixels."
        )


def _refuse_large_zip(file: Path) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            _refuse_large(file, sum(member.file_size for member in archive.infolist()), limits.DUMP_BYTES)


def _json(file: Path) -> object:
    _refuse_large(file, file.stat().st_size, JSON_BYTES)
    return json.loads(file.read_bytes())


def _npz(file: Path) -> object:
    _refuse_large_zip(file)
    if not zipfile.is_zipfile(file):
        raise InspectorError(f"{file.name} cannot be read as .npz: it is not a whole zip file, as numpy.savez writes.")
    arrays = {}
    with np.load(file, allow_pickle=False) as archive:
        for name in archive.files:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise InspectorError(
                    f"{name} in {file.name} is a pickled object, which could run code. Save arrays of numbers only."
                ) from None
    return arrays


def _safetensors(file: Path) -> object:
    require("safetensors", f"Reading {file.name}")
    from safetensors import deserialize

    _refuse_large(file, file.stat().st_size, limits.DUMP_BYTES)
    tensors = deserialize(file.read_bytes())  # type: ignore[no-untyped-call]
    return {name: _stored_array(**stored) for name, stored in sorted(tensors)}


def _stored_array(dtype: str, shape: list[int], data: bytes) -> object:
    if dtype == "BF16":  # numpy has no such type; it is the upper half of a float32
        return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
    return np.frombuffer(data, "?" if dtype == "BOOL" else f"<{dtype[0].lower()}{int(dtype[1:]) // 8}").reshape(shape)


def _torch(file: Path) -> object:
    try:
        import torch
    except ImportError:
        raise InspectorError(
            f"Reading {file.name} needs torch, which an .npz file does not. {how_to_install('model')}"
        ) from None
    _refuse_large_zip(file)
    # What a processor returns is a dict inside an object. Stand-ins take its data, and none of its code runs.
    wrappers = [(type("Wrapped", (), {}), name) for name in _WRAPPERS]
    try:
        with torch.serialization.safe_globals([*wrappers]):
            loaded = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InspectorError(
            f"{file.name} is damaged, or holds objects other than tensors, which could run code. "
            "Save it with torch.save({name: value for name, value in batch.items() if torch.is_tensor(value)}, path)."
        ) from None
    return vars(loaded).get("data") if type(loaded).__name__ == "Wrapped" else loaded


_WRAPPERS = (
    "transformers.feature_extraction_utils.BatchFeature",
    "transformers.image_processing_base.BatchFeature",
    "transformers.tokenization_utils_base.BatchEncoding",
)
READERS: dict[str, Callable[[Path], object]] = {
    ".json": _json,
    ".npz": _npz,
    ".safetensors": _safetensors,
    ".pt": _torch,
    ".pth": _torch,
}

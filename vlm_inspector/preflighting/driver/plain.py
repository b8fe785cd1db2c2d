"""A batch as plain data that any Python reads. Pixels are left behind: their shape and a checksum stand for them."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

ARRAY, SKETCH = "array", "sketch"  # each opens a tuple
_SMALL = 4096
_MEDIA_WORDS = ("pixel", "image", "video", "patch", "feature")
_STRIDE = 13


class Plain(NamedTuple):
    batch: Any
    fingerprint: int


def plain(batch: Any) -> Plain:
    digest = hashlib.blake2b(digest_size=8)
    return Plain(_plain("", batch, digest), int.from_bytes(digest.digest(), "big"))


def restored(value: Any) -> Any:
    """The batch with arrays. A sketch takes no memory, and is zero only in the views that were."""
    if isinstance(value, dict):
        return {name: restored(member) for name, member in value.items()}
    if isinstance(value, list):
        return [restored(member) for member in value]
    if not isinstance(value, tuple):
        return value
    kind, dtype, shape, data = value
    array = np.frombuffer(data, dtype)
    if kind == ARRAY:
        return array.reshape(shape)
    return np.broadcast_to(array.astype(np.float32).reshape(*shape[:-3], *[1] * len(shape[-3:])), shape)


def _plain(name: str, value: Any, digest: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__") and not isinstance(value, Mapping):
        value = vars(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(str(key), member, digest) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(name, member, digest) for member in value]
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (bool, int, float):
        digest.update(b"%a," % value)
        return value
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if value.is_floating_point() else value).numpy()
    elif hasattr(value, "getbands"):  # a picture that the model processes itself
        value = np.asarray(value)
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return None
    if _is_bulky(name, value):
        digest.update(np.ascontiguousarray(value.reshape(-1)[::_STRIDE]))
        return SKETCH, "?", value.shape, _painted(value).tobytes()
    data = value.tobytes()
    digest.update(data)
    return ARRAY, value.dtype.str, value.shape, data


def _is_bulky(name: str, array: Any) -> bool:
    is_media = any(word in name for word in _MEDIA_WORDS)
    is_square = array.ndim == 3 and array.shape[1] == array.shape[2]
    return bool(array.size > _SMALL and (is_media or is_square or array.ndim > 3))


def _painted(array: Any) -> Any:
    """For each view, whether it is not all zeros. The first value nearly always tells."""
    views = (array[place] for place in np.ndindex(array.shape[:-3]))
    return np.array([bool(view.flat[0] or view.any()) for view in views])

"""Pickled arrays, read without running any of the pickle's code, numpy's included."""

import io
import math
import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vlm_inspector.formats.parsing import RowError

_PACKAGES = ("numpy.core", "numpy._core")
_NUMBERS = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
# Arrays need no dict or set, and a small pickle can hold a key that takes years to hash.
_HASHING = pickle.DICT + pickle.SETITEM + pickle.SETITEMS + pickle.ADDITEMS + pickle.FROZENSET


class _Type:
    """Stands in for numpy.dtype, which could be made to hold pointers."""

    def __init__(self, name: object, *_: object) -> None:
        if name not in _NUMBERS:
            raise RowError("holds an array of something other than numbers")
        self.code = str(name)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = (">" if state[1] == ">" else "<") + self.code


class _Array:
    """Stands in for numpy.ndarray, and is never larger than the bytes in the pickle."""

    def __init__(self, *_: object) -> None:
        self.values: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, fortran, data = state
        values = np.frombuffer(data, kind.code)
        if not values.size:  # its shape could still promise any number of empty items
            shape = 0
        self.values = values.reshape(shape, order="F" if fortran else "C")


def _from_buffer(data: bytes, kind: _Type, shape: tuple[int, ...], order: str, axes: Any = None) -> _Array:
    array = _Array()
    array.__setstate__((1, shape, kind, order == "F", data))
    if order == "K" and axes is not None:
        array.values = array.values.transpose(axes)
    return array


class _Unpickler(pickle._Unpickler):  # the C one allocates whatever a damaged memo index asks for
    def find_class(self, module: str, name: str) -> Any:
        # New functions each time: a pickle can set attributes on whatever it is given.
        if (module, name) == ("numpy", "dtype"):
            return lambda *arguments: _Type(*arguments)
        if (module, name) == ("numpy", "ndarray") or _is(module, name, "multiarray", "_reconstruct"):
            return lambda *_: _Array()
        if _is(module, name, "numeric", "_frombuffer"):
            return lambda *arguments: _from_buffer(*arguments)
        raise RowError(f"is a pickle that names {module}.{name}; that is code and was not run")

    def _load_bytearray(self: Any) -> None:  # the standard one allocates the stated length before reading
        self.append(self.read(int.from_bytes(self.read(8), "little")))

    dispatch = {code: load for code, load in pickle._Unpickler.dispatch.items() if code not in _HASHING}  # noqa: RUF012
    dispatch[pickle.BYTEARRAY8[0]] = _load_bytearray


def _is(module: str, name: str, submodule: str, function: str) -> bool:
    return name == function and module in [f"{package}.{submodule}" for package in _PACKAGES]


def load_pictures(data: bytes, field: str, videos: bool) -> list[Any]:
    """A list of H x W x 3 uint8 arrays or, for `videos`, a list of such lists."""
    budget = 16 * len(data)  # one array may be listed many times

    def picture(item: Any) -> NDArray[np.uint8]:
        nonlocal budget
        values = item.values if isinstance(item, _Array) else item
        budget -= max(math.prod(values.shape), 16)
        if budget < 0:
            raise RowError("unpacks to many times its size")
        return _as_pixels(values)

    def items(value: Any) -> Any:
        return value.values if isinstance(value, _Array) else value

    try:
        loaded = items(_Unpickler(io.BytesIO(data)).load())
        return [[picture(frame) for frame in items(item)] if videos else picture(item) for item in loaded]
    except RowError as error:
        raise RowError(f"`{field}` {error}") from None
    except Exception as error:  # a damaged pickle raises many kinds
        raise RowError(f"`{field}` is not a pickled list of arrays") from error


def _as_pixels(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.ndim != 3 or 3 not in (values.shape[0], values.shape[2]) or not values.size:
        raise RowError(f"holds an array of shape {values.shape}, not a picture")
    if values.shape[2] != 3:
        values = values.transpose(1, 2, 0)
    with np.errstate(invalid="ignore"):
        return values if values.dtype == np.uint8 else values.clip(0, 255).astype(np.uint8)

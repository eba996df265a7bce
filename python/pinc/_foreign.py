"""From the arrays of any library to NumPy's."""

import contextlib
from typing import Any

import numpy as np

from . import _tensors
from ._arrays import Array

_HOST = 1, 0
# What an array raises that DLPack cannot carry, such as Arrow's with nulls.
_REFUSALS = BufferError, RuntimeError, TypeError, ValueError


class _Export:
    """Gives a capsule to any version of NumPy."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: object) -> object:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _HOST


class _Writable:
    """Marks an array writable. NumPy imports any unversioned DLPack capsule as read-only.

    This is safe because a read-only array refuses to export such a capsule.
    """

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, False)}


def _is_on_host(values: Any) -> bool:
    return bool(values.__dlpack_device__()[0] == _HOST[0])


def _imported(capsule: object) -> Array:
    export: Any = _Export(capsule)
    return np.from_dlpack(export)


def source(values: Any) -> Array:
    """Values to be written. They are copied only from a device, or from what is no array."""
    if _tensors.is_tensor(values):
        return _tensors.source(values)
    if hasattr(values, "__dlpack__") and not isinstance(values, (np.ndarray, np.generic)):
        try:
            if _is_on_host(values):
                return np.from_dlpack(values)
            return _imported(values.__dlpack__(dl_device=_HOST))
        except _REFUSALS:
            if not hasattr(values, "__array__"):
                raise
    array = np.asanyarray(values)
    return array if isinstance(array, np.ma.MaskedArray) else np.asarray(array)


def _memory_of(out: Any) -> Array | None:
    if isinstance(out, np.ndarray) or hasattr(out, "__array_interface__"):
        return np.asarray(out)
    with contextlib.suppress(TypeError):
        return np.asarray(memoryview(out))
    if hasattr(out, "__dlpack__") and _is_on_host(out):
        # JAX and Arrow export what must not change, and have `__array__` but no way to assign.
        is_constant = hasattr(out, "at") or (
            hasattr(out, "__array__") and not hasattr(out, "__setitem__")
        )
        with contextlib.suppress(*_REFUSALS):
            return None if is_constant else np.asarray(_Writable(_imported(out.__dlpack__())))
    return None


class Destination:
    """An array to be read into. `values` is its memory, or a stand-in that `deliver` copies to it."""

    def __init__(self, out: Any) -> None:
        values = _tensors.destination(out) if _tensors.is_tensor(out) else _memory_of(out)
        self._out, self._is_assigned = out, values is None
        if values is None:
            if not all(hasattr(out, it) for it in ("shape", "dtype", "__setitem__")):
                raise TypeError(f"cannot read into a {type(out).__name__}")
            values = np.empty(out.shape, out.dtype)
        if not values.flags.writeable:
            raise ValueError("the array to read into is read-only")
        self.values: Array = values

    def deliver(self) -> None:
        if _tensors.is_tensor(self._out):
            _tensors.deliver(self.values, self._out)
        elif self._is_assigned:
            self._out[...] = self.values

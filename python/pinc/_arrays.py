"""NetCDF's types, and the way from any array to one that libpinc can use in place."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._library import ffi

Array: TypeAlias = NDArray[Any]

CHAR = np.dtype("S1")
STRING = np.dtype(object)
# By the number of the NC_ type, which is also that of the PINC_ datatype.
_CODES = ("i1", "S1", "i2", "i4", "f4", "f8", "u1", "u2", "u4", "i8", "u8")
DTYPES = {number: np.dtype(code) for number, code in enumerate(_CODES, start=1)}
_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
DATATYPES = {dtype: ffi.cast("PINC_Datatype", number) for dtype, number in _NUMBERS.items()}


def type_number(dtype: DTypeLike) -> int:
    """The NC_ type for a dtype of either byte order."""
    native = np.dtype(dtype).newbyteorder("=")
    if native not in _NUMBERS:
        hint = "; text is S1 with a dimension for its length, or netCDF-4's str"
        hint = hint if native.kind in "SUO" else ""
        raise TypeError(f"NetCDF has no type for {native}{hint}")
    return _NUMBERS[native]


def is_float(dtype: np.dtype[Any]) -> bool:
    """Those of ml_dtypes count too."""
    return dtype.kind == "f" or dtype.name.startswith(("bfloat", "float"))


def convert(values: Array, target: Array, mask: Array | None) -> None:
    """Copies as libpinc converts: fractions are cut off, and no value wraps around."""
    if (values.dtype == CHAR) != (target.dtype == CHAR) or not (
        target.dtype.kind in "Siu" or is_float(target.dtype)
    ):
        raise TypeError(f"{values.dtype} does not convert to {target.dtype}")
    with np.errstate(all="ignore"):
        np.copyto(target, values, casting="unsafe")
        if np.can_cast(values.dtype, target.dtype):
            return
        if is_float(target.dtype):
            is_lost = ~np.isfinite(target) & np.isfinite(values)
        else:
            is_lost = target != (np.trunc(values) if values.dtype.kind == "f" else values)
    if (is_lost if mask is None else is_lost & ~mask).any():
        raise OverflowError(f"a value does not fit {target.dtype}")


def is_usable(array: Array) -> bool:
    """Whether libpinc knows its type, and can count its strides in values."""
    return array.dtype in DATATYPES and (
        array.flags.c_contiguous or not any(step % array.itemsize for step in array.strides)
    )


def usable(array: Array, stored: np.dtype[Any]) -> Array:
    """The array itself if possible, and else a copy. libpinc converts it to `stored`."""
    if is_usable(array):
        return array
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "b":
        return array.view(np.uint8)
    if is_float(dtype) and dtype not in DATATYPES:
        dtype = np.dtype("f4" if dtype.itemsize < 4 else "f8")
    elif dtype.kind == "O":
        # Python's integers keep all their bits. Anything else may yet be scaled, so is not cut.
        are_integers = stored.kind in "iu" and all(isinstance(it, int) for it in array.flat)
        dtype = np.dtype(f"{stored.kind}8" if are_integers else "f8")
    elif dtype == "U1" and stored == CHAR:
        dtype = stored
    elif dtype not in DATATYPES:
        raise TypeError(f"{dtype} does not convert to {stored}")
    return array.astype(dtype)

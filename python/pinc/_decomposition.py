"""A rank's share of an array."""

import operator
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._foreign import source
from ._library import call, ffi, lib


def _integers(name: str, values: ArrayLike) -> Array:
    array = source(values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"the {name} must be integers, not {array.dtype}")
    return np.ascontiguousarray(array, np.int64).ravel()


class Decomposition:
    """This rank's share of an array, sorted once and used for any variable of that shape.

    It is an index for all its dimensions, among any others: `variable[share]`, `variable[record, :, share]`
    or `variable[share, 0:2]`. Its values are one axis, in the order of the offsets. Making one is local.

    Args:
        shape: That of the whole array.
        offsets: Where each run of values starts, as a flat index in row-major order.
        lengths: Those of the runs; by default all are 1.
    """

    def __init__(
        self, shape: Iterable[int], offsets: ArrayLike, lengths: ArrayLike | None = None
    ) -> None:
        self._shape = tuple(map(operator.index, shape))
        starts, counts = _integers("offsets", offsets), ffi.NULL
        self._len = len(starts)
        if lengths is not None:
            lengths = _integers("lengths", lengths)
            if len(lengths) != len(starts):
                raise ValueError(f"there are {len(starts)} offsets, but {len(lengths)} lengths")
            self._len, counts = int(lengths.sum()), ffi.from_buffer("PINC_Offset[]", lengths)
        # A finalizer in Python could swallow a Ctrl-C.
        handle = self._owner = ffi.gc(ffi.new("PINC_Decomp *"), lib.pinc_decomp_free)
        runs = len(starts), ffi.from_buffer("PINC_Offset[]", starts), counts
        call(lib.pinc_decomp_create, len(self._shape), self._shape, *runs, handle)
        self._handle: Any = handle[0]
        self._starts, self._lengths = starts.copy(), None if lengths is None else np.array(lengths)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the whole array."""
        return self._shape

    def _indices(self) -> Array:
        """The flat index of each value."""
        if self._lengths is None:
            return self._starts
        firsts = self._starts - (np.cumsum(self._lengths) - self._lengths)
        indices: Array = np.repeat(firsts, self._lengths) + np.arange(self._len)
        return indices

    def __len__(self) -> int:
        """The number of values in the share."""
        return self._len

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle or copy a Decomposition; make it where it is used")

    def __repr__(self) -> str:
        return f"<pinc.Decomposition: {self._len} values of {self._shape}>"

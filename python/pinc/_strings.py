"""netCDF-4's strings of any length."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ._arrays import Array
from ._file import File
from ._library import ffi, lib
from ._selection import Axis, Selection, Share, fit


def for_c(strings: Iterable[object], encoding: str = "utf-8") -> list[Any]:
    """A `char *` for each, which lives as long as the list."""
    encoded = [it.encode(encoding) if isinstance(it, str) else it for it in strings]
    for string in encoded:
        if not isinstance(string, bytes):
            raise TypeError(f"a str is needed, not {type(string).__name__}")
        if b"\0" in string:
            raise ValueError(f"{string!r} holds a NUL")
    return [ffi.new("char[]", string) for string in encoded]


def from_c(count: int, fill: Callable[[Any], None]) -> list[bytes]:
    """The strings that `fill` has libpinc allocate."""
    strings = ffi.new("char *[]", count)
    try:
        fill(strings)
        return [ffi.string(string) for string in strings]
    finally:
        lib.ncmpix_free_string(count, strings)


def _axes(selection: Selection | Share) -> list[Axis]:
    if isinstance(selection, Share):
        raise TypeError("a Decomposition does not select strings")
    return selection.axes


def take_part(file: File, varid: int, ndim: int, writes: bool) -> None:
    """A collective call with no strings."""
    if writes:
        file.call(lib.ncmpix_put_varn_string_all, varid, 0, ffi.NULL, ffi.NULL, ffi.NULL)
    else:
        room = ffi.new("char *[1]")
        file.call(lib.ncmpix_get_vara_string_all, varid, [0] * ndim, [0] * ndim, room)
        lib.ncmpix_free_string(1, room)


def reader(varid: int, selection: Selection | Share, encoding: str) -> Callable[[File], Any]:
    """A function that reads the selection's bounding box, and picks the selected strings."""
    axes = [np.asarray(axis, np.int64) for axis in _axes(selection)]
    start = [int(axis.min()) if axis.size else 0 for axis in axes]
    count = [int(axis.max() - axis.min()) + 1 if axis.size else 0 for axis in axes]

    def read(file: File) -> Any:
        get = lib.ncmpix_get_vara_string_all if file.collective else lib.ncmpix_get_vara_string
        found = from_c(math.prod(count), lambda room: file.call(get, varid, start, count, room))
        box = np.array([it.decode(encoding, "replace") for it in found], object).reshape(count)
        picked = box[np.ix_(*(axis - first for axis, first in zip(axes, start, strict=True)))]
        return np.asarray(picked, object).reshape(selection.shape)[()]

    return read


def writer(
    varid: int, selection: Selection | Share, values: Array, encoding: str
) -> Callable[[File], None]:
    """Checks the values, and returns a function that writes them."""
    axes = _axes(selection)
    strings = for_c(fit(np.ma.filled(values, ""), selection.shape).flat, encoding)
    rows = [axis for axis in axes if isinstance(axis, range) and axis.step == 1]
    if len(rows) == len(axes):
        slabs = [([row.start for row in rows], [len(row) for row in rows])]
    else:
        slabs = [([*map(int, index)], [1] * len(axes)) for index in itertools.product(*axes)]
    starts, counts = ([ffi.new("PINC_Offset[]", it[side]) for it in slabs] for side in (0, 1))

    def write(file: File) -> None:
        count = len(slabs) if strings else 0
        file.call(lib.ncmpix_put_varn_string_all, varid, count, starts, counts, strings)

    return write

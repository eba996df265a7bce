"""The end of an unlimited dimension: appends, and dropping the last records."""

import contextlib
import operator
from collections.abc import Callable, Mapping
from typing import Any

from . import _arrays, _foreign, _transfer
from ._arrays import Array
from ._dimension import Dimension
from ._file import File
from ._library import ffi, lib
from ._variable import Variable


def truncate(file: File, records: int, find: Callable[[], Dimension] | None) -> None:
    with file.lock, _transfer.noting_failure(file):
        file.check_no_batch("truncate")
        file.begin_writes()
        try:
            length, dimid = operator.index(records), find()._dimid if find else None
            if not 0 <= length < 2**63:
                raise ValueError(f"a file cannot have {length} records")
        except Exception:
            with contextlib.suppress(Exception):
                file.call(lib.pinc_truncate_records, -1)
            raise
        if dimid is None:
            file.call(lib.pinc_truncate_records, length)
        else:
            file.call(lib.pinc_truncate_dim, dimid, length)


def _records_of(variable: Variable, dimension: Dimension, given: Any) -> Array:
    dimensions, values = variable.get_dims(), _foreign.source(given)
    if not dimensions or dimensions[0]._dimid != dimension._dimid:
        raise ValueError(f"the first dimension of {variable.name!r} is not {dimension.name!r}")
    # This raises for a variable that holds no numbers or characters.
    variable._packing()
    values = _arrays.usable(values, variable._dtype)
    if (values.dtype == _arrays.CHAR) != (variable._dtype == _arrays.CHAR):
        raise TypeError(f"{values.dtype} does not convert to {variable._dtype}")
    record = tuple(map(len, dimensions[1:]))
    if values.ndim == 0 or values.shape[1:] != record:
        raise ValueError(
            f"a record of {variable.name!r} has the shape {record}, not those of {values.shape}"
        )
    return values


def _place(file: File, dimid: int, count: int) -> range:
    first = ffi.new("PINC_Offset *")
    file.call(lib.pinc_next_records, dimid, count, first, ffi.NULL)
    return range(first[0], first[0] + count)


def append(
    file: File,
    find: Callable[[], Dimension],
    columns: Mapping[str, Any],
    variable: Callable[[str], Variable],
) -> range:
    """Checks a rank's values before it reserves records, so that no record stays unwritten."""
    with file.lock, _transfer.noting_failure(file):
        file.check_no_batch("append")
        file.begin_writes()
        dimid = -1
        try:
            dimension = find()
            dimid = dimension._dimid
            if not hasattr(columns, "items"):
                raise TypeError("the columns must be a mapping from names of variables to values")
            named = [(variable(name), values) for name, values in columns.items()]
            arrays = [(it, _records_of(it, dimension, values)) for it, values in named]
            counts = {it.name: len(values) for it, values in arrays}
            if len(set(counts.values())) > 1:
                raise ValueError(f"the variables get different numbers of records: {counts}")
        except Exception:
            with contextlib.suppress(Exception):
                _place(file, dimid, 0)
                with _transfer.batch(file):
                    pass
            raise
        place = _place(file, dimid, max(counts.values(), default=0))
        with _transfer.batch(file):
            for it, values in arrays:
                it[place.start : place.stop] = values
        return place

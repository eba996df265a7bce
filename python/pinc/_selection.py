"""From an index to the positions that it means along each axis of a variable."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._arrays import Array, source
from ._decomposition import Decomposition
from ._dimension import Dimension
from ._library import lib

# Positions in the order of their values. An array is never one that a range could stand for.
Axis: TypeAlias = "range | Array"
Shape: TypeAlias = tuple[int, ...]

_MOST_RECORDS = 2**63 - 1


class Selection(NamedTuple):
    axes: list[Axis]
    # That of the values: without the axes of integers, and with those of None.
    shape: Shape


class Share(NamedTuple):
    decomposition: Decomposition
    record: int
    shape: Shape


def _item(item: Any) -> Any:
    """An int, a slice, None, an ellipsis, or an array of one dimension."""
    if item is None or item is ... or type(item) in (int, slice):
        return item
    array = source(item)
    if isinstance(array, np.ma.MaskedArray):
        if array.dtype.kind != "b" and np.ma.is_masked(array):
            raise IndexError("an index has masked values")
        array = np.asarray(array.filled(0))
    if array.ndim == 0 and array.dtype.kind in "iu":
        return int(array)
    if array.ndim == 1 and (array.dtype.kind in "iub" or array.size == 0):
        return array
    raise IndexError(
        "an index is an integer, a slice, `...`, None, or a list of integers or of booleans,"
        f" not {type(item).__name__} of {array.dtype} with the shape {array.shape}"
    )


def _spell_out(key: tuple[Any, ...], ndim: int) -> list[Any]:
    """One item for each axis, and any Nones."""
    items = [_item(item) for item in key]
    # As in netCDF4-python, `scalar[:]` and `scalar[0]` are its value.
    is_plain = ndim == 0 and len(items) == 1 and isinstance(items[0], (int, slice))
    if is_plain and items[0] in (slice(None), 0, -1):
        return []
    ellipses = [place for place, item in enumerate(items) if item is ...]
    given = sum(item is not None for item in items) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one `...`")
    if given > ndim:
        raise IndexError(f"{given} indices are too many for {ndim} dimensions")
    place = ellipses[0] if ellipses else len(items)
    items[place : place + 1] = [slice(None)] * (ndim - given)
    return items


def _position(index: int, dimension: Dimension, grows: bool) -> int:
    """Checks an index, and counts a negative one from the end."""
    if grows and 0 <= index < _MOST_RECORDS:
        return index
    end = len(dimension)
    if not -end <= index < end:
        raise IndexError(f"index {index} is outside {dimension.name!r} (length {end})")
    return index % end


def _positions(indices: Array, dimension: Dimension, grows: bool) -> Axis:
    if indices.dtype.kind == "b":
        if len(indices) != len(dimension):
            raise IndexError(
                f"{len(indices)} booleans do not suit {dimension.name!r} (length {len(dimension)})"
            )
        indices = np.flatnonzero(indices)
    if len(indices) == 0:
        return range(0)
    lowest = int(indices.min())
    for extreme in (lowest, int(indices.max())):
        _position(extreme, dimension, grows)
    indices = indices.astype(np.int64)
    if lowest < 0:
        indices[indices < 0] += len(dimension)
    first, steps = int(indices[0]), np.diff(indices)
    step = int(steps[0]) if len(steps) else 1
    is_even = step != 0 and (steps == step).all()
    return range(first, first + step * len(indices), step) if is_even else indices


def _new_records(item: slice, count: int | None) -> range | None:
    """The records of a slice that does not depend on how many there are. `count` are given."""
    start = operator.index(item.start or 0)
    step = 1 if item.step is None else operator.index(item.step)
    if start < 0 or step <= 0:
        return None
    if item.stop is None:
        return None if count is None else range(start, start + count * step, step)
    return range(start, min(item.stop, _MOST_RECORDS), step) if item.stop >= 0 else None


def _share(key: tuple[Any, ...], dimensions: Sequence[Dimension], grows: bool) -> Share:
    *front, decomposition = key
    record = lib.PINC_NO_RECORD
    if front:
        if len(front) > 1 or not dimensions or not isinstance(index := _item(front[0]), int):
            raise IndexError("only one integer can come before a Decomposition")
        record = _position(index, dimensions[0], grows and dimensions[0].isunlimited())
    return Share(decomposition, record, (len(decomposition),))


def select(key: Any, dimensions: Sequence[Dimension], written: Shape | None) -> Selection | Share:
    """`written` is the shape of the values of a write that can make a dimension longer.

    The number of records is asked only if it matters, as that waits for output in the background.
    """
    key = key if isinstance(key, tuple) else (key,)
    if key and isinstance(key[-1], Decomposition):
        return _share(key, dimensions, written is not None)
    items = _spell_out(key, len(dimensions))
    axes: list[Axis] = []
    shape: list[int] = []
    for item in items:
        if item is None:
            shape.append(1)
            continue
        dimension = dimensions[len(axes)]
        grows = written is not None and dimension.isunlimited()
        if isinstance(item, int):
            first = _position(item, dimension, grows)
            axes.append(range(first, first + 1))
            continue
        axis: Axis | None = None
        if not isinstance(item, slice):
            axis = _positions(item, dimension, grows)
        elif written is not None and grows:
            from_end = sum(not isinstance(other, int) for other in items) - len(shape)
            count = written[-from_end] if from_end <= len(written) else None
            # One record's values are broadcast over no records: they are meant to be the first.
            is_one_record = len(written) + 1 == from_end == len(dimensions)
            if is_one_record and not axes and item == slice(None) and len(dimension) == 0:
                count = 1
            axis = _new_records(item, count)
        axes.append(range(len(dimension))[item] if axis is None else axis)
        shape.append(len(axes[-1]))
    return Selection(axes, tuple(shape))


def fit(values: Array, shape: Shape) -> Array:
    """Broadcasts. Values that are flat, or differ only in axes of length 1, are reshaped too."""
    if values.shape == shape:
        return values
    long_axes = [[length for length in it if length != 1] for it in (values.shape, shape)]
    if long_axes[0] == long_axes[1] or values.shape == (np.prod(shape),):
        return values.reshape(shape)
    given = values.shape
    while values.ndim > len(shape) and len(values) == 1:
        values = values[0, ...]
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ValueError(f"values of the shape {given} do not fit the selection {shape}") from None

"""From an index to the positions that it means along each axis of a variable."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ._arrays import Array
from ._decomposition import Decomposition
from ._dimension import Dimension
from ._foreign import source

# Positions in the order of their values. An array is never one that a range could stand for.
Axis: TypeAlias = "range | Array"
Shape: TypeAlias = tuple[int, ...]

_MOST_RECORDS = 2**63 - 1


class Selection(NamedTuple):
    axes: list[Axis]
    # That of the values: without the axes of integers, and with those of None.
    shape: Shape
    # For each axis of the values, the variable's.
    places: list[int | None]

    def narrowed(self, box: list[range]) -> "Selection":
        """The part that these ranges of the values stand for."""
        axes = list(self.axes)
        for place, part in zip(self.places, box, strict=True):
            if place is not None:
                axes[place] = axes[place][part.start : part.stop]
        return Selection(axes, tuple(map(len, box)), self.places)


class Share(NamedTuple):
    decomposition: Decomposition
    # The axes before its own, and after them.
    before: list[Axis]
    after: list[Axis]
    shape: Shape

    def with_own(self, own: list[Axis]) -> list[Axis]:
        return [*self.before, *own, *self.after]


class _Values:
    """Stands for the dimensions of a Decomposition: to the caller, its values are one axis."""

    name = "the Decomposition"

    def __init__(self, decomposition: Decomposition) -> None:
        self._len = len(decomposition)

    def __len__(self) -> int:
        return self._len

    def isunlimited(self) -> bool:
        return False


def _item(item: Any) -> Any:
    """An int, a slice, None, an ellipsis, or an array of one dimension."""
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if isinstance(item, Decomposition):
        raise IndexError("an index can have only one Decomposition")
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


def _squeezed(shape: Sequence[int | None]) -> list[int | None]:
    return [length for length in shape if length != 1]


def _count(written: Shape, shape: list[int | None], place: int) -> int | None:
    """The length of the values along an open-ended axis; None if they lack that axis."""
    if len(written) != len(shape) and shape.count(None) == 1:
        # Axes of length 1 may be spare, or left out.
        given, before, after = (
            _squeezed(written),
            _squeezed(shape[:place]),
            _squeezed(shape[place + 1 :]),
        )
        if (
            len(given) > len(before)
            and given[: len(before)] + given[len(before) + 1 :] == before + after
        ):
            return given[len(before)]
        if len(written) > len(shape) and given == before + after:
            return 1
    from_end = len(shape) - place
    return written[-from_end] if from_end <= len(written) else None


def _start_and_step(item: slice) -> tuple[int, int]:
    return operator.index(item.start or 0), 1 if item.step is None else operator.index(item.step)


def _open_records(item: slice, dimension: Dimension, count: int | None) -> range:
    """Values that lack the axis go to all records from the start on, or else make a new one."""
    start, step = _start_and_step(item)
    if start < 0:
        there = range(len(dimension))[item]
        if not there and count != 0:
            raise IndexError(f"index {start} is outside {dimension.name!r} (length 0)")
        return there
    if count is None:
        count = len(range(len(dimension))[item]) or 1
    return range(start, start + count * step, step)


def _slice(item: slice, dimension: Dimension, grows: bool) -> range | None:
    """The positions of a slice; None for an open-ended write, whose values decide them."""
    start, step = _start_and_step(item)
    if grows and step > 0 and item.stop is None:
        return None
    if grows and step > 0 and start >= 0 and item.stop >= 0:
        return range(start, min(item.stop, _MOST_RECORDS), step)
    return range(len(dimension))[item]


def select(key: Any, dimensions: Sequence[Dimension], written: Shape | None) -> Selection | Share:
    """`written` is the shape of the values of a write that can make a dimension longer.

    The number of records is asked only if it matters, as that waits for output in the background.
    """
    key = key if isinstance(key, tuple) else (key,)
    at = next((at for at, it in enumerate(key) if isinstance(it, Decomposition)), None)
    if at is None:
        return _select(_spell_out(key, len(dimensions)), dimensions, written)
    decomposition, whole = key[at], slice(None)
    if (others := len(dimensions) - len(decomposition.shape)) < 0:
        given = f"a Decomposition of the shape {decomposition.shape}"
        raise ValueError(f"{given} does not suit a variable of {len(dimensions)} dimensions")
    items = _spell_out((*key[:at], whole, *key[at + 1 :]), others + 1)
    first = [it is whole for it in items if it is not None].index(True)
    after = dimensions[first + len(decomposition.shape) :]
    seen = [*dimensions[:first], cast(Dimension, _Values(decomposition)), *after]
    axes, shape, _ = _select(items, seen, written)
    return Share(decomposition, axes[:first], axes[first + 1 :], shape)


def _select(items: list[Any], dimensions: Sequence[Dimension], written: Shape | None) -> Selection:
    axes: list[Axis] = []
    shape: list[int | None] = []
    places: list[int | None] = []
    endless: list[tuple[int, int, slice]] = []
    for item in items:
        if item is None:
            shape.append(1)
            places.append(None)
            continue
        dimension = dimensions[len(axes)]
        grows = written is not None and dimension.isunlimited()
        if isinstance(item, int):
            first = _position(item, dimension, grows)
            axes.append(range(first, first + 1))
            continue
        is_slice = isinstance(item, slice)
        axis = _slice(item, dimension, grows) if is_slice else _positions(item, dimension, grows)
        if axis is None:
            endless.append((len(axes), len(shape), item))
        places.append(len(axes))
        axes.append(range(0) if axis is None else axis)
        shape.append(None if axis is None else len(axis))
    for number, place, item in endless:
        axes[number] = _open_records(item, dimensions[number], _count(written or (), shape, place))
    return Selection(axes, tuple(1 if it is None else len(axes[it]) for it in places), places)


def fit(values: Array, shape: Shape) -> Array:
    """Broadcasts. Values that are flat, or differ only in axes of length 1, are reshaped too."""
    if values.shape == shape:
        return values
    if _squeezed(values.shape) == _squeezed(shape) or values.shape == (np.prod(shape),):
        return values.reshape(shape)
    given = values.shape
    while values.ndim > len(shape) and len(values) == 1:
        values = values[0, ...]
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ValueError(f"values of the shape {given} do not fit the selection {shape}") from None

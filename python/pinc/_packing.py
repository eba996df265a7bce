"""Masking and scaling, by the attributes of NetCDF's conventions, as netCDF4-python does them."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._arrays import CHAR, Array

DEFAULT_FILLS: dict[str, Any] = {
    "S1": b"\0",
    "i1": -127,
    "u1": 255,
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
# The same for users, as netCDF4-python spells it.
default_fillvals = {**DEFAULT_FILLS, "S1": "\0"}
MASKING = ("_FillValue", "missing_value", "valid_min", "valid_max", "valid_range")
NAMES = (*MASKING, "scale_factor", "add_offset", "_Unsigned", "_Encoding")
# Values that are searched at a time, so that the temporary arrays stay in the cache.
_BLOCK = 1 << 18

# A comparison that finds missing or invalid values, and what it compares them with.
_Test = tuple[Callable[[Array, Array], Any], Array]


def exactly(value: object, dtype: np.dtype[Any]) -> Array | None:
    """The value in another type, unless that changes it."""
    given = np.asarray(value.encode() if isinstance(value, str) else value)
    if (given.dtype.kind == "S") != (dtype == CHAR) or given.dtype.kind not in "Siuf":
        return None
    with np.errstate(all="ignore"):
        cast = given.astype(dtype)
    return cast if np.array_equal(cast, given, equal_nan=dtype.kind == "f") else None


def as_fill_value(given: Any, dtype: np.dtype[Any]) -> Array:
    """A `_FillValue` has the type of its variable. Only a float may be rounded to get it."""
    if isinstance(given, str) and given == "default":
        given = DEFAULT_FILLS[dtype.str[1:]]
    value = exactly(given, dtype)
    if value is None and dtype.kind == "f" and np.asarray(given).dtype.kind in "iuf":
        with np.errstate(over="ignore"):
            value = np.array(given, dtype)
        value = value if np.isfinite(value).all() else None
    if value is None or value.size != 1:
        raise ValueError(f"the fill value {given!r} does not fit {dtype}")
    return value


def _holding(dtypes: list[np.dtype[Any]], extremes: list[int]) -> np.dtype[Any]:
    """The smallest type of integers for these types and numbers; else the widest of their kind."""
    dtype = np.result_type(*dtypes, *map(np.min_scalar_type, extremes))
    return (
        dtype
        if dtype.kind in "iu"
        else np.dtype(f"{dtypes[0].kind}8" if dtypes[0].itemsize == 8 else "i8")
    )


def _unscaled(stored: Array, factor: Any, offset: Any, mask: Array | None) -> Array:
    """`stored * factor + offset`, in a type that neither cuts a value nor wraps it around."""
    dtypes = [stored.dtype, *(it.dtype for it in (factor, offset) if it is not None)]
    dtype = np.result_type(*dtypes)
    if (factor, offset) == (1, 0) and np.can_cast(stored.dtype, factor.dtype):
        dtype = factor.dtype
    factor, offset = (
        (1 if factor is None else factor.item()),
        (0 if offset is None else offset.item()),
    )
    if all(it.kind in "iu" for it in dtypes):
        limits = np.iinfo(stored.dtype)
        dtype = _holding(
            dtypes,
            [
                it * f + o
                for it in (limits.min, limits.max)
                for f, o in [(factor, 0), (factor, offset)]
            ],
        )
        shown = stored if mask is None else stored[~mask]
        if dtype.itemsize == 8 and shown.size:
            ends = [int(it) * factor + offset for it in (shown.min(), shown.max())]
            if min(ends) < np.iinfo(dtype).min or max(ends) > np.iinfo(dtype).max:
                raise OverflowError(f"a value does not fit {dtype} once it is scaled")
    values = stored.astype(dtype)
    with np.errstate(all="ignore"):
        if factor != 1:
            values *= np.array(factor).astype(dtype)
        if offset != 0:
            values += np.array(offset).astype(dtype)
    return values


def _equal(values: Array, marker: Array) -> Any:
    return values == marker if marker == marker else np.isnan(values)  # noqa: PLR0124


class Packing:
    """What a variable's attributes say about its values."""

    def __init__(self, name: str, dtype: np.dtype[Any], attributes: Mapping[str, Any]) -> None:
        self._name, self._stored, self._attributes = name, dtype, attributes
        self.encoding: str | None = attributes.get("_Encoding") if dtype == CHAR else None
        is_unsigned = dtype.kind == "i" and str(attributes.get("_Unsigned")) in ("true", "True")
        self._unsigned = np.dtype(f"u{dtype.itemsize}") if is_unsigned else None
        self._default = np.array(DEFAULT_FILLS[dtype.str[1:]], dtype)
        self._known: dict[str, Any] = {}
        # Not a cached_property: before Python 3.12 those share a lock, which a fork can leave held.
        self._tests: list[_Test] | None = None

    def _attribute(self, name: str) -> Any:
        """None if there is none that can be used. Only who needs it hears of that."""
        if name in self._attributes and name not in self._known:
            value = self._attributes[name]
            if name in MASKING:
                value = self._comparable(name, value)
            elif isinstance(value, str) or np.ndim(value) or self._stored == CHAR:
                value = None
            if value is None:
                message = f"the {name} of {self._name!r} does not suit its type, and is ignored"
                warnings.warn(message, stacklevel=2)
            self._known[name] = value
        return self._known.get(name)

    def _comparable(self, name: str, value: Any) -> Array | None:
        """Of the stored type where that holds it. A limit may have another."""
        given, exact = np.asarray(value), exactly(value, self._stored)
        is_limit = name.startswith("valid") and given.dtype.kind in "iuf"
        if is_limit and self._unsigned is not None and given.itemsize > self._stored.itemsize:
            # Only the stored type has to spell large numbers as negative ones.
            exact = None if name == "valid_min" or given.flat[-1] >= 0 else exact
        elif exact is None and self._unsigned is not None:
            exact = exactly(value, self._unsigned)
            exact = None if exact is None else exact.view(self._stored)
        if exact is not None or not is_limit or self._stored == CHAR:
            return exact
        if self._stored.kind == "f":
            with np.errstate(over="ignore"):
                return given.astype(self._stored)
        # Some writers give the range of packed values unpacked.
        is_packed = "scale_factor" in self._attributes or "add_offset" in self._attributes
        return None if given.dtype.kind == "f" and is_packed else given

    def is_like(self, other: "Packing") -> bool:
        """Whether their attributes are the same."""
        own, others = (
            {name: np.asarray(value).tobytes() for name, value in it._attributes.items()}
            for it in (self, other)
        )
        return own == others

    @property
    def scales(self) -> bool:
        """Whether values differ from what is stored, if scaling is on."""
        return self._unsigned is not None or any(it is not None for it in self._scaling())

    def _scaling(self) -> tuple[Any, Any]:
        return self._attribute("scale_factor"), self._attribute("add_offset")

    def _markers(self) -> list[Array]:
        """The values that stand for none. The first is the one to write."""
        missing, fill = self._attribute("missing_value"), self._attribute("_FillValue")
        lists = [missing, self._default if fill is None else fill]
        return [np.array(one, self._stored) for it in lists if it is not None for one in it.flat]

    def _marker(self, is_unsigned: bool) -> Array:
        """What a masked value is stored as. Bytes may have only a valid range to say so."""
        first = self._markers()[0]
        others = [0, -1, 127, -128] if self._stored in (np.int8, np.uint8) else []
        view = self._unsigned if is_unsigned and self._unsigned is not None else self._stored
        for marker in [first, *np.array(others).astype(self._stored)] if others else []:
            shown = np.asarray(marker).view(view)
            if self.mask(shown) is not None:
                return np.asarray(marker)
        return first

    def _several_missing(self) -> Any:
        missing = self._attribute("missing_value")
        return missing if missing is not None and missing.size > 1 else None

    def _limits(self) -> list[tuple[np.ufunc, Array]]:
        if self._stored == CHAR:
            return []
        both = self._attribute("valid_range")
        if both is not None and both.size == 2:
            limits = [both[0, ...], both[1, ...]]
        else:
            limits = [self._attribute("valid_min"), self._attribute("valid_max")]
        tests = zip((np.less, np.greater), limits, strict=True)
        return [(test, it.reshape(())) for test, it in tests if it is not None and it.size == 1]

    def _make_tests(self) -> list[_Test]:
        markers = self._markers()
        # Any value of a byte is likely to be data.
        if self._stored in (np.int8, np.uint8) and self._attribute("_FillValue") is None:
            markers.pop()
        return [*((_equal, marker) for marker in markers), *self._limits()]

    def mask(self, values: Array) -> Array | None:
        """Which of the stored values are missing or invalid; None if none is."""
        if self._tests is None:
            self._tests = self._make_tests()
        # With `_Unsigned`, the attributes are stored as signed too.
        wider = [it for _, it in self._tests if it.dtype != self._stored]
        if values.dtype == np.int8 and any(127 < it <= 255 for it in wider):
            # The User Guide has such a range make bytes unsigned.
            values = values.view(np.uint8)
        tests = [
            (test, it.view(values.dtype) if it.dtype == self._stored else it.reshape(1))
            for test, it in self._tests
        ]
        flat = values.reshape(-1) if values.flags.c_contiguous else values.flat
        mask = None
        for start in range(0, values.size, _BLOCK):
            block = flat[start : start + _BLOCK]
            for test, it in tests:
                if (found := test(block, it)).any():
                    mask = np.zeros(values.size, bool) if mask is None else mask
                    mask[start : start + _BLOCK] |= found
        return None if mask is None else mask.reshape(values.shape)

    def unpack(self, values: Array, masks: bool, scales: bool) -> tuple[Array, Array | None]:
        """The values that stored ones stand for, and their mask. Masked ones are not scaled."""
        if scales and self._unsigned is not None:
            values = values.view(self._unsigned)
        mask = self.mask(values) if masks else None
        factor, offset = self._scaling() if scales else (None, None)
        stored = values
        # As in netCDF4-python, one attribute that changes nothing does not change the type either.
        if factor not in (None, 1) or offset not in (None, 0) or None not in (factor, offset):
            values = _unscaled(stored, factor, offset, mask)
        if mask is not None and values is not stored:
            np.copyto(values, stored, casting="unsafe", where=mask)
        return values, mask

    def fill_value(self, stored: Array, mask: Array, scales: bool) -> Any:
        """What a masked array of these values is filled with: `missing_value` if that is there."""
        markers = self._markers()
        has_missing = any(_equal(stored[mask], marker).any() for marker in markers[:-1])
        marker = markers[0 if has_missing else -1]
        return marker.view(self._unsigned) if scales and self._unsigned is not None else marker

    def pack(self, values: Array, masks: bool, scales: bool) -> Array:
        """The values to store. They are the same array, if nothing has to change."""
        mask = np.ma.getmask(values) if masks or scales else np.ma.nomask
        given = values = np.asarray(values)
        is_unsigned = scales and self._unsigned is not None
        if mask is not np.ma.nomask and mask.all() and self._several_missing() is None:
            return np.broadcast_to(self._marker(is_unsigned), values.shape)
        factor, offset = self._scaling() if scales else (None, None)
        if factor is not None or offset is not None:
            values = self._scaled(values, factor, offset)
            if self._stored.kind in "iu" and values.dtype.kind == "f":
                np.rint(values, out=values)
                if (is_nan := np.isnan(given)).any():
                    mask = mask | is_nan
        if scales and self._unsigned is not None:
            values = self._signed(values, self._unsigned, mask)
        if mask is np.ma.nomask or not mask.any():
            return values
        return self._with_markers(values, given, mask, self._marker(is_unsigned))

    def _scaled(self, values: Array, factor: Any, offset: Any) -> Array:
        dtype = np.result_type(
            values.dtype, *(it.dtype for it in (factor, offset) if it is not None)
        )
        if dtype.kind in "iu":
            # The difference must not wrap around.
            is_exact = factor in (None, 1) and values.dtype != np.uint64
            dtype = np.dtype("i8" if is_exact else "f8")
        elif self._stored.itemsize > 2:
            dtype = np.result_type(dtype, self._stored)
        values = values.astype(dtype)
        with np.errstate(all="ignore"):
            if offset is not None:
                values -= offset.astype(dtype)
            if factor not in (None, 1):
                values /= factor.astype(dtype)
        return values

    def _signed(self, values: Array, unsigned: np.dtype[Any], mask: Any) -> Array:
        """Numbers that only the unsigned type holds become the signed ones of the same bits."""
        if values.dtype == unsigned:
            return values.view(self._stored)
        signed, limits = (
            np.array(values, "f8" if values.dtype.kind == "f" else "i8"),
            np.iinfo(self._stored),
        )
        is_negative = ~mask & (values <= -1)
        is_huge = ~mask & (values >= float(np.iinfo(unsigned).max + 1))
        if is_negative.any() and limits.bits == 64:
            raise OverflowError(f"a value of {self._name!r} is negative, and it is unsigned")
        wraps = ~mask & ~is_huge & (values >= 0) & ((signed > limits.max) | (signed < 0))
        signed[wraps] = values[wraps].astype(unsigned).view(self._stored)
        if limits.bits < 64:
            # libpinc refuses this, as it does any value that does not fit.
            signed[is_negative | is_huge] = limits.min - 1
        return signed

    def _with_markers(self, values: Array, given: Array, mask: Any, marker: Array) -> Array:
        dtype = np.result_type(values.dtype, self._stored)
        if dtype.kind == "f" and self._stored in (np.int64, np.uint64):
            # No float holds such a marker, so this conversion cannot be left to libpinc.
            dtype, shown = self._stored, values[~mask]
            if not ((shown >= np.iinfo(dtype).min) & (shown < np.iinfo(dtype).max + 1.0)).all():
                raise OverflowError(f"a value does not fit {dtype}, the type of {self._name!r}")
        with np.errstate(invalid="ignore"):
            packed = values.astype(dtype)
        np.copyto(packed, marker, where=mask)
        # Of several missing values, each keeps its meaning.
        if (missing := self._several_missing()) is not None:
            np.copyto(packed, given, casting="unsafe", where=mask & np.isin(given, missing))
        return packed

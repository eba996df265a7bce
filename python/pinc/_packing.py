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
                value = exactly(value, self._stored)
            elif isinstance(value, str) or np.ndim(value) or self._stored == CHAR:
                value = None
            if value is None:
                message = f"the {name} of {self._name!r} does not suit its type, and is ignored"
                warnings.warn(message, stacklevel=2)
            self._known[name] = value
        return self._known.get(name)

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
        tests = [(test, it.view(values.dtype)) for test, it in self._tests]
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
        if factor is not None and offset is not None:
            is_plain = factor == 1 and offset == 0
            values = values.astype(factor.dtype) if is_plain else values * factor + offset
        elif factor is not None and factor != 1:
            values = values * factor
        elif offset is not None and offset != 0:
            values = values + offset
        values = np.asarray(values)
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
        if mask is not np.ma.nomask and mask.all() and self._several_missing() is None:
            return np.broadcast_to(self._markers()[0], values.shape)
        factor, offset = self._scaling() if scales else (None, None)
        if factor is not None or offset is not None:
            # In integers, the difference could wrap around.
            if values.dtype.kind in "iu" and values.itemsize < 8 and isinstance(offset, np.integer):
                values = values.astype(np.int64)
            with np.errstate(all="ignore"):
                values = values if offset is None else values - offset
                values = np.asarray(values if factor is None else values / factor)
            if self._stored.kind in "iu" and values.dtype.kind == "f":
                np.rint(values, out=values)
        if scales and self._unsigned is not None:
            values = self._signed(values, self._unsigned, mask)
        if mask is np.ma.nomask or not mask.any():
            return values
        return self._with_markers(values, given, mask)

    def _signed(self, values: Array, unsigned: np.dtype[Any], mask: Any) -> Array:
        """Numbers that only the unsigned type holds become the signed ones of the same bits."""
        if values.dtype == unsigned:
            return values.view(self._stored)
        wraps = ~mask & (values > np.iinfo(self._stored).max) & (values <= np.iinfo(unsigned).max)
        if not wraps.any():
            return values
        signed = np.array(values, "f8" if values.dtype.kind == "f" else "i8")
        signed[wraps] = values[wraps].astype(unsigned).view(self._stored)
        return signed

    def _with_markers(self, values: Array, given: Array, mask: Any) -> Array:
        marker = self._markers()[0]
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

"""Masking and scaling, by the attributes of NetCDF's conventions. libpinc has the rules."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import CHAR, DATATYPES, DTYPES, Array
from ._library import call, ffi, lib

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
_SCALING = ("scale_factor", "add_offset")
NAMES = (*MASKING, *_SCALING, "_Unsigned", "_Encoding")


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


def _address(array: Array | None) -> Any:
    """The caller keeps the array, which is contiguous."""
    return ffi.NULL if array is None else ffi.cast("void *", array.ctypes.data)


def _contiguous(array: Any) -> Array:
    return np.asarray(array, order="C")


class _Rules:
    """A `PINC_Packing`, and what it says."""

    def __init__(self, ncid: int, varid: int, stored: np.dtype[Any], scales: bool) -> None:
        # A finalizer in Python could swallow a Ctrl-C.
        self._owner = ffi.gc(ffi.new("PINC_Packing *"), lib.pinc_packing_free)
        call(lib.pinc_packing_create, ncid, varid, scales, self._owner)
        self.handle, facts, count = self._owner[0], ffi.new("int[5]"), ffi.new("PINC_Offset *")
        call(lib.pinc_packing_inq, self.handle, *(facts + at for at in range(5)))
        self.bits, self.unpacked = DTYPES[facts[0]], DTYPES[facts[1]]
        self.unpacks, self.packs = bool(facts[2]), bool(facts[3])
        self.ignored = [name for bit, name in enumerate(MASKING + _SCALING) if facts[4] >> bit & 1]
        call(lib.pinc_packing_inq_markers, self.handle, count, ffi.NULL)
        # All of `missing_value`, and then the fill value.
        self.markers = np.empty(count[0], stored)
        call(lib.pinc_packing_inq_markers, self.handle, count, _address(self.markers))


class Packing:
    """What a variable's attributes say about its values."""

    def __init__(
        self, ids: tuple[int, int], name: str, dtype: np.dtype[Any], attributes: Mapping[str, Any]
    ) -> None:
        self._name, self._stored, self._attributes = name, dtype, attributes
        self.encoding: str | None = attributes.get("_Encoding") if dtype == CHAR else None
        self._rules = [_Rules(*ids, dtype, scales) for scales in (False, True)]
        self._unwarned = self._rules[True].ignored

    def _use(self, masks: bool, scales: bool) -> _Rules:
        """The rules to apply. Warns once of each ignored attribute that this access would use."""
        for name in [it for it in self._unwarned if (masks if it in MASKING else scales)]:
            self._unwarned = [it for it in self._unwarned if it != name]
            message = f"the {name} of {self._name!r} does not suit its type, and is ignored"
            warnings.warn(message, stacklevel=2)
        return self._rules[scales]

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
        return self._use(masks=False, scales=True).packs

    def unpack(self, values: Array, masks: bool, scales: bool) -> tuple[Array, Array | None]:
        """The values that stored ones stand for, and their mask. Masked ones are not scaled."""
        rules, mask = self._use(masks, scales), None
        stored = _contiguous(values) if masks or rules.unpacks else values
        source = rules.handle, values.size, _address(stored)
        if masks:
            # Its pages take no memory until one of their values is masked.
            mask, found = np.zeros(values.shape, bool), ffi.new("int *")
            call(lib.pinc_packing_mask, *source, _address(mask), found)
            mask = mask if found[0] else None
        if not rules.unpacks:
            return (values if rules.bits == self._stored else values.view(rules.bits)), mask
        meant = np.empty(values.shape, rules.unpacked)
        target = _address(meant), DATATYPES[meant.dtype], ffi.NULL
        call(lib.pinc_packing_unpack, *source, _address(mask), *target)
        return meant, mask

    def fill_value(self, stored: Array, mask: Array, scales: bool) -> Any:
        """What a masked array of these values is filled with: `missing_value` if that is there."""
        rules = self._rules[scales]
        missing = rules.markers[:-1]
        is_there = missing.size > 0 and np.isin(stored[mask], missing).any()
        if missing.dtype.kind == "f" and np.isnan(missing).any():
            is_there = is_there or np.isnan(stored[mask]).any()
        return rules.markers.view(rules.bits)[0 if is_there else -1, ...]

    def pack(self, values: Array, masks: bool, scales: bool) -> tuple[Array, OverflowError | None]:
        """The values to store, and the error to raise after that if one does not fit.

        They are the same array, if nothing has to change.
        """
        mask: Array | np.bool_ = np.ma.getmask(values) if masks or scales else np.ma.nomask
        has_masked, shape = bool(mask.any()), values.shape
        rules, values = self._use(has_masked, scales), np.asarray(values)
        if not has_masked and not rules.packs:
            return values, None
        if has_masked and mask.all() and len(rules.markers) <= 2:
            values, mask = np.zeros((), self._stored), np.True_
        values, flags = _contiguous(values), _contiguous(mask) if has_masked else None
        stored, misfit = np.empty(values.shape, self._stored), None
        source = rules.handle, values.size, _address(values), DATATYPES[values.dtype]
        try:
            call(lib.pinc_packing_pack, *source, _address(flags), _address(stored))
        except OverflowError as error:
            misfit = OverflowError(f"writing {self._name!r}: {error}; it became the fill value")
        return (stored if stored.shape == shape else np.broadcast_to(stored, shape)), misfit

"""From xarray's variables to what a file stores, by xarray's own coders."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray
from xarray import conventions
from xarray.coding import strings

from .._arrays import CHAR
from .._dataset import Dataset
from .._encoding import Encoding
from .._variable import Variable

# What xarray moves between a variable's encoding and its attributes.
_CODED = (
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "_Unsigned",
    "_Encoding",
    "units",
    "calendar",
)
# Keys of an encoding that reading leaves there, or that the coders have dealt with.
_SPENT = {"source", "original_shape", "preferred_chunks", "dtype", "_FillValue", "char_dim_name"}
_CODECS = "zlib", "zstd", "szip", "bzip2", "blosc"
# What stands in for the types that only CDF-5 and netCDF-4 have.
_CLASSIC = {"i8": "i4", "u8": "i4", "u4": "i4", "u2": "i2", "u1": "i1"}


@dataclass
class Encoded:
    variables: dict[Hashable, xarray.Variable]
    attributes: dict[Hashable, Any]


def _has_all_integers(file: Dataset) -> bool:
    return file.data_model in ("NETCDF4", "NETCDF3_64BIT_DATA")


def _is_time(variable: xarray.Variable) -> bool:
    is_object = variable.dtype.kind == "O" and variable.size > 0
    first = variable[(0,) * variable.ndim].values.item() if is_object else None
    return variable.dtype.kind in "mM" or hasattr(first, "calendar")


def _fix_time_units(variable: xarray.Variable, file: Dataset) -> None:
    """xarray would choose them by the values, which differ between ranks and between appends."""
    if "units" in variable.encoding or "dtype" in variable.encoding or not _is_time(variable):
        return
    unit = np.datetime_data(variable.dtype)[0] if variable.dtype.kind in "mM" else "us"
    units = {"ns": "nanoseconds", "us": "microseconds", "ms": "milliseconds"}.get(unit, "seconds")
    units, dtype = (units, "i8") if _has_all_integers(file) else ("seconds", "f8")
    since = "" if variable.dtype.kind == "m" else " since 1970-01-01"
    variable.encoding.update(units=units + since, dtype=np.dtype(dtype))


def _take_encoding(variable: xarray.Variable, stored: Variable) -> None:
    """Gives `variable` the encoding of `stored`, so that appended values mean the same."""
    attributes, is_time = stored.__dict__, _is_time(variable)
    coded = [it for it in _CODED if is_time or it not in ("units", "calendar")]
    variable.attrs = {key: value for key, value in variable.attrs.items() if key not in coded}
    variable.encoding = {"_FillValue": None} | {
        it: attributes[it] for it in coded if it in attributes
    }
    if stored.dtype is not str and variable.dtype.kind != "b":
        variable.encoding["dtype"] = "S1" if stored.dtype == CHAR else stored.dtype


def _narrowed(values: Any, name: object) -> Any:
    narrow = values.astype(_CLASSIC[values.dtype.str[1:]])
    if (narrow != values).any():
        raise OverflowError(
            f"{name!r} has a value that needs {values.dtype}, which this format lacks"
        )
    return narrow


def _attribute(value: Any, name: object, file: Dataset) -> Any:
    if isinstance(value, (str, bytes)):
        return value
    array = np.asarray(value)
    if array.dtype.kind == "b":
        return array.astype("i1")
    if array.dtype.kind not in "iufSUT":
        raise TypeError(f"the attribute {name!r} must be text or numbers, not {value!r}")
    is_foreign = array.dtype.str[1:] in _CLASSIC and not _has_all_integers(file)
    return _narrowed(array, name) if is_foreign else array


def _attributes(given: Mapping[Hashable, Any], file: Dataset) -> dict[Hashable, Any]:
    return {name: _attribute(value, name, file) for name, value in given.items()}


def _as_text(variable: xarray.Variable) -> xarray.Variable:
    """An array of objects must hold strings. Those that are missing are empty."""
    if variable.dtype.kind not in "OT":
        return variable
    values = np.array(variable.values, object)
    is_missing = np.asarray(variable.isnull())
    present = values[~is_missing]
    kind = bytes if present.size and isinstance(present[0], bytes) else str
    if not all(isinstance(it, kind) for it in present):
        return variable.copy(data=np.array(values.tolist(), "f8").reshape(values.shape))
    values[is_missing] = kind()
    return xarray.Variable(variable.dims, values.astype(kind), variable.attrs, variable.encoding)


def _for_classic_types(variable: xarray.Variable, name: Hashable) -> xarray.Variable:
    dtype, attributes = np.dtype(_CLASSIC[variable.dtype.str[1:]]), dict(variable.attrs)
    units = str(attributes.get("units", ""))
    is_time = " since " in units or str(attributes.get("dtype", "")).startswith("timedelta")
    no_time, data = np.iinfo(np.int64).min, variable.data

    def narrow(values: Any) -> Any:
        fill = attributes.get("_FillValue")
        return _narrowed(
            values if fill is None else np.where(values == no_time, fill, values), name
        )

    # Times that are missing need a marker, and so may those that are not yet computed.
    lacks_marker = is_time and variable.dtype == np.int64 and "_FillValue" not in attributes
    if lacks_marker and (variable.chunks is not None or (data == no_time).any()):
        attributes["_FillValue"] = np.int32(-2147483647)
    data = narrow(data) if variable.chunks is None else data.map_blocks(narrow, dtype=dtype)
    return xarray.Variable(variable.dims, data, attributes, variable.encoding)


def encode(
    dataset: xarray.Dataset,
    file: Dataset,
    encoding: Mapping[Hashable, Mapping[str, Any]],
    open_ended: set[Hashable],
    is_appended: bool,
) -> Encoded:
    """All but characters, which `with_characters` adds. `open_ended` dimensions get more values."""
    variables, attributes = conventions.encode_dataset_coordinates(dataset)
    if unknown := encoding.keys() - variables.keys():
        raise KeyError(f"the encoding names {unknown.pop()!r}, which is no variable of the dataset")
    for name, variable in variables.items():
        if not isinstance(name, str) or "/" in name:
            raise ValueError(f"the name of a variable is a str with no slash, not {name!r}")
        if name in encoding:
            variable.encoding = dict(encoding[name])
        if name in file.variables and is_appended:
            _take_encoding(variable, file.variables[name])
        elif open_ended.intersection(variable.dims) or (
            variable.chunks is not None and not _has_all_integers(file)
        ):
            _fix_time_units(variable, file)
    with warnings.catch_warnings():
        # An append checks for itself that the units have stayed.
        if is_appended:
            warnings.filterwarnings("ignore", ".*serialized faithfully")
        variables, attributes = conventions.cf_encoder(variables, attributes)
    coder = strings.EncodedStringCoder(allows_unicode=file.data_model == "NETCDF4")  # type: ignore[no-untyped-call]
    for name, variable in variables.items():
        variable = coder.encode(_as_text(variable), name)
        if variable.dtype.str[1:] in _CLASSIC and not _has_all_integers(file):
            variable = _for_classic_types(variable, name)
        variable.attrs = _attributes(variable.attrs, file)
        variables[name] = variable
    return Encoded(variables, _attributes(attributes, file))


def with_characters(variable: xarray.Variable, name: Hashable, length: int) -> xarray.Variable:
    """Bytes as `length` characters along a new last axis."""
    data = variable.data.astype(f"S{max(length, 1)}")
    wide = xarray.Variable(variable.dims, data, variable.attrs, variable.encoding)
    characters: xarray.Variable = strings.CharacterArrayCoder().encode(wide, name)  # type: ignore[no-untyped-call]
    return characters


def storage(variable: xarray.Variable, is_asked: bool, file: Dataset) -> dict[str, Any]:
    """The arguments of `createVariable`. Of an encoding that was not asked for, what fits is kept."""
    given = {key: value for key, value in variable.encoding.items() if key not in _SPENT}
    codec = next((it for it in _CODECS if given.get(it)), None)
    given = {key: value for key, value in given.items() if key not in _CODECS}
    given["compression"] = given.get("compression") or codec
    known = {*Encoding._fields, "least_significant_digit"}
    if is_asked:
        if unknown := given.keys() - known:
            raise ValueError(f"an encoding has no key {min(map(str, unknown))!r}")
        return given
    if file.disk_format != "HDF5":
        return {}
    # Values that were read have been rounded already.
    kept = ("compression", "complevel", "shuffle", "fletcher32", "chunksizes")
    given = {key: value for key, value in given.items() if key in kept}
    if given["compression"] not in (None, "zlib", "zstd"):
        given["compression"] = "zlib"
    chunks, dimensions = given.get("chunksizes") or (), variable.dims
    is_same = variable.encoding.get("original_shape", variable.shape) == variable.shape
    if not is_same or len(chunks) != len(dimensions):
        given.pop("chunksizes", None)
    return given

"""The attributes of a Dataset or a Variable."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import CHAR, DTYPES, Array, source, type_number
from ._file import File
from ._library import encode, ffi, lib


def name_from(file: File, function: Any, *arguments: int) -> str:
    """Asks for a name."""
    name = ffi.new("char[]", lib.NC_MAX_NAME + 1)
    file.call(function, *arguments, name)
    return str(ffi.string(name).decode())


def normal(name: str) -> str:
    """A name as NetCDF stores it."""
    return unicodedata.normalize("NFC", name)


def printable(text: str) -> str:
    """A file's text for a terminal: on one line, and with control characters escaped."""
    return "".join(it if it.isprintable() else repr(it)[1:-1] for it in text)


def _stored(value: object, has_int64: bool) -> Array:
    if isinstance(value, (str, bytes)):
        text = value.encode() if isinstance(value, str) else value
        return np.frombuffer(text, CHAR)
    array = np.asarray(source(value))
    if array.ndim > 1:
        raise ValueError(f"an attribute has one dimension, not the shape {array.shape}")
    if array.dtype.kind in "SU" and array.dtype != CHAR:
        if array.size > 1:
            raise ValueError("classic NetCDF has no lists of strings; join them")
        return _stored(array.item() if array.size else "", has_int64)
    dtype = DTYPES[type_number(array.dtype)]
    if dtype == np.int64 and not has_int64:
        dtype = np.dtype(np.int32)
        if (array.astype(dtype) != array).any():
            raise OverflowError(f"{value} needs 64 bits, which only NETCDF3_64BIT_DATA has")
    return np.ascontiguousarray(array, dtype)


class Attributes:
    """NetCDF attributes are Python attributes too, unless the class has the name for itself."""

    __slots__ = ("__weakref__", "_file", "_varid")
    _file: File
    _varid: int

    def ncattrs(self) -> list[str]:
        """The names of the attributes."""
        file, varid = self._file, self._varid
        count = file.ask("int", lib.ncmpix_inq_varnatts, varid)
        return [name_from(file, lib.ncmpix_inq_attname, varid, index) for index in range(count)]

    def getncattr(self, name: str, encoding: str | None = "utf-8") -> Any:
        """An attribute: a str, a NumPy scalar, or an array if it has not just one number.

        Text loses its NULs, and what does not decode is replaced. With `encoding=None` it is the
        exact bytes.
        """
        which = self._varid, encode(name)
        number, length = ffi.new("nc_type *"), ffi.new("PINC_Offset *")
        with self._file.lock:
            self._file.call(lib.ncmpix_inq_att, *which, number, length)
            values = np.empty(length[0], DTYPES[number[0]])
            self._file.call(lib.ncmpix_get_att, *which, ffi.from_buffer(values))
        if values.dtype != CHAR:
            return values[0] if len(values) == 1 else values
        if encoding is None or name == "_FillValue":
            return values.tobytes()
        return values.tobytes().decode(encoding, "replace").replace("\0", "")

    def setncattr(self, name: str, value: object) -> None:
        """Sets an attribute to a str (as UTF-8), to bytes, or to numbers of their own type."""
        with self._file.definition():
            self._put_attribute(name, value)

    def _put_attribute(self, name: str, value: object) -> None:
        has_int64 = self._file.ask("int", lib.ncmpix_inq_format) == lib.NC_FORMAT_64BIT_DATA
        values = _stored(value, has_int64)
        content = type_number(values.dtype), values.size, ffi.from_buffer(values)
        self._file.call(lib.ncmpix_put_att, self._varid, encode(name), *content)

    def setncatts(self, attributes: Mapping[str, object]) -> None:
        """Sets several attributes."""
        for name, value in attributes.items():
            self.setncattr(name, value)

    def delncattr(self, name: str) -> None:
        """Deletes an attribute."""
        with self._file.definition():
            self._file.call(lib.ncmpix_del_att, self._varid, encode(name))

    def renameAttribute(self, oldname: str, newname: str) -> None:
        """Renames an attribute."""
        with self._file.definition():
            self._file.call(lib.ncmpix_rename_att, self._varid, encode(oldname), encode(newname))

    def __getattr__(self, name: str) -> Any:
        if name == "__dict__":
            return {name: self.getncattr(name) for name in self.ncattrs()}
        # Probes for protocols, such as NumPy's, must neither wait for the file nor need it open.
        if name.startswith("__") or hasattr(type(self), name):
            raise AttributeError(name)
        return self.getncattr(name)

    def __setattr__(self, name: str, value: object) -> None:
        if not hasattr(type(self), name):
            self.setncattr(name, value)
        elif name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            raise AttributeError(f"{name!r} belongs to {type(self).__name__}; use setncattr")

    def __delattr__(self, name: str) -> None:
        self.delncattr(name)

    def _describe_attributes(self) -> list[str]:
        return [printable(f"    {name}: {value}") for name, value in self.__dict__.items()]

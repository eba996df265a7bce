"""The attributes of a Dataset or a Variable."""

import functools
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _strings
from ._arrays import CHAR, DTYPES, Array, type_number
from ._file import File
from ._foreign import source
from ._library import encode, ffi, lib


def normal(name: str) -> str:
    """A name as NetCDF stores it."""
    return unicodedata.normalize("NFC", name)


def printable(text: str) -> str:
    """A file's text for a terminal: on one line, and with control characters escaped."""
    return "".join(it if it.isprintable() else repr(it)[1:-1] for it in text)


def _is_list_of_strings(value: object) -> bool:
    if not isinstance(value, (list, tuple, np.ndarray)):
        return False
    array = np.asarray(value)
    return array.size > 1 and array.dtype.kind in "SUOT" and array.dtype != CHAR


def _stored(value: object, has_int64: bool) -> Array:
    if isinstance(value, (str, bytes)):
        text = value.encode() if isinstance(value, str) else value
        return np.frombuffer(text, CHAR)
    array = np.asarray(source(value))
    if array.ndim > 1:
        raise ValueError(f"an attribute has one dimension, not the shape {array.shape}")
    if array.dtype.kind in "SU" and array.dtype != CHAR:
        if array.size > 1:
            raise ValueError("only netCDF-4 has lists of strings; join them")
        return _stored(array.item() if array.size else "", has_int64)
    dtype = DTYPES[type_number(array.dtype)]
    if dtype == np.int64 and not has_int64:
        dtype = np.dtype(np.int32)
        if (array.astype(dtype) != array).any():
            raise OverflowError(f"{value} needs 64 bits, which this format lacks")
    return np.ascontiguousarray(array, dtype)


class Attributes:
    """NetCDF attributes are Python attributes too, unless the class has the name for itself."""

    __slots__ = ("__weakref__", "_file", "_home", "_varid")
    _file: File
    # The path of the group, with a slash at the end; empty for the root.
    _home: str
    _varid: int

    def ncattrs(self) -> list[str]:
        """The names of the attributes."""
        file, varid = self._file, self._varid
        count = file.ask("int", lib.ncmpix_inq_varnatts, varid)
        paths = [file.path_of(varid, it, lib.ncmpix_inq_att_fullname) for it in range(count)]
        if varid != lib.NC_GLOBAL:
            return paths
        return [name for home, name in map(file.split, paths) if home == self._home]

    def _which(self, name: str) -> tuple[int, bytes]:
        """An attribute, for libpinc."""
        home = self._home if self._varid == lib.NC_GLOBAL else ""
        return self._varid, encode(home) + encode(name)

    def getncattr(self, name: str, encoding: str | None = "utf-8") -> Any:
        """An attribute: a str, a NumPy scalar, or an array if it has not just one number.

        Text loses its NULs, and what does not decode is replaced. With `encoding=None` it is the
        exact bytes. Several strings are a list. A type that pinc does not read gives None.
        """
        which = self._which(name)
        number, length = ffi.new("nc_type *"), ffi.new("PINC_Offset *")
        with self._file.lock:
            self._file.call(lib.ncmpix_inq_att, *which, number, length)
            if number[0] == lib.NC_STRING:
                get = functools.partial(self._file.call, lib.ncmpix_get_att_string, *which)
                found = _strings.from_c(length[0], get)
                strings = [it.decode(encoding, "replace") if encoding else it for it in found]
                return strings[0] if len(strings) == 1 else strings
            if number[0] not in DTYPES:
                return None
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
        file = self._file
        if file.has_groups and _is_list_of_strings(value):
            self.setncattr_string(name, value)
            return
        values = _stored(value, file.has_groups or file.format == lib.NC_FORMAT_64BIT_DATA)
        content = type_number(values.dtype), values.size, ffi.from_buffer(values)
        file.call(lib.ncmpix_put_att, *self._which(name), *content)

    def setncattr_string(self, name: str, value: object) -> None:
        """Sets an attribute of netCDF-4's type string, to one str or to a list of them."""
        with self._file.definition():
            strings = _strings.for_c(np.asarray(value, object).flat)
            self._file.call(lib.ncmpix_put_att_string, *self._which(name), len(strings), strings)

    def setncatts(self, attributes: Mapping[str, object]) -> None:
        """Sets several attributes."""
        for name, value in attributes.items():
            self.setncattr(name, value)

    def delncattr(self, name: str) -> None:
        """Deletes an attribute."""
        with self._file.definition():
            self._file.call(lib.ncmpix_del_att, *self._which(name))

    def renameAttribute(self, oldname: str, newname: str) -> None:
        """Renames an attribute."""
        with self._file.definition():
            self._file.call(lib.ncmpix_rename_att, *self._which(oldname), self._which(newname)[1])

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

"""Gets a file's id from libpinc, and tells the versions of a file apart."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._library import Function, ask, call, encode, ffi, lib


class Version(NamedTuple):
    inode: int
    # 0 where the file system does not keep it.
    birth: int
    length: int
    written: int

    @classmethod
    def of(cls, ncid: int) -> Version:
        numbers = ffi.new("PINC_Offset[4]")
        call(lib.pinc_inq_file_version, ncid, numbers)
        return cls(*numbers)

    def is_same_file(self, other: Version) -> bool:
        return (self.inode, self.birth) == (other.inode, other.birth)


def open_id(function: Function, comm: Any, path: str, flags: int, hints: Mapping[str, str]) -> int:
    """Calls ncmpix_create or ncmpix_open as `function`, and returns the file's id."""
    info, ncid = ffi.new("PINC_Info *"), ffi.new("int *", -1)
    call(lib.pinc_info_create, info)
    try:
        try:
            for key, value in hints.items():
                call(lib.pinc_info_set, info[0], encode(key), encode(value))
            # These rules reuse ids, so a stale one could reach another file.
            if "pnetcdf_rules" in hints:
                raise ValueError("the hint pnetcdf_rules is only for C and Fortran")
            if "\0" in path:
                raise ValueError(f"{path!r} holds a NUL")
        except Exception:
            refuse(function, comm)
            raise
        call(function, comm, os.fsencode(path), flags, info[0], ncid)
        call(lib.pinc_info_free, info)
    except BaseException:
        # Ctrl-C may have come after the file was opened.
        lib.pinc_drop_file(ncid[0])
        lib.pinc_info_free(info)
        raise
    opened: int = ncid[0]
    return opened


def refuse(function: Function, comm: Any) -> None:
    """Takes part in a create or an open, and makes it fail on the other ranks."""
    with contextlib.suppress(Exception):
        ask("int", function, comm, ffi.NULL, 0, ffi.NULL)


def is_atomic(ncid: int) -> bool:
    """Asks libpinc, since several hints and PINC_HINTS can make a file atomic."""
    info = ffi.new("PINC_Info *", ask("PINC_Info", lib.ncmpix_inq_file_info, ncid))
    try:
        value = ffi.new("char[8]")
        call(lib.pinc_info_get, info[0], b"atomic", len(value) - 1, value, ffi.NULL)
        return bool(ffi.string(value) == b"true")
    finally:
        call(lib.pinc_info_free, info)


class Memory:
    """A file that lies in memory, and has a `path` all the same."""

    def __init__(self, contents: Any = b"") -> None:
        self._file = os.fdopen(os.memfd_create("pinc"), "r+b", buffering=0)
        self.path = f"/proc/self/fd/{self._file.fileno()}"
        with open(self.path, "r+b") as file:
            file.write(contents)

    def read(self) -> bytes:
        with open(self.path, "rb") as file:
            return file.read()

    def __del__(self) -> None:
        self._file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.read(),)

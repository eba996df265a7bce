"""An open file's id and its modes, which a Dataset and its variables and dimensions share."""

from __future__ import annotations

import atexit
import contextlib
import errno
import os
import threading
import warnings
import weakref
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._group import SELF
from ._library import Function, ask, call, encode, ffi, lib

if TYPE_CHECKING:
    from ._packing import Packing

_OPEN: weakref.WeakSet[File] = weakref.WeakSet()


def _open(function: Function, comm: Any, path: str, flags: int, hints: Mapping[str, str]) -> int:
    info = ffi.new("PINC_Info *")
    call(lib.pinc_info_create, info)
    try:
        try:
            for key, value in hints.items():
                call(lib.pinc_info_set, info[0], encode(key), encode(value))
            if "\0" in path:
                raise ValueError(f"{path!r} holds a NUL")
        except Exception:
            refuse(function, comm)
            raise
        return int(ask("int", function, comm, os.fsencode(path), flags, info[0]))
    finally:
        call(lib.pinc_info_free, info)


def refuse(function: Function, comm: Any) -> None:
    """Takes part in a create or an open, and makes it fail on the other ranks."""
    with contextlib.suppress(Exception):
        ask("int", function, comm, ffi.NULL, 0, ffi.NULL)


def _is_atomic(ncid: int) -> bool:
    """Whichever hint has asked for it."""
    info = ffi.new("PINC_Info *", ask("PINC_Info", lib.ncmpix_inq_file_info, ncid))
    try:
        value = ffi.new("char[8]")
        call(lib.pinc_info_get, info[0], b"atomic", len(value) - 1, value, ffi.NULL)
        return bool(ffi.string(value) == b"true")
    finally:
        call(lib.pinc_info_free, info)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


@dataclass
class Queued:
    """Requests in libpinc's queue."""

    ids: array[int] = field(default_factory=lambda: array("i"))
    # The arrays that they will use.
    kept: list[object] = field(default_factory=list)


class File:
    """Define mode begins with a definition, and lasts until the next access to data."""

    _ncid: int | None = None

    def __init__(
        self,
        path: str,
        hints: Mapping[str, str],
        comm: Any = SELF,
        flags: int = lib.NC_NOWRITE,
        create: bool = False,
    ) -> None:
        self.path, self._hints = path, hints
        self._absolute_path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        self.writable = create or bool(flags & lib.NC_WRITE)
        self.shared = comm != SELF and ask("int", lib.pinc_comm_size, comm) > 1
        # Until libpinc has been asked, it is safer to take a new file for an atomic one.
        self.is_atomic = create
        self.lock = threading.RLock()
        self.collective = True
        # The writes of the batch that is open, if one is.
        self.batch: Queued | None = None
        # By variable. Asking libpinc for attributes would wait for output in the background.
        self.packings: dict[int, Packing] = {}
        # None while the modes are being changed: Ctrl-C may come before or after libpinc has.
        self._defining: bool | None = create
        self._busy, self._inherited = False, False
        self._ncid = _open(
            lib.ncmpix_create if create else lib.ncmpix_open, comm, path, flags, hints
        )
        self.is_atomic = create and _is_atomic(self._ncid)
        self.format: int = ask("int", lib.ncmpix_inq_format, self._ncid)
        self.has_groups = self.format == lib.NC_FORMAT_NETCDF4
        self.is_netcdf4 = self.has_groups or self.format == lib.NC_FORMAT_NETCDF4_CLASSIC
        # Their paths in order, each with a slash at the end.
        self.groups: dict[str, None] = {}
        self._identity = None if self.writable else _identity(path)
        # To turn fill on is a definition, which must not touch a file that is only looked at.
        self._awaits_fill = self.writable
        _OPEN.add(self)

    @property
    def is_open(self) -> bool:
        return self._ncid is not None or self._inherited

    def _reopen(self) -> int:
        if not self._inherited:
            raise ValueError(f"{self.path!r} is closed")
        if self.writable:
            raise RuntimeError(f"{self.path!r} is open for writing in the parent of this process")
        if _identity(self._absolute_path) != self._identity:
            message = "the file was replaced or removed since the parent process opened it"
            raise OSError(errno.ESTALE, message, self.path)
        self._ncid = _open(lib.ncmpix_open, SELF, self._absolute_path, lib.NC_NOWRITE, self._hints)
        self._inherited = False
        return self._ncid

    def call(self, function: Function, *arguments: object, accept: int = 0) -> None:
        """Calls a function whose first argument is the file's id."""
        with self.lock:
            self._check_idle()
            try:
                self._busy = True
                call(function, self._ncid or self._reopen(), *arguments, accept=accept)
            finally:
                self._busy = False

    def _check_idle(self) -> None:
        if self._busy:
            raise RuntimeError(f"a signal handler cannot use {self.path!r} during a call on it")

    def ask(self, c_type: str, function: Function, *arguments: object) -> Any:
        result = ffi.new(f"{c_type} *")
        self.call(function, *arguments, result)
        return result[0]

    def path_of(self, kind: int, index: int) -> str:
        """The name of an item in one of libpinc's lists, after the path of its group."""
        with self.lock:
            length = ffi.new("PINC_Offset *")
            self.call(lib.ncmpix_inq_fullname, kind, index, length, ffi.NULL)
            path = ffi.new("char[]", length[0] + 1)
            self.call(lib.ncmpix_inq_fullname, kind, index, length, path)
        return str(ffi.string(path).decode())

    def take_in_groups(self) -> None:
        count = self.ask("int", lib.ncmpix_inq_ngroups) if self.has_groups else 0
        for index in range(len(self.groups), count):
            self.groups[self.path_of(lib.NC_LIST_GROUPS, index) + "/"] = None

    def split(self, path: str) -> tuple[str, str]:
        """The path of the group, with its slash, and the name. Only groups give slashes a meaning."""
        home = path[: path.rfind("/") + 1]
        while home and home not in self.groups:
            home = home[: home.rfind("/", 0, -1) + 1]
        return home, path[len(home) :]

    @contextlib.contextmanager
    def definition(self) -> Iterator[None]:
        """Around each change of the header."""
        with self.lock:
            if not self._defining:
                self._defining = None
                self.call(lib.ncmpix_redef, accept=lib.NC_EINDEFINE)
                self._defining = True
            if self._awaits_fill:
                self.call(lib.ncmpix_set_fill, lib.NC_FILL, ffi.NULL)
                self._awaits_fill = False
            self.packings.clear()
            try:
                yield
            finally:
                # The next access to data may be one rank's alone.
                if not self.collective:
                    self.end_definitions()

    def begin_writes(self) -> None:
        """Before all ranks write, or any may."""
        if self._awaits_fill:
            with self.definition():
                pass
        self.end_definitions()

    def end_definitions(self) -> None:
        """Lays the file out, if there are new definitions. Collective then."""
        if self._defining is not False:
            self._defining = None
            self.call(lib.ncmpix_enddef, accept=lib.NC_ENOTINDEFINE)
            # Rank 0's attributes count.
            self.packings.clear()
            self.call(lib.ncmpix_end_indep_data if self.collective else lib.ncmpix_begin_indep_data)
            self._defining = False

    def set_collective(self, collective: bool) -> None:
        with self.lock:
            self.check_no_batch("change between collective and independent access")
            if self.shared and collective != self.collective:
                self.begin_writes()
                self._defining, self.collective = None, collective
                self.end_definitions()

    def check_no_batch(self, doing: str) -> None:
        if self.batch is not None:
            raise RuntimeError(f"cannot {doing} inside a batch, whose writes are still to come")

    def close(self, orderly: bool = True) -> None:
        """Unless it is `orderly`, this waits for no other rank, and publishes no atomic file."""
        with self.lock:
            self._check_idle()
            ncid, self._ncid, self._inherited = self._ncid, None, False
            if ncid is not None:
                drops = not orderly and (self.shared or self.is_atomic)
                call(lib.pinc_drop_file if drops else lib.ncmpix_close, ncid)

    def _abandon(self) -> None:
        self.close(orderly=False)
        if self.writable and (self.shared or self.is_atomic):
            outcome = "is discarded" if self.is_atomic else "may lack its last changes"
            # No line of the program is running that the warning could point to.
            message = f"{self.path!r} was not closed, and {outcome}"
            warnings.warn_explicit(message, RuntimeWarning, "<pinc>", 0, "pinc")

    def __del__(self) -> None:
        if self._ncid is not None:
            self._abandon()

    def __reduce__(self) -> tuple[Any, ...]:
        if self.writable:
            raise TypeError(f"cannot pickle {self.path!r}, which is open for writing")
        if not self.is_open:
            raise ValueError(f"{self.path!r} is closed")
        return File, (self._absolute_path, self._hints)


def _after_fork() -> None:
    """A child goes on with an id only if it is for reading alone, and no thread was using it."""
    for file in _OPEN:
        if file._ncid is not None and (file.writable or file.shared or file._busy):
            file._ncid, file._inherited = None, True
        file.lock, file._busy = threading.RLock(), False
        file.shared, file.collective = False, True


@atexit.register
def abandon_all() -> None:
    """At exit, while libpinc can still call back."""
    with contextlib.ExitStack() as each:
        for file in list(_OPEN):
            if file._ncid is not None and not file._busy:
                each.callback(file._abandon)


os.register_at_fork(after_in_child=_after_fork)

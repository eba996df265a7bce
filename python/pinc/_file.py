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
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._comm import SELF
from ._interrupts import block
from ._library import Function, ask, call, ffi, is_called_back, lib
from ._opening import Memory, Version, is_atomic, open_id

if TYPE_CHECKING:
    from ._packing import Packing

_OPEN: weakref.WeakSet[File] = weakref.WeakSet()


@dataclass
class Queued:
    """Requests in libpinc's queue."""

    ids: array[int] = field(default_factory=lambda: array("i"))
    # The arrays that they will use.
    kept: list[object] = field(default_factory=list)
    # By dimension: the length that they will give it.
    lengths: dict[int, int] = field(default_factory=dict)
    # By variable that was packed in define mode: a check that its attributes have not changed.
    checks: dict[int, Callable[[], None]] = field(default_factory=dict)
    # The errors for values that did not fit when they were packed.
    misfits: list[Exception] = field(default_factory=list)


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
        memory: Memory | None = None,
    ) -> None:
        self.path, self._hints, self._memory = path, hints, memory
        path = memory.path if memory else path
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
        # Whether an attribute that packs has been set since ranks last agreed on rank 0's.
        self.may_pack_differently = False
        # By dimension: the lengths that a pickle was made with. They hold until `sync`.
        self.pinned_lengths: dict[int, int] = {}
        # None while the modes are being changed: Ctrl-C may come before or after libpinc has.
        self._defining: bool | None = create
        self._busy, self._inherited = False, False
        function = lib.ncmpix_create if create else lib.ncmpix_open
        self._ncid = open_id(function, comm, path, flags, hints)
        self.is_atomic = create and is_atomic(self._ncid)
        self.format: int = ask("int", lib.ncmpix_inq_format, self._ncid)
        self.has_groups = self.format == lib.NC_FORMAT_NETCDF4
        self.is_netcdf4 = self.has_groups or self.format == lib.NC_FORMAT_NETCDF4_CLASSIC
        # Their paths in order, each with a slash at the end.
        self.groups: dict[str, None] = {}
        self._opened = Version.of(self._ncid)
        # Turning fill on is a definition, so it waits for the first change to the file.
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
        with contextlib.suppress(FileNotFoundError):
            ncid = open_id(lib.ncmpix_open, SELF, self._absolute_path, lib.NC_NOWRITE, self._hints)
            if Version.of(ncid).is_same_file(self._opened):
                self._ncid, self._inherited = ncid, False
                return ncid
            call(lib.ncmpix_close, ncid)
        message = "the file was replaced or removed since the parent process opened it"
        raise OSError(errno.ESTALE, message, self.path)

    @property
    def ncid(self) -> int:
        return self._ncid or self._reopen()

    def call(self, function: Function, *arguments: object, accept: int = 0) -> None:
        """Calls a function whose first argument is the file's id."""
        with self.lock:
            self._check_idle()
            was_busy = self._busy
            try:
                self._busy = True
                call(function, self._ncid or self._reopen(), *arguments, accept=accept)
            finally:
                self._busy = was_busy

    def _check_idle(self) -> None:
        if self._busy and is_called_back():
            raise RuntimeError(
                f"a signal handler cannot use {self.path!r} while it waits for ranks"
            )

    def ask(self, c_type: str, function: Function, *arguments: object) -> Any:
        result = ffi.new(f"{c_type} *")
        self.call(function, *arguments, result)
        return result[0]

    def path_of(self, kind: int, index: int, function: Function = lib.ncmpix_inq_fullname) -> str:
        """The name of an item in one of libpinc's lists, after the path of its group."""
        with self.lock:
            length = ffi.new("PINC_Offset *")
            self.call(function, kind, index, length, ffi.NULL)
            path = ffi.new("char[]", length[0] + 1)
            self.call(function, kind, index, length, path)
        return str(ffi.string(path).decode())

    def length_of(self, dimid: int) -> int:
        """The length of an unlimited dimension, including what this rank's open batch adds."""
        with self.lock:
            length: int = self.ask("PINC_Offset", lib.ncmpix_inq_dimlen, dimid)
            queued = self.batch.lengths.get(dimid, 0) if self.batch else 0
            return max(self.pinned_lengths.get(dimid, length), queued)

    def unlimited_ids(self) -> list[int]:
        with self.lock:
            count = ffi.new("int *")
            self.call(lib.ncmpix_inq_unlimdims, count, ffi.NULL)
            dimids = ffi.new("int[]", count[0])
            self.call(lib.ncmpix_inq_unlimdims, count, dimids)
        return list(dimids)

    def refresh_groups(self) -> None:
        count = self.ask("int", lib.ncmpix_inq_ngroups) if self.has_groups else 0
        for index in range(len(self.groups), count):
            self.groups[self.path_of(lib.NC_LIST_GROUPS, index) + "/"] = None

    def split(self, path: str) -> tuple[str, str]:
        """The path of the group, with its slash, and the name. Only groups give slashes a meaning."""
        home = path[: path.rfind("/") + 1]
        while home and home not in self.groups:
            home = home[: home.rfind("/", 0, -1) + 1]
        return home, path[len(home) :]

    @block
    def definition(self) -> Generator[None, None, None]:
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

    @property
    def is_defining(self) -> bool:
        return self._defining is not False

    def begin_writes(self, at_once: bool = False) -> None:
        """Turns fill on and leaves define mode. With `at_once`, fill skips what the next put writes."""
        if self._awaits_fill:
            with self.definition():
                pass
        self.end_definitions(at_once and self.collective)

    def end_definitions(self, before_put: bool = False) -> None:
        """Lays the file out, if there are new definitions. Collective then."""
        if self._defining is not False:
            self._defining = None
            enddef = lib.pinc_enddef_before_put if before_put else lib.ncmpix_enddef
            self.call(enddef, accept=lib.NC_ENOTINDEFINE)
            self.may_pack_differently = False
            # Rank 0's attributes have replaced this rank's.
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
            ncid, self._inherited = self._ncid, False
            if ncid is None:
                return
            give_up = lib.pinc_drop_file if self.shared or self.is_atomic else lib.ncmpix_close
            try:
                self._ncid = None
                call(lib.ncmpix_close if orderly else give_up, ncid)
            except BaseException:
                # Ctrl-C may have come before the call. No other file gets this id.
                give_up(ncid)
                raise
            finally:
                self._memory = None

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
        lengths = {dimid: self.length_of(dimid) for dimid in self.unlimited_ids()}
        if self._memory:
            return _restore_memory, (self.path, self._hints, self._memory)
        return _restore, (self._absolute_path, self._hints, Version.of(self.ncid), lengths)


def _restore(path: str, hints: Mapping[str, str], then: Version, lengths: dict[int, int]) -> File:
    """The version that was pickled. Records that have been added since do not show."""
    file = File(path, hints)
    now, grows = file._opened, file.unlimited_ids() == list(lengths)
    is_longer = now.length > then.length or any(
        grows and file.length_of(dimid) > length for dimid, length in lengths.items()
    )
    has_grown = now.is_same_file(then) and now.birth != 0 and grows and is_longer
    if now != then and not has_grown:
        file.close()
        raise OSError(errno.ESTALE, "the file was replaced or changed since it was pickled", path)
    file.pinned_lengths = lengths
    return file


def _restore_memory(path: str, hints: Mapping[str, str], memory: Memory) -> File:
    return File(path, hints, memory=memory)


def _after_fork() -> None:
    """A child keeps a file's id only if the file is read-only, has one rank, and was not in use."""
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

"""Groups of ranks."""

from __future__ import annotations

import os
import sys
import weakref
from typing import Any

from ._library import ask, call, ffi, lib

WORLD, SELF, NONE = (ffi.cast("PINC_Comm", number) for number in range(3))


def _free(handle: Any, process: int) -> None:
    if process == os.getpid():
        call(lib.pinc_comm_free, ffi.new("PINC_Comm *", handle))


class Group:
    """Ranks that open files together: `world()`, a part of it, or another library's group.

    One thread at a time uses a group; give each its own by `dup`. It is freed, without the other
    ranks, when nothing refers to it. Files that are open on it go on.
    """

    _handle: Any

    def __init__(self, comm: Any) -> None:
        """Stands for a process group of torch.distributed or a communicator of mpi4py.

        That library then carries all messages. The first use of each `comm` is collective.
        """
        # Neither is imported here: whoever has such a group has done that.
        mpi, torch = sys.modules.get("mpi4py.MPI"), sys.modules.get("torch.distributed")
        if isinstance(comm, Group):
            self._original = comm
        elif mpi and isinstance(comm, mpi.Intracomm):
            from ._transport import mpi as over_mpi

            self._original = over_mpi.group_of(comm)
        elif torch and isinstance(comm, getattr(torch, "ProcessGroup", ())):
            from ._transport import gloo

            self._original = gloo.group_of(comm)
        else:
            raise TypeError(
                "comm must be a pinc.Group, a torch.distributed.ProcessGroup that this rank is in,"
                f" or an mpi4py Intracomm, not {type(comm).__name__}"
            )
        self._handle = self._original._handle

    @classmethod
    def _own(cls, handle: Any) -> Group:
        group = cls.__new__(cls)
        group._handle = handle
        if handle != WORLD:
            weakref.finalize(group, _free, handle, os.getpid()).atexit = False
        return group

    @property
    def rank(self) -> int:
        """This process's rank in the group."""
        return int(ask("int", lib.pinc_comm_rank, self._handle))

    @property
    def size(self) -> int:
        """The number of ranks."""
        return int(ask("int", lib.pinc_comm_size, self._handle))

    @property
    def backend(self) -> str:
        """What carries the messages, such as "tcp" or "mpi4py"."""
        return str(ffi.string(ask("char *", lib.pinc_comm_backend, self._handle)).decode())

    def barrier(self) -> None:
        """Waits for all ranks of the group."""
        call(lib.pinc_comm_barrier, self._handle)

    def split(self, color: int, key: int = 0) -> Group:
        """The ranks that give the same `color`, ordered by `key` and then by rank. Collective."""
        handle = ask("PINC_Comm", lib.pinc_comm_split, self._handle, color, key)
        if handle == NONE:
            raise ValueError(f"color is {color}")
        return self._own(handle)

    def dup(self) -> Group:
        """The same ranks, with messages of their own. Collective."""
        return self._own(ask("PINC_Comm", lib.pinc_comm_dup, self._handle))

    def check(self) -> None:
        """Runs the checks that every backend of pinc must pass. Collective."""
        call(lib.pinc_comm_check, self._handle)

    def __repr__(self) -> str:
        return f"<pinc.Group: rank {self.rank} of {self.size} over {self.backend}>"


def world() -> Group:
    """All ranks of the job, which this joins if need be. With no launcher, there is one rank."""
    ask("int", lib.pinc_comm_rank, WORLD)
    return Group._own(WORLD)

"""Groups of ranks."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import DATATYPES, usable
from ._comm import NONE, WORLD, Comm
from ._foreign import source
from ._job import ReduceOp
from ._library import Function, ask, call, ffi, lib


class Group:
    """Ranks that open files together: `world()`, a part of it, or another library's group.

    One thread at a time uses a group; give each its own by `dup`. It is freed, without the other
    ranks, when nothing refers to it. Files that are open on it go on.
    """

    _comm: Comm

    def __init__(self, comm: Any) -> None:
        """Stands for a process group of torch.distributed or a communicator of mpi4py.

        That library then carries all messages. The first use of each `comm` is collective.
        """
        # Neither is imported here: whoever has such a group has done that.
        mpi, torch = sys.modules.get("mpi4py.MPI"), sys.modules.get("torch.distributed")
        if isinstance(comm, Group):
            self._comm = comm._comm
        elif mpi and isinstance(comm, mpi.Intracomm):
            from ._transport import mpi as over_mpi

            self._comm = over_mpi.comm_of(comm)
        elif torch and isinstance(comm, getattr(torch, "ProcessGroup", ())):
            from ._transport import gloo

            self._comm = gloo.comm_of(comm)
        else:
            raise TypeError(
                "comm must be a pinc.Group, a torch.distributed.ProcessGroup that this rank is in,"
                f" or an mpi4py Intracomm, not {type(comm).__name__}"
            )

    @property
    def _handle(self) -> Any:
        return self._comm.handle

    @classmethod
    def _own(cls, handle: Any) -> Group:
        group = cls.__new__(cls)
        group._comm = Comm(handle)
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

    def allreduce(self, values: ArrayLike, op: ReduceOp = ReduceOp.SUM) -> Any:
        """Combines the numbers of all ranks, one by one. Collective."""
        return self._combine(lib.pinc_comm_allreduce, values, op, ())

    def exclusive_scan(self, values: ArrayLike, op: ReduceOp = ReduceOp.SUM) -> Any:
        """The same over the ranks before this one. For a sum, rank 0 gets 0. Collective."""
        return self._combine(lib.pinc_comm_exscan, values, op, ())

    def allgather(self, values: ArrayLike) -> Any:
        """The numbers of all ranks, along a new first axis. All give the same shape. Collective."""
        return self._combine(lib.pinc_comm_allgather, values, None, (self.size,))

    def _combine(
        self, function: Function, values: ArrayLike, op: int | None, front: tuple[int, ...]
    ) -> Any:
        ops = [] if op is None else [op]
        try:
            own = np.asarray(usable(source(values), np.dtype("f8")), order="C")
        except Exception:
            # A null datatype releases the others.
            function(ffi.NULL, ffi.NULL, 0, ffi.NULL, *[0 for _ in ops], self._handle)
            raise
        result = np.empty(front + own.shape, own.dtype)
        buffers = (ffi.cast("void *", it.ctypes.data) for it in (own, result))
        call(function, *buffers, own.size, DATATYPES[own.dtype], *ops, self._handle)
        return result[()]

    def check(self) -> None:
        """Runs the checks that every backend of pinc must pass. Collective."""
        call(lib.pinc_comm_check, self._handle)

    def __repr__(self) -> str:
        return f"<pinc.Group: rank {self.rank} of {self.size} over {self.backend}>"


def world() -> Group:
    """All ranks of the job, which this joins if need be.

    With no launcher there is one rank, unless torch.distributed has a default group of several, as
    under `torch.multiprocessing.spawn`. That group is then the world.
    """
    torch = sys.modules.get("torch.distributed")
    is_alone = ask("int", lib.pinc_comm_size, WORLD) == 1
    has_torch = torch is not None and torch.is_available() and torch.is_initialized()
    if is_alone and torch and has_torch and torch.get_world_size() > 1:
        return Group(torch.group.WORLD)
    return Group._own(WORLD)

"""A wire over mpi4py. MPI is called only from threads that call pinc."""

import functools

from mpi4py import MPI

from .._arrays import Array
from .._comm import Comm
from .._library import lib
from .wire import Request, Wire, connect, end

# Under this key, a communicator keeps its Comm until it is freed.
_KEY = MPI.Comm.Create_keyval()


class _Wire(Wire):
    name = "mpi4py"

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm, self._duplicating = comm.Idup()
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        self.is_concurrent = MPI.Query_thread() == MPI.THREAD_MULTIPLE
        self._status = MPI.Status()

    def is_connected(self) -> bool:
        return self._duplicating.Test()

    def is_alive(self) -> bool:
        return not MPI.Is_finalized()

    def send(self, peer: int, tag: int, data: Array) -> Request:
        return self._comm.Isend(data, peer, tag).Test

    def probe(self) -> tuple[int, int] | None:
        if not self._comm.Iprobe(MPI.ANY_SOURCE, lib.PINC_WIRE_HEAD, self._status):
            return None
        return self._status.Get_source(), self._status.Get_count()

    def receive(self, peer: int, tag: int, data: Array) -> Request:
        return self._comm.Irecv(data, peer, tag).Test

    def close(self) -> None:
        # A duplication cannot be cancelled, and MPI may still write its result.
        if self._duplicating:
            _UNFINISHED.append(self)
        else:
            self._comm.Free()


_UNFINISHED: list[_Wire] = []


@functools.cache
def _watch_for_finalize() -> None:
    """MPI.Finalize begins by deleting the attributes of COMM_SELF."""
    key = MPI.Comm.Create_keyval(delete_fn=lambda *_: end(_Wire.name, "has called MPI.Finalize"))
    MPI.COMM_SELF.Set_attr(key, True)


def comm_of(comm: MPI.Intracomm) -> Comm:
    """Collective the first time."""
    group = comm.Get_attr(_KEY)
    if not isinstance(group, Comm):
        # A program with only sessions has no COMM_SELF.
        if MPI.Is_initialized():
            _watch_for_finalize()
        group = connect(_Wire(comm))
        comm.Set_attr(_KEY, group)
    return group

"""A wire over mpi4py. MPI is called only from threads that call pinc."""

import os
import time

import numpy as np
from mpi4py import MPI

from .._arrays import Array
from .._comm import Comm
from .mailbox import BODY, HEAD, HEAD_SIZE, Done, Frame, body_length, connect

# The seconds after which a wait sleeps between its looks.
_SPIN = 0.01
# Under this key, a communicator keeps its Comm.
_KEY = MPI.Comm.Create_keyval()


class _Wire:
    name = "mpi4py"

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm, request = comm.Idup()
        # Unlike a blocking call, this can be interrupted.
        while not request.Test():
            time.sleep(0.001)
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        self.is_concurrent = MPI.Query_thread() == MPI.THREAD_MULTIPLE
        self._sending: list[tuple[list[MPI.Request], list[Array]]] = []
        self._incoming: tuple[MPI.Request, Frame] | None = None
        self._last_busy = 0.0

    def send(self, peer: int, parts: list[Array]) -> Done:
        requests = [self._comm.Isend(part, peer, tag) for tag, part in [*enumerate(parts)][::-1]]
        self._sending = [it for it in self._sending if not MPI.Request.Testall(it[0])]
        self._sending.append((requests, parts))
        self._last_busy = time.monotonic()
        return lambda: MPI.Request.Testall(requests)

    def listen(self, peer: int) -> None:
        self._last_busy = time.monotonic()

    def _look(self) -> Frame | None:
        if self._incoming is None:
            status = MPI.Status()
            if not self._comm.Iprobe(MPI.ANY_SOURCE, HEAD, status):
                return None
            peer, head = status.Get_source(), np.empty(HEAD_SIZE, np.uint8)
            self._comm.Recv(head, peer, HEAD)
            if not body_length(head):
                return Frame(peer, head, None)
            body = np.empty(body_length(head), np.uint8)
            self._incoming = self._comm.Irecv(body, peer, BODY), Frame(peer, head, body)
        request, frame = self._incoming
        if not request.Test():
            return None
        self._incoming = None
        return frame

    def receive(self, seconds: float) -> Frame | None:
        frame = self._look()
        if frame is not None:
            self._last_busy = time.monotonic()
        elif time.monotonic() - self._last_busy < _SPIN:
            os.sched_yield()
        else:
            time.sleep(min(seconds, 0.0001))
        return frame

    def is_alive(self) -> bool:
        return not MPI.Is_finalized()

    def close(self) -> None:
        pass


def comm_of(comm: MPI.Intracomm) -> Comm:
    """Collective the first time."""
    group = comm.Get_attr(_KEY)
    if not isinstance(group, Comm):
        group = connect(_Wire(comm))
        comm.Set_attr(_KEY, group)
    return group

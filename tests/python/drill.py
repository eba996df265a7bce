"""drill.py LIBRARY mpi4py|gloo=RANKS ARGUMENT...: ranks of a drill, on a wire of the package.

The library is tests/examples/drill_rank.rs. With Gloo, this program starts all ranks.
"""

import ctypes
import os
import sys

from pinc._library import ffi, lib
from pinc._transport import wire

library, task, *arguments = sys.argv[1:]
rank_library = ctypes.CDLL(library)


class Redirected:
    """libpinc, but for the functions that the rank's library replaces."""

    pinc_wire_end = rank_library.pinc_wire_end
    pinc_await_background = rank_library.pinc_await_background

    def pinc_wire_connect(self, given, _):
        address = ctypes.c_void_p(int(ffi.cast("uintptr_t", given)))
        return rank_library.pinc_wire_connect(address, None)

    def __getattr__(self, name):
        return getattr(lib, name)


def run(finalize):
    words = (ctypes.c_char_p * len(arguments))(*map(str.encode, arguments))
    rank_library.drill_rank(ctypes.c_size_t(len(words)), words, ctypes.CFUNCTYPE(None)(finalize))


def over_mpi():
    from mpi4py import MPI
    from pinc._transport import mpi

    mpi.comm_of(MPI.COMM_WORLD)
    run(MPI.Finalize)


def over_gloo(size):
    import torch.distributed as dist
    from pinc._transport import gloo

    for rank in range(size):
        if os.fork() == 0:
            dist.init_process_group("gloo", f"file://{arguments[0]}.store", None, size, rank)
            gloo.comm_of(dist.group.WORLD)
            run(wire._leave)
            return dist.destroy_process_group()
    sys.exit(sum(os.wait()[1] != 0 for _ in range(size)))


wire.lib = Redirected()
if task == "mpi4py":
    over_mpi()
else:
    over_gloo(int(task.removeprefix("gloo=")))

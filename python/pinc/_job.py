"""The job of this process: the interface of pinc 0.2.0. Failures raise RuntimeError."""

import enum

from ._library import ask, call, encode, lib


class ReduceOp(enum.IntEnum):
    """How a reduction combines the ranks' values."""

    SUM = 0
    MIN = 1
    MAX = 2


def init(
    backend: str | None = None,
    init_method: str | None = None,
    rank: int = -1,
    world_size: int = -1,
) -> None:
    """Joins the job. Collective.

    Args:
        backend: "tcp", "shm", "ucx", "ucc", "hccl" or "nccl"; by default PINC_BACKEND's.
        init_method: "env://" (the default), "tcp://HOST:PORT" or "file:///PATH".
        rank: If it is negative, it comes from the launcher.
        world_size: Likewise.
    """
    call(lib.pinc_commux_init, encode(backend or ""), encode(init_method or ""), rank, world_size)


def init_env(backend: str | None = None) -> None:
    """Joins the job of the launcher, and fails if there is none. Collective."""
    call(lib.pinc_commux_init_env, encode(backend or ""))


def finalize() -> None:
    """Leaves the job. Collective. A rank may also just exit after its last call."""
    call(lib.pinc_commux_finalize)


def rank() -> int:
    """This process's rank in the job, which it must have joined."""
    return int(ask("int", lib.pinc_commux_rank))


def size() -> int:
    """The number of ranks in the job, which this process must have joined."""
    return int(ask("int", lib.pinc_commux_size))


def barrier() -> None:
    """Waits for all ranks of the job."""
    call(lib.pinc_commux_barrier)


def allreduce_int64(value: int, op: ReduceOp | int = ReduceOp.SUM) -> int:
    """Combines every rank's value. Collective."""
    return int(ask("int64_t", lib.pinc_commux_allreduce_int64, value, op))


def send_int64(value: int, dst: int, tag: int = 0) -> None:
    """Sends a value to the rank `dst`, without waiting for it."""
    call(lib.pinc_commux_send_int64, value, dst, tag)


def recv_int64(src: int, tag: int = 0) -> int:
    """Waits for the next value with this tag from the rank `src`."""
    return int(ask("int64_t", lib.pinc_commux_recv_int64, src, tag))

"""Jobs of several processes."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pinc
import pytest
from numpy.testing import assert_array_equal
from support import launch, on_ranks, pinc_run, run

FIELD = np.arange(6 * 4000.0).reshape(6, 4000)


def create(name="out.nc", **options):
    ds = pinc.Dataset(name, "w", **(options or {"parallel": True}))
    for dimension, size in [("t", None), ("y", 6), ("x", 4000)]:
        ds.createDimension(dimension, size)
    ds.createVariable("v", "f8", ("t", "y", "x"))
    return ds


def write_and_read(group, name="out.nc", **options):
    """Each rank has every so many columns."""
    own = np.s_[group.rank :: group.size]
    with create(name, **options) as ds:
        ds.written_by = group.rank
        for step in range(2):
            ds["v"][step, :, own] = FIELD[:, own] + step
        assert ds.written_by == 0
    with pinc.Dataset(name, **options) as ds:
        assert_array_equal(ds["v"][:], [FIELD, FIELD + 1])


def interrupt_in(function):
    """Sends Ctrl-C once this thread has been seen in a function of that name for a while."""
    thread = threading.get_ident()
    # A shell ignores it for a job in the background.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def watch():
        for _ in range(10):
            time.sleep(0.03)
            while not any(
                frame.f_code.co_name == function
                for frame, _ in traceback.walk_stack(sys._current_frames()[thread])
            ):
                time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()


@on_ranks(3)
def test_the_interface_of_0_2_0():
    with pytest.raises(RuntimeError, match="not initialised"):
        pinc.rank()
    with pytest.raises(RuntimeError, match="pigeon"):
        pinc.init_env("pigeon")
    pinc.init_env()
    rank = pinc.rank()
    assert (rank, pinc.size()) == (int(os.environ["RANK"]), 3)
    assert [pinc.allreduce_int64(2**40 + rank, op) for op in pinc.ReduceOp] == [
        3 * 2**40 + 3,
        2**40,
        2**40 + 2,
    ]
    pinc.send_int64(-rank, (rank + 1) % 3, 7)
    assert pinc.recv_int64((rank - 1) % 3, 7) == -((rank - 1) % 3)
    with pytest.raises(RuntimeError, match="rank 9"):
        pinc.send_int64(0, 9, 0)
    pinc.finalize()
    pinc.init("tcp", "env://", rank, 3)
    pinc.barrier()
    pinc.finalize()


def test_the_import_is_quiet_and_light():
    program = (
        "import pinc, sys; print(pinc.__version__, {'torch', 'mpi4py', 'xarray'} & {*sys.modules})"
    )
    version = run(pinc_run(1)[0], "--version").split()[1]
    assert run(sys.executable, "-c", program) == f"{version} set()\n"


@on_ranks(3)
def test_groups():
    world = pinc.world()
    write_and_read(world, parallel=True)
    write_and_read(world, parallel=True, background="8M")
    part = world.split(world.rank % 2, -world.rank)
    assert (part.rank, part.size) == [(1, 2), (0, 1), (0, 2)][world.rank]
    write_and_read(part, f"part{world.rank % 2}.nc", comm=part.dup())
    if world.rank == 1:
        with create("own.nc", parallel=False) as ds:
            ds["v"][0] = 1


@on_ranks(3)
def test_ranks_select_in_different_ways():
    rank = pinc.world().rank
    share = pinc.Decomposition((6, 4000), [8000], [4000])
    keys = [np.s_[0, [0, 4, 1]], np.s_[0, 3::2], (0, share)]
    values = [FIELD[[0, 4, 1]], FIELD[3::2], FIELD[2]]
    with create() as ds:
        v = ds["v"]
        v[keys[rank]] = values[rank]
        assert_array_equal(v[keys[rank - 1]], values[rank - 1])
        v[1 : 2 if rank == 2 else 1] = 5
        assert v[1:1].size == 0 and len(v) == 2
        with ds.batch():
            for step in range(2, 2 + rank):
                v[step, rank] = rank
            w = ds.createVariable("w", "i4", "y")
            if rank:
                w[pinc.Decomposition([6], [rank])] = rank
        assert w[:3].tolist() == [None, 1, 2]
        assert v[2:, :3, 0].tolist() == [[None, 1, 2], [None, None, 2]]


@on_ranks(3)
def test_a_rank_with_bad_arguments_fails_alone():
    rank = pinc.world().rank

    def fails(kind):
        return pytest.raises(kind) if rank == 1 else contextlib.nullcontext()

    with create() as ds:
        v = ds["v"]
        with fails(IndexError):
            v[0, 99 if rank == 1 else rank] = 1
        with fails(ValueError):
            v[1, rank] = np.ones(7 if rank == 1 else 4000)
        with fails(TypeError):
            v[2, rank] = "text" if rank == 1 else 1
        with fails(ZeroDivisionError), ds.batch():
            v[3, rank] = 1
            v[3, rank] = abs(1 // (rank - 1))
        with fails(ValueError), ds.batch():
            v[4, pinc.Decomposition((6, 7 if rank == 1 else 4000), [4000 * (rank & 2)])] = 1
        with fails(IndexError):
            assert v[9 if rank == 1 else 0, 0, 0] == 1
        assert v[:, :3, 0].tolist() == [[1, None, 1]] * 5
    with pytest.raises(ValueError):
        pinc.Dataset(
            "out.nc", "w", format="other" if rank == 1 else "NETCDF3_CLASSIC", parallel=True
        )
    with pytest.raises(FileNotFoundError, match="nowhere"):
        create("nowhere/out.nc")
    with pytest.raises(RuntimeError, match="`z`"), create() as ds:
        ds.createDimension("z", 1 + rank)
        ds["v"][0] = 1
    pinc.barrier()


@on_ranks(3)
def test_ranks_with_nothing_to_move():
    rank = pinc.world().rank
    own = np.s_[: 6 if rank == 2 else 0]
    share = pinc.Decomposition([6], range(6)[own])
    with create() as ds:
        packed, names = ds.createVariable("p", "i2", "y"), ds.createVariable("n", "S1", ("y", "y"))
        packed.scale_factor, names._Encoding = 0.5, "utf-8"
        values = np.ma.masked_equal(np.arange(6.0), 2)[own]
        for key in own, share, [5, 0, 1, 2, 4, 3][own]:
            packed[key] = values
            packed.read_into(out := np.ma.zeros(len(values)), key)
            assert packed[key].tolist() == out.tolist() == values.tolist()
        names[own] = np.array(["a", "bc"] * 3)[own]
        assert names[own].tolist() == (["a", "bc"] * 3)[own]
        ds["v"][:] = np.ones((1 if rank == 2 else 0, 6, 4000))
        assert len(ds["v"]) == 1


@on_ranks(2)
def test_threads_with_their_own_groups():
    groups = [pinc.world().dup() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(write_and_read, it, f"{n}.nc", comm=it) for n, it in enumerate(groups)]
    assert not any(job.exception() for job in jobs)


@on_ranks(3)
def test_independent_access():
    rank = pinc.world().rank
    with create() as ds:
        v = ds["v"]
        v.set_collective(False)
        for row in range(rank):
            v[rank, row] = rank
        ds.createVariable("late", "i4", "y").units = "m"
        if rank == 2:
            with ds.batch():
                ds["late"][[5, 0, 1]] = 7
            assert ds["late"][[5, 2, 1]].tolist() == [7, None, 7]
        ds.set_collective(True)
        assert v[:, :2, 0].tolist() == [[None, None], [1, None], [2, 2]]
        ds.sync()


@on_ranks(3)
def test_no_rank_is_left_waiting():
    rank = pinc.world().rank
    for atomic in False, True:
        kind, message = (KeyError, "own") if rank == 1 else (RuntimeError, "rank 1 dropped")
        name = f"{atomic}.nc"
        with pytest.raises(kind, match=message), create(name, parallel=True, atomic=atomic) as ds:
            ds["v"][0] = 1
            if rank == 1:
                raise KeyError("own")
            ds["v"][1] = 1
        pinc.barrier()
    assert os.listdir() == ["False.nc"] and len(pinc.Dataset("False.nc")["v"]) == 1

    ds = create()
    ds["v"][0] = 1
    if rank == 1:
        with pytest.warns(RuntimeWarning, match="not closed"):
            del ds
    pinc.barrier()
    if rank != 1:
        with pytest.raises(RuntimeError, match="rank 1 dropped"):
            ds.close()


@on_ranks(2)
def test_ctrl_c_ends_a_wait():
    """The other thread shows that the wait has released the GIL."""
    rank = pinc.world().rank
    with pytest.raises(RuntimeError if rank else KeyboardInterrupt), create() as ds:
        ds.sync()
        if rank == 0:
            interrupt_in("_run_now")
        else:
            while not os.path.exists("interrupted"):
                time.sleep(0.01)
        ds["v"][0] = 1
    open("interrupted", "w").close()
    pinc.barrier()


def wait_for_a_rank_that_never_comes():
    interrupt_in("init")
    with pytest.raises(KeyboardInterrupt):
        pinc.init(None, f"file://{os.getcwd()}/meet", 0, 2)


def test_ctrl_c_ends_the_start(tmp_path):
    launch([sys.executable], wait_for_a_rank_that_never_comes, tmp_path)


@on_ranks(2)
def test_a_shared_reader_survives_fork_and_pickling():
    def child():
        assert_array_equal(v[1], FIELD + 1)
        ds.close()

    write_and_read(pinc.world(), parallel=True)
    with pinc.Dataset("out.nc", parallel=True) as ds:
        v = ds["v"]
        if pinc.rank() == 1:
            assert pickle.loads(pickle.dumps(ds))["v"][1, 0, 0] == 1
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start(), process.join()
            assert process.exitcode == 0
        assert v[0, 1, 0] == 4000

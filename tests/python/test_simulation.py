"""Restarts, particles, and decompositions among other axes."""

import os
import signal
import sys

import numpy as np
import pinc
import pytest
from numpy.testing import assert_array_equal
from support import BIN, on_ranks, run

FORMATS = ["NETCDF3_64BIT_DATA", "NETCDF4"]


@on_ranks(3)
def test_groups_scan_and_gather():
    world = pinc.world()
    assert world.exclusive_scan(world.rank + 1) == [0, 1, 3][world.rank]
    assert_array_equal(world.allgather([world.rank, 0.5]), [[0, 0.5], [1, 0.5], [2, 0.5]])
    assert world.allreduce(world.rank, pinc.ReduceOp.MAX) == 2
    with pytest.raises(RuntimeError if world.rank else TypeError):
        world.dup().allgather(1 if world.rank else "text")


@on_ranks(3)
def test_particles_are_appended_and_truncated():
    rank, kind = pinc.world().rank, np.dtype([("position", "f8", 2), ("id", "i4")], align=True)
    for format in FORMATS:
        with pinc.Dataset("out.nc", "w", format=format, parallel=True) as ds:
            ds.createDimension("obs"), ds.createDimension("xy", 2)
            ds.createVariable("position", "f4", ("obs", "xy"))
            ds.createVariable("id", "i4", "obs")
            own = np.zeros(rank, kind)
            own["id"] = own["position"][:, 1] = 10 * rank + np.arange(rank)
            columns = {name: own[name] for name in kind.names}
            assert ds.append("obs", columns) == [range(0), range(1), range(1, 3)][rank]
            if rank == 1:
                with pytest.raises(ValueError, match="different numbers"):
                    ds.append("obs", {**columns, "id": [1, 2]})
            else:
                ds.append("obs", columns if rank else {})
            assert_array_equal(ds["id"][:], [10, 20, 21, 20, 21])
            assert_array_equal(ds["position"][:, 1], ds["id"][:])
            with pytest.raises(TypeError, match="mapping"):
                ds.append("obs", own)

            with pytest.raises(ValueError if rank else TypeError):
                ds.truncate_records(1 if rank else "one")
            with pytest.raises(IndexError, match="only 5 records"):
                ds.truncate_records(6)
            ds.truncate_records(2)
            ds["position"][3] = 0
            assert ds["id"][:].tolist() == [10, 20, None, None]


def test_a_checkpoint_keeps_the_one_before(tmp_path):
    for step in range(3):
        with pinc.Dataset(tmp_path / "restart.nc", "w", keep_previous=True) as ds:
            ds.step = step
    with pinc.Dataset(tmp_path / "restart.nc.previous") as ds:
        assert ds.step == 1


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("levels", [slice(None), 1, slice(None, None, -2), [2, 0, 1], slice(0, 0)])
def test_a_decomposition_is_one_axis_among_others(tmp_path, format, levels):
    cells, share = [4, 5, 1], pinc.Decomposition([6], [4, 1], [2, 1])
    with pinc.Dataset(tmp_path / "out.nc", "w", format=format) as ds:
        ds.createDimension("time"), ds.createDimension("level", 3), ds.createDimension("cell", 6)
        salt = ds.createVariable("salt", "i4", ("time", "level", "cell"))
        column = ds.createVariable("column", "i4", ("cell", "level"))
        salt[:] = whole = np.arange(36).reshape(2, 3, 6)
        assert_array_equal(salt[1, levels, share], whole[1, levels][..., cells])
        assert_array_equal(salt[..., share], whole[..., cells])
        salt[2:, :, share] = whole[..., cells]
        assert_array_equal(salt[2:, :, cells], whole[..., cells])
        column[share, levels] = values = whole[0].T[cells][:, levels]
        assert_array_equal(column[cells, levels], values)
        with pytest.raises(ValueError, match="shape"):
            column[:, share]


@pytest.mark.parametrize("handles", [False, True])
def test_sigterm_leaves_a_profile_and_does_what_it_did(tmp_path, handles):
    program = f"""if True:
        import os, signal, time, pinc
        if {handles}:
            signal.signal(signal.SIGTERM, lambda *_: os._exit(7))
        ds = pinc.Dataset("out.nc", "w")
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)"""
    status = 7 if handles else -signal.SIGTERM
    run(sys.executable, "-c", program, status=status, cwd=tmp_path, PINC_PROFILE="report")
    text = run(BIN / "pinc", "profile", os.path.join(tmp_path, "report"))
    assert "until SIGTERM" in text and "create out.nc" in text

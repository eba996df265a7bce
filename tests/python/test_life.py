"""How a Dataset ends, and what interruptions and large numbers of calls do to it."""

import errno
import logging
import os
import sys
import tracemalloc

import numpy as np
import pinc
import pytest
from support import pinc_run, run


@pytest.mark.parametrize("error", [SystemExit(), SystemExit(0), KeyboardInterrupt()])
def test_an_exit_keeps_the_last_checkpoint(path, error):
    with pinc.Dataset(path, "w", atomic=True) as ds:
        ds.step = 1
    with pytest.raises(type(error)), pinc.Dataset(path, "w", atomic=True) as ds:
        ds.step = 2
        raise error
    assert pinc.Dataset(path).step == 1 and os.listdir(path.parent) == [path.name]


def in_a_batch(ds):
    with ds.batch():
        ds["v"][0] = 2
        ds["v"][1] = 1 // 0


@pytest.mark.parametrize("background", [0, "1M"])
@pytest.mark.parametrize(
    "write",
    [lambda ds: ds["v"].__setitem__(5, 2), lambda ds: ds["v"].__setitem__(0, "a"), in_a_batch],
)
def test_a_refused_write_keeps_the_last_checkpoint(path, write, background):
    def create():
        ds = pinc.Dataset(path, "w", atomic=True, background=background)
        return ds, ds.createVariable("v", "i4", ds.createDimension("x", 2))

    ds, v = create()
    with ds:
        v[:] = 1
        with pytest.raises(IndexError):
            v[5]
    ds, v = create()
    v[:] = 2
    with pytest.raises((IndexError, TypeError, ValueError, ZeroDivisionError)) as raised:
        write(ds)
    with pytest.raises(ValueError, match=raised.typename):
        ds.close()
    assert pinc.Dataset(path)["v"][:].tolist() == [1, 1] and os.listdir(path.parent) == [path.name]


def test_a_checkpoint_that_is_open_at_exit_is_discarded(path):
    program = f"""import pinc
ds = pinc.Dataset({str(path)!r}, "w", atomic=True, background="1M")
ds.createVariable("v", "i4")[:] = 1"""
    assert "discarded" in run(sys.executable, "-c", program)
    assert os.listdir(path.parent) == []


def test_output_in_the_background_is_finished_at_exit(tmp_path):
    program = """import pinc, time
world = pinc.world()
ds = pinc.Dataset("out.nc", "w", parallel=True, background="1M")
v = ds.createVariable("v", "i4", (ds.createDimension("t"), ds.createDimension("x", 2)))
ds.sync()
time.sleep(0.3 * world.rank)
for step in range(20):
    v[step, world.rank] = 2 * step + world.rank"""
    run(*pinc_run(2), "-c", program, cwd=tmp_path)
    assert pinc.Dataset(tmp_path / "out.nc")["v"][:].ravel().tolist() == list(range(40))


def test_the_unbuffered_modes(path):
    for step, mode in enumerate(["ws", "as", "r+s"]):
        with pinc.Dataset(path, mode) as ds:
            ds.setncattr(f"a{step}", step)
    with pinc.Dataset(path, "rs") as ds:
        assert ds.ncattrs() == ["a0", "a1", "a2"]
        with pytest.raises(PermissionError):
            ds.a3 = 3


def test_an_error_has_the_number_of_the_system(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match="loop") as raised:
        pinc.Dataset(tmp_path / "loop")
    assert raised.value.errno == errno.ELOOP and "ncmpix" not in str(raised.value)


def test_a_variable_that_has_data_can_be_given_a_fill_value(path):
    with pinc.Dataset(path, "w") as ds:
        ds.createVariable("v", "f4", ds.createDimension("x", 2))[:] = [1, -999]
    with pinc.Dataset(path, "r+") as ds:
        ds["v"]._FillValue = -999
    assert pinc.Dataset(path)["v"][:].tolist() == [1, None]


def test_a_reader_unpacks_by_the_attributes_of_its_last_sync(path):
    with pinc.Dataset(path, "w") as writer:
        v = writer.createVariable("v", "i2")
        v.scale_factor = 1.0
        v[:] = 3
        reader = pinc.Dataset(path)
        assert reader["v"][:] == 3
        v.scale_factor = 2.0
        writer.sync()
        reader.sync()
        assert reader["v"][:] == 6


def use(ds, name):
    if name not in ds.dimensions:
        ds.createDimension(name, 2)
    if name not in ds.variables:
        ds.createVariable(name, "i4", name)
    ds[name][0] = 1
    with ds.batch():
        ds[name][1] = 2
    assert ds[name][:].tolist() == [1, 2]
    ds.sync()


def test_ctrl_c_after_any_call_of_libpinc_leaves_it_usable(path):
    """Python runs a signal's handler when the call that the signal came in has returned."""

    def interrupt(frame, event, _):
        nonlocal calls_left
        if event == "return" and frame.f_code is pinc._library.call.__code__:
            calls_left -= 1
            if calls_left == 0:
                raise KeyboardInterrupt

    with pinc.Dataset(path, "w") as ds:
        for turn in range(1, 1000):
            calls_left = turn
            try:
                sys.setprofile(interrupt)
                use(ds, f"v{turn}")
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.setprofile(None)
            use(ds, f"v{turn}")
    assert 20 < turn < 999 and len(pinc.Dataset(path).variables) == turn


def test_renames_keep_the_order(ds):
    variables = ds.variables
    for name in variables:
        ds.renameVariable(name, name.upper())
    ds.renameDimension("t", "time")
    assert list(variables) == ["V", "M", "TEXT"] and list(ds.dimensions) == ["time", "y", "x"]
    assert list(reversed(variables)) == ["TEXT", "M", "V"] and "v" not in variables
    assert variables == variables.copy() == variables | {} and "'V'" in repr(variables)


def test_a_batch_keeps_little_of_a_small_write(ds):
    v = ds.createVariable("long", "i4", ds.createDimension("n", 2000))
    with ds.batch():
        v[0] = 0
        tracemalloc.start()
        for index in range(1, 2000):
            v[index] = index
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 50 * 2000 and np.array_equal(v[:], np.arange(2000))


def test_the_log_can_go_to_the_logging_module(tmp_path, monkeypatch, caplog, capfd):
    def warn(key):
        monkeypatch.setenv("PINC_HINTS", f"{key}=red")
        pinc.Dataset(tmp_path / "out.nc", "w").close()

    pinc.capture_log()
    warn("colour%s")
    pinc.capture_log(False)
    warn("shade")
    [(name, level, line)] = caplog.record_tuples
    assert (name, level) == ("pinc", logging.WARNING) and "colour%s" in line
    printed = capfd.readouterr().err
    assert "shade" in printed and "colour" not in printed


def test_the_rules_of_pnetcdf_are_refused(path):
    with pytest.raises(ValueError, match="only for C"):
        pinc.Dataset(path, "w", hints={"pnetcdf_rules": True})
    assert not os.path.exists(path)

"""What scripts for netCDF4-python use beside a Dataset, against that package."""

import datetime
import pickle

import netCDF4
import numpy as np
import pinc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import netcdf_file


def script(nc, path):
    with nc.Dataset(path, "ws", format="NETCDF4") as ds:
        ds.createDimension("time", None)
        ds.createDimension("chars", 5)
        time = ds.createVariable("time", "f8", ("time",))
        time.units, time.calendar = "hours since 2000-01-01", "noleap"
        dates = [datetime.datetime(2001, 3, day) for day in (1, 2, 3)]
        time[:] = nc.date2num(dates, time.units, calendar=time.calendar)
        temp = ds.createVariable("temp", "f4", ("time",), zlib=True, least_significant_digit=1)
        temp[:] = [1.234, 5.678, nc.default_fillvals["f4"]]
        names = ds.createVariable("names", "S1", ("time", "chars"))
        names[:2] = nc.stringtochar(np.array(["ab", "cdefg"], "S5"))
        names[2] = nc.stringtoarr("h", 5)
    with nc.Dataset("any", memory=path.read_bytes()) as ds:
        [time] = ds.get_variables_by_attributes(calendar="noleap")
        return [
            nc.num2date(time[:], time.units, time.calendar).tolist(),
            nc.date2index(nc.num2date(time[1], time.units, "noleap"), time, select="nearest"),
            ds["temp"][:].tolist(),
            ds["temp"].least_significant_digit,
            nc.chartostring(ds["names"][:]).tolist(),
            (ds.filepath(), ds.disk_format, [nc.default_fillvals[it] for it in ("S1", "u8")]),
        ]


def test_a_script_runs_on_both(path):
    assert script(pinc, path) == script(netCDF4, path)


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_files_in_memory(path, format):
    with pinc.Dataset(path, "w", format=format, diskless=True) as ds:
        ds.createVariable("v", "i4")[...] = 1
        ds.history = "x" * 9000
        assert ds["v"][...] == 1
    assert not path.exists()
    with pinc.Dataset(path, "w", format=format, diskless=True, persist=True) as ds:
        ds.createVariable("v", "i4")[...] = 2
    with pinc.Dataset("name", memory=bytearray(path.read_bytes())) as ds:
        assert pickle.loads(pickle.dumps(ds["v"]))[...] == 2
    with pytest.raises(OSError, match="damaged"):
        pinc.Dataset("name", memory=path.read_bytes()[:20])


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    folder, whole = tmp_path_factory.mktemp("series"), np.arange(21.0).reshape(7, 3)
    for number, (start, stop) in enumerate([(0, 2), (2, 2), (2, 3), (3, 7)]):
        with pinc.Dataset(folder / f"{number}.nc", "w") as ds:
            ds.title, dimensions = f"part {number}", list(map(ds.createDimension, "tx", [None, 3]))
            ds.createVariable("x", "i4", "x")[:] = number
            v, time = ds.createVariable("v", "i2", dimensions), ds.createVariable("t", "f8", "t")
            v.scale_factor, time.units = 0.5**number, f"days since 2000-01-0{start + 1}"
            v[:], time[:] = np.ma.masked_equal(whole[start:stop], 10), np.arange(stop - start)
    with pinc.MFDataset(folder / "*.nc") as ds:
        yield ds, np.ma.masked_equal(whole, 10)


INDEX = st.integers(-7, 6)


@given(INDEX | st.slices(7) | st.lists(INDEX), st.integers(0, 2) | st.slices(3))
def test_several_files_read_as_one(series, records, cells):
    ds, whole = series
    found, expected = ds["v"][records, cells], whole[records][..., cells]
    assert np.shape(found) == np.shape(expected)
    assert_array_equal(np.ma.filled(found, -1), np.ma.filled(expected, -1))


def test_several_files_describe_themselves(series, ds, path):
    joined, _ = series
    assert (joined.title, joined["x"][0], joined["v"].shape) == ("part 0", 0, (7, 3))
    assert len(joined.dimensions["t"]) == 7 and joined.dimensions["t"].isunlimited()
    assert pinc.MFTime(joined["t"])[:].tolist() == list(range(7))
    ds.close()
    with pytest.raises(OSError, match="like the master's"):
        pinc.MFDataset([joined.filepath(), path])
    with pytest.raises(FileNotFoundError):
        pinc.MFDataset(path.with_name("none*.nc"))


def test_odd_names_and_empty_dimensions_of_scipy(path):
    names = ["T\xe9", "T\xe8", "n" * 300 + "a", "n" * 300 + "b"]
    with netcdf_file(path, "w") as file:
        file.createDimension("t", None)
        file.createDimension("stations", 0)
        for number, name in enumerate(names):
            variable = file.createVariable(name, "i4", ("t",))
            variable[:1] = [number]
            for owner in file, variable:
                setattr(owner, name, number)
    with pinc.Dataset(path, "r+") as ds:
        for number, name in enumerate(names):
            assert ds[name][:].tolist() == [number]
            assert ds[name].__dict__ == {name: number} and ds.getncattr(name) == number
        ds.renameAttribute(names[2], "short")
        ds.delncattr(names[0])
        assert ds.ncattrs() == [names[1], "short", names[3]]
    with pinc.Dataset(path) as ds:
        assert pickle.loads(pickle.dumps(ds[names[3]]))[0] == 3

"""The engine "pinc"."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pinc
import pytest
import xarray
from support import corpus


@pytest.fixture
def weather(ds, path):
    time = ds.createVariable("t", "i8", "t")
    time.units = "days since 2000-01-01"
    time[:] = range(6)
    ds["v"][:] = np.arange(24).reshape(6, 4)
    ds["text"][:] = ["a", "bc", "def"]
    packed = ds.createVariable("packed", "u2", "x", fill_value=9)
    packed.scale_factor = 0.5
    packed[:3] = [1, 2, 3.5]
    ds.close()
    return path


def test_decoding_and_selections(weather):
    with (
        xarray.open_dataset(weather, engine="pinc") as own,
        xarray.open_dataset(weather, engine="netcdf4") as other,
    ):
        for key in [{"t": [4, 0, 0], "x": slice(None, None, -2)}, {"t": -1}, {"t": slice(3, 3)}]:
            xarray.testing.assert_identical(own.isel(key), other.isel(key))
        points = {"t": xarray.Variable("p", [5, 1]), "x": xarray.Variable("p", [0, 3])}
        assert own.v.isel(points).values.tolist() == [20, 7]
        assert own.encoding["unlimited_dims"] == {"t"}
        assert own.packed.encoding["dtype"] == "u2"


def test_it_is_lazy(weather):
    with xarray.open_dataset(weather, engine="pinc", drop_variables="m") as lazy:
        assert "m" not in lazy
    with pinc.Dataset(weather, "a") as ds:
        ds["v"][5:7] = -1
    assert pickle.loads(pickle.dumps(lazy)).v[:, 0].values.tolist() == [0, 4, 8, 12, 16, -1]


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_dask(weather, scheduler):
    with xarray.open_dataset(weather, engine="pinc", chunks={"t": 2}) as ds:
        assert ds.v.chunks == ((2, 2, 2), (4,))
        assert ds.v.sum().compute(scheduler=scheduler, num_workers=2) == sum(range(24))


def test_threads_with_more_files_than_stay_open(weather):
    with xarray.set_options(file_cache_maxsize=1):
        files = [xarray.open_dataset(weather, engine="pinc", chunks={"t": 1}) for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda ds: ds.v.sum().compute(scheduler="sync").item(), files * 5)
            assert set(sums) == {sum(range(24))}
    for ds in files:
        ds.close()


def test_it_knows_its_files(weather):
    backend = xarray.backends.list_engines()["pinc"]
    with open(weather, "rb") as file:
        assert all(map(backend.guess_can_open, [weather, file, weather.read_bytes()]))
    assert not any(map(backend.guess_can_open, [__file__, weather.parent, b"CDF\x07", 0]))


@pytest.mark.filterwarnings("ignore")
def test_corpus_opens_as_with_netcdf4():
    for path in corpus():
        print(path)
        try:
            other = xarray.load_dataset(path, engine="netcdf4", decode_times=False)
        except ValueError as beyond_xarray:
            with pytest.raises(ValueError, match=re.escape(str(beyond_xarray))):
                xarray.open_dataset(path, engine="pinc", decode_times=False)
        else:
            own = xarray.load_dataset(path, engine="pinc", decode_times=False)
            xarray.testing.assert_identical(own, other)


def test_bytes_file_objects_and_trees(weather):
    expected = xarray.load_dataset(weather, engine="netcdf4")
    with open(weather, "rb") as file:
        for source in weather.read_bytes(), file, memoryview(weather.read_bytes()):
            with xarray.open_dataset(source, engine="pinc", lock=False, group=None) as ds:
                xarray.testing.assert_identical(pickle.loads(pickle.dumps(ds)), expected)
        with xarray.open_datatree(file, engine="pinc") as tree:
            xarray.testing.assert_identical(tree.to_dataset(), expected)


def test_another_version_is_never_read(weather):
    with xarray.open_dataset(weather, engine="pinc") as lazy:
        pass
    with pinc.Dataset(weather, "w") as ds:
        dimensions = ds.createDimension("t"), ds.createDimension("x", 4)
        ds.createVariable("v", "f4", dimensions)[:9000] = 0
    with pytest.raises(OSError, match="replaced or changed"):
        lazy.v.load()

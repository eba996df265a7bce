"""`pinc.to_netcdf`, whose files xarray's own engine reads."""

import dask
import dask.array
import numpy as np
import pandas as pd
import pinc
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import on_ranks
from xarray.testing import assert_identical

FORMATS = ["NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF3_64BIT", "NETCDF3_CLASSIC"]
SECONDS = st.integers(-(10**9), 10**9)
WORDS = st.text("abé☃ ", max_size=4).map(str.strip)
# The type, its values, and their encoding.
KINDS = [
    ("f8", st.floats(), {}),
    ("f4", st.floats(width=32), {"zlib": True}),
    ("i2", None, {}),
    ("i8", st.integers(-(2**31), 2**31 - 1), {}),
    ("u1", st.integers(0, 127), {}),
    ("?", None, {}),
    ("M8[ns]", (SECONDS | st.just("NaT")).map(lambda it: np.datetime64(it, "s")), {}),
    ("m8[ns]", SECONDS.map(lambda it: np.timedelta64(it, "s")), {}),
    ("U4", WORDS, {}),
    ("O", WORDS, {}),
    ("S3", st.sampled_from([b"", b"a", b"abc"]), {}),
    (
        "f8",
        st.integers(-99, 99).map(lambda it: it / 4 + 10) | st.just(np.nan),
        {"dtype": "i2", "scale_factor": 0.25, "add_offset": 10.0, "_FillValue": -999},
    ),
]


def load(path, **options):
    return xarray.load_dataset(path, engine="netcdf4", decode_timedelta=True, **options)


@st.composite
def datasets(draw):
    sizes = {
        "t": draw(st.integers(0, 4)),
        "y": draw(st.integers(1, 3)),
        "x": draw(st.integers(1, 3)),
    }
    dataset = xarray.Dataset(attrs={"title": draw(WORDS), "numbers": [1.5, 2], "one": 1})
    for name in "abc"[: draw(st.integers(1, 3))]:
        dtype, elements, encoding = draw(st.sampled_from(KINDS))
        dims = [it for it in sizes if draw(st.booleans())]
        values = draw(arrays(dtype, [sizes[it] for it in dims], elements=elements))
        dataset[name] = xarray.Variable(dims, values, {"long_name": name}, dict(encoding))
    return dataset.set_coords("a") if draw(st.booleans()) else dataset


@given(datasets(), st.sampled_from(FORMATS), st.booleans(), st.booleans())
def test_round_trips(path, dataset, format, is_lazy, has_records):
    unlimited = {"t"} & set(dataset.dims) if has_records else None
    written = dataset.chunk(dict.fromkeys(dataset.dims, 2)) if is_lazy else dataset
    pinc.to_netcdf(written, path, format=format, unlimited_dims=unlimited)
    assert_identical(load(path), dataset)


def weather(first=0, steps=6):
    times = pd.date_range("2000-01-01", periods=first + steps, freq="6h")[first:]
    temp = np.arange(40.0 * first, 40 * (first + steps)).reshape(steps, 5, 8)
    label = [f"step {it}" for it in range(first, first + steps)]
    variables = {"temp": (("time", "y", "x"), temp), "label": ("time", label), "count": 3}
    return xarray.Dataset(variables, {"time": times, "x": np.arange(8)}, {"title": "Weather"})


def test_arguments_are_xarrays(path):
    ds = weather()
    encoding = {
        "temp": {"compression": "zlib", "complevel": 2, "chunksizes": (2, 5, 4), "dtype": "f4"}
    }
    pinc.to_netcdf(ds, path, group="a/b", encoding=encoding, unlimited_dims="time")
    pinc.to_netcdf(ds.temp.rename("more"), path, mode="a", group="a/b")
    found = load(path, group="a/b")
    assert_identical(found, ds.assign(more=ds.temp))
    assert found.temp.encoding["chunksizes"] == (2, 5, 4) and found.temp.dtype == "f4"
    assert found.encoding["unlimited_dims"] == {"time"}
    assert_identical(load(pinc.to_netcdf(ds.chunk())), ds)

    before = path.read_bytes()
    for options, kind, message in [
        ({"encoding": {"none": {}}}, KeyError, "none"),
        ({"encoding": {"temp": {"speed": 1}}}, ValueError, "speed"),
        ({"unlimited_dims": "z"}, ValueError, "'z'"),
        ({"mode": "x"}, FileExistsError, "exists"),
    ]:
        with pytest.raises(kind, match=message):
            pinc.to_netcdf(ds, path, **options)
    failing = ds.chunk().assign(
        bad=("x", dask.array.ones(8).map_blocks(lambda it: it[9], dtype="f8"))
    )
    with pytest.raises(IndexError):
        pinc.to_netcdf(failing, path)
    assert path.read_bytes() == before


def test_a_file_replaces_its_own_source(path):
    pinc.to_netcdf(weather(), path, encoding={"temp": {"zlib": True}})
    with xarray.open_dataset(path, engine="pinc", chunks={}) as ds:
        pinc.to_netcdf(ds.isel(x=slice(3)), path)
    assert_identical(load(path), weather().isel(x=slice(3)))
    assert load(path).temp.encoding["zlib"]


def test_a_tree(path):
    tree = xarray.DataTree.from_dict(
        {"/": weather()[["time"]], "a": weather(), "a/b": weather(0, 6)[["count"]]}
    )
    pinc.to_netcdf(tree, path)
    with xarray.open_datatree(path, engine="netcdf4") as found:
        assert_identical(found, tree)


@pytest.mark.parametrize("format", FORMATS)
def test_appends(path, format):
    packed = {"temp": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}}
    pinc.to_netcdf(weather(0, 1), path, format=format, encoding=packed, append_dim="time")
    pinc.to_netcdf(weather(1, 2), path, append_dim="time")
    pinc.to_netcdf(weather(3, 5).chunk(time=2), path, append_dim="time")
    assert_identical(load(path), weather(0, 8))
    with pytest.raises(ValueError, match="8 values along 'x', not 2"):
        pinc.to_netcdf(weather().isel(x=[0, 1]), path, append_dim="time")
    with pytest.raises(ValueError, match="not unlimited"):
        pinc.to_netcdf(weather(), path, append_dim="x")
    assert_identical(load(path), weather(0, 8))


def test_an_append_keeps_to_the_files_units(path):
    weather(0, 5).isel(time=[0, 4]).to_netcdf(path, engine="netcdf4", unlimited_dims="time")
    with pytest.raises(ValueError, match="cannot express"):
        pinc.to_netcdf(weather(5, 1), path, append_dim="time")
    pinc.to_netcdf(weather(8, 1), path, append_dim="time")
    assert_identical(load(path), weather(0, 9).isel(time=[0, 4, 8]))


@pytest.fixture(scope="module")
def cluster():
    import distributed

    options = {
        "n_workers": 2,
        "threads_per_worker": 2,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with distributed.Client(set_as_default=False, **options) as client:
        yield client


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_64BIT_DATA"])
def test_workers_of_other_processes(path, cluster, format):
    encoding = {"temp": {"zlib": True, "chunksizes": (2, 2, 3)}}
    with dask.config.set(scheduler=cluster):
        first = weather(0, 7).drop_vars("label").chunk(time=3, y=3, x=5)
        pinc.to_netcdf(first, path, format=format, encoding=encoding, unlimited_dims="time")
        later = pinc.to_netcdf(
            weather(7, 9).drop_vars("label").chunk(time=4), path, compute=False, append_dim="time"
        )
        assert load(path).temp[7:].isnull().all()
        later.compute()
    assert_identical(load(path), weather(0, 16).drop_vars("label"))


@on_ranks(3)
def test_each_rank_gives_its_region():
    rank = pinc.world().rank
    rows, steps = slice(*[0, 2, 2, 5][rank : rank + 2]), slice(4 * rank, 4 * rank + 4)
    for format in FORMATS:
        options = {"format": format, "parallel": True}
        for first in 0, 3:
            own = weather(first, 3).isel(y=rows)
            pinc.to_netcdf(own, f"{format}.nc", region={"y": rows}, append_dim="time", **options)
        assert_identical(xarray.load_dataset(f"{format}.nc", engine="pinc"), weather())
        pinc.to_netcdf(weather(0, 12).isel(time=steps), "b.nc", region={"time": steps}, **options)
        assert_identical(xarray.load_dataset("b.nc", engine="pinc"), weather(0, 12))
    with pytest.raises(ValueError, match="each gives its region"):
        pinc.to_netcdf(weather(), "c.nc", parallel=True)

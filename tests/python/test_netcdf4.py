"""Agreement with netCDF4-python."""

import itertools

import netCDF4
import numpy as np
import pinc
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import corpus

# Both warn of attributes that do not suit their variable.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
CLASSIC = ["S1", "i1", "i2", "i4", "f4", "f8"]
FORMATS = {
    "NETCDF3_CLASSIC": CLASSIC,
    "NETCDF3_64BIT_OFFSET": CLASSIC,
    "NETCDF3_64BIT_DATA": [*CLASSIC, "u1", "u2", "u4", "i8", "u8"],
}


def assert_same(own, other):
    assert np.ma.isMaskedArray(own) == np.ma.isMaskedArray(other)
    assert_array_equal(np.ma.getmaskarray(own), np.ma.getmaskarray(other), strict=True)
    assert_array_equal(np.asarray(own), np.asarray(other), strict=True)
    if np.ma.is_masked(own) and own.ndim:
        assert_array_equal(own.fill_value, other.fill_value)


def assert_same_attributes(own, other):
    assert own.ncattrs() == other.ncattrs()
    for name, value in own.__dict__.items():
        assert type(value) is type(other.getncattr(name)), name
        assert_array_equal(value, other.getncattr(name), strict=True)


def assert_read_alike(own_path, other_path):
    with pinc.Dataset(own_path) as own, netCDF4.Dataset(other_path) as other:
        assert own.data_model == other.data_model
        assert_same_attributes(own, other)
        sizes = [
            [(n, len(d), d.isunlimited()) for n, d in it.dimensions.items()] for it in (own, other)
        ]
        assert sizes[0] == sizes[1]
        assert list(own.variables) == list(other.variables)
        for name, v in own.variables.items():
            w = other[name]
            assert (v.dtype, v.shape, v.dimensions) == (w.dtype, w.shape, w.dimensions)
            assert_same_attributes(v, w)
            for masks, scales in itertools.product([True, False], repeat=2):
                for it in v, w:
                    it.set_auto_mask(masks), it.set_auto_scale(scales)
                assert_same(v[...], w[...])
                if v.ndim and v.size:
                    for key in np.s_[::-2], np.s_[[0, -1, 0]], np.s_[..., 1::3]:
                        assert_same(v[key], w[key])


def test_corpus_reads_alike():
    for path in corpus():
        print(path)
        assert_read_alike(path, path)


def test_corpus_is_unchanged_by_opening_it_to_write(path):
    for original in corpus():
        path.write_bytes(original.read_bytes())
        with pinc.Dataset(path, "r+") as ds:
            [variable[...] for variable in ds.variables.values()]
        assert path.read_bytes() == original.read_bytes(), original


def write_everything(library, path, format):
    with library.Dataset(path, "w", format=format) as ds:
        ds.title, ds.count, ds.levels, ds.place = "all", 3, [1.5, 2.5], "Zürich"
        time, x = ds.createDimension("time", None), ds.createDimension("x", 5)
        for code in FORMATS[format]:
            values = np.arange(5).astype(code)
            ds.createVariable(f"fixed_{code}", code, x)[1:4] = values[1:4]
            ds.createVariable(f"scalar_{code}", code).assignValue(values[2])
            v = ds.createVariable(f"record_{code}", code, (time, "x"), fill_value=values[4])
            v[2, ::-1] = values
            v[[0, 3], 1] = values[:2]
            v.setncatts({"units": "m", "numbers": values} if code != "S1" else {})
        names = ds.createVariable("names", "S1", ("time", "x"), zlib=True)
        names._Encoding = "utf-8"
        names[:2] = np.array(["ab", "cdé"], "U5")
        ds.renameVariable("fixed_i2", "renamed"), ds.renameDimension("x", "across")
        ds.renameAttribute("title", "head")
        del ds.levels
    with library.Dataset(path, "a") as ds:
        ds["record_f4"][5] = 1
        ds.createVariable("late", "i4", ("time",))[1] = 7
        ds.history = "appended " * 500


@pytest.mark.parametrize("format", FORMATS)
def test_each_reads_what_the_other_writes(tmp_path, format):
    write_everything(pinc, tmp_path / "pinc.nc", format)
    write_everything(netCDF4, tmp_path / "netcdf4.nc", format)
    assert_read_alike(tmp_path / "pinc.nc", tmp_path / "netcdf4.nc")
    assert_read_alike(tmp_path / "netcdf4.nc", tmp_path / "pinc.nc")


SMALL = st.integers(0, 9)
FACTORS = st.sampled_from([1.0, 0.5, np.float32(0.25), np.float32(1)])
CONVENTIONS = st.fixed_dictionaries(
    {},
    optional={
        "missing_value": SMALL | st.just(2.5),
        "valid_min": SMALL,
        "valid_max": SMALL | st.just(7.5),
        "valid_range": st.tuples(SMALL, SMALL).map(sorted),
        "scale_factor": FACTORS,
        "add_offset": st.sampled_from([0.0, -3.0, np.float32(-1)]),
    },
)


@given(
    st.sampled_from(FORMATS["NETCDF3_64BIT_DATA"][1:]),
    st.none() | SMALL,
    CONVENTIONS,
    st.lists(st.none() | SMALL, min_size=6, max_size=6),
    st.sampled_from(["f8", "f4", "i4"]),
)
def test_masking_and_scaling(tmp_path, code, fill, attributes, numbers, memory):
    # netCDF4-python rounds the default fill values of these through floats, or overflows.
    if code in ("i4", "u4", "i8", "u8") and fill is None and None in numbers:
        fill = 9
    # Its masked bytes come back as data, where pinc stores one outside the valid range.
    if code in ("i1", "u1") and fill is None and None in numbers:
        assume(not any(name.startswith("valid") for name in attributes))
    # It writes this one, cut to an integer, and does not read it back as missing.
    assume(attributes.get("missing_value") != 2.5 or None not in numbers)
    # It ignores a limit of another type, and cuts values to the type of a factor that is 1.
    assume(attributes.get("valid_max") != 7.5 or code[0] == "f")
    factor = np.asarray(attributes.get("scale_factor", 2))
    assume(factor != 1 or attributes.get("add_offset") != 0 or np.can_cast(code, factor.dtype))
    values = np.ma.array([it or 0 for it in numbers], memory, mask=[it is None for it in numbers])
    for library in pinc, netCDF4:
        with library.Dataset(tmp_path / library.__name__, "w", format="NETCDF3_64BIT_DATA") as ds:
            v = ds.createVariable("v", code, ds.createDimension("x", 8), fill_value=fill)
            for name, value in attributes.items():
                setattr(v, name, value)
            v[:6] = values
    assert_read_alike(tmp_path / "pinc", tmp_path / "netCDF4")


@pytest.mark.parametrize(
    ("code", "fill", "attributes", "stored"),
    [
        ("f4", np.nan, {}, [1, np.nan, 3]),
        ("f8", None, {"missing_value": [np.nan, 3]}, [1, np.nan, 3]),
        ("i2", -9, {"missing_value": np.array([1, 3], "i2")}, [1, -9, 2]),
        ("i1", -1, {"_Unsigned": "true"}, [-1, -128, 5]),
        ("i2", -1, {"_Unsigned": "true", "scale_factor": 0.5, "valid_max": -3}, [-2, -3, 5]),
        ("i2", None, {"_Unsigned": "true"}, [-32767, -3, 5]),
        ("i1", None, {}, [-127, 0, 1]),
        ("i2", None, {"missing_value": "none"}, [1, 2, 3]),
        ("S1", b"x", {}, [b"x", b"", b"y"]),
    ],
)
def test_odd_conventions(path, code, fill, attributes, stored):
    with netCDF4.Dataset(path, "w", format="NETCDF3_CLASSIC") as ds:
        v = ds.createVariable("v", code, ds.createDimension("x", 3), fill_value=fill)
        v[:] = np.array(stored, code)
        for name, value in attributes.items():
            v.setncattr(name, value) if isinstance(value, str) else setattr(v, name, value)
    assert_read_alike(path, path)
    with pinc.Dataset(path, "r+") as ds:
        ds["v"][:] = before = ds["v"][:]
        assert ds["v"][:].tolist() == before.tolist()

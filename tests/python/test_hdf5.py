"""netCDF-4, beside libnetcdf, h5py and h5netcdf."""

import os
import pickle
from pathlib import Path

import h5netcdf
import h5py
import netCDF4
import numpy as np
import pinc
import pytest
import xarray
from numpy.testing import assert_array_equal, assert_equal
from support import launch, on_ranks, pinc_run

SEEDS = range(int(os.environ.get("PINC_SEEDS", "200")) // 2)
NUMBERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]


def corpus():
    files = sorted(Path(os.environ["PINC_CORPUS"] + "-netcdf4").glob("*.nc"))
    assert files
    return files


def assert_alike(own, other):
    """All that two groups hold, in order."""
    for group in (own, other):
        group.set_auto_maskandscale(False)
        group.set_auto_chartostring(False)
    assert_equal(list(own.__dict__.items()), list(other.__dict__.items()))
    sizes = [
        [(n, len(d), d.isunlimited()) for n, d in it.dimensions.items()] for it in (own, other)
    ]
    assert sizes[0] == sizes[1]
    assert (list(own.variables), list(own.groups)) == (list(other.variables), list(other.groups))
    for name, theirs in other.variables.items():
        ours = own[name]
        assert (ours.dimensions, ours.shape) == (theirs.dimensions, theirs.shape)
        assert (ours.chunking(), ours.filters()) == (theirs.chunking(), theirs.filters())
        if isinstance(theirs.datatype, netCDF4.CompoundType):
            with pytest.raises(TypeError, match="compound"):
                ours[...]
            continue
        assert_equal(list(ours.__dict__.items()), list(theirs.__dict__.items()))
        assert_array_equal(ours[...], theirs[...], err_msg=name)
    for name, group in other.groups.items():
        assert_alike(own[name], group)


def assert_reads_alike(path, **options):
    with pinc.Dataset(path, **options) as own, netCDF4.Dataset(path) as other:
        assert own.data_model == other.data_model
        assert_alike(own, other)


def read_the_corpus():
    for path in corpus():
        assert_reads_alike(path, parallel=True)


@pytest.mark.parametrize("ranks", [1, 3])
def test_corpus_files_read_as_libnetcdf_reads_them(ranks, tmp_path):
    assert launch(pinc_run(ranks), read_the_corpus, tmp_path) == "done\n" * ranks


def test_corpus_files_are_changed_whole_or_refused_untouched(path):
    refused = 0
    for original in corpus():
        path.write_bytes(original.read_bytes())
        try:
            with pinc.Dataset(path, "r+") as ds:
                ds.visited = "yes"
        except OSError as error:
            refused += 1
            assert "not change it" in str(error) and path.read_bytes() == original.read_bytes()
            continue
        with netCDF4.Dataset(path, "r+") as ds:
            ds.delncattr("visited")
        with pinc.Dataset(path) as own, netCDF4.Dataset(original) as other:
            assert_alike(own, other)
    assert refused < 4


@pytest.mark.filterwarnings("ignore")
def test_corpus_files_open_in_xarray_as_with_its_own_engine():
    for path in corpus():
        with (
            xarray.open_dataset(path, engine="pinc", decode_times=False) as own,
            xarray.open_dataset(path, engine="netcdf4", decode_times=False) as other,
        ):
            xarray.testing.assert_identical(own, other)


def some_slices(rng, shape):
    starts = [rng.integers(length) if length else 0 for length in shape]
    pairs = zip(starts, shape, strict=True)
    return tuple(
        slice(it, rng.integers(it, end) + 1 if end else 0, rng.integers(1, 4)) for it, end in pairs
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_every_container_and_chunk_index_of_h5py(seed, path):
    rng = np.random.default_rng(seed)
    options = {
        "libver": ["earliest", "v108", "v110", "latest"][seed % 4],
        "userblock_size": int(rng.choice([0, 0, 512, 2048])),
        "track_order": bool(rng.integers(2)),
    }
    with h5py.File(path, "w", **options) as file:
        for number in range(rng.integers(1, 20)):
            shape = tuple(rng.integers(1, 14, rng.integers(1, 4)))
            dtype = rng.choice(["<", ">"]) + rng.choice(NUMBERS)
            storage = {"fillvalue": 9} if rng.integers(2) else {}
            if rng.integers(4):
                storage |= {
                    "chunks": tuple(
                        rng.integers(1, 2 * it, endpoint=True).clip(1, it) for it in shape
                    ),
                    "maxshape": tuple([it, it, it + 9, None][rng.integers(4)] for it in shape),
                    "compression": [None, "gzip"][rng.integers(2)],
                    "shuffle": bool(rng.integers(2)),
                    "fletcher32": not rng.integers(4),
                }
            dataset = file.create_dataset(f"g{number}/v", shape, dtype, **storage)
            for _ in range(rng.integers(3)):
                key = some_slices(rng, shape) if rng.integers(2) else ...
                dataset[key] = rng.integers(100, size=dataset[key].shape)
            for index in range(rng.choice([0, 3, 40])):
                dataset.attrs[f"a{index}"] = np.arange(rng.choice([2, 500]), dtype=dtype)
    with h5py.File(path) as file, pinc.Dataset(path) as ds:
        ds.set_auto_mask(False)
        assert list(ds.groups) == list(file)
        for name in file:
            own, other = ds[f"{name}/v"], file[f"{name}/v"]
            assert_equal(own.__dict__, dict(other.attrs))
            for key in [..., some_slices(rng, other.shape)]:
                assert_array_equal(own[key], other[key])


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("most", [(300, 600), (300, None), (None, 600), (None, None)])
@pytest.mark.parametrize("libver", ["earliest", "v110", "latest"])
def test_large_indexes_with_pages_and_gaps(libver, most, compression, path):
    expected = np.zeros((290, 590), "i4")
    rng = np.random.default_rng(1)
    with h5py.File(path, "w", libver=libver) as file:
        storage = {"chunks": (1, 1), "maxshape": most, "compression": compression}
        dataset = file.create_dataset("v", expected.shape, "i4", **storage)
        for key in [np.s_[:3], np.s_[200:203], np.s_[:, 560:563], np.s_[-1, -1]]:
            dataset[key] = expected[key] = rng.integers(1, 1000, expected[key].shape)
    with pinc.Dataset(path) as ds:
        assert_array_equal(ds["v"][:], expected)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_compact_implicit_and_unfiltered_edges(libver, path):
    values = np.arange(35, dtype="i2").reshape(5, 7)
    with h5py.File(path, "w", libver=libver) as file:
        compact, early = (h5py.h5p.create(h5py.h5p.DATASET_CREATE) for _ in range(2))
        compact.set_layout(h5py.h5d.COMPACT)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        file.create_dataset("compact", data=values, dcpl=compact)
        file.create_dataset("implicit", data=values, chunks=(2, 3), dcpl=early)
        skipped = file.create_dataset("skipped", (5, 7), "i2", chunks=(5, 7), compression="gzip")
        skipped.id.write_direct_chunk((0, 0), values.tobytes(), filter_mask=1)
        file["padded"] = np.array([b"ab", b"cdef"])
        file.attrs["huge"] = "x" * 100_000
    with pinc.Dataset(path) as ds:
        for name in ("compact", "implicit", "skipped"):
            assert_array_equal(ds[name][1:, ::2], values[1:, ::2])
        assert (list(ds["padded"][:]), len(ds.huge)) == (["ab", "cdef"], 100_000)


def write_some(module, path, seed, mode="w"):
    """The same random definitions and values, through pinc or netCDF4-python."""
    rng = np.random.default_rng(seed)
    with module.Dataset(path, mode, format="NETCDF4") as root:
        if mode == "w":
            for name, size in {"t": None, "x": 7, "u": None, "y": 30}.items():
                root.createDimension(name, size)
            root.createGroup("a/b").createDimension("x", 3)
            root.createVariable("t", "f8", "t")[:2] = 1, 2
            root.createVariable("y", "i4", "x")
            root.createVariable("names", str, "x")[1:3] = np.array(["ü", "b" * 5000], object)
        for group in (root, root["a/b"]):
            for _ in range(rng.choice([1, 3, 40])):
                axes = sorted(rng.choice(["t", "x", "y"], rng.integers(4), replace=False).tolist())
                storage = {"zlib": bool(rng.integers(2)), "fletcher32": not rng.integers(4)}
                storage["chunksizes"] = rng.integers(1, 4, len(axes)).tolist()
                name, dtype = f"v{len(group.variables)}", rng.choice(NUMBERS)
                var = group.createVariable(name, dtype, axes, **(storage if axes else {}))
                var.setncatts({f"a{it}": it for it in range(rng.choice([0, 2, 40]))})
            for var in [it for name, it in group.variables.items() if name[0] == "v"][::2]:
                shape = [
                    it + 2 * dim.isunlimited()
                    for it, dim in zip(var.shape, var.get_dims(), strict=True)
                ]
                key = some_slices(rng, shape)
                var[key or ...] = rng.integers(100, size=np.empty(shape)[key].shape)
            group.setncattr(f"note{seed}", ["a", "b"] if rng.integers(2) else "c" * 70_000)


def values_of(group):
    group.set_auto_mask(False)
    inner = {name: values_of(it) for name, it in group.groups.items()}
    return {name: it[...] for name, it in group.variables.items()} | inner


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_pinc_and_libnetcdf_take_turns_at_one_file(seed, path):
    reference = path.with_name("reference.nc")
    for turn in range(4):
        mode = "r+" if turn else "w"
        write_some([pinc, netCDF4][(seed // 4 + turn) % 2], path, 10 * seed + turn, mode)
        write_some(netCDF4, reference, 10 * seed + turn, mode)
        assert_reads_alike(path)
        with netCDF4.Dataset(path) as ours, netCDF4.Dataset(reference) as theirs:
            expected = values_of(theirs)
            assert_equal(values_of(ours), expected)
        with h5py.File(path) as plain, h5netcdf.File(path) as file:
            for name in (name for name in expected if name[0] == "v"):
                assert_array_equal(file[name][...], expected[name])
                within = tuple(slice(length) for length in plain[name].shape)
                assert_array_equal(plain[name][...], expected[name][within])
    with pinc.Dataset(path, "r+") as ds:
        ds.last = "pinc"
    with netCDF4.Dataset(path, "r+") as ds:
        ds.renameDimension("u", "w")
        ds.createVariable("w", "i4", "w")[:2] = 5, 6
    with pinc.Dataset(path, "r+") as ds:
        ds["w"][2] = 7
        assert_equal(values_of(ds), expected | {"w": [5, 6, 7]})
    assert_reads_alike(path)


def test_each_library_appends_to_the_deep_index_of_the_other(path):
    expected = np.full((9000, 2), -1, "i4")
    with pinc.Dataset(path, "w", format="NETCDF4") as ds:
        axes = ds.createDimension("t"), ds.createDimension("x", 2)
        ds.createVariable("v", "i4", axes, chunksizes=(1, 1), fill_value=-1)
    for turn, key in enumerate(
        [np.s_[1000:6000:2], np.s_[1:7000:3], np.s_[:8000:5], np.s_[4:9000:5]]
    ):
        with [pinc, netCDF4][turn % 2].Dataset(path, "r+") as ds:
            expected[key] = turn
            ds["v"][key] = expected[key]
    for module in (pinc, netCDF4):
        with module.Dataset(path) as ds:
            assert_array_equal(ds["v"][:].data, expected)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_files_of_h5netcdf_are_read_and_appended_to(libver, path):
    with h5netcdf.File(path, "w", libver=libver) as file:
        file.dimensions = {"t": None, "x": 3}
        file.create_variable("v", ("t", "x"), "f4", compression="gzip", chunks=(2, 2))
        file.create_variable("s", ("x",), h5py.string_dtype())[:] = ["a", "", "c"]
        file.create_variable("late", ("x",), "i2")
        file.resize_dimension("t", 3)
        file["v"][:] = 1
        file.attrs["title"] = "h5netcdf"
    assert_reads_alike(path)
    with pinc.Dataset(path, "r+") as ds:
        ds["v"][3], ds["s"][1], ds["late"][1:] = 2, "b", 4
    with h5netcdf.File(path, "r+") as file:
        file.resize_dimension("t", 5)
        file["v"][4] = 3
    with pinc.Dataset(path) as ds:
        assert list(ds["v"][:, 2]) == [1, 1, 1, 2, 3]
        assert (list(ds["s"][:]), list(ds["late"][1:])) == (["a", "b", "c"], [4, 4])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("mode", ["BitGroom", "GranularBitRound", "BitRound"])
def test_quantisation_gives_libnetcdfs_bits(mode, dtype, path):
    rng = np.random.default_rng(1)
    values = (rng.normal(size=(33, 51)) * 10.0 ** rng.integers(-9, 9, (33, 51))).astype(dtype)
    values[0, :3] = 0, np.nan, -7e20
    found = []
    for module in (pinc, netCDF4):
        with module.Dataset(path, "w", format="NETCDF4") as ds:
            axes = ds.createDimension("y", 33), ds.createDimension("x", 51)
            for digits in (1, 3, 5):
                rounding = {
                    "significant_digits": digits,
                    "quantize_mode": mode,
                    "fill_value": -7e20,
                }
                ds.createVariable(f"v{digits}", dtype, axes, chunksizes=(5, 7), **rounding)[:] = (
                    values
                )
        with netCDF4.Dataset(path) as ds:
            found.append((values_of(ds), ds["v3"].quantization(), ds["v3"].__dict__))
    assert_equal(*found)


def test_what_pinc_lacks_costs_only_its_own_variable(path):
    with netCDF4.Dataset(path, "w") as ds:
        ds.createDimension("x", 2)
        kind = ds.createEnumType("u1", "kind", {"sea": 0, "land": 1})
        ds.createVariable("mask", kind, "x", fill_value=0)[:] = np.array([1, 0], "u1")
        ds.createVariable("lists", ds.createVLType("i4", "list"), "x")
    with h5py.File(path, "r+") as file:
        file.create_dataset("packed", data=np.zeros(2), compression="lzf")
    before = path.read_bytes()
    with pinc.Dataset(path) as ds:
        assert (ds["mask"][:].tolist(), ds["mask"]._FillValue) == ([1, None], 0)
        with pytest.raises(TypeError, match="vlen"):
            ds["lists"][:]
        with pytest.raises(OSError, match=r"`packed`.*filter 32000, lzf"):
            ds["packed"][:]
    with pytest.raises(OSError, match=r"not change it.*user-defined"):
        pinc.Dataset(path, "r+")
    assert path.read_bytes() == before


@pytest.mark.parametrize(("first", "why"), [(b"\0", "has no name"), (b"\xff", "not UTF-8")])
def test_a_name_that_cannot_be_written_again_keeps_the_file_as_it_is(path, first, why):
    with h5py.File(path, "w", libver="earliest") as file:
        file.create_group("member")
    path.write_bytes(before := path.read_bytes().replace(b"member", first + b"ember"))
    with pytest.raises(OSError, match=why):
        pinc.Dataset(path, "r+")
    assert path.read_bytes() == before


def test_cycles_and_deep_nesting_are_refused(path):
    with h5py.File(path, "w") as file:
        file.create_group("a")["again"] = file["/"]
    with pytest.raises(OSError, match=r"group at byte \d+ is in itself"):
        pinc.Dataset(path)
    with h5py.File(path, "w") as file:
        file.create_group("g/" * 70)
    with pytest.raises(OSError, match="64 levels"):
        pinc.Dataset(path)


def test_groups_are_datasets_that_pickle_and_open_in_xarray(path):
    with pinc.Dataset(path, "w", format="NETCDF4") as ds:
        ds.createDimension("x", 2)
        deep = ds.createGroup("a").createGroup("b" * 256)
        deep.title = "deep"
        deep.createVariable("v", "i4", "x", compression="zstd")[:] = 1, 2
        deep.renameVariable("v", "w")
        assert (deep.parent.path, deep.parent.name, deep.parent.parent) == ("/a", "a", ds)
        assert (ds.ncattrs(), deep.ncattrs()) == ([], ["title"])
    with pinc.Dataset(path) as ds:
        deep = pickle.loads(pickle.dumps(ds["a"].groups["b" * 256]))
        assert list(pickle.loads(pickle.dumps(deep["w"]))[:]) == [1, 2]
        assert deep["w"].filters()["zstd"]
    with xarray.open_datatree(path, engine="pinc") as tree:
        assert list(tree["a"]["b" * 256]["w"].values) == [1, 2]


@on_ranks(3)
def test_ranks_write_numbers_and_strings_along_any_unlimited_axis():
    rank = pinc.world().rank
    with pinc.Dataset("out.nc", "w", format="NETCDF4", parallel=True, background="1M") as ds:
        axes = ds.createDimension("x", 3), ds.createDimension("t")
        numbers = ds.createVariable("v", "f4", axes, zlib=True)
        names = ds.createVariable("s", str, axes)
        for step in range(3):
            numbers[rank, step] = rank + step
        numbers[rank, [5, 3, 4]] = 9
        names[rank, [2, 0]] = [str(rank), "first"]
        ds.set_collective(False)
        assert (numbers[2, 2], names[(rank + 1) % 3, 0]) == (4, "first")
        numbers[rank, 6] = 7
    with netCDF4.Dataset("out.nc") as ds:
        assert ds["v"][:].tolist() == [[it, it + 1, it + 2, 9, 9, 9, 7] for it in range(3)]
        assert list(ds["s"][:, 2]) == ["0", "1", "2"]

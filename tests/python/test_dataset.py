"""A Dataset in one process."""

import gc
import multiprocessing
import os
import pickle
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pinc
import pytest


def test_modes(path):
    with pytest.raises(FileNotFoundError, match="file.nc"):
        pinc.Dataset(path)
    with pytest.raises(FileNotFoundError):
        pinc.Dataset(path, "r+")
    with pinc.Dataset(path, "a") as ds:
        ds.first = 1
    for arguments in [("x",), ("w", False)]:
        with pytest.raises(FileExistsError):
            pinc.Dataset(path, *arguments)
    with pinc.Dataset(os.fsencode(path)) as ds:
        assert (ds.first, ds.data_model, ds.filepath()) == (1, "NETCDF3_64BIT_DATA", str(path))
        with pytest.raises(PermissionError, match="reading only"):
            ds.second = 2
    assert not ds.isopen() and "closed" in repr(ds)
    ds.close()
    with pytest.raises(ValueError, match="is closed"):
        ds.ncattrs()


def test_the_errors_of_the_system(ds, path):
    with pytest.raises(IsADirectoryError, match="Is a directory$"):
        pinc.Dataset(path.parent)
    with pytest.raises(NotADirectoryError):
        pinc.Dataset(path / "below.nc", "w")


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"mode": "rw"}, ValueError, "the mode is"),
        ({"mode": "w", "format": "NETCDF5"}, ValueError, "NETCDF3_64BIT_DATA"),
        ({"mode": "a", "atomic": True}, ValueError, "atomic"),
        ({"mode": "w", "hints": {"round_size": "many"}}, ValueError, "round_size"),
        ({"mode": "w", "comm": 3}, TypeError, "comm must be"),
        ({}, OSError, "the superblock"),
    ],
)
def test_refusals_leave_the_file(path, options, kind, message):
    path.write_bytes(content := b"\x89HDF\r\n\x1a\n" + bytes(100))
    with pytest.raises(kind, match=message):
        pinc.Dataset(path, **options)
    assert path.read_bytes() == content


def test_bad_definitions(ds):
    for define, kind, message in [
        (lambda: ds.createDimension("x", 1), ValueError, "`x`"),
        (lambda: ds.createDimension("more"), ValueError, "unlimited"),
        (lambda: ds.createDimension("a/b", 1), ValueError, "a/b"),
        (lambda: ds.createDimension("a\0b", 1), ValueError, "NUL"),
        (lambda: ds.createVariable("w", "f4", "z"), ValueError, "no dimension 'z'"),
        (lambda: ds.createVariable("w", str), TypeError, "text is S1"),
        (lambda: ds.createVariable("w", "i1", fill_value=300), ValueError, "does not fit"),
        (lambda: ds.createVariable("w", "i1", fillvalue=3), TypeError, "fillvalue"),
        (lambda: ds.setncattr("a", ["b", "c"]), ValueError, "lists of strings"),
        (lambda: ds.setncattr("a", None), TypeError, "no type"),
        (lambda: setattr(ds["v"], "shape", 1), AttributeError, "use setncattr"),
        (lambda: ds["v"].units, AttributeError, "units"),
        (lambda: list(ds), TypeError, "not iterable"),
        (lambda: ds["w"], KeyError, "no variable 'w'"),
    ]:
        with pytest.raises(kind, match=message):
            define()
    assert list(ds.variables) == ["v", "m", "text"] and "v" in ds and "w" not in ds


def test_text_attributes_keep_their_bytes(ds):
    for text in [b"", b"caf\xe9", b"ends\0"]:
        ds.note = text
        assert ds.getncattr("note", encoding=None) == text
    assert ds.note == "ends"
    ds.note = b"caf\xe9\x1b[2J"
    assert ds.note == "caf\ufffd\x1b[2J" and ds.getncattr("note", "latin-1") == "café\x1b[2J"
    assert "\x1b" not in repr(ds)


def test_names_are_normalised(ds):
    assert ds.createVariable("e\u0301", "i4") is ds["e\u0301"] is ds.variables["\xe9"]


def test_integers_in_older_formats(path):
    with pinc.Dataset(path, "w", format="NETCDF3_CLASSIC") as ds:
        ds.small = 5
        assert ds.small.dtype == "i4"
        with pytest.raises(OverflowError, match="64 bits"):
            ds.large = 2**40


def test_layout_waits_for_the_first_access(ds, path):
    for number in range(2000):
        ds["m"].setncattr(f"attribute{number}", number)
    assert ds["m"].shape == (3, 4) and ds["m"].attribute7 == 7
    assert path.stat().st_size < 100
    ds["m"][0] = 1
    with pinc.Dataset(path) as other:
        assert len(other["m"].ncattrs()) == 2000


def test_fill_can_be_turned_off(ds):
    bare = ds.createVariable("bare", "i2", "x", fill_value=False)
    bare[0] = 1
    assert bare[:].tolist() == [1, 0, 0, 0] and bare.get_fill_value() is None
    assert ds["m"][0, 0] is np.ma.masked and ds["m"].get_fill_value() == -32767
    ds.set_fill_off()
    ds["v"][1] = 1
    assert ds["v"][:, 0].tolist() == [0, 1]
    ds.set_always_mask(False)
    assert type(ds["v"][:]) is np.ndarray


def test_masked_values(ds):
    wide = ds.createVariable("wide", "i8", "x")
    wide[:] = np.ma.masked_invalid([1.0, np.nan, 3.0, 4.0])
    wide[3] = ds["text"][0] = np.ma.masked
    assert wide[:].tolist() == [1, None, 3, None]
    m = ds["m"]
    m.scale_factor = 0.5
    m[0, :2] = [1.5, 2]
    plain, masked = np.zeros(4), np.ma.zeros(4)
    m.read_into(plain, 0), m.read_into(masked, 0)
    assert plain.tolist() == [1.5, 2, -32767, -32767] and masked.tolist() == [1.5, 2, None, None]


def test_numpy_and_other_variables_see_the_mask(ds):
    m, copy = ds["m"], ds.createVariable("copy", "f4", ("y", "x"))
    m[0] = 2
    copy[:] = m
    assert np.ma.array(m).mean() == copy[:].mean() == 2


def test_values_are_scaled_before_they_are_cut(ds):
    m = ds["m"]
    m.scale_factor = 0.5
    m[0] = np.array([1.5, 2, 3, 4], object)
    m.add_offset = np.uint8(100)
    m[1] = np.array([1, 2, 3, 4], "u1")
    m.set_auto_scale(False)
    assert m[:2, 0].tolist() == [3, -198]
    wide = ds.createVariable("wide", "u8")
    wide[...] = np.array(2**64 - 1, object)
    assert wide[...] == 2**64 - 1


def test_a_fill_value_takes_the_type_of_its_variable(ds):
    ds["m"].setncatts({"_FillValue": -9})
    ds["v"]._FillValue = 1e20
    assert (ds["m"].get_fill_value(), ds["v"].get_fill_value()) == (-9, np.float32(1e20))
    for name, value in [("m", 0.5), ("v", 1e300), ("v", "none"), ("text", 1)]:
        with pytest.raises(ValueError, match="does not fit"):
            ds[name]._FillValue = value


def test_infinities_fit_floats(ds):
    v = ds.createVariable("narrow", "f4", ds.createDimension("three", 3))
    v[:] = [np.inf, 1.5, -np.inf]
    assert v[:].tolist() == [np.inf, 1.5, -np.inf]
    with pytest.raises(OverflowError):
        v[0] = 1e300


def test_reading_into_converts_alike_on_every_path(ds):
    v = ds["v"]
    v[0, :3] = [1.5, -2, 300]
    for out in np.zeros(3, "i2"), np.ma.zeros(3, "i2"), np.zeros(3, ">i2"):
        v.read_into(out, (0, slice(3)))
        assert out.tolist() == [1, -2, 300]
    for out in np.zeros(3, "i1"), np.ma.zeros(3, "i1"), np.ma.zeros(3, "u8"):
        with pytest.raises(OverflowError):
            v.read_into(out, (0, slice(3)))
    for dtype in "i2", "f2":
        v.read_into(out := np.ma.zeros(8, dtype)[::2], 0)
        assert out[2:].tolist() == [300, None]
    with pytest.raises(OverflowError):
        v.read_into(np.zeros(4, "f2"), 0)
    for name, dtype in [("v", "S1"), ("v", bool), ("text", "f2"), ("text", "S4")]:
        with pytest.raises(TypeError):
            ds[name].read_into(np.zeros(4, dtype), 0)


def test_a_missing_value_far_into_a_large_read(ds):
    v = ds.createVariable("large", "f4", ds.createDimension("n", 1_000_003))
    v[:-1] = 1
    assert np.flatnonzero(v[:].mask).tolist() == [1_000_002]


def test_strings(ds):
    text = ds["text"]
    text[:] = ["one", "", "four"]
    text[1] = "é"
    text[2] = list("four")
    assert text[0].tolist() == [b"o", b"n", b"e", None]
    text._Encoding = "utf-8"
    assert text[:].tolist() == ["one", "é", "four"] and text[2] == "four"
    with pytest.raises(ValueError, match="5 bytes does not fit 4"):
        text[0] = "seven"


def test_only_the_last_axis_makes_strings(ds):
    square = ds.createVariable("square", "S1", ("y", "y"))
    square._Encoding = "ascii"
    square[:] = ["abc", "def", "ghi"]
    assert square[0] == "abc" and square[:, 0].tolist() == [b"a", b"d", b"g"]


def test_masked_text(ds):
    text = ds["text"]
    text.missing_value = "?"
    text[:] = np.ma.array(["ab", "cd", "ef"], mask=[0, 1, 0])
    text[2] = np.ma.masked
    assert text[:, 0].data.tolist() == [b"a", b"", b"?"]
    with pytest.raises(TypeError, match="convert"):
        text[:] = np.array([1, 2, 3], object)


def test_a_batch_keeps_its_arrays(ds):
    with ds.batch():
        ds["v"][:] = values = np.ones((5000, 4))
        alive = weakref.ref(values)
        del values
        ds["m"][0] = 2
        assert alive() is not None and len(ds["v"]) == 5000
        with pytest.raises(RuntimeError, match="inside a batch"):
            ds["m"][0]
    assert alive() is None and ds["v"][:].sum() == 20000 and ds["m"][0, 0] == 2
    with pytest.raises(TypeError), ds.batch():
        ds["m"][0] = 3
        ds["text"][0] = 3
    with pytest.raises(ZeroDivisionError), ds.batch():
        ds["m"][0] = 4
        ds["m"][1] = 1 // 0
    assert ds["m"][0, 0] == 2


def test_an_inner_batch_that_fails_writes_nothing(ds):
    with ds.batch():
        ds["m"][0] = 1
        with pytest.raises(IndexError), ds.batch():
            ds["m"][1] = 2
            ds["m"][9] = 2
        with ds.batch():
            ds["m"][2] = 3
    assert ds["m"][:, 0].tolist() == [1, None, 3]


def test_atomic(path):
    with pinc.Dataset(path, "w", atomic=True) as ds:
        ds.createVariable("step", "i4")[:] = 1
        assert not path.exists()
    with pytest.raises(ZeroDivisionError), pinc.Dataset(path, "w", atomic=True) as ds:
        ds.createVariable("step", "i4")[:] = 2
        ds["step"][:] = 1 // 0
    with pytest.warns(RuntimeWarning, match="discarded"):
        pinc.Dataset(path, "w", atomic=True).createVariable("step", "i4")[:] = 3
    assert pinc.Dataset(path)["step"][:] == 1 and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("hints", "variable", "is_atomic"),
    [
        ({"atomic": 1}, "", True),
        ({}, "threads=1; atomic = TRUE", True),
        ({"atomic": 1}, "atomic=0", False),
    ],
)
def test_atomic_by_a_hint(path, monkeypatch, hints, variable, is_atomic):
    monkeypatch.setenv("PINC_HINTS", variable)
    with pytest.raises(ZeroDivisionError), pinc.Dataset(path, "w", hints=hints) as ds:
        ds.step = 1
        ds.step = 1 // 0
    assert not path.exists() if is_atomic else pinc.Dataset(path).step == 1


def test_background(path):
    with pinc.Dataset(path, "w", background="1M") as ds:
        v = ds.createVariable("v", "i2", (ds.createDimension("t"), ds.createDimension("x", 5000)))
        field = np.empty(5000)
        for step in range(20):
            field[:] = step
            v[step] = field
        v[20] = 1e9
        with pytest.raises(OverflowError):
            ds.flush()
        assert v[:, -1].tolist() == [*range(20), None]


def test_a_forgotten_file_is_closed(path):
    descriptors = len(os.listdir("/proc/self/fd"))
    gc.disable()
    pinc.Dataset(path, "w").createVariable("v", "i4").units = "m"
    gc.enable()
    assert pinc.Dataset(path)["v"].units == "m"
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_a_reader_follows_a_writer(ds, path):
    ds["v"][0] = 1
    with pinc.Dataset(path) as reader:
        ds["v"][1] = 2
        reader.sync()
        assert reader["v"][:, 0].tolist() == [1, 2]


def test_a_cut_off_file(ds, path):
    ds["v"][:] = np.ones((9, 4))
    ds.close()
    os.truncate(path, path.stat().st_size - 20)
    with pytest.raises(OSError, match="20 bytes"):
        pinc.Dataset(path)["v"][:]


def test_threads(ds):
    def work(record):
        ds.setncattr(f"note{record}", record)
        ds["v"][record] = record
        return ds["v"][record, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == list(range(100))


def test_pickling(ds, path, monkeypatch):
    ds["m"][0] = 5
    with pytest.raises(TypeError, match="open for writing"):
        pickle.dumps(ds)
    monkeypatch.chdir(path.parent)
    with pinc.Dataset(path.name) as reader:
        reader["m"].set_auto_mask(False)
        pickled = pickle.dumps([reader, reader["m"]])
    monkeypatch.chdir("/")
    copy, m = pickle.loads(pickled)
    assert copy["m"][:, 0].tolist() == m[:, 0].tolist() == [5, -32767, -32767]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork(ds, path):
    def child():
        assert reader["m"][0, 0] == 5
        with pytest.raises(RuntimeError, match="parent"):
            ds["m"][0] = 6
        ds.close()

    ds["m"][0] = 5
    reader = pinc.Dataset(path)
    ds.pending = 1
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start(), process.join()
    assert process.exitcode == 0 and pinc.Dataset(path).ncattrs() == []
    assert ds["m"][0, 0] == 5


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_while_other_threads_read(ds, path):
    def read():
        with pinc.Dataset(path) as own:
            return own["m"][0, 0] + shared["m"][0, 0]

    def keep_reading():
        while not done.is_set():
            read()

    ds["m"][0] = 5
    shared, done = pinc.Dataset(path), threading.Event()
    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(keep_reading) for _ in range(3)]
        try:
            for _ in range(60):
                if (child := os.fork()) == 0:
                    try:
                        signal.alarm(60)
                        os._exit(0 if read() == 10 else 1)
                    finally:
                        os._exit(1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
    assert not any(reader.exception() for reader in readers)

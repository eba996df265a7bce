"""Ordinary uses in which values could vanish, move or change."""

import array
import contextlib
import os
import pickle
import random
import signal

import numpy as np
import pinc
import pytest
from numpy.testing import assert_array_equal
from support import on_ranks


@pytest.mark.parametrize(
    ("rest", "given", "records"),
    [
        ((), (), 1),
        ((3,), (), 1),
        ((3,), (3,), 1),
        ((1, 3), (1, 3), 1),
        ((1, 3), (5, 3), 5),
        ((1,), (5,), 5),
        ((), (5, 1), 5),
        ((3,), (1, 5, 3), 5),
        ((3,), (5, 3, 1), 5),
        ((3,), (1, 3, 1), 1),
        ((3,), (0, 3), 0),
    ],
)
def test_a_slice_with_no_end_stores_all_values(path, rest, given, records):
    values = np.arange(np.prod(given)).reshape(given) + 1
    with pinc.Dataset(path, "w") as ds:
        v = ds.createVariable("v", "f8", map(ds.createDimension, "tyx", (None, *rest)))
        for _ in range(3):
            v[len(v) :] = values
        assert len(v) == 3 * records and set(v[:].flat) == set(values.flat)


def test_the_last_of_no_records_is_refused(ds):
    with pytest.raises(IndexError, match="length 0"):
        ds["v"][-1:] = 1


def test_a_batch_counts_its_own_records(ds):
    v = ds["v"]
    with ds.batch():
        v[len(v)] = 1
        with contextlib.suppress(KeyError), ds.batch():
            v[7] = 7
            raise KeyError
        v[len(v)] = 2
        v[-1, 0] = 3
    assert v[:, :2].tolist() == [[1, 1], [3, 2]]


@on_ranks(3)
def test_all_ranks_pack_as_rank_0_says():
    rank = pinc.world().rank
    with pinc.Dataset("a.nc", "w", parallel=True) as ds:
        v = ds.createVariable("v", "i2", ds.createDimension("x", 3))
        v.scale_factor = 1.0 + rank
        with ds.batch():
            v[rank] = 12
        assert v[:].tolist() == [12] * 3
        refusal = (
            pytest.raises(RuntimeError, match="rank 0's") if rank else contextlib.nullcontext()
        )
        with refusal, ds.batch():
            v.scale_factor = 2.0 + rank
            v[rank] = 48
        assert v[:].tolist() == [48, 24, 24]


@on_ranks(3)
def test_the_first_write_leaves_fill_in_all_other_cells():
    rank = pinc.world().rank
    for index, count in (rank, 3), (slice(rank, 9000, 4), 6750), (9000 * rank, 1), (slice(0), 0):
        with pinc.Dataset("a.nc", "w", parallel=True) as ds:
            x = ds.createDimension("x", 9000)
            ds.createVariable("u", "i4", x)
            with contextlib.suppress(IndexError):
                ds.createVariable("v", "i4", x)[index] = 7
        with pinc.Dataset("a.nc", parallel=True) as ds:
            assert ds["u"][:].count() == 0 and ds["v"][:].compressed().tolist() == [7] * count


def packed(ds, code, stored, **attributes):
    v = ds.createVariable("packed", code, ds.createDimension("n", len(stored)))
    v[:] = np.array(stored, code)
    v.setncatts(attributes)
    return v


@pytest.mark.parametrize(
    ("code", "stored", "attributes", "meant"),
    [
        ("f4", [1.75], {"scale_factor": np.int32(1), "add_offset": np.int32(0)}, [1.75]),
        ("f8", [2**31 + 0.25], {"scale_factor": np.float32(1), "add_offset": np.float32(0)}, None),
        ("i4", [2**24 + 1], {"scale_factor": np.float32(1), "add_offset": np.float32(0)}, None),
        ("i2", [5000, -5000], {"scale_factor": np.int16(10)}, [50000, -50000]),
        ("u1", [0, 250], {"add_offset": np.int8(-100)}, [-100, 150]),
        ("i8", [2**60 + 1], {"add_offset": np.int8(1)}, [2**60 + 2]),
        (
            "i1",
            [0, 7, -56, -1],
            {"_Unsigned": "true", "valid_range": np.int16([1, 250])},
            [None, 7, 200, None],
        ),
        ("i1", [0, 7, -1], {"valid_min": np.int16(1), "valid_max": np.int16(250)}, [None, 7, None]),
        ("i1", [1, -1], {"_Unsigned": "true", "missing_value": np.int16(255)}, [1, None]),
        ("i2", [7, 8], {"valid_max": 7.5, "valid_min": -100_000}, [7, None]),
        ("f4", [0.1, 0.2], {"valid_max": 0.1}, [np.float32(0.1), None]),
    ],
)
def test_unpacking_neither_cuts_nor_wraps(ds, code, stored, attributes, meant):
    v = packed(ds, code, stored, **attributes)
    assert v[:].tolist() == (meant or stored)
    v[:] = v[:]
    assert v[:].tolist() == (meant or stored)


@pytest.mark.parametrize("code", ["i1", "i2", "i4", "i8"])
def test_unsigned_values_have_both_bounds(ds, code):
    v, most = packed(ds, code, [0], _Unsigned="true"), 256 ** int(code[1]) - 1
    v[0] = most
    assert v[0] == most
    for value in -1, -5.0, 2.0 * most:
        with pytest.raises(OverflowError):
            v[0] = value


def test_nan_is_missing_in_a_packed_variable(ds):
    v = packed(ds, "i2", [0, 0], scale_factor=0.5)
    v[:] = [np.nan, 1.5]
    assert v[:].tolist() == [None, 1.5]
    v.read_into(out := np.zeros(2, "f4"), missing=np.nan)
    assert_array_equal(out, [np.nan, 1.5])
    v.read_into(out := np.zeros(2, "i1"), missing=-1)
    assert out.tolist() == [-1, 1]
    with pytest.raises(OverflowError):
        v.read_into(out, missing=np.nan)


class Exported:
    """It has only the DLPack that has no version."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


class Column(Exported):
    """As Arrow's array with nulls."""

    def __array__(self, dtype=None, copy=None):
        return self.values.copy()

    def __dlpack__(self, stream=None):
        raise BufferError


class Assigned(Column):
    shape, dtype = (4,), np.dtype("i2")

    def __setitem__(self, key, values):
        self.values[key] = values


def test_arrays_of_any_library(ds):
    m = ds["m"]
    m[0], m[1], m[2] = Exported(np.arange(4)), Column(np.ones(4)), array.array("d", [5, 6, 7, 8])
    ds["text"][0], ds["text"][1, 0] = np.str_("ab"), np.bytes_(b"c")
    assert m[:, 3].tolist() == [3, 1, 8] and ds["text"][:2, 0].tolist() == [b"a", b"c"]
    for kind in Exported, Assigned:
        m.read_into(out := kind(np.zeros(4, "i2")), 2)
        assert out.values.tolist() == [5, 6, 7, 8]
    m.read_into(numbers := array.array("i", [0] * 4), 0)
    assert list(numbers) == [0, 1, 2, 3]
    for constant in Column(np.zeros(4)), Exported(np.broadcast_to(0, 4)), bytes(4), [0] * 4:
        with pytest.raises((TypeError, ValueError)):
            m.read_into(constant, 0)


def test_a_pickle_stands_for_one_version(path):
    def version(value, mode="w"):
        with pinc.Dataset(path, mode) as ds:
            v = ds["v"] if "v" in ds else ds.createVariable("v", "i4", ds.createDimension("t"))
            v[len(v) if mode == "a" else 0] = value
        # The clock of the file system is coarse.
        os.utime(path, ns=(value, value))
        return pinc.Dataset(path)["v"]

    first = pickle.dumps(old := version(1))
    second = pickle.dumps(version(2))
    assert first != second != pickle.dumps(old)
    third = pickle.dumps(version(3, "a"))
    assert pickle.loads(second)[:].tolist() == [2] and pickle.loads(third)[:].tolist() == [2, 3]
    version(4, "r+")
    for stale in first, third:
        with pytest.raises(OSError, match="replaced or changed"):
            pickle.loads(stale)


@contextlib.contextmanager
def alarm(handler, seconds):
    old = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, old)


def work(ds):
    while True:
        v = ds["v"] if "v" in ds else ds.createVariable("v", "i4", "t")
        v.step = len(v)
        with ds.batch():
            v[len(v)] = len(v)
        v[-1] = v[-1]


def test_ctrl_c_at_any_moment(path):
    draw = random.Random(1)
    for _ in range(300):
        with pinc.Dataset(path, "w") as ds:
            ds.createDimension("t")
            with (
                pytest.raises(KeyboardInterrupt) as kept,
                alarm(signal.default_int_handler, draw.uniform(1e-4, 2e-3)),
            ):
                work(ds)
            v = ds["v"] if "v" in ds else ds.createVariable("v", "i4", "t")
            v[len(v)] = len(v)
            assert v[:].tolist() == list(range(len(v))) and kept


def test_a_handler_may_close_the_file(path):
    def save(*_):
        ds.sync()
        ds.close()
        raise SystemExit

    for _ in range(20):
        ds = pinc.Dataset(path, "w")
        v = ds.createVariable("v", "f4", ds.createDimension("x", 100_000))
        v[:] = 1
        with pytest.raises(SystemExit), alarm(save, 0.003):
            while True:
                v[:] = 1
        assert not ds.isopen()

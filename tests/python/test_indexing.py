"""Indexing, against NumPy."""

import contextlib
import math
import tracemalloc

import numpy as np
import pinc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, max_side=6)
FILL = -2147483647


def items(length):
    index = st.integers(-length, length - 1)
    end = st.none() | st.integers(-length - 2, length + 2)
    return st.one_of(
        index,
        index.map(np.int32),
        st.builds(slice, end, end, st.sampled_from([None, 1, 2, 3, -1, -2, 10**30, -9])),
        st.just(slice(None)),
        st.lists(index, max_size=5),
        hnp.arrays(bool, length),
    )


@st.composite
def keys(draw, shape):
    """An index, and the same with one item for each axis."""
    key = [draw(items(length)) for length in shape]
    start = draw(st.integers(0, len(key)))
    end = draw(st.integers(start, len(key)))
    full = key[:start] + [slice(None)] * (end - start) + key[end:]
    key[start:end] = [] if end == len(key) and draw(st.booleans()) else [...]
    if draw(st.integers(0, 4)) == 0:
        key, full = [None, *key], [None, *full]
    return key[0] if len(key) == 1 else tuple(key), full


def pick(array, full):
    """NumPy's indexing, one axis at a time."""
    axis = 0
    for item in full:
        array = np.asarray(array[(slice(None),) * axis + (item,)])
        axis += not isinstance(item, (int, np.integer))
    return array


@st.composite
def in_any_layout(draw, values):
    """The same values with another type, byte order or strides."""
    values = values.astype(draw(st.sampled_from(["i4", ">i4", "i8", "f8", ">f4", "u2"])))
    layout = draw(st.sampled_from(["plain", "fortran", "gaps", "backwards", "field"]))
    if layout == "plain" or values.ndim == 0:
        return values
    room = {
        "fortran": lambda: np.empty(values.shape, values.dtype, order="F"),
        "gaps": lambda: np.empty([2 * n for n in values.shape], values.dtype)[
            (slice(None, None, 2),) * values.ndim
        ],
        "backwards": lambda: np.flip(np.empty_like(values)),
        "field": lambda: np.empty(values.shape, [("pad", "u1"), ("it", values.dtype)])["it"],
    }[layout]()
    room[...] = values
    return room


def variable(ds, shape, has_records):
    for axis, length in enumerate(shape):
        ds.createDimension(f"d{axis}", None if has_records and axis == 0 else length)
    ds.createVariable("neighbour", "i2", list(ds.dimensions))
    made = ds.createVariable("v", "i4", list(ds.dimensions))
    made.set_auto_mask(False)
    made[...] = model = np.arange(math.prod(shape), dtype="i4").reshape(shape)
    return made, model


@given(SHAPES, st.booleans(), st.data())
def test_reads(path, shape, has_records, data):
    with pinc.Dataset(path, "w") as ds:
        v, model = variable(ds, shape, has_records)
        for _ in range(3):
            key, full = data.draw(keys(shape))
            expected = pick(model, full)
            assert_array_equal(v[key], expected, strict=True)
            out = data.draw(in_any_layout(np.zeros(expected.shape)))
            v.read_into(out, key)
            assert_array_equal(out, expected)


@given(SHAPES, st.booleans(), st.booleans(), st.data())
def test_writes(path, shape, has_records, is_batched, data):
    with pinc.Dataset(path, "w") as ds:
        v, model = variable(ds, shape, has_records)
        places, writes = model.copy(), []
        for turn in range(1, 4):
            key, full = data.draw(keys(shape))
            target = pick(places, full)
            # Along the records, the values' own length counts, and a slice can reach further.
            first = next((it for it in full if it is not None), None)
            is_open = has_records and isinstance(first, slice)
            if is_open and (first.stop or 0) > shape[0]:
                continue
            given = target.shape[data.draw(st.integers(0, target.ndim)) :]
            if not is_open:
                given = [1 if data.draw(st.booleans()) else n for n in given]
            values = 2000 * turn + np.arange(math.prod(given)).reshape(given)
            model.reshape(-1)[target.ravel()] = np.broadcast_to(values, target.shape).ravel()
            writes.append((key, data.draw(in_any_layout(np.asarray(values)))))
        with ds.batch() if is_batched else contextlib.nullcontext():
            for key, values in writes:
                v[key] = values
        assert_array_equal(v[...], model, strict=True)


@given(st.integers(0, 6), st.integers(1, 3), st.integers(1, 4), st.sampled_from("o:l"))
def test_records_grow(path, start, step, count, form):
    records = range(start, start + step * count, step)
    key = {"o": slice(start, None, step), ":": slice(start, records.stop, step), "l": [*records]}
    values = 100 + np.arange(count * 2).reshape(count, 2)
    expected = np.full((max(2, records[-1] + 1), 2), FILL)
    with pinc.Dataset(path, "w") as ds:
        v, expected[:2] = variable(ds, (2, 2), True)
        v[key[form]] = expected[records] = values
        assert_array_equal(v[:], expected)
        assert ds["neighbour"][:].mask.all()


def test_the_values_of_one_record_make_the_first(ds):
    v = ds["v"]
    v[:] = [1, 2, 3, 4]
    assert v[:].tolist() == [[1, 2, 3, 4]]
    v[1] = 0
    v[:] = [5, 6, 7, 8]
    assert v[:, 0].tolist() == [5, 5]


def test_indices_that_were_read_from_a_variable(ds):
    m, index = ds["m"], ds.createVariable("index", "i4", "x")
    m[:], index[:3] = range(12), [2, 0, 1]
    assert m[index[:3], index[0]].tolist() == [10, 2, 6]
    assert m[1, index[:] != 0].tolist() == [4, 6]
    with pytest.raises(IndexError, match="masked"):
        m[0, index[:]]


@pytest.mark.parametrize("has_records", [False, True])
def test_lists_beside_long_axes(path, has_records):
    """These go as a few slabs, not as a decomposition."""
    with pinc.Dataset(path, "w") as ds:
        v, model = variable(ds, (5, 300, 7), has_records)
        for full in [[4, 0, 1, 4], slice(None, None, -2), 3], [slice(5), slice(300), [6, 1, 2]]:
            assert_array_equal(v[tuple(full)], pick(model, full))
            target = pick(np.arange(model.size).reshape(model.shape), full)
            v[tuple(full)] = values = -np.arange(target.size).reshape(target.shape)
            model.reshape(-1)[target.ravel()] = values.ravel()
            assert_array_equal(v[:], model)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (3, r"index 3 is outside 'y' \(length 3\)"),
        ((0, -5), "index -5 is outside 'x'"),
        ([0, 2, 7], "index 7 is outside"),
        (np.array([2**63], "u8"), "outside"),
        ([True, False], "2 booleans do not suit 'y'"),
        ((0, 0, 0), "3 indices are too many"),
        ((..., ...), "only one"),
        *((key, "an index is") for key in [1.0, "y", True, [[0]], [0.5], np.ones((3, 4), bool)]),
    ],
)
def test_bad_indices(ds, key, message):
    with pytest.raises(IndexError, match=message):
        ds["m"][key]
    with pytest.raises(IndexError, match=message):
        ds["m"][key] = 0


def test_shapes_of_values(ds):
    m = ds["m"]
    m[:] = np.arange(12)
    m[:, :1] = [7, 8, 9]
    m[2] = np.full((1, 1, 1), 5)
    assert m[:].tolist() == [[7, 1, 2, 3], [8, 5, 6, 7], [5, 5, 5, 5]]
    with pytest.raises(ValueError, match=r"\(4, 3\) do not fit the selection \(3, 4\)"):
        m[:] = np.zeros((4, 3))
    with pytest.raises(ValueError, match="does not fit"):
        m.read_into(np.zeros(12))
    with pytest.raises(ValueError, match="read-only"):
        m.read_into(np.broadcast_to(0, (3, 4)))
    assert ds["v"][:].shape == (0, 4)
    assert [row.tolist() for row in m] == np.asarray(m).tolist()


def test_arrays_are_not_copied(path):
    field = np.ones((1000, 2000), "f4")
    with pinc.Dataset(path, "w") as ds:
        ds.createDimension("y", 1000), ds.createDimension("x", 2000)
        v = ds.createVariable("v", "f8", ("y", "x"))
        tracemalloc.start()
        v[:] = field
        v[::-1, ::2] = field[:, :1000].T
        v[:500] = 2
        v.read_into(field)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < field.nbytes / 20
    assert field.sum() == 3_000_000


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_other_kinds_of_values(ds):
    m = ds["m"]
    m[0] = OnlyDLPack(np.arange(8)[::2])
    m[1] = np.array([True, False, True, True])
    m[2] = np.array([1, 2, 3, 4], "f2")
    assert m[:].tolist() == [[0, 2, 4, 6], [1, 0, 1, 1], [1, 2, 3, 4]]
    for values in [1j, "12", b"1"]:
        with pytest.raises(TypeError, match="convert"):
            m[0, 0] = values
    with pytest.raises(OverflowError, match="`m`"):
        m[0] = [1, 70000, 3, 4]
    assert m[0].tolist() == [1, None, 3, 4]


def test_decomposition(ds):
    share = pinc.Decomposition((3, 4), [9, 0], [2, 3])
    ds["m"][share] = [1, 2, 3, 4, 5]
    assert ds["m"][:].filled(0).tolist() == [[3, 4, 5, 0], [0] * 4, [0, 1, 2, 0]]
    assert ds["m"][share].tolist() == [1, 2, 3, 4, 5]
    cells = pinc.Decomposition([4], [3, 1])
    ds["v"][2, cells] = np.array([7, 0, 8])[::2]
    assert ds["v"][-1].tolist() == [None, 8, None, 7]
    assert ds["m"][0, cells].tolist() == [None, 4]
    with pytest.raises(ValueError, match="shape"):
        ds["m"][cells] = 0
    with pytest.raises(IndexError, match="only one Decomposition"):
        ds["m"][cells, cells] = 0
    with pytest.raises(IndexError):
        pinc.Decomposition([4], [4])
    with pytest.raises(ValueError, match="2 offsets, but 1 lengths"):
        pinc.Decomposition([4], [0, 1], [1])

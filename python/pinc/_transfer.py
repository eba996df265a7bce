"""Moves values between an array and a variable.

In collective access, a read or a write is one collective call whatever this rank selects.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ._arrays import DATATYPES, Array, is_usable
from ._decomposition import Decomposition
from ._dimension import Dimension
from ._file import File, Queued
from ._interrupts import block
from ._library import ffi, lib
from ._selection import Axis, Selection, Shape, Share

# A slab costs about as much as this many runs of a decomposition.
_RUNS_PER_SLAB = 64
# libpinc copies the values of a queued write of up to this many bytes.
_COPIED = 4096


class Slab(NamedTuple):
    varid: int
    # The start, the count, the stride in the file and that in memory.
    place: list[Any]
    values: Array


class Part(NamedTuple):
    varid: int
    decomposition: Decomposition
    # A record; or the start, the count and the stride along all axes.
    place: list[Any]
    values: Array


Request: TypeAlias = Slab | Part
_Result = TypeVar("_Result")


def _slab(varid: int, axes: list[range], values: Array) -> Slab:
    if any(axis.step < 0 for axis in axes):
        # libpinc goes forwards through the file, but either way through memory.
        values = values[tuple(slice(None, None, 1 if it.step > 0 else -1) for it in axes)]
        axes = [axis if axis.step > 0 else axis[::-1] for axis in axes]
    numbers = [axis.start for axis in axes]
    numbers += values.shape
    numbers += [axis.step if len(axis) > 1 else 1 for axis in axes]
    numbers += [step // values.itemsize for step in values.strides]
    start, ndim = ffi.new("PINC_Offset[]", numbers), len(axes)
    imap = ffi.NULL if values.flags.c_contiguous else start + 3 * ndim
    return Slab(varid, [start, start + ndim, start + 2 * ndim, imap], values)


def _inner_run(axes: list[Axis], shape: Shape) -> tuple[int, int]:
    """The axis from which on the selected values are adjacent in the file, and their number."""
    outer, length = len(axes), 1
    for axis, whole in zip(reversed(axes), reversed(shape), strict=True):
        if not isinstance(axis, range) or (axis.step != 1 and len(axis) > 1):
            break
        outer, length = outer - 1, length * len(axis)
        if len(axis) != whole:
            break
    return outer, length


def _offsets(axes: list[Axis], shape: Shape, outer: int) -> Array:
    """The flat index of each value that the first `outer` axes select."""
    offsets = np.zeros((), np.int64)
    for number, (axis, whole) in enumerate(zip(axes, shape, strict=True)):
        if number >= outer:
            axis = axis[:1]
        if isinstance(axis, range):
            axis = axis.start + np.arange(len(axis)) * (axis.step if len(axis) > 1 else 1)
        offsets = np.add.outer(offsets * whole, axis)
    return offsets


def _end(axis: Axis) -> int:
    return 1 + (max(axis[0], axis[-1]) if isinstance(axis, range) else int(axis.max()))


def reach(dimensions: Sequence[Dimension], selection: Selection | Share) -> dict[int, int]:
    """By unlimited dimension: the length that a write needs."""
    if isinstance(selection, Share):
        axes = selection.with_own([range(it) for it in selection.decomposition.shape])
    else:
        axes = selection.axes
    ends = [_end(axis) if len(axis) else 0 for axis in axes]
    pairs = zip(dimensions, ends, strict=True)
    return {it._dimid: end for it, end in pairs if it.isunlimited() and 0 not in selection.shape}


def can_fill(selection: Selection | Share, out: Array) -> bool:
    """Whether `plan` uses this array in place."""
    if not is_usable(out):
        return False
    is_slab = isinstance(selection, Selection) and all(type(it) is range for it in selection.axes)
    return out.flags.c_contiguous or (is_slab and 0 not in out.strides)


def _share(varid: int, dimensions: Sequence[Dimension], share: Share, values: Array) -> Part:
    own, before, after = share.decomposition, share.before, share.after
    if not after and len(before) <= 1 and all(len(axis) == 1 for axis in before):
        return Part(varid, own, [int(before[0][0]) if before else lib.PINC_NO_RECORD], values)
    ranges = [it for it in share.with_own([range(0)] * len(own.shape)) if isinstance(it, range)]
    if len(ranges) == len(dimensions) and all(it.step > 0 or len(it) <= 1 for it in ranges):
        counts = list(map(len, ranges))
        counts[len(before) : len(before) + len(own.shape)] = [lib.PINC_DECOMPOSED] * len(own.shape)
        starts = [it.start if it else 0 for it in ranges]
        return Part(
            varid, own, [starts, counts, [it.step if len(it) > 1 else 1 for it in ranges]], values
        )

    # libpinc takes no list along another axis, so all indices are spelled out.
    pairs = zip(dimensions, share.with_own([range(it) for it in own.shape]), strict=True)
    shape = [_end(axis) if it.isunlimited() and len(axis) else len(it) for it, axis in pairs]
    if (found := tuple(shape[len(before) : len(shape) - len(after)])) != own.shape:
        raise ValueError(f"those axes have the shape {found}, but the Decomposition {own.shape}")
    flat = [*shape[: len(before)], math.prod(own.shape), *shape[len(shape) - len(after) :]]
    offsets = _offsets(share.with_own([own._indices()]), tuple(flat), len(flat))
    return Part(varid, Decomposition(shape, offsets), [lib.PINC_NO_RECORD], values)


def plan(
    varid: int, dimensions: Sequence[Dimension], selection: Selection | Share, values: Array
) -> list[Request]:
    """The requests for `values`. Only a decomposition may need a contiguous copy of them."""
    if isinstance(selection, Share):
        return [_share(varid, dimensions, selection, np.ascontiguousarray(values))]
    if values.size == 0:
        return []
    axes = selection.axes
    values = values.reshape([len(axis) for axis in axes])
    ranges = [axis for axis in axes if isinstance(axis, range)]
    if len(ranges) == len(axes):
        return [_slab(varid, ranges, values)]

    pairs = zip(dimensions, axes, strict=True)
    shape = tuple(_end(axis) if it.isunlimited() else len(it) for it, axis in pairs)
    outer, length = _inner_run(axes, shape)
    slabs = math.prod(len(axis) for axis in axes if not isinstance(axis, range))
    if values.size // length < slabs * _RUNS_PER_SLAB:
        offsets = _offsets(axes, shape, outer)
        lengths = np.full(offsets.size, length) if length > 1 else None
        decomposition = Decomposition(shape, offsets, lengths)
        return [Part(varid, decomposition, [lib.PINC_NO_RECORD], np.ascontiguousarray(values))]

    def parts(axis: Axis) -> list[tuple[range, slice]]:
        if isinstance(axis, range):
            return [(axis, slice(None))]
        return [(range(it, it + 1), slice(at, at + 1)) for at, it in enumerate(axis.tolist())]

    return [
        _slab(varid, [part for part, _ in piece], values[tuple(at for _, at in piece)])
        for piece in itertools.product(*map(parts, axes))
    ]


def _buffer(values: Array) -> tuple[Any, int, Any]:
    return ffi.cast("void *", values.ctypes.data), lib.NC_COUNT_IGNORE, DATATYPES[values.dtype]


def _run_now(file: File, verb: str, requests: list[Request]) -> None:
    """Does a "put" or a "get" of any slabs, or of one part."""
    suffix = "_all" if file.collective else ""
    slabs = [request for request in requests if isinstance(request, Slab)]
    if len(slabs) == len(requests):
        rows = [(it.varid, *it.place, *_buffer(it.values)) for it in slabs]
        columns = zip(*rows, strict=True) if rows else [ffi.NULL] * 8
        file.call(getattr(lib, f"ncmpix_m{verb}_varm{suffix}"), len(rows), *columns)
    elif file.collective:
        file.call(getattr(lib, f"pinc_{verb}_{_form(requests[0])}_all"), *_arguments(requests[0]))
    else:
        with _queuing(file, Queued()) as queued:
            _queue(file, verb, requests, queued)
            _wait(file)


def _form(request: Request) -> str:
    if isinstance(request, Slab):
        return "varm"
    return "decomp" if len(request.place) == 1 else "decomp_vars"


def _arguments(request: Request) -> tuple[Any, ...]:
    if isinstance(request, Slab):
        return request.varid, *request.place, *_buffer(request.values)
    return request.varid, request.decomposition._handle, *request.place, *_buffer(request.values)


def _queue(file: File, verb: str, requests: list[Request], queued: Queued) -> None:
    for request in requests:
        name = f"{'ncmpix' if isinstance(request, Slab) else 'pinc'}_i{verb}_{_form(request)}"
        if verb == "get" or request.values.nbytes > _COPIED:
            queued.kept.append(request.values)
        # libpinc puts the id in its place, so that no interruption can lose it.
        queued.ids.append(lib.NC_REQ_NULL)
        file.call(getattr(lib, name), *_arguments(request), _ids(queued, len(queued.ids) - 1))


def _ids(queued: Queued, start: int) -> Any:
    return ffi.cast("int *", queued.ids.buffer_info()[0]) + start


def _wait(file: File) -> None:
    wait = lib.ncmpix_wait_all if file.collective else lib.ncmpix_wait
    file.call(wait, lib.NC_REQ_ALL, ffi.NULL, ffi.NULL)


def _cancel(file: File, queued: Queued, first: int) -> None:
    # Some may have been run, or the file be closed.
    with contextlib.suppress(Exception):
        if count := len(queued.ids) - first:
            file.call(lib.ncmpix_cancel, count, _ids(queued, first), ffi.NULL)
    del queued.ids[first:]


@block
def _queuing(file: File, queued: Queued) -> Generator[Queued, None, None]:
    """If the block fails, the requests that it has queued are cancelled."""
    before, lengths = len(queued.ids), queued.lengths.copy()
    try:
        yield queued
    except BaseException:
        _cancel(file, queued, before)
        queued.lengths = lengths
        raise


@contextlib.contextmanager
def _taking_part(file: File, take_part: Callable[[], None]) -> Iterator[None]:
    """If the block fails, this rank still makes the collective call, with no requests."""
    try:
        yield
    except Exception:
        if file.shared and file.collective:
            with contextlib.suppress(Exception):
                take_part()
        raise


@contextlib.contextmanager
def _step(file: File, verb: str) -> Iterator[list[Request]]:
    """Runs the requests that the block adds."""
    requests: list[Request] = []
    with _taking_part(file, lambda: _run_now(file, verb, [])):
        yield requests
    _run_now(file, verb, requests)


@block
def reading(file: File) -> Generator[list[Request], None, None]:
    """One read."""
    with file.lock:
        file.check_no_batch("read")
        file.end_definitions()
        with _step(file, "get") as requests:
            yield requests


@contextlib.contextmanager
def noting_failure(file: File) -> Iterator[None]:
    """An atomic file must not be published without a write that the program has asked for."""
    try:
        yield
    except BaseException as error:
        if file.is_atomic:
            with contextlib.suppress(Exception):
                why = f"{type(error).__name__}: {error}".encode(errors="replace")
                file.call(lib.pinc_note_failed_write, why)
        raise


@block
def writing(file: File) -> Generator[list[Request], None, None]:
    """One write, or a part of the open batch."""
    with file.lock, noting_failure(file):
        if file.batch is None:
            file.begin_writes(at_once=True)
            with _step(file, "put") as requests:
                yield requests
            return
        with _queuing(file, file.batch) as queued:
            requests = []
            yield requests
            _queue(file, "put", requests, queued)


def report_misfit(file: File, error: Exception) -> None:
    """Raises a range error after the write, as libpinc does. In a batch, that is at its end."""
    with file.lock, noting_failure(file):
        if file.batch is None:
            raise error
        file.batch.misfits.append(error)


def strings(
    file: File,
    writes: bool,
    prepare: Callable[[], Callable[[File], _Result]],
    none: Callable[[], None],
) -> _Result:
    """One read or write of strings. If it cannot be prepared, this rank takes part with `none`."""
    with file.lock, noting_failure(file) if writes else contextlib.nullcontext():
        file.check_no_batch("read or write strings")
        if writes and not file.collective:
            raise RuntimeError("several ranks write strings only collectively")
        (file.begin_writes if writes else file.end_definitions)()
        with _taking_part(file, none):
            run = prepare()
        return run(file)


def _end_batch(file: File, checks: Iterable[Callable[[], None]]) -> None:
    file.batch = None
    file.begin_writes(at_once=True)
    with _taking_part(file, lambda: file.call(lib.ncmpix_wait_all, 0, ffi.NULL, ffi.NULL)):
        for check in checks:
            check()
    _wait(file)


@block
def batch(file: File) -> Generator[None, None, None]:
    """Queues writes. An inner batch is a part of the outer one."""
    with file.lock, noting_failure(file):
        if file.batch is not None:
            with _queuing(file, file.batch):
                yield
            return
        if file.may_pack_differently:
            file.begin_writes()
        queued = Queued()
        try:
            with _taking_part(file, lambda: _end_batch(file, [])), _queuing(file, queued):
                file.batch = queued
                yield
            _end_batch(file, queued.checks.values())
            if queued.misfits:
                raise queued.misfits[0]
        except BaseException:
            _cancel(file, queued, 0)
            raise
        finally:
            file.batch = None

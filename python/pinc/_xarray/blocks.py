"""Has dask's workers write their blocks."""

from __future__ import annotations

import errno
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._dataset import Dataset
from .._library import lib
from .._opening import Memory, Version
from .._variable import Variable

_CHUNK_BYTES = 2 << 20

Key = tuple[slice, ...]


def is_in_this_process(arrays: Sequence[Any]) -> bool:
    """Whether dask's scheduler runs its tasks here."""
    import dask.base
    import dask.local
    import dask.threaded

    scheduler = dask.base.get_scheduler(collections=arrays)  # type: ignore[no-untyped-call]
    return scheduler in (dask.threaded.get, dask.local.get_sync)


def chunks_within(block: Sequence[int], itemsize: int) -> list[int]:
    """A chunk shape that divides a block of this shape evenly."""
    chunk = [max(length, 1) for length in block]
    for axis, length in enumerate(chunk):
        most = _CHUNK_BYTES * length // (math.prod(chunk) * itemsize)
        chunk[axis] = next((it for it in range(min(most, length), 0, -1) if length % it == 0), 1)
        # A long last axis whose length is prime cannot be cut evenly.
        if axis == len(chunk) - 1 and chunk[axis] < most // 16:
            chunk[axis] = min(most, length)
    return chunk


def aligned(array: Any, variable: Variable, start: Sequence[int]) -> Any:
    """Rechunks a dask array so that no two blocks share a chunk of the file."""
    chunk = variable.chunking()
    if not isinstance(chunk, list) or array.size == 0:
        return array
    lengths = []
    for blocks, unit, first in zip(array.chunks, chunk, start, strict=True):
        cuts = {(first + int(end)) // unit * unit - first for end in np.cumsum(blocks[:-1])}
        lengths.append(
            tuple(np.diff([0, *sorted(it for it in cuts if it > 0), sum(blocks)]).tolist())
        )
    return array.rechunk(tuple(lengths))


def shifted(key: Key, start: Sequence[int]) -> Key:
    return tuple(slice(it.start + by, it.stop + by) for it, by in zip(key, start, strict=True))


@dataclass
class LocalTarget:
    """A variable that threads write. Each call uses the spare cores."""

    variable: Variable
    start: Sequence[int]

    def __setitem__(self, key: Key, values: Any) -> None:
        self.variable[shifted(key, self.start)] = values

    def __dask_tokenize__(self) -> object:
        return os.urandom(16)


@dataclass
class RemoteTarget:
    """A variable whose file each task opens for itself."""

    path: str
    version: Version
    hints: Mapping[str, object]
    name: str
    start: Sequence[int]
    quantum: float | None
    # For a chunked variable: the arguments of `createVariable` for one with the same encoding.
    template: dict[str, Any] | None
    # The variable's shape once all blocks are written.
    end: Sequence[int]

    @classmethod
    def of(
        cls,
        variable: Variable,
        start: Sequence[int],
        shape: Sequence[int],
        hints: Mapping[str, object],
    ) -> RemoteTarget:
        file, chunk, template = variable._file, variable.chunking(), None
        if isinstance(chunk, list) and variable.dtype is not str:
            filters, rounding = variable.filters() or {}, variable.quantization()
            template = {key: filters[key] for key in ("complevel", "shuffle", "fletcher32")}
            template["compression"] = next((it for it in ("zlib", "zstd") if filters[it]), None)
            template |= {
                "datatype": variable.dtype,
                "chunksizes": chunk,
                "endian": variable.endian(),
            }
            template |= zip(("significant_digits", "quantize_mode"), rounding or ())
            template["fill_value"] = variable.__dict__.get("_FillValue")
        end = [
            max(old, at + new) for old, at, new in zip(variable.shape, start, shape, strict=True)
        ]
        name, path = variable._home + variable.name, os.path.abspath(file.path)
        quantum = variable._settings.quantum
        return cls(path, Version.of(file.ncid), hints, name, start, quantum, template, end)

    def _take_turn(self, write: Callable[[Variable], None]) -> None:
        """Any number of tasks write a classic file at once, but only one a netCDF-4 file."""
        deadline = time.monotonic() + float(os.environ.get("PINC_TIMEOUT") or 1800)
        while True:
            try:
                dataset = Dataset(self.path, "r+", hints=self.hints)
                break
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise
            # Two that come at once may both be refused.
            time.sleep(0.002 + os.urandom(1)[0] / 10_000)
        with dataset:
            if not Version.of(dataset._file.ncid).is_same_file(self.version):
                raise OSError(errno.ESTALE, "another file has taken its place", self.path)
            # Turning fill on is a definition, which would get in the way of the other tasks.
            dataset._file._awaits_fill = False
            write(dataset[self.name])

    def _put(self, variable: Variable, key: Key, values: Any) -> None:
        variable.set_auto_maskandscale(False)
        variable._settings.quantum = self.quantum
        variable[key] = values

    def _compressed(self, values: Any, template: dict[str, Any]) -> Memory:
        memory = Memory()
        with Dataset(memory.path, "w", format="NETCDF4") as part:
            # Only an unlimited dimension may be shorter than a chunk.
            axes = enumerate(zip(values.shape, template["chunksizes"], strict=True))
            dimensions = [
                part.createDimension(f"d{i}", n if n >= unit else None) for i, (n, unit) in axes
            ]
            key = tuple(slice(0, length) for length in values.shape)
            self._put(part.createVariable("v", dimensions=dimensions, **template), key, values)
        return memory

    def __setitem__(self, key: Key, values: Any) -> None:
        key, template = shifted(key, self.start), self.template
        axes = zip(key, template["chunksizes"], self.end, strict=True) if template else ()
        is_whole = all(
            it.start % n == 0 and (it.stop % n == 0 or it.stop == end) for it, n, end in axes
        )
        if not (template and is_whole and values.size):
            self._take_turn(lambda variable: self._put(variable, key, values))
            return
        # The block is compressed before the turn, which then only copies chunks.
        memory, start = self._compressed(values, template), [it.start for it in key]
        with Dataset(memory.path) as part:
            self._take_turn(
                lambda to: part._file.call(lib.pinc_copy_chunks, 0, to._file.ncid, to._varid, start)
            )


def store(arrays: Sequence[Any], targets: Sequence[LocalTarget | RemoteTarget]) -> Any:
    """A `dask.delayed` that writes all blocks."""
    import dask
    import dask.array

    stored = dask.array.store(list(arrays), list(targets), lock=False, compute=False)  # type: ignore[arg-type]
    return dask.delayed(_nothing)(stored)  # type: ignore[attr-defined]


def _nothing(_: object) -> None:
    pass

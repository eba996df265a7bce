"""Times the Python package: large transfers against C, and reads against netCDF4-python.

    pinc run -n 2 -- python bench/arrays.py DIR

It fails if a large transfer takes over 10% longer than in C, or a write with fill on 25%. Needs gcc.
"""

import ctypes
import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pinc

SHAPE = 8192, 8192
TURNS = 9
ROWS = np.random.default_rng(0).permutation(SHAPE[0])[:500]
READS: dict[str, Any] = {
    "the whole variable": np.s_[:],
    "every second row": np.s_[::2],
    "every second value of 256 rows": np.s_[:256, ::2],
    "every 8th value of every 8th row": np.s_[::8, ::8],
    "a column": np.s_[:, 77],
    "500 random rows": ROWS,
    "100 rows by 100 columns, at random": (ROWS[:100], ROWS[100:200]),
    "one row": 77,
    "one value": (77, 77),
}

Work = Callable[[], object]


def race(contenders: list[Work], turns: int, before: Work, after: Work) -> list[float]:
    """The median milliseconds of each. They take turns, in alternating order."""
    times: list[list[float]] = [[] for _ in contenders]
    for turn in range(turns):
        for work, own in list(zip(contenders, times, strict=True))[:: -1 if turn % 2 else 1]:
            before()
            started = time.perf_counter()
            work()
            after()
            own.append(1000 * (time.perf_counter() - started))
    return [statistics.median(own) for own in times]


def say(line: str) -> None:
    if pinc.rank() == 0:
        print(line, flush=True)


def build(library: Path) -> ctypes.CDLL:
    if pinc.rank() == 0:
        source = Path(__file__).with_suffix(".c")
        flags = ["-O2", "-shared", "-fPIC", f"-I{pinc.include_dir}", f"-L{pinc.library_dir}"]
        subprocess.run(["gcc", *flags, str(source), "-lpinc", "-o", str(library)], check=True)
    pinc.barrier()
    loaded = ctypes.CDLL(str(library))
    pinc.barrier()
    if pinc.rank() == 0:
        library.unlink()
    return loaded


def against_c(c: ctypes.CDLL, path: Path, axis: int) -> bool:
    """Ranks divide this axis. Both languages use the same arrays, from open to close."""
    rank, size = pinc.rank(), pinc.size()
    start, count = [0, 0], list(SHAPE)
    start[axis] = SHAPE[axis] * rank // size
    count[axis] = SHAPE[axis] * (rank + 1) // size - start[axis]
    own = tuple(slice(first, first + length) for first, length in zip(start, count, strict=True))
    field = np.random.default_rng(rank).random(count, np.float32)
    back = np.ones_like(field)

    def in_c(function: Any, lists: list[Any], values: Any) -> None:
        offsets = [(ctypes.c_longlong * 2)(*it) for it in lists]
        if code := function(bytes(path), *offsets, ctypes.c_void_p(values.ctypes.data)):
            sys.exit(f"the C side failed with {code}")

    def write(fills: bool) -> None:
        with pinc.Dataset(path, "w", parallel=True) as ds:
            if not fills:
                ds.set_fill_off()
            dimensions = map(ds.createDimension, "yx", SHAPE)
            ds.createVariable("v", "f4", dimensions)[own] = field

    def read(masks: bool) -> None:
        with pinc.Dataset(path, parallel=True) as ds:
            ds["v"][own] if masks else ds["v"].read_into(back, own)

    def remove() -> None:
        if rank == 0:
            path.unlink(missing_ok=True)
        pinc.barrier()

    passes = True
    for verb, reference, python, before in [
        ("write", lambda: in_c(c.write_field, [SHAPE, start, count], field), write, remove),
        ("read", lambda: in_c(c.read_field, [start, count], back), read, pinc.barrier),
    ]:
        both = [functools.partial(python, it) for it in (False, True)]
        base, plain, default = race([reference, *both], TURNS, before, pinc.barrier)
        name = f"{verb} by {['rows', 'columns'][axis]}"
        say(f"| {name} | {base:.1f} | {plain:.1f} | {plain / base:.2f} | {default:.1f} |")
        passes &= plain <= 1.1 * base and (verb == "read" or default <= 1.25 * base)
    back[:] = 0
    read(False)
    if not np.array_equal(back, field):
        sys.exit("other values were read than were written")
    return passes


def against_netcdf4(path: Path) -> None:
    with pinc.Dataset(path) as own, netCDF4.Dataset(path) as other:
        for name, key in READS.items():
            reads: list[Work] = [functools.partial(it["v"].__getitem__, key) for it in (other, own)]
            if not np.array_equal(other["v"][key], own["v"][key]):
                sys.exit(f"{name}: the two read different values")
            turns = 3 if np.size(own["v"][key]) > SHAPE[1] else 101
            theirs, ours = race(reads, turns, lambda: None, lambda: None)
            say(f"| {name} | {theirs:.3f} | {ours:.3f} | {theirs / ours:.1f} |")


def main() -> None:
    path, ranks = Path(sys.argv[1]).resolve() / "arrays.nc", pinc.world().size
    c = build(path.with_suffix(".so"))
    say(f"Milliseconds for {SHAPE} floats, on {ranks} ranks over {pinc.world().backend}.")
    say("The last column is with fill on, or into a new masked array.\n")
    say("| Transfer | C | Python | ratio | Python's defaults |\n|---|--:|--:|--:|--:|")
    passes = against_c(c, path, 0) & against_c(c, path, 1)
    if pinc.rank() == 0:
        say("\nMilliseconds in one process, with masking on in both.\n")
        say(f"| Read | netCDF4-python {netCDF4.__version__} | pinc | gain |\n|---|--:|--:|--:|")
        against_netcdf4(path)
        path.unlink()
        sys.exit(None if passes else "Python is too much slower than C")


if __name__ == "__main__":
    main()

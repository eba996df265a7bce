"""Times `pinc.to_netcdf` against xarray's netcdf4 engine, on 1 GiB of dask arrays in threads.

    python bench/datasets.py DIR

It fails if a gain is below its target, or the files differ.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pinc
import xarray

SHAPE = 64, 1024, 1024
TURNS = 3
# The encoding, and the gain to reach.
CASES: dict[str, tuple[dict[str, Any], int]] = {
    "plain": ({}, 2),
    "deflate": ({"zlib": True, "complevel": 1}, 4),
}


def fields() -> xarray.Dataset:
    """Smooth, with noise. They are in memory, so that only the writing is timed."""
    y, x = np.ogrid[: SHAPE[1], : SHAPE[2]]
    waves = (270 + 25 * np.sin(0.011 * x) * np.cos(0.007 * y)).astype("f4")
    noise = np.random.default_rng(0)
    variables = {it: (("t", "y", "x"), waves + noise.random(SHAPE, "f4") / 10) for it in "abcd"}
    return xarray.Dataset(variables).chunk(t=8)


def main() -> None:
    own, other = (Path(sys.argv[1]) / name for name in ("own.nc", "other.nc"))
    dataset, missed = fields(), []
    print("| Encoding | xarray, s | pinc, s | Gain | Target | MiB |\n|---|--:|--:|--:|--:|--:|")
    for name, (options, target) in CASES.items():
        encoding, times = dict.fromkeys(dataset, options), []
        for path in [other, own] * TURNS:
            path.unlink(missing_ok=True)
            started = time.perf_counter()
            if path == own:
                pinc.to_netcdf(dataset, path, encoding=encoding)
            else:
                dataset.to_netcdf(path, engine="netcdf4", encoding=encoding)
            times.append(time.perf_counter() - started)
        theirs, ours = statistics.median(times[::2]), statistics.median(times[1::2])
        sizes = " / ".join(str(it.stat().st_size >> 20) for it in (other, own))
        print(f"| {name} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} | {target} | {sizes} |")
        with xarray.open_dataset(own, engine="netcdf4", chunks={}) as written:
            xarray.testing.assert_identical(written, dataset)
        missed += [name] if theirs / ours < target else []
    own.unlink()
    other.unlink()
    sys.exit(f"below target: {', '.join(missed)}" if missed else None)


if __name__ == "__main__":
    main()

"""Writes small files with each of HDF5's structures into a folder, for the fuzzer to start from."""

import itertools
import sys
from pathlib import Path

import h5netcdf
import h5py
import numpy as np

folder = Path(sys.argv[1])
limits = [(4, 5), (None, 5), (None, None)]
for number, (libver, most) in enumerate(itertools.product(["earliest", "latest"], limits)):
    with h5py.File(folder / f"plain{number}", "w", libver=libver) as file:
        values = np.arange(20, dtype=">i2").reshape(4, 5)
        filters = {"compression": "gzip", "shuffle": True, "fletcher32": True}
        file.create_dataset("g/v", data=values, chunks=(2, 2), maxshape=most, **filters)
        file.create_dataset("w", data=values, chunks=(3, 3), maxshape=most)
        file["t"] = np.dtype([("a", "f4"), ("b", "i1", 2)])
        file.attrs.create("typed", np.zeros(1, file["t"].dtype), dtype=file["t"])
        file.attrs.update({f"a{index}": "text" for index in range(3 * number)})
for libver in ["earliest", "latest"]:
    with h5netcdf.File(folder / libver, "w", libver=libver, track_order=False) as file:
        file.dimensions = {"t": None, "x": 2}
        file.resize_dimension("t", 2)
        file.create_variable("v", ("t", "x"), "f4", chunks=(1, 2))[:] = 1
        file.create_variable("s", ("x",), h5py.string_dtype())[:] = ["a", "b"]

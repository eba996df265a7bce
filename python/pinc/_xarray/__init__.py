"""xarray's datasets. Only the modules in this package import xarray and dask."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal


def to_netcdf(
    dataset: Any,
    path: str | os.PathLike[str] | None = None,
    mode: Literal["w", "x", "a"] = "w",
    format: str | None = None,
    group: str | None = None,
    encoding: Mapping[Any, Mapping[str, Any]] | None = None,
    unlimited_dims: Hashable | Iterable[Hashable] | None = None,
    compute: bool = True,
    *,
    append_dim: Hashable | None = None,
    parallel: bool = False,
    comm: object = None,
    region: Mapping[Hashable, slice | int] | None = None,
    hints: Mapping[str, object] | None = None,
) -> Any:
    """Writes an xarray Dataset, DataArray or DataTree, as its own `to_netcdf` would.

    Dask arrays are written block by block, by the workers that compute them. A new file appears only
    once it is whole, unless workers in other processes write it.

    Args:
        dataset: What to write.
        path: Where. With None, the file's bytes are returned.
        mode: "w" creates or replaces, "x" creates unless the file exists, and "a" adds variables to a
            file, or writes over those that it has.
        format: One of `Dataset`'s. By default it is "NETCDF4", as in xarray.
        group: The group of a netCDF-4 file to write to.
        encoding: By variable: `dtype`, `_FillValue`, `scale_factor`, `units`, `zlib`, `chunksizes`
            and the like. For a DataTree, by group and then by variable.
        unlimited_dims: The dimensions that can grow. For a DataTree, by group.
        compute: If false, dask arrays are left to the `dask.delayed` that is returned.
        append_dim: The values go after those that the file has along this unlimited dimension, in the
            file's encodings. Its other variables stay as they are. A missing file is created.
        parallel: All ranks of the job write it together. Collective.
        comm: The ranks that do so instead, as for `Dataset`.
        region: For each dimension that ranks divide: this rank's slice of it, or its start. Rank 0
            writes the variables that have none of them.
        hints: libpinc's hints.
    """
    from .write import Request, write

    request = Request(mode, format, compute, append_dim, dict(region or {}), dict(hints or {}))
    return write(dataset, path, request, group, encoding, unlimited_dims, parallel, comm)

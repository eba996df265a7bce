"""Parallel NetCDF I/O (CDF-1, CDF-2, CDF-5 and netCDF-4), with no MPI needed.

    world = pinc.world()  # one rank, if there is no launcher
    with pinc.Dataset("out.nc", "w", parallel=True) as ds:
        ds.createDimension("x", world.size)
        ds.createVariable("v", "f4", "x")[world.rank] = 280.0

`include_dir` and `library_dir` hold the headers and `libpinc.so`. C code that is built with them
shares this package's job.
"""

from ._dataset import Dataset
from ._dates import date2index, date2num, num2date
from ._decomposition import Decomposition
from ._dimension import Dimension
from ._group import Group, world
from ._job import (
    ReduceOp,
    allreduce_int64,
    barrier,
    finalize,
    init,
    init_env,
    rank,
    recv_int64,
    send_int64,
    size,
)
from ._library import include_dir, library_dir
from ._library import version as __version__
from ._log import capture_log
from ._multifile import MFDataset, MFTime
from ._packing import default_fillvals
from ._text import chartostring, stringtoarr, stringtochar
from ._variable import Variable
from ._xarray import to_netcdf

__all__ = [
    "Dataset",
    "Decomposition",
    "Dimension",
    "Group",
    "MFDataset",
    "MFTime",
    "ReduceOp",
    "Variable",
    "__version__",
    "allreduce_int64",
    "barrier",
    "capture_log",
    "chartostring",
    "date2index",
    "date2num",
    "default_fillvals",
    "finalize",
    "include_dir",
    "init",
    "init_env",
    "library_dir",
    "num2date",
    "rank",
    "recv_int64",
    "send_int64",
    "size",
    "stringtoarr",
    "stringtochar",
    "to_netcdf",
    "world",
]

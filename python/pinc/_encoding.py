"""Chunks, filters and precision of netCDF-4's variables, in netCDF4-python's words."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._file import File
from ._library import ffi, lib

_QUANTIZATIONS = {
    "BitGroom": lib.NC_QUANTIZE_BITGROOM,
    "GranularBitRound": lib.NC_QUANTIZE_GRANULARBR,
    "BitRound": lib.NC_QUANTIZE_BITROUND,
}
_ORDERS = {
    "native": lib.NC_ENDIAN_NATIVE,
    "little": lib.NC_ENDIAN_LITTLE,
    "big": lib.NC_ENDIAN_BIG,
}


class Encoding(NamedTuple):
    """The arguments of `createVariable` that say how values are stored."""

    compression: str | None = None
    zlib: bool = False
    complevel: int = 4
    shuffle: bool = True
    fletcher32: bool = False
    contiguous: bool = False
    chunksizes: Sequence[int] | None = None
    endian: str = "native"
    significant_digits: int | None = None
    quantize_mode: str = "BitGroom"
    # pinc has one cache for each file.
    chunk_cache: object = None

    def check(self, file: File, ndim: int) -> None:
        """Refuses what it can before the variable is there."""
        if not file.is_netcdf4:
            if self.significant_digits is not None:
                raise TypeError("only netCDF-4 has significant_digits")
            return
        for name, choices in [
            ("compression", (None, "zlib", "zstd")),
            ("endian", tuple(_ORDERS)),
            ("quantize_mode", tuple(_QUANTIZATIONS)),
        ]:
            if (given := getattr(self, name)) not in choices:
                raise ValueError(f"{name} is one of {choices}, not {given!r}")
        if self.chunksizes is not None and len(self.chunksizes) != ndim:
            raise ValueError(f"chunksizes needs {ndim} lengths, not {self.chunksizes}")

    def apply(self, file: File, varid: int, takes_filters: bool) -> None:
        """A classic file has none of this. Scalars and strings have no filters."""
        if not file.is_netcdf4:
            return
        codec = self.compression or ("zlib" if self.zlib else None)
        if takes_filters and codec and self.complevel:
            level = operator.index(self.complevel)
            file.call(lib.ncmpix_def_var_deflate, varid, bool(self.shuffle), codec == "zlib", level)
            if codec == "zstd":
                file.call(lib.ncmpix_def_var_zstandard, varid, level)
        if takes_filters and self.fletcher32:
            file.call(lib.ncmpix_def_var_fletcher32, varid, 1)
        if self.chunksizes is not None and len(self.chunksizes):
            lengths = [operator.index(length) for length in self.chunksizes]
            file.call(lib.ncmpix_def_var_chunking, varid, lib.NC_CHUNKED, lengths)
        elif self.contiguous:
            file.call(lib.ncmpix_def_var_chunking, varid, lib.NC_CONTIGUOUS, ffi.NULL)
        if self.endian != "native":
            file.call(lib.ncmpix_def_var_endian, varid, _ORDERS[self.endian])
        if self.significant_digits is not None:
            kept = operator.index(self.significant_digits)
            file.call(lib.ncmpix_def_var_quantize, varid, _QUANTIZATIONS[self.quantize_mode], kept)


def _ask(file: File, function: Any, varid: int, count: int) -> list[int]:
    answers = ffi.new("int[]", count)
    file.call(function, varid, *(answers + index for index in range(count)))
    return list(answers)


def chunking(file: File, varid: int, ndim: int) -> str | list[int]:
    storage, lengths = ffi.new("int *"), ffi.new("PINC_Offset[]", ndim)
    file.call(lib.ncmpix_inq_var_chunking, varid, storage, lengths)
    return list(lengths) if storage[0] == lib.NC_CHUNKED else "contiguous"


def filters(file: File, varid: int) -> dict[str, Any]:
    shuffle, zlib, level = _ask(file, lib.ncmpix_inq_var_deflate, varid, 3)
    zstd, zstd_level = _ask(file, lib.ncmpix_inq_var_zstandard, varid, 2)
    return {
        "zlib": bool(zlib),
        "szip": False,
        "zstd": bool(zstd),
        "bzip2": False,
        "blosc": False,
        "shuffle": bool(shuffle),
        "complevel": zstd_level if zstd else level,
        "fletcher32": bool(file.ask("int", lib.ncmpix_inq_var_fletcher32, varid)),
    }


def quantization(file: File, varid: int) -> tuple[int, str] | None:
    mode, kept = _ask(file, lib.ncmpix_inq_var_quantize, varid, 2)
    return next(((kept, name) for name, its in _QUANTIZATIONS.items() if its == mode), None)


def endian(file: File, varid: int) -> str:
    is_big = file.ask("int", lib.ncmpix_inq_var_endian, varid) == lib.NC_ENDIAN_BIG
    return "native" if not file.is_netcdf4 else "big" if is_big else "little"

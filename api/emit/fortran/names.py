"""Which functions Fortran has, and what it calls them."""

from __future__ import annotations

from dataclasses import dataclass

from model import Function
from table import FUNCTIONS


@dataclass(frozen=True)
class Kind:
    """A type of Fortran's values."""

    #: As in the names of C, of Fortran 77, and of PnetCDF's specific procedures.
    c: str
    f77: str
    f90: str
    declared: str
    xtype: str
    size: str

    @property
    def is_text(self) -> bool:
        return self.c == "text"


KINDS = [
    Kind("text", "text", "text", "character(len=*)", "nf_char", "len(values)"),
    Kind("schar", "int1", "onebyteint", "integer(c_int8_t)", "nf_byte", "1"),
    Kind("short", "int2", "twobyteint", "integer(c_int16_t)", "nf_short", "2"),
    Kind("int", "int", "fourbyteint", "integer(c_int32_t)", "nf_int", "4"),
    Kind("longlong", "int8", "eightbyteint", "integer(c_int64_t)", "nf_int64", "8"),
    Kind("float", "real", "fourbytereal", "real(c_float)", "nf_float", "4"),
    Kind("double", "double", "eightbytereal", "real(c_double)", "nf_double", "8"),
]


def suffix_of(function: Function) -> str | None:
    """The type that the name in C has."""
    typed = function.attribute or (function.transfer and function.transfer.type)
    return typed.suffix if typed else "text" if function.stem == "put_att_text" else None


def kind_of(function: Function) -> Kind | None:
    return next((kind for kind in KINDS if kind.c == suffix_of(function)), None)


@dataclass(frozen=True)
class Flavor:
    module: str
    f77: str
    f90: str
    has_mpi: bool

    @property
    def functions(self) -> list[Function]:
        def is_offered(it: Function) -> bool:
            if self.has_mpi:
                return it.pnetcdf
            return not it.name.startswith("pinc_commux_")

        offered = [it for it in FUNCTIONS if it.fortran and is_offered(it)]
        return [it for it in offered if kind_of(it) or not suffix_of(it)]

    def name(self, function: Function) -> str:
        if function.name.startswith("pinc_"):
            return function.name
        stem = function.stem
        if kind := kind_of(function):
            stem = stem.replace(f"_{kind.c}", f"_{kind.f77}")
        return f"{self.f77}_{'x' * function.gives_text}{stem}"


WITH_MPI = Flavor("pnetcdf", "nfmpi", "nf90mpi", has_mpi=True)
WITHOUT_MPI = Flavor("pnetcdf_comm", "nfmpix", "nf90mpix", has_mpi=False)

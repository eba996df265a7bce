"""The Fortran procedures: their C side, their module, and pnetcdf.inc."""

from pathlib import Path

from emit.fortran import constants, externals, generics, interfaces
from emit.fortran.names import Flavor

WIDTH = 100


def wrapped(line: str) -> str:
    """Fortran limits the length of a line."""
    if len(line) <= WIDTH:
        return line
    end = line.rindex(", ", 0, WIDTH - 2) + 1
    return f"{line[:end]} &\n{wrapped('       ' + line[end:])}"


def block(lines: list[str]) -> str:
    return "\n".join(wrapped("  " + line).rstrip() for line in lines)


def sources(template: Path, flavor: Flavor) -> dict[str, str]:
    declarations = constants.for_module(flavor) + interfaces.declarations(flavor)
    parts = {
        "@DECLARATIONS@": block(declarations + generics.declarations(flavor)),
        "@PROCEDURES@": block(interfaces.forwarders(flavor) + generics.procedures(flavor)),
        "@MODULE@": flavor.module,
        "@HAS_MPI@": str(int(flavor.has_mpi)),
        "@F77@": flavor.f77,
        "@F90@": flavor.f90,
    }
    module = template.read_text()
    for mark, part in parts.items():
        module = module.replace(mark, part)
    files = {"module.F90": module, "externals.c": externals.source(flavor)}
    if flavor.has_mpi:
        lines = constants.for_include(flavor) + interfaces.for_include(flavor)
        heading = "! PnetCDF's Fortran 77 interface, served by pinc.\n"
        files["pnetcdf.inc"] = heading + "".join(f"      {line}\n" for line in lines)
    return files

"""The interfaces of the Fortran 77 functions, and the nf90mpi_* that only pass their arguments on."""

from __future__ import annotations

import re

from model import Flow, Function, Parameter, Role

from emit.fortran.names import Flavor, kind_of

#: PnetCDF's keywords, where they differ from the names in C.
KEYWORDS = {
    "buffer_attach": "ncid bufsize",
    "cancel": "ncid num req st",
    "create": "mpi_comm path cmode mpi_info ncid",
    "delete": "name mpi_info",
    "fill_var_rec": "ncid varid recno",
    "get_file_info": "ncid mpi_info",
    "inq_buffer_size": "ncid buf_size",
    "inq_default_format": "default_format",
    "inq_file_info": "ncid mpi_info",
    "inq_files_opened": "nfiles ncids",
    "inq_get_size": "ncid get_size",
    "inq_header_extent": "ncid h_extent",
    "inq_header_size": "ncid h_size",
    "inq_put_size": "ncid put_size",
    "inq_recsize": "ncid recsize",
    "open": "mpi_comm path omode mpi_info ncid",
    "rename_att": "ncid varid curname newname",
    "rename_var": "ncid varid newname",
    "set_default_format": "new_format old_format",
    "wait": "ncid num req st",
    "wait_all": "ncid num req st",
}

#: Those that fortran/src/module.f90.in has in another form.
WRITTEN = "enddef _enddef def_var inq"

#: PnetCDF has these, but its module or its pnetcdf.inc does not declare them. A program that calls
#: one has its own declaration, with which ours would clash.
NOT_IN_MODULE = re.compile(r"nfmpi_((put|get)_att|inq_version|put_var(_\w+)?_all)")
NOT_IN_INCLUDE = ["nfmpi_inq_version", "nfmpi_sync_numrecs"]


def keywords(function: Function) -> list[str]:
    own = KEYWORDS.get(function.stem) if function.name.startswith("ncmpix_") else None
    return own.split() if own else [it.name for it in function.parameters]


def declaration(function: Function, it: Parameter, name: str, shape: str) -> list[str]:
    kind = kind_of(function)
    if it.role is Role.VALUES and not kind:
        # Any type and any rank, as MPI's own modules have it.
        directives = [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"!DIR$ IGNORE_TKR {name}"]
        return [f"type(*) :: {name}(*)", *directives]
    declared = "integer(c_int64_t)" if it.item == "PINC_Offset" else "integer"
    if it.role is Role.TEXT:
        declared, shape = "character(len=*)", ""
    elif it.role is Role.VALUES and kind:
        is_single = kind.is_text or (function.transfer and function.transfer.form == "var1")
        declared, shape = kind.declared, "" if is_single else shape
    elif not it.is_array:
        shape = ""
    # A call may set only part of an array, and a request uses its buffer after the call.
    intent = "in" if it.flow is Flow.IN else "inout" if it.is_array else it.flow.name.lower()
    if it.role is Role.VALUES and function.transfer and function.transfer.is_queued:
        declared += ", target"
    optional = ", optional" * (name == "lengths")
    return [f"{declared}{optional}, intent({intent}) :: {name}{shape}"]


def arguments(function: Function, shape: str) -> list[str]:
    pairs = zip(function.parameters, keywords(function))
    return [f"  {line}" for it, name in pairs for line in declaration(function, it, name, shape)]


def is_forwarded(function: Function) -> bool:
    has_values = any(it.role is Role.VALUES for it in function.parameters)
    is_special = has_values or function.gives_text or function.stem in WRITTEN.split()
    return function.name.startswith("ncmpix_") and not is_special


def declarations(flavor: Flavor) -> list[str]:
    functions = [it for it in flavor.functions if not it.gives_text]
    names = map(flavor.name, functions)
    lines = [f"public :: {name}" for name in names if not NOT_IN_MODULE.fullmatch(name)]
    lines += [f"public :: {flavor.f90}_{it.stem}" for it in functions if is_forwarded(it)]
    lines.append("interface")
    for it in functions:
        lines += [f"integer function {flavor.name(it)}({', '.join(keywords(it))})", "  import"]
        lines += [*arguments(it, "(*)"), "end function"]
    return [*lines, "end interface"]


def forwarders(flavor: Flavor) -> list[str]:
    lines = []
    for it in filter(is_forwarded, flavor.functions):
        names = ", ".join(keywords(it))
        lines += [f"integer function {flavor.f90}_{it.stem}({names}) result(status)"]
        lines += [*arguments(it, "(:)"), f"  status = {flavor.name(it)}({names})", "end function"]
    return lines


def for_include(flavor: Flavor) -> list[str]:
    results = {flavor.name(it): "integer" for it in flavor.functions if not it.gives_text}
    results |= {f"nfmpi_{it.stem}": "character*80" for it in flavor.functions if it.gives_text}
    results["nfmpi_issyserr"] = "logical"
    names = [name for name in results if name not in NOT_IN_INCLUDE]
    return [line for name in names for line in (f"{results[name]} {name}", f"external {name}")]

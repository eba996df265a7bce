"""The drop-in's pnetcdf.h, and an ncmpi_* twin that forwards to each ncmpix_* function."""

from pathlib import Path

from model import Flow, Function, Parameter, Role
from table import FUNCTIONS, constants, unused

from emit import c

TWINS = [it for it in FUNCTIONS if it.pnetcdf]

#: The twins that mpi/src has.
WRITTEN = """
    create open close abort delete inq_path inq_file_format inq_file_info get_file_info
    set_default_format inq_default_format inq_libvers strerror
    def_dim def_var rename_dim rename_var set_fill def_var_fill fill_var_rec enddef _enddef
    put_att put_att_text copy_att rename_att del_att
"""


def declaration(parameter: Parameter) -> str:
    """With the very types of PnetCDF, so that pointers to its functions stay valid."""
    c_type = parameter.c_type.replace("PINC_", "MPI_")
    if parameter.name == "varids" or (parameter.is_nested and parameter.flow is Flow.OUT):
        c_type = c_type.replace("const ", "")
    return c_type + parameter.name


def signature(function: Function) -> str:
    parameters = ", ".join(declaration(it) for it in function.parameters)
    return f"{c.result(function)}ncmpi_{function.stem}({parameters or 'void'})"


def argument(parameter: Parameter, is_flexible: bool) -> str:
    if is_flexible and parameter.role is Role.VALUES:
        return "memory.addresses" if parameter.is_nested else "memory.address"
    if is_flexible and parameter.role is Role.HANDLE:
        return "memory.types" if parameter.is_array else "memory.type"
    # MPI_Offset may be long.
    if parameter.item == "PINC_Offset" and parameter.c_type.endswith("*"):
        return f"({parameter.c_type}){parameter.name}"
    return parameter.name


def body(function: Function) -> list[str]:
    transfer = function.transfer
    is_flexible = transfer is not None and transfer.type is None
    call = f"{function.name}({', '.join(argument(it, is_flexible) for it in function.parameters)})"
    if function.attribute and function.stem.startswith("put"):
        return [
            "int status = same_attribute(ncid, varid, name, xtype, len, buf, sizeof *buf);",
            f"return status ? status : {call};",
        ]
    begin = ["int status = begin_transfer(ncid);", "if (status) return status;"]
    if function.stem == "wait_all":
        # Each request of a wait has a status of its own.
        return [*begin, f"return {call};"]
    if not transfer or not (is_flexible or transfer.is_collective):
        return [f"return {call};"]

    lines = [f"status = explain({call}, memory.status);" if is_flexible else f"status = {call};"]
    if is_flexible and transfer.is_multiple:
        lines = ["Memories memory = memories_of(num, bufs, buftypes);", *lines]
        lines.append("free_memories(memory);")
    elif is_flexible:
        lines = ["Memory memory = memory_of(buf, buftype);", *lines]
    if transfer.is_collective:
        return [*begin, *lines, "return end_transfer(ncid, status);"]
    return ["int status;", *lines, "return status;"]


def twins() -> str:
    source = '#include "internal.h"\n'
    for it in TWINS:
        if it.stem not in WRITTEN.split():
            source += f"\n{signature(it)} {{\n" + "".join(f"    {x}\n" for x in body(it)) + "}\n"
    return source


def header(template: Path, version: str, has_fortran: bool) -> str:
    """One file that needs no other, as builds copy it or search it."""
    parts = {
        "@VERSION@": version,
        "@HAS_FORTRAN@": str(int(has_fortran)),
        "@CONSTANTS@": c.body(constants.HEADER),
        "@UNUSED_CONSTANTS@": c.body(unused.HEADER),
        "@PROTOTYPES@": "\n".join(signature(it) + ";" for it in TWINS),
    }
    source = template.read_text()
    for mark, part in parts.items():
        source = source.replace(mark, part)
    return source

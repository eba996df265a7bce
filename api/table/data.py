"""The typed names: each verb, in each form, for each type."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from model import (
    NAME,
    NCID,
    VARID,
    XTYPE,
    Function,
    Header,
    Parameter,
    Transfer,
    ValueType,
    datatype,
    handle,
    index,
    number,
    offset,
    out,
    per_axis,
    values,
)

PREFACE = """\
/* Include <pnetcdf_comm.h> instead of this file.
 *
 * A name is ncmpix_VERB_FORM, then perhaps _TYPE, then _all if it is collective.
 *
 *   put, get      at once                       var     the whole variable
 *   iput, iget    queued until a wait           var1    one value
 *   bput          queued, with the data copied  vara    a slab
 *   mput, mget    at once, for many variables   vars    a slab with strides
 *                                               varm    the same, with strides in memory too
 *                                               varn    a list of slabs
 *
 * With no type in the name, the buffer is bufcount items of buftype. A bufcount of -1 stands for
 * as many basic values as are selected, and PINC_DATATYPE_NULL for the variable's own type. */"""

TYPES = [
    ValueType("text", "char", "Char"),
    ValueType("schar", "signed char", "I8"),
    ValueType("uchar", "unsigned char", "U8"),
    ValueType("short", "short", "I16"),
    ValueType("ushort", "unsigned short", "U16"),
    ValueType("int", "int", "I32"),
    ValueType("uint", "unsigned int", "U32"),
    ValueType("long", "long", "I64"),
    ValueType("float", "float", "F32"),
    ValueType("double", "double", "F64"),
    ValueType("longlong", "long long", "I64"),
    ValueType("ulonglong", "unsigned long long", "U64"),
]

VERBS = ["put", "get", "iput", "iget", "bput", "mput", "mget"]


def listed(one: Parameter) -> Parameter:
    """An array with such a parameter for each request or slab."""
    return replace(one, name=one.name + "s", is_array=True, is_nested=one.is_array)


START = per_axis(index("start", "PINC_Offset"))
COUNT, STRIDE, IMAP = (per_axis(offset(name)) for name in ["count", "stride", "imap"])

#: The parameters that select values.
FORMS = {
    "var": [],
    "var1": [START],
    "vara": [START, COUNT],
    "vars": [START, COUNT, STRIDE],
    "varm": [START, COUNT, STRIDE, IMAP],
    "varn": [number("num"), listed(START), listed(COUNT)],
}


def one_request(transfer: Transfer) -> list[Parameter]:
    buffer = values("buf", transfer.type.c if transfer.type else "void")
    layout = [] if transfer.type else [offset("bufcount"), datatype("buftype")]
    return [VARID, *FORMS[transfer.form], buffer if transfer.writes else out(buffer), *layout]


def transfers() -> Iterator[Function]:
    for verb, form, kind, is_collective in product(VERBS, FORMS, [None, *TYPES], [False, True]):
        it = Transfer(verb, form, kind, is_collective)
        if (it.is_queued and is_collective) or (it.is_multiple and form == "varn"):
            continue
        parameters = one_request(it)
        if it.is_multiple:
            parameters = [number("num"), *map(listed, parameters)]
        if it.is_queued:
            parameters.append(out(number("request")))
        ending = (f"_{kind.suffix}" if kind else "") + ("_all" if is_collective else "")
        name = f"ncmpix_{verb}_{form}{ending}"
        yield Function(name, NCID, *parameters, transfer=it, fortran=not it.is_multiple)


def decomposed(form: str, *selection: Parameter) -> Iterator[Function]:
    """The four transfers of a decomposition, which other headers declare."""
    for name in [f"put_{form}_all", f"get_{form}_all", f"iput_{form}", f"iget_{form}"]:
        place = NCID, VARID, handle("decomp", "PINC_Decomp"), *selection
        buffer = out(values("buf")) if "get" in name else values("buf")
        layout = offset("bufcount"), datatype("buftype")
        request = [out(number("request"))] if name.startswith("i") else []
        yield Function(f"pinc_{name}", *place, buffer, *layout, *request)


def attributes() -> Iterator[Function]:
    for kind in [*TYPES, ValueType("ubyte", "unsigned char", "U8")]:
        which, buffer = (NCID, VARID, NAME), values("buf", kind.c)
        if kind.suffix != "text":
            name = f"ncmpix_put_att_{kind.suffix}"
            yield Function(name, *which, XTYPE, offset("len"), buffer, attribute=kind)
        yield Function(f"ncmpix_get_att_{kind.suffix}", *which, out(buffer), attribute=kind)


HEADER = Header("pinc/data.h", [PREFACE, *attributes(), *transfers()])

"""Restarts, appends, decompositions among other axes, and packed values."""

from model import (
    BEGIN_C,
    DIMID,
    END_C,
    NCID,
    VARID,
    Constant,
    Flow,
    Function,
    Header,
    Item,
    Parameter,
    Role,
    Types,
    array,
    datatype,
    handle,
    index,
    inout,
    number,
    offset,
    out,
    values,
)

from table.data import FORMS, decomposed

PACKING = handle("packing", "PINC_Packing")
MASK = values("mask", "unsigned char")
PLACED = [out(index("first", "PINC_Offset")), out(offset("len"))]


def packing(name: str, *parameters: Parameter) -> Function:
    return Function(f"pinc_packing_{name}", *parameters, fortran=False)


ITEMS: list[Item] = [
    """\
/* What a simulation needs beyond PnetCDF: restarts, particles, meshes with levels, and packed values.
 * Each function returns NC_NOERR or an NC_E code. */
#ifndef PINC_EXTENSIONS_H
#define PINC_EXTENSIONS_H

#include "objects.h"
""",
    Types("typedef struct pinc_packing *PINC_Packing;"),
    "",
    Constant("PINC_DECOMPOSED", "(-1)"),
    "",
    BEGIN_C,
    "",
    """\
/* Keeps the first records and drops the rest, as after a restart from an earlier checkpoint. It fails
 * if the file has fewer. A job that is killed meanwhile leaves all the old records or just these. The
 * second is for any unlimited dimension of netCDF-4. Collective, in either data mode. */""",
    Function("pinc_truncate_records", NCID, offset("nrecs")),
    Function("pinc_truncate_dim", NCID, DIMID, offset("len")),
    "",
    """\
/* Adds `count` records of this rank at the end of an unlimited dimension: rank 0's, then rank 1's, and
 * so on. Each of the `num` variables has that dimension first, and gets its records from a buffer as in
 * ncmpix_mput_var_all; null bufcounts are all -1. `first` is where this rank's are, and `len` the new
 * length. A rank with a bad variable or buffer adds none. Collective. */""",
    Function(
        "pinc_append_all",
        NCID,
        DIMID,
        offset("count"),
        number("num"),
        array(index("varids")),
        Parameter("bufs", "void", Role.VALUES, Flow.IN, is_array=True, is_nested=True),
        array(offset("bufcounts")),
        array(datatype("buftypes")),
        *PLACED,
        fortran=False,
    ),
    """\
/* Only finds those places. Write all of them, as by iput and wait_all, before you ask again. */""",
    Function("pinc_next_records", NCID, DIMID, offset("count"), *PLACED),
    "",
    """\
/* Transfers a decomposition among other dimensions, such as the cells of (time, level, cell). `count` is
 * PINC_DECOMPOSED for each of its own, and the others are selected as by ncmpix_put_vars. In the buffer,
 * its values are one axis of a row-major array. */""",
    *decomposed("decomp_vars", *FORMS["vars"]),
    "",
    """\
/* How a variable's attributes mask its values and, if `scales` is nonzero, scale them. These are the
 * rules of Python's Variable. All of these functions are local, and no arrays may overlap. */""",
    packing("create", NCID, VARID, number("scales"), out(PACKING)),
    packing("free", inout(PACKING)),
    """\
/* The type that the stored bits mean, by _Unsigned; the type that holds the unpacked values; whether
 * unpacking and packing compute anything; and a bit for each attribute that is ignored as unsuitable:
 * _FillValue, missing_value, valid_min, valid_max, valid_range, scale_factor and add_offset. */""",
    packing(
        "inq",
        PACKING,
        *(
            out(number(name))
            for name in ["bits_type", "unpacked_type", "unpacks", "packs", "ignored"]
        ),
    ),
    "/* All of missing_value and then the fill value, as they are stored. Ask for the count first. */",
    packing("inq_markers", PACKING, out(offset("count")), out(values("markers"))),
    "/* Sets the byte in `mask` of each stored value that is missing or invalid, and leaves the others. */",
    packing("mask", PACKING, offset("count"), values("stored"), inout(MASK), out(number("found"))),
    """\
/* To a basic datatype. Values in the mask, which may be null, become the one that `missing` points to,
 * or stay as they are stored if that is null. */""",
    packing(
        "unpack",
        PACKING,
        offset("count"),
        values("stored"),
        MASK,
        out(values("values")),
        datatype("type"),
        values("missing"),
    ),
    "/* The other way. A value that does not fit becomes the fill value, and the result is NC_ERANGE. */",
    packing(
        "pack",
        PACKING,
        offset("count"),
        values("values"),
        datatype("type"),
        MASK,
        out(values("stored")),
    ),
    "",
    END_C,
    "#endif",
]

HEADER = Header("pinc/extensions.h", ITEMS)

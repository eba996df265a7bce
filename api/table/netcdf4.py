"""What netCDF-4 adds."""

from model import (
    NAME,
    NCID,
    VARID,
    Function,
    Header,
    Item,
    index,
    number,
    offset,
    opaque,
    out,
    per_axis,
    sized,
    text,
)

from table.data import COUNT, FORMS, START

GIVEN, TAKEN = opaque("strings", "const char *const *"), out(opaque("strings", "char *"))

#: The arguments of each def_var_ call, which its inq_var_ twin gives back.
ENCODINGS = {
    "chunking": [number("storage"), per_axis(offset("chunksizes"))],
    "deflate": [number("shuffle"), number("deflate"), number("level")],
    "fletcher32": [number("fletcher")],
    "quantize": [number("mode"), number("nsd")],
    "endian": [number("endian")],
}

ITEMS: list[Item] = [
    """\
/* What netCDF-4 adds, with libnetcdf's arguments. Include <pnetcdf_comm.h> instead.
 *
 * A file has one flat list of dimensions, of variables and of global attributes. What a group holds
 * is named by its path, such as "ocean/ice/thickness". Defining it makes its groups too. */

/* How a variable is stored: chosen after its ncmpix_def_var, and before the next ncmpix_enddef. A
 * classic file gives NC_ENOTNC4, but answers the questions. Null chunk sizes are pinc's choice. */""",
    *(Function(f"ncmpix_def_var_{it}", NCID, VARID, *ENCODINGS[it]) for it in ENCODINGS),
    Function("ncmpix_def_var_zstandard", NCID, VARID, number("level")),
    *(Function(f"ncmpix_inq_var_{it}", NCID, VARID, *map(out, ENCODINGS[it])) for it in ENCODINGS),
    Function(
        "ncmpix_inq_var_zstandard", NCID, VARID, out(number("has_filter")), out(number("level"))
    ),
    "",
    "/* Groups, and the ids of all unlimited dimensions. */",
    Function("ncmpix_def_group", NCID, text("path")),
    Function("ncmpix_inq_ngroups", NCID, out(number("ngroups"))),
    Function(
        "ncmpix_inq_unlimdims",
        NCID,
        out(number("nunlimdims")),
        sized(out(index("dimids")), "nunlimdims"),
    ),
    """\
/* The whole path of an item of one of the lists NC_LIST_..., or of an attribute. It may be longer
 * than NC_MAX_NAME. Ask for the length first, and make room for one byte more. */""",
    Function(
        "ncmpix_inq_fullname",
        NCID,
        number("list"),
        index("index"),
        out(offset("len")),
        sized(out(text("path")), "len"),
    ),
    Function(
        "ncmpix_inq_att_fullname",
        NCID,
        VARID,
        index("attnum"),
        out(offset("len")),
        sized(out(text("path")), "len"),
    ),
    "",
    """\
/* NC_STRING. Each string that is read is allocated, and ncmpix_free_string frees it. All strings
 * that are written pass through rank 0, so only a file of one rank takes them in independent mode. */""",
    Function("ncmpix_put_att_string", NCID, VARID, NAME, offset("len"), GIVEN),
    Function("ncmpix_get_att_string", NCID, VARID, NAME, TAKEN),
    Function("ncmpix_put_vara_string_all", NCID, VARID, START, COUNT, GIVEN),
    Function("ncmpix_put_varn_string_all", NCID, VARID, *FORMS["varn"], GIVEN),
    Function("ncmpix_put_vara_string", NCID, VARID, START, COUNT, GIVEN),
    Function("ncmpix_get_vara_string_all", NCID, VARID, START, COUNT, TAKEN),
    Function("ncmpix_get_vara_string", NCID, VARID, START, COUNT, TAKEN),
    Function("ncmpix_free_string", offset("len"), TAKEN),
]

HEADER = Header("pinc/netcdf4.h", ITEMS)

"""Groups, hints, datatypes and decompositions."""

import re
from pathlib import Path

from model import (
    BEGIN_C,
    END_C,
    NCID,
    Constant,
    Function,
    Header,
    Item,
    Types,
    array,
    comm,
    datatype,
    handle,
    index,
    info,
    inout,
    number,
    offset,
    opaque,
    out,
    per_axis,
    sized,
    text,
    values,
)

from table.data import decomposed

_MANIFEST = (Path(__file__).parents[2] / "Cargo.toml").read_text()
VERSION: str = re.findall(r'^version = "(.*)"', _MANIFEST, re.MULTILINE)[0]

BUFFERS = [values("sendbuf"), inout(values("recvbuf")), offset("count"), datatype("type")]
OPERATION = number("op", "PINC_CommuxReduceOp")

ITEMS: list[Item] = [
    """\
/* What MPI gives a PnetCDF program: groups, hints and datatypes; and decompositions.
 *
 * Each function returns NC_NOERR or an NC_E code. A handle that is stale, or of another kind, is
 * an error. Any object may be freed as soon as the call that took it has returned. */
#ifndef PINC_OBJECTS_H
#define PINC_OBJECTS_H

#include "../pnetcdf_commux.h"
""",
    Types("typedef long long PINC_Offset;"),
    Types("typedef struct pinc_comm *PINC_Comm;"),
    Types("typedef struct pinc_info *PINC_Info;"),
    Types("typedef struct pinc_datatype *PINC_Datatype;"),
    Types("typedef struct pinc_decomp *PINC_Decomp;"),
    Types("typedef int (*PINC_WaitHook)(void);"),
    "",
    "/* The version of these headers. ncmpix_inq_libvers gives that of the library. */",
    Constant("PINC_VERSION", f'"{VERSION}"'),
    *(
        Constant(f"PINC_VERSION_{part}", number)
        for part, number in zip(["MAJOR", "MINOR", "PATCH"], VERSION.split("."))
    ),
    "",
    '/* As in pinc 0.2.0, a null group is the world. "No group" is PINC_COMM_NONE. */',
    Constant("PINC_COMM_WORLD", "((PINC_Comm)0)"),
    Constant("PINC_COMM_NULL", "((PINC_Comm)0)"),
    Constant("PINC_COMM_SELF", "((PINC_Comm)1)"),
    Constant("PINC_COMM_NONE", "((PINC_Comm)2)"),
    Constant("PINC_INFO_NULL", "((PINC_Info)0)"),
    Constant("PINC_DATATYPE_NULL", "((PINC_Datatype)0)"),
    Constant("PINC_DECOMP_NULL", "((PINC_Decomp)0)"),
    "",
    Constant("PINC_SIGNED_CHAR", "((PINC_Datatype)1)"),
    Constant("PINC_CHAR", "((PINC_Datatype)2)"),
    Constant("PINC_SHORT", "((PINC_Datatype)3)"),
    Constant("PINC_INT", "((PINC_Datatype)4)"),
    Constant("PINC_FLOAT", "((PINC_Datatype)5)"),
    Constant("PINC_DOUBLE", "((PINC_Datatype)6)"),
    Constant("PINC_UNSIGNED_CHAR", "((PINC_Datatype)7)"),
    Constant("PINC_UNSIGNED_SHORT", "((PINC_Datatype)8)"),
    Constant("PINC_UNSIGNED", "((PINC_Datatype)9)"),
    Constant("PINC_LONG_LONG", "((PINC_Datatype)10)"),
    Constant("PINC_UNSIGNED_LONG_LONG", "((PINC_Datatype)11)"),
    Constant("PINC_BYTE", "PINC_UNSIGNED_CHAR"),
    Constant("PINC_LONG", "PINC_LONG_LONG"),
    Constant("PINC_LONG_LONG_INT", "PINC_LONG_LONG"),
    Constant("PINC_UNSIGNED_LONG", "PINC_UNSIGNED_LONG_LONG"),
    Constant("PINC_OFFSET", "PINC_LONG_LONG"),
    "",
    Constant("PINC_SUM", "PINC_COMMUX_SUM"),
    Constant("PINC_MIN", "PINC_COMMUX_MIN"),
    Constant("PINC_MAX", "PINC_COMMUX_MAX"),
    Constant("PINC_UNDEFINED", "(-32766)"),
    Constant("PINC_ORDER_C", "0"),
    Constant("PINC_ORDER_FORTRAN", "1"),
    Constant("PINC_MAX_INFO_KEY", "255"),
    Constant("PINC_MAX_INFO_VAL", "1024"),
    Constant("PINC_NO_RECORD", "(-1)"),
    "",
    BEGIN_C,
    "",
    """\
/* Groups. The first use of the world joins the job. All but rank, size and backend are collective,
 * and take basic datatypes only. One thread at a time uses a group; give each its own by dup. */""",
    Function("pinc_comm_rank", comm(), out(number("rank"))),
    Function("pinc_comm_size", comm(), out(number("size"))),
    '/* The transport in use, such as "tcp". The text is never freed. */',
    Function("pinc_comm_backend", comm(), out(opaque("name", "const char *"))),
    Function("pinc_comm_barrier", comm()),
    Function(
        "pinc_comm_bcast",
        inout(values("buf")),
        offset("count"),
        datatype("type"),
        number("root"),
        comm(),
    ),
    "/* A null sendbuf, or one equal to recvbuf, reduces in place. */",
    Function("pinc_comm_allreduce", *BUFFERS, OPERATION, comm()),
    "/* The same over the ranks before this one. Rank 0 gets 0, or the type's greatest or least value. */",
    Function("pinc_comm_exscan", *BUFFERS, OPERATION, comm()),
    "/* recvbuf gets the `count` values of each rank, in rank order. */",
    Function("pinc_comm_allgather", *BUFFERS, comm()),
    "/* Ranks of one color form a group, ordered by key. PINC_UNDEFINED gives PINC_COMM_NONE. */",
    Function("pinc_comm_split", comm(), number("color"), number("key"), out(comm("newcomm"))),
    Function("pinc_comm_dup", comm(), out(comm("newcomm"))),
    "/* Local. It leaves PINC_COMM_NONE; files that are open on the group go on. */",
    Function("pinc_comm_free", inout(comm())),
    "",
    """\
/* A thread that has waited 100 ms for other ranks calls the hook, and again ten times a second. If
 * it gives nonzero, the call fails and releases the others, as if this rank had left. The hook must
 * not call pinc. There is one for the process; null removes it. Waits within your own transport,
 * and those for output in the background, do not call it. */""",
    Function("pinc_set_wait_hook", opaque("hook", "PINC_WaitHook")),
    """\
/* Gives the handler the lines that would go to standard error, as far as PINC_LOG allows them. The
 * level is 1 for a warning, 2 for info and 3 for debug. Any thread may call it, and it must not call
 * pinc. There is one for the process; null removes it. */""",
    Types("typedef void (*PINC_LogHandler)(int level, const char *line);"),
    Function("pinc_set_log_handler", opaque("handler", "PINC_LogHandler")),
    "",
    """\
/* Gives up an open file on this rank alone, and never waits: for destructors and error paths. Its
 * pending requests are cancelled, an atomic file does not appear, and ranks that need this one get
 * an error. */""",
    Function("pinc_drop_file", NCID),
    "",
    """\
/* Says that values which this rank was to write never reached pinc, and why. An atomic file then
 * fails to close, and the old one stays. For bindings that make checks of their own. Local. */""",
    Function("pinc_note_failed_write", NCID, text("why"), fortran=False),
    "",
    """\
/* ncmpix_enddef, when the next call is a collective put or wait_all. The fill of a new file is left
 * to that call, which does not fill what it writes. */""",
    Function("pinc_enddef_before_put", NCID, fortran=False),
    "",
    """\
/* Four numbers that tell this version of the open file from others: its inode, its time of birth or
 * 0, its length, and when it was last written. Local. */""",
    Function("pinc_inq_file_version", NCID, array(out(offset("version"))), fortran=False),
    "",
    """\
/* Copies a whole variable of a netCDF-4 file that is open for reading into one with the same type,
 * chunks, filters and fill value, from `start` on, and compresses nothing again. It must cover whole
 * chunks there, and that file must have one rank. So many processes can compress for one writer. */""",
    Function(
        "pinc_copy_chunks",
        number("ncid_in"),
        index("varid_in"),
        number("ncid_out"),
        index("varid_out"),
        array(offset("start")),
        fortran=False,
    ),
    "",
    """\
/* Waits for all that this process is writing in the background, as exit does. Failures stay, for
 * the calls that report them. Local. */""",
    Function("pinc_await_background"),
    "",
    """\
/* This thread's last failure, for a binding to another language: the message without the name of
 * the function, which lasts until the next failure, and the errno that caused it on any rank, or 0.
 * */""",
    Function(
        "pinc_inq_last_error", out(opaque("message", "const char *")), out(number("os_error"))
    ),
    "",
    "/* Hints. A value is cut to valuelen bytes, with a NUL after those; flag tells if it is there. */",
    Function("pinc_info_create", out(info())),
    Function("pinc_info_dup", info(), out(info("newinfo"))),
    Function("pinc_info_set", info(), text("key"), text("value")),
    '/* Sets each hint of "key=value;key=value", but those that have no value or are too long. */',
    Function("pinc_info_parse", info(), text("list")),
    Function(
        "pinc_info_get",
        info(),
        text("key"),
        number("valuelen"),
        out(text("value")),
        out(number("flag")),
    ),
    Function("pinc_info_get_nkeys", info(), out(number("nkeys"))),
    Function("pinc_info_get_nthkey", info(), number("n"), out(text("key"))),
    Function("pinc_info_delete", info(), text("key")),
    Function("pinc_info_free", inout(info())),
    "",
    "/* Layouts of values in memory, with the meaning of MPI's. They need no commit. */",
    Function(
        "pinc_type_contiguous", number("count"), datatype("oldtype"), out(datatype("newtype"))
    ),
    Function(
        "pinc_type_vector",
        number("count"),
        number("blocklength"),
        number("stride"),
        datatype("oldtype"),
        out(datatype("newtype")),
    ),
    Function(
        "pinc_type_indexed",
        number("count"),
        array(number("blocklengths")),
        array(number("displacements")),
        datatype("oldtype"),
        out(datatype("newtype")),
    ),
    Function(
        "pinc_type_create_subarray",
        number("ndims"),
        array(number("sizes")),
        array(number("subsizes")),
        array(number("starts")),
        number("order"),
        datatype("oldtype"),
        out(datatype("newtype")),
    ),
    """\
/* These three count in bytes. All the types of a struct must have one basic type. Values that are
 * not a whole number of values apart, as in a packed struct, are transferred through a copy. */""",
    Function(
        "pinc_type_create_hvector",
        offset("count"),
        offset("blocklength"),
        offset("stride"),
        datatype("oldtype"),
        out(datatype("newtype")),
    ),
    Function(
        "pinc_type_create_struct",
        offset("count"),
        array(offset("blocklengths")),
        array(offset("displacements")),
        array(datatype("types")),
        out(datatype("newtype")),
        fortran=False,
    ),
    Function(
        "pinc_type_create_resized",
        datatype("oldtype"),
        offset("lb"),
        offset("extent"),
        out(datatype("newtype")),
    ),
    """\
/* An array section of Fortran: items of `size` bytes, with the strides in bytes and the fastest axis
 * first. It stands for the array that has those items in a row, so a call may use fewer than all. A
 * basic layout gives the type of the values; any other picks values from that array. */""",
    Function(
        "pinc_type_create_section",
        number("ndims"),
        array(offset("extents")),
        array(offset("strides")),
        offset("size"),
        datatype("layout"),
        out(datatype("newtype")),
        fortran=False,
    ),
    Function("pinc_type_commit", inout(datatype("type"))),
    Function("pinc_type_size", datatype("type"), out(number("size"))),
    Function("pinc_type_free", inout(datatype("type"))),
    "",
    """\
/* This rank's share of an array, sorted once and used for any variable of that shape: runs of
 * row-major indices, in the order of their values in memory. Null lengths are all 1. Local. */""",
    Function(
        "pinc_decomp_create",
        number("ndims"),
        per_axis(offset("shape"), "ndims"),
        offset("nruns"),
        sized(index("offsets", "PINC_Offset"), "nruns"),
        array(offset("lengths")),
        out(handle("decomp", "PINC_Decomp")),
    ),
    Function("pinc_decomp_free", inout(handle("decomp", "PINC_Decomp"))),
    "",
    """\
/* Transfers such a share. With a record, the variable has one more dimension in front; otherwise
 * give PINC_NO_RECORD. The buffer and the request are as in ncmpix_iput_vara. */""",
    *decomposed("decomp", index("record", "PINC_Offset")),
    "",
    END_C,
    "#endif",
]

HEADER = Header("pinc/objects.h", ITEMS)

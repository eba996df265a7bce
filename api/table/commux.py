"""The interface of pinc 0.2.0 to the job."""

from model import BEGIN_C, END_C, Constant, Function, Header, Item, Types, number, out, text, values

ITEMS: list[Item] = [
    """\
/* The job: start-up, small messages and plain shared files. This is the interface of pinc 0.2.0.
 *
 * Each function returns one of the three results below. A NetCDF program need not start the job: its
 * first create or open joins it. */
#ifndef PNETCDF_COMMUX_H
#define PNETCDF_COMMUX_H

#include <stdint.h>
""",
    Constant("PINC_COMMUX_SUCCESS", "0"),
    Constant(
        "PINC_COMMUX_ERR_RUNTIME", "(-1)", "not initialised, or the transport or the OS failed"
    ),
    Constant("PINC_COMMUX_ERR_ARG", "(-2)", "a bad argument or environment variable"),
    "",
    Types("""\
typedef enum PINC_CommuxReduceOp {
    PINC_COMMUX_SUM = 0,
    PINC_COMMUX_MIN = 1,
    PINC_COMMUX_MAX = 2
} PINC_CommuxReduceOp;"""),
    "",
    BEGIN_C,
    "",
    """\
/* What failed last in this thread, in any function of libpinc, and on which rank. It is never
 * null, is empty after a good init or finalize, and lasts until the thread's next failure. */""",
    Function("pinc_commux_last_error", gives_text=True),
    "",
    """\
/* Joins the job; collective. A null, empty or "commux" backend means PINC_BACKEND. The method is
 * null, "env://", "tcp://host:port" or "file:///path". A negative rank or size comes from the
 * launcher, or from RANK or WORLD_SIZE. */""",
    Function(
        "pinc_commux_init",
        text("backend"),
        text("init_method"),
        number("rank"),
        number("world_size"),
    ),
    Function("pinc_commux_init_env", text("backend")),
    "/* Leaves the job; collective. It succeeds when not initialised, and init may follow. */",
    Function("pinc_commux_finalize"),
    "",
    Function("pinc_commux_rank", out(number("rank"))),
    Function("pinc_commux_size", out(number("size"))),
    Function("pinc_commux_barrier"),
    Function(
        "pinc_commux_allreduce_int64",
        number("value", "int64_t"),
        number("op", "PINC_CommuxReduceOp"),
        out(number("result", "int64_t")),
    ),
    "",
    "/* Messages match by source and tag, in order. A send of up to 64 KiB does not wait. */",
    Function("pinc_commux_send_int64", number("value", "int64_t"), number("dst"), number("tag")),
    Function(
        "pinc_commux_recv_int64", number("src"), number("tag"), out(number("value", "int64_t"))
    ),
    Function(
        "pinc_commux_send_bytes",
        values("data"),
        number("nbytes", "int64_t"),
        number("dst"),
        number("tag"),
    ),
    Function(
        "pinc_commux_recv_bytes",
        out(values("data")),
        number("nbytes", "int64_t"),
        number("src"),
        number("tag"),
    ),
    "",
    """\
/* Open (with the flags and mode of open(2)), sync and close are collective, and fail on all ranks
 * if on any. A write is local, and writes all of its bytes. */""",
    Function(
        "pinc_commux_file_open",
        text("path"),
        number("flags"),
        number("mode"),
        out(number("handle", "int64_t")),
    ),
    Function(
        "pinc_commux_file_pwrite",
        number("handle", "int64_t"),
        values("data"),
        number("nbytes", "int64_t"),
        number("offset", "int64_t"),
    ),
    Function("pinc_commux_file_sync", number("handle", "int64_t")),
    Function("pinc_commux_file_close", number("handle", "int64_t")),
    "",
    END_C,
    "#endif",
]

HEADER = Header("pnetcdf_commux.h", ITEMS)

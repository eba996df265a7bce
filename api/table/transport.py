"""Groups over a transport of the program's own."""

from model import BEGIN_C, END_C, Constant, Function, Header, Item, Types, comm, opaque, out

ITEMS: list[Item] = [
    """\
/* A group of ranks over a transport of your own, such as MPI or torch.distributed. pinc then opens
 * no socket and starts no service thread. It calls you from within its own calls. If you set
 * PINC_TRANSPORT_CONCURRENT, a file with the hint `background` also calls you from its own thread,
 * until pinc_await_background has returned or the file is closed. */
#ifndef PINC_TRANSPORT_H
#define PINC_TRANSPORT_H

#include <stddef.h>

#include "objects.h"

/* What a failed exchange returns. Any other value but 0 is a failure of the transport itself. */""",
    Constant("PINC_RANK_LOST", "1"),
    Constant("PINC_RANKS_MISMATCH", "2"),
    Constant("PINC_TIMED_OUT", "3"),
    Constant("PINC_TRANSPORT_FAILED", "4"),
    "",
    "/* A flag: several threads may be in your functions at once, on different channels or tags. */",
    Constant("PINC_TRANSPORT_CONCURRENT", "1"),
    "",
    "/* The tag of the exchanges that make up a collective call. */",
    Constant("PINC_NO_TAG", "(-1)"),
    "",
    Types("""\
typedef struct {
    void *data;
    size_t len; /* If a message of another length arrives, set this to that length. */
    int peer;
} PINC_Message;"""),
    "",
    """\
/* Sends and receives that must make progress together. There is at most one per peer and direction;
 * a message may be empty, and a rank may be its own peer. Messages with the same source, channel
 * and tag arrive in order. A send of up to 64 KiB must not wait for its receiver. */""",
    Types("""\
typedef struct {
    const PINC_Message *sends;
    size_t nsends;
    PINC_Message *receives;
    size_t nreceives;
    uint64_t channel; /* One for each group and each file. All its bits are equally random. */
    int64_t tag;      /* PINC_NO_TAG, or from 0 to 2^32 - 1. */
    double timeout;   /* The seconds after which to give up. */
    char *error;      /* Room for a message, such as "rank 3 has died". */
    size_t error_size;
} PINC_Exchange;"""),
    "",
    Types("""\
typedef struct {
    size_t struct_size; /* sizeof(PINC_Transport). Later versions add fields only at the end. */
    const char *name;   /* For logs, and for pinc_comm_backend. */
    int rank, size;
    unsigned flags;
    void *context;
    /* Returns 0 once all is sent and received. After a failure the channel is not used again, and
     * the messages' data stays valid for good, in case you cannot take it back. */
    int (*exchange)(void *context, PINC_Exchange *exchange);
    /* This rank sends no more on the channel. A peer that waits there for more than it has sent,
     * now or later, should fail with this code and message. It must not block. */
    void (*abort)(void *context, uint64_t channel, int code, const char *message);
    /* Called last, once the group and all groups and files made from it are gone, or when
     * pinc_comm_create fails on anything but the struct itself. It may be null. */
    void (*release)(void *context);
} PINC_Transport;"""),
    "",
    BEGIN_C,
    "",
    "/* Collective. The struct is copied. Free the group with pinc_comm_free. */",
    Function("pinc_comm_create", opaque("transport", "const PINC_Transport *"), out(comm())),
    "/* Runs the checks that every backend of pinc must pass, on any group. Collective. */",
    Function("pinc_comm_check", comm()),
    "",
    END_C,
    "#endif",
]

HEADER = Header("pinc/transport.h", ITEMS)

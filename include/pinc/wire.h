/* Generated from api/table by `make api`. */
/* A group of ranks over a library that sends tagged messages, such as MPI. Channels, deadlines and
 * word of failures are then pinc's. The drop-in and the Python package use this header. It is outside
 * the API promise, and may change in any release: programs use pinc/transport.h. */
#ifndef PINC_WIRE_H
#define PINC_WIRE_H

#include "transport.h"

/* Each function returns 0, this, PINC_RANK_LOST or PINC_TRANSPORT_FAILED. */
#define PINC_WIRE_PENDING (-1)

/* The tags. A head comes unasked, and has at most 65,576 bytes. */
#define PINC_WIRE_HEAD 0
#define PINC_WIRE_PAYLOAD 1

/* Starts a send or a receive. While it is pending, `request` is not null, and stands for it. Messages
 * with the same sender and tag arrive in order. */
typedef int (*PINC_WireStart)(void *context, int peer, int tag, void *data, size_t len,
                              void **request);

/* No function blocks, and pinc makes one call at a time. Without PINC_TRANSPORT_CONCURRENT, it does so
 * only within calls on a group with the same name. */
typedef struct {
    const char *name;
    int rank, size;
    unsigned flags;
    struct {
        int event; /* An eventfd that is raised when a probe or a test has news, or -1. */
        void *context;
        /* Pending until all ranks have made their wire. */
        int (*connect)(void *context);
        PINC_WireStart send;
        /* Gives the sender and the length of a head that has come, or else a peer that is lost. */
        int (*probe)(void *context, int *peer, size_t *len);
        PINC_WireStart receive;
        int (*test)(void *context, void *request);
        /* Called last: once all peers are done with the group too, or if `connect` never ends. */
        void (*release)(void *context);
    } functions;
} PINC_Wire;

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. The struct is copied. Free the group with pinc_comm_free. */
int pinc_wire_connect(const PINC_Wire *wire, PINC_Comm *comm);
/* Tells the peers on all wires of this name that this rank `how`, as in "has called MPI_Finalize", and
 * gives them a second to say the same. Its groups still work with those that have. */
int pinc_wire_end(const char *name, const char *how);

#ifdef __cplusplus
}
#endif
#endif

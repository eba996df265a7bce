/* A duplicate of a communicator, as pinc's transport: link.c keeps it, and exchange.c uses it. */
#ifndef LINK_H
#define LINK_H

#include <pthread.h>
#include <stdatomic.h>

#include "internal.h"

enum { NOTICE_TAG = 0 };

/* That a rank has aborted a channel, or has left them all. */
typedef struct Notice {
    uint64_t link, channel;
    int from, code;
    bool is_farewell;
    char message[400];
    struct Notice *next;
} Notice;

/* A copy of a small message, so that its sender need not wait for the receiver. */
typedef struct Parcel {
    struct Parcel *next;
    MPI_Request request;
    char bytes[];
} Parcel;

typedef struct Link {
    MPI_Comm comm;
    /* The same on all ranks. MPI may hand a new communicator what was sent on a freed one. */
    uint64_t id;
    int rank, size, tags;
    bool is_for_file;
    pthread_mutex_t lock;
    /* The parcels that are under way, and the notices that have come. Both need the lock. */
    Parcel *adrift;
    Notice *heard;
    /* Whether this rank has given up on a channel, so that messages may come unasked. */
    atomic_bool has_aborted;
    struct Link *next;
    /* For each rank, whether a message has gone to it or come from it. */
    atomic_bool partners[];
} Link;

/* Whether MPI_Finalize has begun. The program's own hooks may still use their files then. */
extern atomic_bool finalizing;

/* False after MPI_Finalize, when any other call to MPI would end the program. */
bool mpi_is_there(void);
/* A parcel with room for `room` bytes, of which the first `len` are these. */
Parcel *parcel_of(const void *bytes, size_t len, size_t room);
/* Sends its first `len` bytes. If that fails, it is freed and null is given. */
Parcel *post(Link *link, Parcel *parcel, size_t len, int peer, int tag);
/* Leaves a parcel to arrive by itself. */
void set_adrift(Link *link, Parcel *parcel);
/* The notice, if one has come, that `peer` sends no more on the channel. */
const Notice *notice_from(Link *link, int peer, uint64_t channel);

int exchange(void *link, PINC_Exchange *it);

#endif

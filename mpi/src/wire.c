/* A duplicate of a communicator, as a wire. libpinc does all the waiting. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <pinc/wire.h>

#include "internal.h"

/* MPI counts in ints, so a longer message is described in pieces of this size. */
#ifndef PIECE
#define PIECE (1 << 30)
#endif

_Static_assert(sizeof(MPI_Request) <= sizeof(void *), "a request must fit in a pointer");

static const char NAME[] = "mpi";

typedef struct {
    MPI_Comm comm;
    /* That of the duplication, until it is done. */
    MPI_Request duplicating;
} Wire;

/* Whether MPI_Finalize has begun. The program's own hooks may still use their files then. */
static atomic_bool finalizing;

/* After MPI_Finalize, any other call to MPI would end the program. */
static bool has_ended(void) {
    int ended = 0;
    if (finalizing) MPI_Finalized(&ended);
    return ended;
}

static int failure(int code) {
    char text[MPI_MAX_ERROR_STRING] = "";
    int len;
    MPI_Error_string(code, text, &len), complain(text);
    return PINC_TRANSPORT_FAILED;
}

static int finish(MPI_Request *request) {
    int done, code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return code ? failure(code) : done ? 0 : PINC_WIRE_PENDING;
}

static int wire_connect(void *context) {
    Wire *wire = context;
    int status = finish(&wire->duplicating);
    if (!status) MPI_Comm_set_errhandler(wire->comm, MPI_ERRORS_RETURN);
    return status;
}

static MPI_Datatype long_bytes(size_t len) {
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE}, whole;
    int counts[] = {(int)(len / PIECE), (int)(len % PIECE)};
    MPI_Aint places[] = {0, (MPI_Aint)(len - len % PIECE)};
    MPI_Type_contiguous(PIECE, MPI_BYTE, parts);
    MPI_Type_create_struct(2, counts, places, parts, &whole);
    MPI_Type_commit(&whole), MPI_Type_free(parts);
    return whole;
}

static int start(bool sends, Wire *wire, int peer, int tag, void *data, size_t len, void **pending) {
    if (has_ended()) return PINC_TRANSPORT_FAILED;
    MPI_Request request;
    MPI_Datatype type = len > PIECE ? long_bytes(len) : MPI_BYTE;
    int count = len > PIECE ? 1 : (int)len;
    int code = sends ? MPI_Isend(data, count, type, peer, tag, wire->comm, &request)
                     : MPI_Irecv(data, count, type, peer, tag, wire->comm, &request);
    if (len > PIECE) MPI_Type_free(&type);
    int status = code ? failure(code) : finish(&request);
    if (status == PINC_WIRE_PENDING) memcpy(pending, &request, sizeof request);
    return status;
}

static int wire_send(void *wire, int peer, int tag, void *data, size_t len, void **request) {
    return start(true, wire, peer, tag, data, len, request);
}

static int wire_receive(void *wire, int peer, int tag, void *data, size_t len, void **request) {
    return start(false, wire, peer, tag, data, len, request);
}

static int wire_probe(void *context, int *peer, size_t *len) {
    if (has_ended()) return PINC_TRANSPORT_FAILED;
    MPI_Status status;
    int found, count;
    int code = MPI_Iprobe(MPI_ANY_SOURCE, PINC_WIRE_HEAD, ((Wire *)context)->comm, &found, &status);
    if (code || !found) return code ? failure(code) : PINC_WIRE_PENDING;
    MPI_Get_count(&status, MPI_BYTE, &count);
    *peer = status.MPI_SOURCE, *len = count;
    return 0;
}

static int wire_test(void *wire, void *pending) {
    MPI_Request request;
    (void)wire, memcpy(&request, &pending, sizeof request);
    return has_ended() ? PINC_TRANSPORT_FAILED : finish(&request);
}

/* A duplication cannot be cancelled, and MPI may still write its result. */
static void wire_release(void *context) {
    Wire *wire = context;
    if (wire->duplicating != MPI_REQUEST_NULL) return;
    if (!has_ended()) MPI_Comm_free(&wire->comm);
    free(wire);
}

int connect_wire(MPI_Comm mpi, PINC_Comm *comm) {
    Wire *wire = malloc(sizeof *wire);
    if (!wire) return NC_ENOMEM;
    if (MPI_Comm_idup(mpi, &wire->comm, &wire->duplicating)) return free(wire), NC_EMPI;
    /* A communicator does not tell the level of its session. */
    int threads = MPI_THREAD_SINGLE;
    if (has_world()) MPI_Query_thread(&threads);
    PINC_Wire all = {
        .name = NAME,
        .flags = threads == MPI_THREAD_MULTIPLE ? PINC_TRANSPORT_CONCURRENT : 0,
        .functions = {-1, wire, wire_connect, wire_send, wire_probe, wire_receive, wire_test,
                      wire_release},
    };
    MPI_Comm_rank(mpi, &all.rank), MPI_Comm_size(mpi, &all.size);
    return pinc_wire_connect(&all, comm);
}

void end_wires(void) {
    finalizing = true;
    pinc_wire_end(NAME, "has called MPI_Finalize");
}

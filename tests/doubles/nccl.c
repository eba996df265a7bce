/* A double of NCCL. */
#include <stdlib.h>

#include "device.h"

typedef struct {
    char padding[128 - ID_BYTES], id[ID_BYTES];
} UniqueId;

/* Outside a group, each send and receive waits for the one before it. */
static _Thread_local int grouping, grouped;

/* What a call returns that has succeeded. */
static int begun(void) {
    if (grouping || !getenv("NCCL_COMM_BLOCKING")) return 0;
    return unsettled = 3, 7;
}

static void begin(Stream *stream, Comm *comm, int type) {
    RULE(type == 1, "the data type %d", type);
    RULE(!unsettled, "the call before is still in progress");
    if (!grouped) begin_work(stream, comm);
    grouped = grouping;
}

int ncclGetVersion(int *version) { return *version = 23007, 0; }

const char *ncclGetErrorString(int code) { return code == 6 ? "remote error" : "some error"; }

const char *ncclGetLastError(Comm *comm) { return (void)comm, "the double says no"; }

int ncclGetUniqueId(UniqueId *id) {
    ENTER;
    return new_id(id->id), 0;
}

int ncclCommInitRank(Comm **comm, int size, UniqueId id, int rank) {
    ENTER;
    return (*comm = create_comm(id.id, rank, size)) ? begun() : 5;
}

int ncclCommGetAsyncError(Comm *comm, int *result) {
    __attribute__((cleanup(leave))) int injected = enter(__func__);
    RULE(!grouping, "a group is left open");
    return *result = unsettled && unsettled-- ? 7 : injected, rank_in(comm) < 0;
}

int ncclCommAbort(Comm *comm) {
    ENTER;
    RULE(!grouping, "a group is left open");
    return destroy_comm(comm, 1), 0;
}

int ncclGroupStart(void) {
    ENTER;
    return grouping++;
}

int ncclGroupEnd(void) {
    RULE(grouping, "no group is open");
    grouping = grouped = 0;
    ENTER;
    return begun();
}

int ncclSend(const void *buffer, size_t count, int type, int peer, Comm *comm, Stream *stream) {
    ENTER;
    return begin(stream, comm, type), add_message("a message", 1, peer, buffer, count), 0;
}

int ncclRecv(void *buffer, size_t count, int type, int peer, Comm *comm, Stream *stream) {
    ENTER;
    return begin(stream, comm, type), add_message("a message", 0, peer, buffer, count), 0;
}

int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, Comm *comm,
                  Stream *stream) {
    ENTER;
    return begin(stream, comm, type), add_broadcast(from, to, count, root), begun();
}

int ncclAllGather(const void *from, void *to, size_t count, int type, Comm *comm, Stream *stream) {
    ENTER;
    return begin(stream, comm, type), add_allgather(from, to, count), begun();
}

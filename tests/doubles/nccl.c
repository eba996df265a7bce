/* A double of NCCL. */
#include "device.h"

typedef struct {
    char padding[128 - ID_BYTES], id[ID_BYTES];
} UniqueId;

/* Outside a group, each send and receive waits for the one before it. */
static _Thread_local int grouping, grouped;

static void begin(Stream *stream, Comm *comm, int type) {
    RULE(type == 1, "the data type %d", type);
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
    return (*comm = create_comm(id.id, rank, size)) ? 0 : 5;
}

int ncclCommGetAsyncError(Comm *comm, int *result) {
    __attribute__((cleanup(leave))) int injected = enter(__func__);
    RULE(!grouping, "a group is left open");
    return *result = injected, rank_in(comm) < 0;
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
    return 0;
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
    return begin(stream, comm, type), add_broadcast(from, to, count, root), 0;
}

int ncclAllGather(const void *from, void *to, size_t count, int type, Comm *comm, Stream *stream) {
    ENTER;
    return begin(stream, comm, type), add_allgather(from, to, count), 0;
}

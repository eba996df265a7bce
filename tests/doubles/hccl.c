/* A double of HCCL. In CANN's split layout it is built twice, each time with some names hidden. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

#define ROOT_INFO_BYTES 4108
#define NOT_SUPPORT 5

typedef struct {
    int32_t kind;
    void *buffer;
    uint64_t count;
    int32_t type;
    uint32_t peer;
} Item;

#ifdef HCOMM
__attribute__((constructor)) static void start(void) {
    RULE(dlsym(RTLD_DEFAULT, "HcclAllGather"), "libhcomm is loaded before libhccl");
}
#endif

static int is_310p(void) { return getenv("DOUBLE_CHIP") && !strcmp(getenv("DOUBLE_CHIP"), "310P"); }

static void require_bytes(int type) { RULE(type == 7, "the data type %d", type); }

const char *HcclGetErrorString(int code) { return code == 21 ? "remote error" : "some error"; }

int HcclGetRootInfo(char *info) {
    ENTER;
    memset(info, 1, ROOT_INFO_BYTES);
    return new_id(info + ROOT_INFO_BYTES - ID_BYTES), 0;
}

int HcclCommInitRootInfo(uint32_t size, const char *info, uint32_t rank, Comm **comm) {
    ENTER;
    return !(*comm = create_comm(info + ROOT_INFO_BYTES - ID_BYTES, rank, size));
}

int HcclCommDestroy(Comm *comm) {
    ENTER;
    return destroy_comm(comm, 0), 0;
}

int HcclGetCommAsyncError(Comm *comm, int *result) {
    __attribute__((cleanup(leave))) int injected = enter(__func__);
    return *result = injected, rank_in(comm) < 0;
}

int HcclBroadcast(void *buffer, uint64_t count, int type, uint32_t root, Comm *comm,
                  Stream *stream) {
    ENTER;
    if (is_310p()) return NOT_SUPPORT;
    require_bytes(type), begin_work(stream, comm);
    return add_broadcast(buffer, buffer, count, root), 0;
}

int HcclAllGather(void *from, void *to, uint64_t count, int type, Comm *comm, Stream *stream) {
    ENTER;
    require_bytes(type), begin_work(stream, comm);
    return add_allgather(from, to, count), 0;
}

/* Every rank must call it, so an empty message goes too. */
int HcclAlltoAllV(char *from, const uint64_t *counts, const uint64_t *offsets, int type, char *to,
                  const uint64_t *to_counts, const uint64_t *to_offsets, int to_type, Comm *comm,
                  Stream *stream) {
    ENTER;
    RULE(from != to && !counts[rank_in(comm)], "the buffers are one, or a rank sends to itself");
    require_bytes(type), require_bytes(to_type), begin_work(stream, comm);
    for (int peer = 0; peer < size_of(comm); peer++) {
        if (peer == rank_in(comm)) continue;
        add_message("an all-to-all", 1, peer, from + offsets[peer], counts[peer]);
        add_message("an all-to-all", 0, peer, to + to_offsets[peer], to_counts[peer]);
    }
    return 0;
}

static int transfer(int sends, void *buffer, uint64_t count, int type, int peer, Comm *comm,
                    Stream *stream) {
    if (is_310p()) return NOT_SUPPORT;
    RULE(count > 0, "an empty message does not synchronise");
    require_bytes(type), begin_work(stream, comm);
    return add_message("a message", sends, peer, buffer, count), 0;
}

int HcclSend(void *buffer, uint64_t count, int type, uint32_t peer, Comm *comm, Stream *stream) {
    ENTER;
    return transfer(1, buffer, count, type, peer, comm, stream);
}

int HcclRecv(void *buffer, uint64_t count, int type, uint32_t peer, Comm *comm, Stream *stream) {
    ENTER;
    return transfer(0, buffer, count, type, peer, comm, stream);
}

int HcclBatchSendRecv(Item *items, uint32_t count, Comm *comm, Stream *stream) {
    ENTER;
    if (is_310p()) return NOT_SUPPORT;
    RULE(count > 0, "an empty batch");
    char seen[2][MOST_RANKS] = {{0}};
    begin_work(stream, comm);
    for (Item *item = items; item < items + count; item++) {
        RULE(item->count > 0 && (item->kind == 0 || item->kind == 1), "an empty or unknown item");
        require_bytes(item->type);
        add_message("a batch", item->kind == 0, item->peer, item->buffer, item->count);
        RULE(!seen[item->kind][item->peer]++, "two items for rank %u", item->peer);
    }
    return 0;
}

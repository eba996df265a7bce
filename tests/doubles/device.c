#define _GNU_SOURCE
#include "device.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIMIT 64
#define LABEL 32
#define PAUSE 300 /* microseconds */

typedef struct {
    char *address, *bytes;
    size_t len;
    int users;
} Block;

/* A copy, or a message that is a file from when it is sent until it is received. */
typedef struct {
    char label[LABEL], path[256], *bytes;
    const char *from;
    size_t len;
    int sends, posted, done;
} Item;

typedef struct Work {
    Item items[LIMIT];
    int count;
    struct Work *next;
} Work;

struct Stream {
    Work *first, *last;
    int device, timed_out;
};

struct Comm {
    char id[ID_BYTES];
    int rank, size, device;
    unsigned counts[2][MOST_RANKS];
};

int runtime_users;
_Thread_local int current_device = -1;
int comms, unsettled;
static int device_users[LIMIT], streams, blocks_in_use, allocations;
static Block blocks[LIMIT];
static Stream *working; /* The doubles serve one stream at a time. */
static Comm *building;
static atomic_flag calling = ATOMIC_FLAG_INIT;

void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("double: VIOLATION: ", stderr), vfprintf(stderr, format, arguments), fputs("\n", stderr);
    _exit(99);
}

int enter(const char *function) {
    static const char *seen[LIMIT];
    static int calls[LIMIT];
    RULE(!atomic_flag_test_and_set(&calling), "%s overlaps another call", function);
    int at = 0, first;
    while (seen[at] && strcmp(seen[at], function)) at++;
    if (!seen[at]) fprintf(stderr, "double: %s\n", seen[at] = function);
    calls[at]++;

    char name[64], what[16];
    const char *plan = getenv("DOUBLE_FAIL");
    if (!plan || sscanf(plan, "%63[^:]:%d:%15s", name, &first, what) != 3) return 0;
    if (strcmp(name, function) || calls[at] < first) return 0;
    if (!strcmp(what, "die")) raise(SIGKILL);
    while (!strcmp(what, "hang")) pause();
    return atoi(what);
}

void leave(int *injected) { (void)injected, atomic_flag_clear(&calling); }

__attribute__((constructor)) static void start(void) {
    if (!getenv("DOUBLE_TORCH")) return;
    runtime_users = 1;
    for (int device = 0; device < device_count(); device++) device_users[device] = 1;
}

__attribute__((destructor)) static void stop(void) {
    int torch = getenv("DOUBLE_TORCH") != NULL, left = streams + comms + blocks_in_use;
    RULE(runtime_users >= torch, "the runtime was ended under PyTorch");
    for (int device = 0; device < device_count(); device++) {
        RULE(device_users[device] >= torch, "device %d was reset under PyTorch", device);
        left += device_users[device] - torch;
    }
    fprintf(stderr, "double: %d left, of %d allocations\n", left, allocations);
}

int device_count(void) { return getenv("DOUBLE_DEVICES") ? atoi(getenv("DOUBLE_DEVICES")) : 8; }

void retain_device(int device) {
    RULE(runtime_users > 0 && device >= 0 && device < device_count(), "no device %d", device);
    device_users[device]++;
}

void release_device(int device) {
    RULE(device_users[device]-- > 0, "device %d is not in use", device);
    RULE(!streams && !comms && !blocks_in_use, "device %d is given up too early", device);
}

static void require_device(int device) {
    RULE(current_device >= 0 && device_users[current_device], "this thread has no context");
    RULE(device == current_device, "that belongs to device %d, not %d", device, current_device);
}

void *allocate(size_t len) {
    require_device(current_device);
    RULE(len > 0 && allocations < LIMIT, "an allocation of %zu bytes, or too many", len);
    Block *block = &blocks[allocations++];
    block->address = mmap(NULL, len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    block->bytes = memset(malloc(len), 0xa5, block->len = len);
    return blocks_in_use++, block->address;
}

static Block *block_at(const char *address, size_t len) {
    require_device(current_device);
    for (Block *block = blocks; block < blocks + allocations; block++)
        if (block->bytes && address >= block->address &&
            address + len <= block->address + block->len)
            return block;
    violation("%zu bytes at %p are not on the device", len, (const void *)address);
}

void require_idle(const void *address) {
    RULE(!block_at(address, 1)->users, "%p is in use by the stream", address);
}

void deallocate(void *address) {
    Block *block = block_at(address, 1);
    RULE(block->address == address, "%p was not allocated", address);
    require_idle(address);
    free(block->bytes), block->bytes = NULL, blocks_in_use--;
}

char *reach(const void *address, size_t len) {
    Block *block = block_at(address, len);
    return block->bytes + ((const char *)address - block->address);
}

Stream *create_stream(void) {
    require_device(current_device);
    Stream *stream = calloc(1, sizeof *stream);
    return streams++, stream->device = current_device, stream;
}

void abort_stream(Stream *stream) {
    for (Work *work; (work = stream->first); free(work)) stream->first = work->next;
    for (int i = 0; i < allocations; i++) blocks[i].users = 0;
}

void destroy_stream(Stream *stream, int by_force) {
    require_device(stream->device);
    RULE(by_force || (!stream->first && !stream->timed_out), "destroying this stream would hang");
    abort_stream(stream), free(stream), streams--, working = NULL;
}

static void advance(Item *item) {
    char draft[300], label[LABEL];
    size_t len;
    FILE *file;
    if (item->from) {
        memcpy(item->bytes, item->from, item->len), item->done = 1;
    } else if (item->sends && !item->posted) {
        sprintf(draft, "%s.draft", item->path), file = fopen(draft, "w");
        fwrite(item->label, 1, LABEL, file), fwrite(&item->len, sizeof len, 1, file);
        fwrite(item->bytes, 1, item->len, file), fclose(file);
        item->posted = !rename(draft, item->path);
    } else if (item->sends) {
        item->done = access(item->path, F_OK) != 0;
    } else if ((file = fopen(item->path, "r"))) {
        RULE(fread(label, LABEL, 1, file) && fread(&len, sizeof len, 1, file), "a cut message");
        RULE(!strcmp(label, item->label) && len == item->len, "%s of %zu bytes meets %s of %zu",
             item->label, item->len, label, len);
        item->done = fread(item->bytes, 1, len, file) == len;
        fclose(file), unlink(item->path);
    }
}

int synchronize(Stream *stream, int milliseconds) {
    require_device(stream->device);
    RULE(!unsettled, "the stream is looked at before its work is enqueued");
    for (long waited = 0; stream->first;) {
        Work *work = stream->first;
        int open = 0;
        for (Item *item = work->items; item < work->items + work->count; item++)
            if (!item->done) advance(item), open += !item->done;
        if (!open) {
            stream->first = work->next, free(work);
        } else if (milliseconds >= 0 && waited >= 1000L * milliseconds) {
            return stream->timed_out = milliseconds > 0, 0;
        } else {
            usleep(PAUSE), waited += PAUSE;
        }
    }
    return abort_stream(stream), stream->timed_out = 0, 1;
}

void new_id(char *id) {
    static int made;
    require_device(current_device);
    snprintf(id, ID_BYTES, "%d-%d", getpid(), made++);
}

static void path_of(char *path, Comm *comm, const char *what, int a, int b, unsigned number) {
    snprintf(path, 256, "%s/%s.%s.%d.%d.%u", getenv("DOUBLE_FOLDER"), comm->id, what, a, b, number);
}

static int claim(Comm *comm, const char *what, int number) {
    char path[256];
    path_of(path, comm, what, number, comm->size, 0);
    return close(open(path, O_CREAT | O_EXCL | O_WRONLY, 0600)) == 0;
}

Comm *create_comm(const char *id, int rank, int size) {
    require_device(current_device);
    RULE(rank >= 0 && rank < size && size <= MOST_RANKS && *id, "rank %d of %d", rank, size);
    Comm *comm = calloc(1, sizeof *comm);
    memcpy(comm->id, id, ID_BYTES);
    comm->rank = rank, comm->size = size, comm->device = current_device;
    if (!claim(comm, "device", current_device)) return free(comm), NULL;
    RULE(claim(comm, "rank", rank), "there is a rank %d already", rank);
    for (int other = 0; other < size; other++) {
        char path[256];
        for (path_of(path, comm, "rank", other, size, 0); access(path, F_OK);) usleep(PAUSE);
    }
    return comms++, comm;
}

void destroy_comm(Comm *comm, int by_force) {
    require_device(comm->device);
    if (working && by_force) abort_stream(working);
    RULE(!working || !working->first, "the communicator is busy");
    free(comm), comms--;
}

int rank_in(Comm *comm) { return comm->rank; }
int size_of(Comm *comm) { return comm->size; }

void begin_work(Stream *stream, Comm *comm) {
    require_device(stream->device);
    if (comm) require_device(comm->device);
    Work *work = calloc(1, sizeof *work);
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work, working = stream, building = comm;
}

static Item *add_item(void) {
    RULE(working->last->count < LIMIT, "too many items");
    return &working->last->items[working->last->count++];
}

static char *use(const void *address, size_t len) {
    return block_at(address, len)->users++, reach(address, len);
}

void add_copy(void *to, const void *from, size_t len) {
    *add_item() = (Item){.bytes = to, .from = from, .len = len};
}

void add_message(const char *label, int sends, int peer, const void *address, size_t len) {
    Comm *comm = building;
    RULE(peer >= 0 && peer < comm->size && peer != comm->rank, "%s with rank %d", label, peer);
    Item *item = add_item();
    *item = (Item){.bytes = use(address, len), .len = len, .sends = sends};
    snprintf(item->label, LABEL, "%s", label);
    int from = sends ? comm->rank : peer, to = sends ? peer : comm->rank;
    path_of(item->path, comm, "message", from, to, comm->counts[sends][peer]++);
}

void add_broadcast(const void *from, void *to, size_t len, int root) {
    char label[LABEL];
    sprintf(label, "a broadcast from %d", root);
    if (!len) return;
    if (building->rank != root) return add_message(label, 0, root, to, len);
    if (from != to) add_copy(use(to, len), use(from, len), len);
    for (int peer = 0; peer < building->size; peer++)
        if (peer != root) add_message(label, 1, peer, from, len);
}

void add_allgather(const void *from, void *to, size_t len) {
    for (int peer = 0; peer < building->size && len; peer++) {
        char *block = (char *)to + peer * len;
        if (peer == building->rank) {
            add_copy(use(block, len), use(from, len), len);
        } else {
            add_message("an allgather", 1, peer, from, len);
            add_message("an allgather", 0, peer, block, len);
        }
    }
}

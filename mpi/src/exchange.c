/* One exchange. It polls, so that it can give up: at its deadline, or on a peer's notice. */
#define _POSIX_C_SOURCE 200809L
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "link.h"

/* A send of up to this many bytes must not wait for its receiver. */
enum { EAGER = 64 << 10 };
/* MPI counts in ints, so a longer message is described in pieces of this size. */
#ifndef PIECE
#define PIECE (1 << 30)
#endif
/* The tests between two looks at the clock. */
enum { SPINS = 64 };
/* After so many seconds, longer than a peer needs for a small write, each look also takes in the
 * notices and lets other ranks have the core. */
static const double SHORT_WAIT = 20e-6;
/* MPI may move a message only while its sender is in MPI, so a small send waits this long, too. */
static const double PATIENCE = 0.02;
/* After so many seconds, a rank sleeps between its tests. */
static const double LONG_WAIT = 0.1;

typedef struct {
    MPI_Request request;
    Parcel *parcel;
} Operation;

typedef struct {
    Link *link;
    PINC_Exchange *it;
    int tag;
    /* 0 until it has had to wait. */
    double since;
} Progress;

/* Every call opens with a message that is mostly unused room, and MPIs are quickest with those of
 * up to about 256 bytes. So where a short message ends in a run of one byte, this stands for it. */
typedef struct {
    unsigned char filler, len[2];
} Tail;

enum { SHORT = 4096 };

static Parcel *send_copy(Link *link, const PINC_Message *message, int tag) {
    const unsigned char *bytes = message->data;
    size_t len = message->len, kept = len;
    if (len >= 64 && len <= SHORT) {
        uint64_t run[4];
        memset(run, bytes[len - 1], sizeof run);
        while (kept >= sizeof run && !memcmp(bytes + kept - sizeof run, run, sizeof run))
            kept -= sizeof run;
        while (kept >= sizeof *run && !memcmp(bytes + kept - sizeof *run, run, sizeof *run))
            kept -= sizeof *run;
    }
    size_t sent = kept < len ? kept + sizeof(Tail) : len;
    Parcel *parcel = parcel_of(bytes, kept, sent);
    if (parcel && kept < len)
        memcpy(parcel->bytes + kept, &(Tail){bytes[len - 1], {len & 255, len >> 8}}, sizeof(Tail));
    return post(link, parcel, sent, message->peer, tag);
}

/* Takes in a message of which `came` bytes have come. */
static void complete(PINC_Message *message, size_t came) {
    Tail tail = {0};
    char *end = (char *)message->data + came;
    if (came < message->len && came >= sizeof tail) memcpy(&tail, end - sizeof tail, sizeof tail);
    if (came < message->len && tail.len[0] + 256u * tail.len[1] == message->len)
        memset(end - sizeof tail, tail.filler, message->len - came + sizeof tail);
    else message->len = came;
}

static int failure(const Progress *progress, int code, int peer) {
    PINC_Exchange *it = progress->it;
    char text[MPI_MAX_ERROR_STRING] = "";
    int len, kind = code;
    MPI_Error_class(code, &kind), MPI_Error_string(kind, text, &len);
    if (kind == MPI_ERR_TRUNCATE) {
        snprintf(it->error, it->error_size, "rank %d sent more than rank %d expected", peer,
                 progress->link->rank);
        return PINC_RANKS_MISMATCH;
    }
    snprintf(it->error, it->error_size, "MPI failed between ranks %d and %d: %s",
             progress->link->rank, peer, text);
    return PINC_TRANSPORT_FAILED;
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

static int start(const Progress *progress, const PINC_Message *message, bool sends, Operation *op) {
    Link *link = progress->link;
    int peer = message->peer, tag = progress->tag, code;
    atomic_store_explicit(&link->partners[peer], true, memory_order_relaxed);
    if (sends && message->len <= EAGER) {
        op->parcel = send_copy(link, message, tag);
        if (!op->parcel) return failure(progress, MPI_ERR_OTHER, peer);
        op->request = op->parcel->request;
        return 0;
    }
    bool is_long = message->len > PIECE;
    MPI_Datatype type = is_long ? long_bytes(message->len) : MPI_BYTE;
    int count = is_long ? 1 : (int)message->len;
    if (sends) code = MPI_Isend(message->data, count, type, peer, tag, link->comm, &op->request);
    else code = MPI_Irecv(message->data, count, type, peer, tag, link->comm, &op->request);
    if (is_long) MPI_Type_free(&type);
    if (code) op->request = MPI_REQUEST_NULL;
    return code ? failure(progress, code, peer) : 0;
}

/* Lets others run, and gives the seconds that the exchange has waited. */
static double give_way(Progress *progress) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = time.tv_sec + 1e-9 * time.tv_nsec;
    if (progress->since == 0) progress->since = now;
    double waited = now - progress->since;
    if (waited >= LONG_WAIT) nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    else if (waited >= SHORT_WAIT) sched_yield();
    return waited;
}

static int heed(const Progress *progress, const Notice *notice) {
    snprintf(progress->it->error, progress->it->error_size, "%s", notice->message);
    return notice->code;
}

/* Waits for the receive `into`, or else for a send. */
static int finish(Progress *progress, int peer, PINC_Message *into, Operation *op) {
    PINC_Exchange *it = progress->it;
    const Notice *notice = NULL;
    MPI_Status status;
    for (unsigned tests = 1;; tests++) {
        int done, code = MPI_Test(&op->request, &done, &status);
        if (code) return failure(progress, code, peer);
        if (done) break;
        if (tests % SPINS) continue;

        double waited = give_way(progress);
        if (op->parcel && waited >= PATIENCE) return 0;
        if (op->parcel || waited < SHORT_WAIT) continue;
        if (notice && !into) return heed(progress, notice);
        /* What was sent before a notice has been matched, so only a hopeless receive cancels. */
        if (!notice && (notice = notice_from(progress->link, peer, it->channel)) && into)
            MPI_Cancel(&op->request);
        if (waited > it->timeout) {
            snprintf(it->error, it->error_size,
                     "rank %d has waited for rank %d for %g s; PINC_TIMEOUT sets how long",
                     progress->link->rank, peer, it->timeout);
            return PINC_TIMED_OUT;
        }
    }
    if (!into) return 0;
    int cancelled = 0;
    if (notice) MPI_Test_cancelled(&status, &cancelled);
    if (cancelled) return heed(progress, notice);
    int count;
    MPI_Count long_count;
    if (into->len <= PIECE) MPI_Get_count(&status, MPI_BYTE, &count), complete(into, count);
    else MPI_Get_elements_x(&status, MPI_BYTE, &long_count), into->len = long_count;
    return 0;
}

/* After a failure, pinc leaves the data of all messages to MPI. */
static void dismiss(Link *link, Operation *op, bool receives) {
    if (op->request == MPI_REQUEST_NULL) {
        if (op->parcel) free(op->parcel);
    } else if (op->parcel) {
        set_adrift(link, op->parcel);
    } else {
        if (receives) MPI_Cancel(&op->request);
        MPI_Request_free(&op->request);
    }
}

int exchange(void *context, PINC_Exchange *it) {
    Link *link = context;
    size_t nsends = it->nsends, count = nsends + it->nreceives;
    Operation few[4], *ops = count <= LENGTH(few) ? few : malloc(count * sizeof *ops);
    if (!ops || !mpi_is_there()) {
        snprintf(it->error, it->error_size, ops ? "MPI has been finalized" : "out of memory");
        if (ops != few) free(ops);
        return PINC_TRANSPORT_FAILED;
    }
    uint64_t stream = (it->channel ^ link->id) + (uint64_t)it->tag * 0x9e3779b97f4a7c15u;
    Progress progress = {link, it, NOTICE_TAG + 1 + (int)(stream % link->tags), 0};

    int code = 0;
    size_t started = 0;
    for (; started < count && !code; started++) {
        bool sends = started < nsends;
        ops[started] = (Operation){MPI_REQUEST_NULL, NULL};
        code = start(&progress, sends ? &it->sends[started] : &it->receives[started - nsends],
                     sends, &ops[started]);
    }
    for (size_t i = 0; i < it->nreceives && !code; i++)
        code = finish(&progress, it->receives[i].peer, &it->receives[i], &ops[nsends + i]);
    for (size_t i = 0; i < nsends && !code; i++)
        code = finish(&progress, it->sends[i].peer, NULL, &ops[i]);

    for (size_t i = 0; i < started; i++) dismiss(link, &ops[i], i >= nsends);
    if (ops != few) free(ops);
    return code;
}

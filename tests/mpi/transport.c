/* MPI as the caller's own transport. It passes pinc's checks, and writes the file of `rank`. */
#include <mpi.h>

#include "../c/expect.h"

enum { ROWS = 96, WIDTH = 3000, EAGER = 64 << 10, NOTICE = 0, MOST = 64, EVERY_CHANNEL = 0 };

/* That a rank has aborted a channel, or has left. */
typedef struct {
    uint64_t channel;
    int from, code;
    char message[256];
} Notice;

static int rank, size, notices, released;
static Notice heard[MOST];

static int tag_of(const PINC_Exchange *exchange) {
    return 1 + (exchange->channel + exchange->tag) % 32749;
}

static void listen(void) {
    for (int found = 1; found;) {
        MPI_Iprobe(MPI_ANY_SOURCE, NOTICE, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        if (found)
            MPI_Recv(&heard[notices++], sizeof(Notice), MPI_BYTE, MPI_ANY_SOURCE, NOTICE,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* What was sent before a notice has been matched by now, so only a hopeless receive cancels. */
static const Notice *give_up(uint64_t channel, int peer, MPI_Request *request, MPI_Status *status) {
    for (const Notice *notice = heard; notice < heard + notices; notice++) {
        int cancelled;
        if (notice->from != peer) continue;
        if (notice->channel != channel && notice->channel != EVERY_CHANNEL) continue;
        MPI_Cancel(request), MPI_Wait(request, status), MPI_Test_cancelled(status, &cancelled);
        return cancelled ? notice : NULL;
    }
    return NULL;
}

static int exchange(void *context, PINC_Exchange *it) {
    MPI_Request sends[MOST], receives[MOST];
    int waiting = 0;
    CHECK(context == &rank && !released);
    for (size_t i = 0; i < it->nreceives; i++) {
        PINC_Message *m = &it->receives[i];
        MPI_Irecv(m->data, m->len, MPI_BYTE, m->peer, tag_of(it), MPI_COMM_WORLD, &receives[i]);
    }
    for (const PINC_Message *m = it->sends; m < it->sends + it->nsends; m++)
        (m->len <= EAGER ? MPI_Ibsend : MPI_Isend)(m->data, m->len, MPI_BYTE, m->peer, tag_of(it),
                                                   MPI_COMM_WORLD, &sends[waiting++]);
    double deadline = MPI_Wtime() + it->timeout;
    for (size_t i = 0; i < it->nreceives; i++) {
        MPI_Status status;
        int done, len;
        while (MPI_Test(&receives[i], &done, &status), !done) {
            listen();
            const Notice *notice =
                give_up(it->channel, it->receives[i].peer, &receives[i], &status);
            if (notice)
                return snprintf(it->error, it->error_size, "%s", notice->message), notice->code;
            if (receives[i] == MPI_REQUEST_NULL) break;
            if (MPI_Wtime() > deadline) return PINC_TIMED_OUT;
        }
        MPI_Get_count(&status, MPI_BYTE, &len), it->receives[i].len = len;
    }
    return MPI_Waitall(waiting, sends, MPI_STATUSES_IGNORE) ? PINC_TRANSPORT_FAILED : 0;
}

static void abort_channel(void *context, uint64_t channel, int code, const char *message) {
    Notice notice = {channel, *(int *)context, code, ""};
    snprintf(notice.message, sizeof notice.message, "%s", message);
    for (int peer = 0; peer < size; peer++)
        MPI_Bsend(&notice, sizeof notice, MPI_BYTE, peer, NOTICE, MPI_COMM_WORLD);
}

static void release(void *context) {
    char message[64];
    sprintf(message, "rank %d has left", rank);
    abort_channel(context, EVERY_CHANNEL, PINC_RANK_LOST, message), released++;
}

static void refusals(PINC_Transport good) {
    PINC_Comm comm;
    struct {
        PINC_Transport known;
        long later;
    } longer = {good, 1};
    PINC_Transport bad = good;
    FAILS(pinc_comm_create(NULL, &comm), NC_EINVAL);
    FAILS((bad.struct_size = 8, pinc_comm_create(&bad, &comm)), NC_EINVAL);
    FAILS((bad = good, bad.rank = size, pinc_comm_create(&bad, &comm)), NC_EINVAL);
    FAILS((bad = good, bad.abort = NULL, pinc_comm_create(&bad, &comm)), NC_EINVAL);
    longer.known.struct_size = sizeof longer;
    FAILS(pinc_comm_create(&longer.known, &comm), NC_EINVAL);
    SAYS("a later libpinc");
}

static void write_file(PINC_Comm comm) {
    static double values[ROWS * WIDTH];
    int nc, dims[2], first = WIDTH * rank / size, width = WIDTH * (rank + 1) / size - first;
    for (int i = 0; i < ROWS * width; i++) values[i] = i / width * WIDTH + first + i % width;
    OK(ncmpix_create(comm, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "y", ROWS, &dims[0]));
    OK(ncmpix_def_dim(nc, "x", WIDTH, &dims[1]));
    OK(ncmpix_def_var(nc, "v", NC_DOUBLE, 2, dims, NULL));
    OK(ncmpix_enddef(nc));
    OK(ncmpix_put_vara_double_all(nc, 0, AT(0, first), AT(ROWS, width), values));
    OK(ncmpix_close(nc));
}

int main(void) {
    static char buffer[8 << 20];
    const char *name;
    PINC_Comm comm;
    MPI_Init(NULL, NULL), MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    PINC_Transport mpi = {sizeof mpi, "mpi",    rank,          size,   0,
                          &rank,      exchange, abort_channel, release};
    refusals(mpi);
    OK(pinc_comm_create(&mpi, &comm));
    CHECK(!pinc_comm_backend(comm, &name) && !strcmp(name, "mpi"));
    OK(pinc_comm_check(comm));
    write_file(comm);

    /* Rank 0 leaves early. */
    if (rank > 0) FAILS(pinc_comm_barrier(comm), NC_EMPI), SAYS("rank 0 has left");
    CHECK(!released && !pinc_comm_free(&comm) && released == 1);
    MPI_Barrier(MPI_COMM_WORLD), listen();
    return MPI_Finalize();
}

/* From an MPI_Comm to a group, and how ranks tell each other that they have given up. */
#define _POSIX_C_SOURCE 200809L
#include "link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

atomic_bool finalizing;

static pthread_mutex_t links_lock = PTHREAD_MUTEX_INITIALIZER;
static Link *links;

bool mpi_is_there(void) {
    int gone = 0;
    if (finalizing) MPI_Finalized(&gone);
    return !gone;
}

Parcel *parcel_of(const void *bytes, size_t len, size_t room) {
    Parcel *parcel = malloc(sizeof *parcel + room);
    if (parcel && len > 0) memcpy(parcel->bytes, bytes, len);
    return parcel;
}

Parcel *post(Link *link, Parcel *parcel, size_t len, int peer, int tag) {
    if (!parcel) return NULL;
    if (!MPI_Isend(parcel->bytes, (int)len, MPI_BYTE, peer, tag, link->comm, &parcel->request))
        return parcel;
    free(parcel);
    return NULL;
}

/* Frees the parcels that have left, up to the first that has not. */
static void sweep(Link *link) {
    for (int done = 1; link->adrift && done;) {
        Parcel *parcel = link->adrift;
        if (MPI_Test(&parcel->request, &done, MPI_STATUS_IGNORE)) return;
        if (done) link->adrift = parcel->next, free(parcel);
    }
}

void set_adrift(Link *link, Parcel *parcel) {
    pthread_mutex_lock(&link->lock);
    parcel->next = link->adrift, link->adrift = parcel;
    sweep(link);
    pthread_mutex_unlock(&link->lock);
}

static void take_notices(Link *link) {
    for (;;) {
        int found;
        MPI_Status status;
        if (MPI_Iprobe(MPI_ANY_SOURCE, NOTICE_TAG, link->comm, &found, &status) || !found) return;
        Notice *notice = malloc(sizeof *notice);
        if (!notice) return;
        int failed = MPI_Recv(notice, sizeof *notice, MPI_BYTE, status.MPI_SOURCE, NOTICE_TAG,
                              link->comm, MPI_STATUS_IGNORE);
        if (!failed && notice->link == link->id) notice->next = link->heard, link->heard = notice;
        else free(notice);
        if (failed) return;
    }
}

const Notice *notice_from(Link *link, int peer, uint64_t channel) {
    pthread_mutex_lock(&link->lock);
    take_notices(link);
    const Notice *found = NULL;
    /* The earliest has the cause. */
    for (const Notice *it = link->heard; it; it = it->next)
        if (it->from == peer && (it->is_farewell ? !finalizing : it->channel == channel))
            found = it;
    pthread_mutex_unlock(&link->lock);
    return found;
}

static void tell(Link *link, int peer, const Notice *notice) {
    size_t len = sizeof *notice;
    Parcel *parcel = post(link, parcel_of(notice, len, len), len, peer, NOTICE_TAG);
    if (parcel) set_adrift(link, parcel);
}

static void abort_channel(void *context, uint64_t channel, int code, const char *message) {
    Link *link = context;
    Notice notice = {.link = link->id, .channel = channel, .from = link->rank, .code = code};
    snprintf(notice.message, sizeof notice.message, "%s", message);
    link->has_aborted = true;
    for (int peer = 0; peer < link->size && mpi_is_there(); peer++)
        if (peer != link->rank) tell(link, peer, &notice);
}

/* MPI keeps the parcels that are still under way, so they cannot be freed. */
static void let_go(Link *link) {
    take_notices(link);
    while (sweep(link), link->adrift) {
        MPI_Request_free(&link->adrift->request);
        link->adrift = link->adrift->next;
    }
}

/* Ranks that wait for this one at the start of a call are among its few partners, and tell the
 * rest. Their own farewells get a receive, since some MPIs complain of a message without. */
static void say_farewell(Link *link) {
    Notice notice = {
        .link = link->id, .from = link->rank, .code = PINC_RANK_LOST, .is_farewell = true};
    snprintf(notice.message, sizeof notice.message, "rank %d has called MPI_Finalize", link->rank);
    for (int peer = 0; peer < link->size; peer++)
        if (link->partners[peer] && peer != link->rank) tell(link, peer, &notice);
    let_go(link);
    for (const Notice *it = link->heard; it; it = it->next)
        if (it->is_farewell) link->partners[it->from] = false;
    for (int peer = 0; peer < link->size; peer++) {
        MPI_Request request;
        Notice *room = link->partners[peer] && peer != link->rank ? malloc(sizeof *room) : NULL;
        if (room &&
            !MPI_Irecv(room, sizeof *room, MPI_BYTE, peer, NOTICE_TAG, link->comm, &request))
            MPI_Request_free(&request);
    }
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. */
static int at_finalize(MPI_Comm self, int key, void *value, void *state) {
    (void)self, (void)key, (void)value, (void)state;
    pinc_await_background();
    finalizing = true;
    pthread_mutex_lock(&links_lock);
    for (Link *link = links; link; link = link->next) say_farewell(link);
    pthread_mutex_unlock(&links_lock);
    return MPI_SUCCESS;
}

static void watch_for_finalize(void) {
    int key;
    if (!has_world()) return;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

static void destroy(Link *link) {
    if (mpi_is_there()) {
        let_go(link);
        /* MPICH ends a program that frees a communicator with a message waiting. */
        if (!link->has_aborted && !link->heard) MPI_Comm_free(&link->comm);
    }
    for (Notice *next; link->heard; link->heard = next) next = link->heard->next, free(link->heard);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

/* Ranks close a file together, but free a group one by one, perhaps just as a notice arrives. So
 * the last few links of groups are kept, until what was on its way has come. */
static void release(void *context) {
    static Link *retired[4];
    static unsigned turn;
    Link *link = context, **place = &links;
    pthread_mutex_lock(&links_lock);
    while (*place != link) place = &(*place)->next;
    *place = link->next;
    if (!link->is_for_file) {
        place = &retired[turn++ % LENGTH(retired)];
        link = *place, *place = context;
    }
    pthread_mutex_unlock(&links_lock);
    if (link) destroy(link);
}

static int check(MPI_Comm comm) {
    int finished, is_inter;
    MPI_Finalized(&finished);
    /* Any other communicator may come from a session, which Open MPI 5 has although it says MPI 3. */
    bool needs_world = comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF;
    if (needs_world ? !has_world() || finished : finished && MPI_VERSION < 4) {
        complain("MPI is needed, but MPI_Init has not been called, or MPI_Finalize has");
        return NC_EMPI;
    }
    if (comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &is_inter) || is_inter) {
        complain("the communicator is MPI_COMM_NULL or an inter-communicator");
        return NC_EINVAL;
    }
    return NC_NOERR;
}

/* The ranks agree on an id, and on whether all of them have had the memory. */
static int open_link(MPI_Comm given, Link **opened) {
    MPI_Comm comm;
    int rank, size, *tag_limit, has_limit;
    if (MPI_Comm_dup(given, &comm)) return NC_EMPI;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank), MPI_Comm_size(comm, &size);
    MPI_Comm_get_attr(has_world() ? MPI_COMM_WORLD : comm, MPI_TAG_UB, &tag_limit, &has_limit);
    Link *link = calloc(1, sizeof *link + size * sizeof *link->partners);

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    /* Ranks of different kinds of node may have different limits. */
    long long all[] = {!link, now.tv_sec * 1000000000LL + now.tv_nsec,
                       has_limit ? -*tag_limit : -32767};
    int failed = MPI_Allreduce(MPI_IN_PLACE, all, LENGTH(all), MPI_LONG_LONG, MPI_MAX, comm);
    if (failed || all[0]) {
        free(link), MPI_Comm_free(&comm);
        return failed ? NC_EMPI : NC_ENOMEM;
    }
    link->comm = comm, link->rank = rank, link->size = size;
    link->id = all[1], link->tags = (int)-all[2];
    pthread_mutex_init(&link->lock, NULL);
    pthread_mutex_lock(&links_lock);
    link->next = links, links = *opened = link;
    pthread_mutex_unlock(&links_lock);
    return NC_NOERR;
}

int group_of(MPI_Comm mpi, bool is_for_file, PINC_Comm *comm) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Link *link = NULL;
    int threads, status = check(mpi);
    if (status || (status = open_link(mpi, &link))) return status;
    link->is_for_file = is_for_file;
    pthread_once(&once, watch_for_finalize);
    /* A communicator does not tell the level of its session. */
    if (has_world()) MPI_Query_thread(&threads);
    else threads = MPI_THREAD_SINGLE;
    PINC_Transport transport = {
        .struct_size = sizeof transport,
        .name = "mpi",
        .rank = link->rank,
        .size = link->size,
        .flags = threads == MPI_THREAD_MULTIPLE ? PINC_TRANSPORT_CONCURRENT : 0,
        .context = link,
        .exchange = exchange,
        .abort = abort_channel,
        .release = release,
    };
    return pinc_comm_create(&transport, comm);
}

int pinc_comm_from_mpi(MPI_Comm mpi, PINC_Comm *comm) { return group_of(mpi, false, comm); }

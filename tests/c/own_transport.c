/* A PINC_Transport between threads, which passes pinc's checks and writes a file. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>

#include "expect.h"

enum { RANKS = 3 };

/* A message, or an abort with its code and text. */
typedef struct Item {
    struct Item *next;
    int from, to, code;
    uint64_t channel;
    int64_t tag;
    size_t len;
    char bytes[];
} Item;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Item *items;

static void post(Item head, const void *bytes) {
    Item *item = malloc(sizeof *item + head.len), **end = &items;
    *item = head, memcpy(item->bytes, bytes, head.len);
    pthread_mutex_lock(&lock);
    while (*end) end = &(*end)->next;
    *end = item;
    pthread_cond_broadcast(&changed), pthread_mutex_unlock(&lock);
}

/* It needs the lock, and gives -1 if nothing has come. */
static int take(int rank, PINC_Exchange *it, PINC_Message *into) {
    for (Item **place = &items, *item; (item = *place); place = &item->next) {
        if (item->from != into->peer || item->channel != it->channel) continue;
        if (item->code) return snprintf(it->error, it->error_size, "%s", item->bytes), item->code;
        if (item->to != rank || item->tag != it->tag) continue;
        if (item->len == into->len) memcpy(into->data, item->bytes, item->len);
        into->len = item->len, *place = item->next;
        return free(item), 0;
    }
    return -1;
}

static int exchange(void *context, PINC_Exchange *it) {
    int rank = *(int *)context, code = 0;
    for (const PINC_Message *out = it->sends; out < it->sends + it->nsends; out++)
        post((Item){NULL, rank, out->peer, 0, it->channel, it->tag, out->len}, out->data);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < it->nreceives && !code; i++)
        while ((code = take(rank, it, &it->receives[i])) < 0) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return code;
}

static void abort_channel(void *context, uint64_t channel, int code, const char *message) {
    post((Item){NULL, *(int *)context, -1, code, channel, 0, strlen(message) + 1}, message);
}

static void *run(void *context) {
    int rank = *(int *)context, nc, dim, values[RANKS];
    PINC_Comm comm;
    PINC_Transport transport = {sizeof transport, "own", rank, RANKS, PINC_TRANSPORT_CONCURRENT,
                                context, exchange, abort_channel, NULL};
    OK(pinc_comm_create(&transport, &comm)), OK(pinc_comm_check(comm));
    OK(ncmpix_create(comm, "own.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "x", RANKS, &dim)), OK(ncmpix_def_var(nc, "v", NC_INT, 1, &dim, NULL));
    OK(ncmpix_enddef(nc)), OK(ncmpix_put_var1_int_all(nc, 0, (PINC_Offset[]){rank}, &rank));
    OK(ncmpix_get_var_int_all(nc, 0, values)), OK(ncmpix_close(nc));
    CHECK(values[0] == 0 && values[1] == 1 && values[2] == 2);

    int status = pinc_comm_bcast(values, rank == 1 ? 1 : 2, PINC_INT, 0, comm);
    CHECK(rank != 1 || status == NC_EMULTIDEFINE_FNC_ARGS);
    return OK(pinc_comm_free(&comm)), NULL;
}

static int warnings;

static void count_warning(int level, const char *line) {
    warnings += level == 1 && strstr(line, "the unknown hint `colour`");
}

int main(void) {
    pthread_t threads[RANKS];
    int ranks[RANKS] = {0, 1, 2};
    setenv("PINC_HINTS", "colour=red", 1), OK(pinc_set_log_handler(count_warning));
    for (int i = 0; i < RANKS; i++) pthread_create(&threads[i], NULL, run, &ranks[i]);
    for (int i = 0; i < RANKS; i++) pthread_join(threads[i], NULL);
    CHECK(warnings == 1);
    return 0;
}

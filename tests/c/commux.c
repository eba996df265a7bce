/* The 16 functions of pinc 0.2.0, on any number of ranks. */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <pthread.h>

#include "expect.h"

enum { RUNTIME = PINC_COMMUX_ERR_RUNTIME, ARG = PINC_COMMUX_ERR_ARG };
static int rank, ranks;

static void before_init(void) {
    int64_t value;
    CHECK(!*pinc_commux_last_error());
    FAILS(pinc_commux_rank(NULL), ARG);
    FAILS(pinc_commux_allreduce_int64(1, PINC_COMMUX_SUM, NULL), ARG);
    FAILS(pinc_commux_file_open("plain", O_RDONLY, 0, NULL), ARG);
    FAILS(pinc_commux_size(&ranks), RUNTIME);
    SAYS("pinc_commux_size: not initialised");
    FAILS(pinc_commux_barrier(), RUNTIME);
    FAILS(pinc_commux_recv_int64(0, 0, &value), RUNTIME);
    FAILS(pinc_commux_init_env("pigeon"), ARG);
    SAYS("pigeon");
    FAILS(pinc_commux_init(NULL, "tcp://host", -1, -1), ARG);
    FAILS(pinc_commux_init(NULL, "udp://host:1", -1, -1), ARG);
    FAILS(pinc_commux_init(NULL, NULL, 2, 2), ARG);
    OK(pinc_commux_finalize());
    CHECK(!*pinc_commux_last_error());
}

static void messages(void) {
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    int64_t value;
    char text[6];
    OK(pinc_commux_allreduce_int64(rank + 1, PINC_COMMUX_SUM, &value));
    CHECK(value == ranks * (ranks + 1) / 2);
    OK(pinc_commux_allreduce_int64(-rank, PINC_COMMUX_MIN, &value));
    CHECK(value == 1 - ranks);
    FAILS(pinc_commux_allreduce_int64(1, (PINC_CommuxReduceOp)3, &value), ARG);

    FAILS(pinc_commux_allreduce_int64(1, PINC_COMMUX_SUM, rank ? &value : NULL), rank ? 0 : ARG);
    CHECK(rank == 0 || value == ranks);
    FAILS(pinc_commux_allreduce_int64(1, (PINC_CommuxReduceOp)(rank ? 2 : 7), &value),
          rank ? RUNTIME : ARG);

    for (int i = 0; i < 3; i++) OK(pinc_commux_send_int64(10 * rank + i, next, i % 2));
    OK(pinc_commux_send_bytes("hello", 6, next, -5));
    OK(pinc_commux_send_bytes(NULL, 0, next, 9));
    OK(pinc_commux_recv_bytes(NULL, 0, previous, 9));
    OK(pinc_commux_recv_bytes(text, 6, previous, -5));
    CHECK(!strcmp(text, "hello"));
    for (int i = 0; i < 3; i++) {
        OK(pinc_commux_recv_int64(previous, i == 0, &value));
        CHECK(value == 10 * previous + ((int[]){1, 0, 2})[i]);
    }
    FAILS(pinc_commux_send_int64(1, ranks, 0), ARG);
    FAILS(pinc_commux_recv_int64(-1, 0, &value), ARG);
    FAILS(pinc_commux_send_bytes("x", -1, 0, 0), ARG);
    FAILS(pinc_commux_send_bytes(NULL, 1, 0, 0), ARG);
}

static void files(void) {
    int64_t file;
    char letter = (char)('a' + rank), found[32] = "";
    OK(pinc_commux_file_open("plain", O_CREAT | O_EXCL | O_WRONLY, 0600, &file));
    OK(pinc_commux_file_pwrite(file, &letter, 1, rank));
    FAILS(pinc_commux_file_pwrite(file, &letter, 1, -1), ARG);
    OK(pinc_commux_file_sync(file));
    OK(pinc_commux_file_close(file));
    FAILS(pinc_commux_file_pwrite(file, &letter, 1, 0), ARG);
    FAILS(pinc_commux_file_close(file), ARG);

    FILE *plain = fopen("plain", "r");
    CHECK(fread(found, 1, sizeof found, plain) == (size_t)ranks &&
          !strncmp(found, "abcdefgh", ranks));
    fclose(plain);
    FAILS(pinc_commux_file_open(rank == ranks - 1 ? "absent" : "plain", O_RDONLY, 0, &file),
          RUNTIME);
    SAYS("absent: No such file");
    if (rank == 0) remove("plain");
}

static void *fail_elsewhere(void *unused) {
    CHECK(!*pinc_commux_last_error());
    FAILS(pinc_commux_size(NULL), ARG);
    return unused;
}

int main(void) {
    before_init();
    OK(pinc_commux_init_env("commux"));
    OK(pinc_commux_rank(&rank));
    OK(pinc_commux_size(&ranks));
    messages();
    files();

    pthread_t thread;
    OK(pthread_create(&thread, NULL, fail_elsewhere, NULL));
    OK(pthread_join(thread, NULL));
    SAYS("pinc_commux_file_open on rank ");
    OK(pinc_commux_finalize());

    /* Again, with the ranks reversed and nothing from the environment. */
    char method[64];
    int reversed;
    sprintf(method, "tcp://127.0.0.1:%s", getenv("MASTER_PORT"));
    unsetenv("RANK");
    FAILS(pinc_commux_init("", method, -1, ranks), ARG);
    SAYS("RANK is not");
    OK(pinc_commux_init("tcp", method, ranks - 1 - rank, ranks));
    OK(pinc_commux_rank(&reversed));
    CHECK(reversed == ranks - 1 - rank && !*pinc_commux_last_error());
    OK(pinc_commux_barrier());
    return pinc_commux_finalize();
}

/* Ranks that wait for each other, beside other threads that will or will not end the wait. */
#define _GNU_SOURCE
#include "expect.h"
#include <pnetcdf_commux.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

static int rank;
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

/* As a pool's thread with no work. */
static void *park(void *unused) {
    pthread_mutex_lock(&held);
    return unused;
}

static void *send_once(void *unused) {
    OK(pinc_commux_send_int64(rank, 1 - rank, 8));
    return unused;
}

static void *send_after_sleep(void *unused) {
    sleep(2);
    OK(pinc_commux_send_int64(rank, 1 - rank, 7));
    return unused;
}

/* As an event loop with a timer. */
static void *send_after_event(void *unused) {
    struct epoll_event event;
    OK(pinc_commux_send_int64(rank, 1 - rank, 8));
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 2000) == 0);
    OK(pinc_commux_send_int64(rank, 1 - rank, 7));
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int has_ended = !strcmp(argv[1], "ended"), sleeps = !strcmp(argv[1], "asleep");
    int is_stuck = has_ended || !strcmp(argv[1], "parked");
    pthread_t other;
    int64_t value;
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank));
    if (has_ended) {
        OK(pthread_create(&other, NULL, send_once, NULL));
        OK(pthread_join(other, NULL));
    }
    OK(pthread_mutex_lock(&held));
    OK(pthread_create(&other, NULL, is_stuck ? park : sleeps ? send_after_sleep : send_after_event, NULL));

    int status = pinc_commux_recv_int64(1 - rank, 7, &value);
    if (is_stuck) {
        CHECK(status != 0);
        SAYS("wait for each other");
    } else {
        CHECK(status == 0 && value == 1 - rank);
    }
    OK(pthread_mutex_unlock(&held));
    return pthread_join(other, NULL);
}

/* faults PATH [die]: checkpoints, the wait hook, and what is left after rank 1 dies. */
#define _POSIX_C_SOURCE 200809L
#include <dirent.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "expect.h"

static int rank;

static int entries(const char *folder) {
    int count = 0;
    DIR *list = opendir(folder);
    while (readdir(list)) count++;
    closedir(list);
    return count;
}

/* An atomic file with one record of `value`, still open. */
static int checkpoint(const char *path, int value) {
    int file, dims[2], var;
    PINC_Info info;
    OK(pinc_info_create(&info));
    OK(pinc_info_set(info, "atomic", "true"));
    OK(ncmpix_create(PINC_COMM_WORLD, path, NC_CLOBBER, info, &file));
    OK(pinc_info_free(&info));
    OK(ncmpix_def_dim(file, "time", NC_UNLIMITED, &dims[0]));
    OK(ncmpix_def_dim(file, "x", 3, &dims[1]));
    OK(ncmpix_def_var(file, "v", NC_INT, 2, dims, &var));
    OK(ncmpix_enddef(file));
    OK(ncmpix_put_var1_int_all(file, var, AT(0, rank), &value));
    return file;
}

/* Hosts with caches meet when they leave independent mode, even if the file has no records. */
static void take_turns(const char *path) {
    int file, var, found;
    PINC_Info info;
    OK(pinc_info_create(&info));
    OK(pinc_info_set(info, "coherent", "false"));
    OK(ncmpix_create(PINC_COMM_WORLD, path, NC_CLOBBER, info, &file));
    OK(pinc_info_free(&info));
    OK(ncmpix_def_var(file, "n", NC_INT, 0, NULL, &var));
    OK(ncmpix_enddef(file));
    OK(ncmpix_begin_indep_data(file));
    if (rank == 1) {
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
        OK(ncmpix_put_var_int(file, var, &(int){7}));
    }
    OK(ncmpix_end_indep_data(file));
    OK(ncmpix_begin_indep_data(file));
    OK(ncmpix_get_var_int(file, var, &found));
    CHECK(found == 7);
    OK(ncmpix_close(file));
    if (rank == 0) CHECK(!unlink(path));
}

static int impatient(void) {
    static int calls;
    return ++calls >= 2;
}

static void all_live(const char *path) {
    take_turns(path);
    int file = checkpoint(path, 1);
    CHECK(access(path, F_OK) != 0);
    OK(ncmpix_close(file));
    OK(ncmpix_abort(checkpoint(path, 2)));
    file = checkpoint(path, 2);
    if (rank == 2) {
        OK(pinc_drop_file(file));
        FAILS(pinc_drop_file(file), NC_EBADID);
    } else {
        FAILS(ncmpix_close(file), NC_EMPI);
        SAYS("rank 2 dropped");
    }

    PINC_Comm group;
    OK(pinc_comm_dup(PINC_COMM_WORLD, &group));
    if (rank == 0) {
        OK(pinc_set_wait_hook(impatient));
        FAILS(pinc_comm_barrier(group), NC_EMPI);
        OK(pinc_set_wait_hook(NULL));
    }
    OK(pinc_comm_barrier(PINC_COMM_WORLD));
    FAILS(pinc_comm_barrier(group), NC_EMPI);
    SAYS("rank 0 was interrupted in `barrier`");
    OK(pinc_comm_free(&group));
    OK(pinc_commux_finalize());
}

static void one_dies(const char *path) {
    int file = checkpoint(path, 3), request, values[2] = {0};
    if (rank == 1) {
        /* Once the others are done with the last call. */
        int64_t word;
        OK(pinc_commux_recv_int64(0, 0, &word));
        OK(pinc_commux_recv_int64(2, 0, &word));
        raise(SIGKILL);
    }
    OK(pinc_commux_send_int64(0, 1, 0));
    OK(ncmpix_iput_var1_int(file, 0, AT(1, rank), &values[0], &request));
    FAILS(ncmpix_put_var1_int_all(file, 0, AT(2, rank), &values[1]), NC_EMPI);
    SAYS("rank 1 ");
    FAILS(ncmpix_close(file), NC_EMPI);
    FAILS(ncmpix_close(file), NC_EBADID);
    CHECK(pinc_commux_finalize() != 0);
    SAYS("rank 1 ");
}

int main(int argc, char **argv) {
    int files = entries("/proc/self/fd"), threads = entries("/proc/self/task");
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank));
    (argc > 2 ? one_dies : all_live)(argv[1]);
    /* A thread that has been joined may be listed for a moment more. */
    if (entries("/proc/self/task") != threads) sleep(1);
    CHECK(entries("/proc/self/fd") == files && entries("/proc/self/task") == threads);
    return 0;
}

/* promises multiple|funneled
 *
 * What the drop-in promises beyond PnetCDF: no hangs, and no call to MPI from a thread of its own
 * unless that is allowed. On 2 or 3 ranks. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "expect.h"

#include <pnetcdf_comm.h>

enum { WIDTH = 1 << 16 };

static pthread_t main_thread;
static atomic_int calls_of_other_threads, communicators;

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    calls_of_other_threads += !pthread_equal(pthread_self(), main_thread);
    return PMPI_Test(request, done, status);
}

int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *copy, MPI_Request *request) {
    communicators++;
    return PMPI_Comm_idup(comm, copy, request);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy) {
    communicators++;
    return PMPI_Comm_dup(comm, copy);
}

int MPI_Comm_free(MPI_Comm *comm) {
    communicators--;
    return PMPI_Comm_free(comm);
}

/* int v(time, x = WIDTH * ranks) */
static int create(MPI_Comm comm, const char *path, MPI_Info info) {
    int nc, dims[2];
    OK(ncmpi_create(comm, path, NC_CLOBBER, info, &nc));
    OK(ncmpi_def_dim(nc, "time", NC_UNLIMITED, &dims[0]));
    OK(ncmpi_def_dim(nc, "x", WIDTH * ranks, &dims[1]));
    OK(ncmpi_def_var(nc, "v", NC_INT, 2, dims, NULL)), OK(ncmpi_enddef(nc));
    return nc;
}

static void write_and_read(int nc) {
    int *values = malloc(WIDTH * sizeof *values);
    for (int step = 0; step < 4; step++) {
        for (int i = 0; i < WIDTH; i++) values[i] = step + i * ranks + rank;
        OK(ncmpi_put_vars_int_all(nc, 0, AT(step, rank), AT(1, WIDTH), AT(1, ranks), values));
    }
    OK(ncmpi_get_vara_int_all(nc, 0, AT(3, rank), AT(1, WIDTH), values));
    for (int i = 0; i < WIDTH; i++) CHECK(values[i] == 3 + rank + i);
    OK(ncmpi_close(nc)), free(values);
}

static void *own_file(void *comm) {
    write_and_read(create(*(MPI_Comm *)comm, "thread.nc", MPI_INFO_NULL));
    return NULL;
}

static void threads(int are_allowed) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "background", "64M"), MPI_Info_set(info, "threads", "2");
    MPI_Info_set(info, "cb_buffer_size", "65536");
    write_and_read(create(MPI_COMM_WORLD, "out.nc", info));
    CHECK((calls_of_other_threads > 0) == are_allowed);
    MPI_Info_free(&info);
    if (!are_allowed) return;

    pthread_t other;
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    pthread_create(&other, NULL, own_file, &copy);
    write_and_read(create(MPI_COMM_WORLD, "out.nc", MPI_INFO_NULL));
    pthread_join(other, NULL), MPI_Comm_free(&copy);
}

/* The last rank errs. */
static void bad_requests(void) {
    int nc = create(MPI_COMM_WORLD, "a:b.nc", MPI_INFO_NULL), errs = rank == ranks - 1, one = 1;
    MPI_Offset records, *start = AT(0, rank);
    MPI_Datatype ghosts;
    MPI_Type_create_hindexed(1, &one, (MPI_Aint[]){1 << 14}, MPI_INT, &ghosts);
    MPI_Type_commit(&ghosts);
    OK(ncmpi_put_vara_int_all(nc, 0, AT(2, rank), AT(!errs, 1), &one));
    FAILS(ncmpi_put_var1_int_all(nc, 0, AT(4, errs ? -1 : rank), &one), errs * NC_EINVALCOORDS);
    FAILS(ncmpi_put_var1_all(nc, 0, start, &one, 1, errs ? MPI_2INT : MPI_INT),
          errs * NC_EUNSPTETYPE);
    FAILS(ncmpi_get_var1_all(nc, 0, start, errs ? NULL : &one, 1, errs ? ghosts : MPI_INT),
          errs * NC_ENULLBUF);
    FAILS(ncmpi_mput_var1_all(nc, 1, (int[]){0}, &start, (void *[]){&one}, AT(1),
                              errs ? NULL : (MPI_Datatype[]){MPI_INT}),
          errs * NC_EINVAL);
    FAILS(ncmpi_put_vard_all(nc, 0, ghosts, &one, 1, MPI_INT), NC_ENOTSUPPORT);
    FAILS(ncmpi_get_vard(nc, 0, ghosts, &one, 1, MPI_INT), NC_ENOTSUPPORT);
    CHECK(!ncmpi_inq_dimlen(nc, 0, &records) && records == 5);
    OK(ncmpi_close(nc)), MPI_Type_free(&ghosts);

    FAILS(ncmpi_create(MPI_COMM_WORLD, "no/such.nc", 0, MPI_INFO_NULL, &nc), NC_ENOENT);
    CHECK(ncmpi_open(MPI_COMM_WORLD, errs ? NULL : "a:b.nc", 0, MPI_INFO_NULL, &nc));
    FAILS(ncmpi_open(MPI_COMM_NULL, "a:b.nc", 0, MPI_INFO_NULL, &nc), NC_EINVAL);
}

/* Rank 0 reads a few values, which is done another way than the many that the others read. */
static void few_and_many(void) {
    static int values[WIDTH];
    signed char small[2];
    int nc, count = rank == 0 ? 2 : WIDTH;
    OK(ncmpi_open(MPI_COMM_WORLD, "out.nc", NC_NOWRITE, MPI_INFO_NULL, &nc));
    OK(ncmpi_get_vara_int_all(nc, 0, AT(1, 5), AT(1, count), values));
    for (int i = 0; i < count; i++) CHECK(values[i] == 6 + i);
    FAILS(ncmpi_get_vara_schar_all(nc, 0, AT(1, rank ? 0 : 126), AT(1, 2), small),
          rank ? NC_NOERR : NC_ERANGE);
    if (rank == 0) CHECK(small[0] == 127 && strstr(pinc_commux_last_error(), "at [1, 127]"));

    /* Only rank 0's bytes are gone. */
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!truncate("out.nc", 8 * WIDTH));
    FAILS(ncmpi_get_vara_int_all(nc, 0, AT(rank ? 0 : 3, 0), AT(1, count), values), NC_ETRUNC);
    OK(ncmpi_close(nc));
}

/* Rank 0 makes a call too many. Only it has the variable, as on the first node of some jobs. */
static void other_calls(int is_safe) {
    if (is_safe && rank == 0) setenv("PNETCDF_SAFE_MODE", "1", 1);
    int nc = create(MPI_COMM_WORLD, "out.nc", MPI_INFO_NULL);
    unsetenv("PNETCDF_SAFE_MODE");
    if (rank == 0) FAILS(ncmpi_put_var1_int_all(nc, 0, AT(0, 0), &nc), NC_EMULTIDEFINE_FNC_ARGS);
    FAILS(ncmpi_close(nc), is_safe ? NC_NOERR : NC_EMULTIDEFINE_FNC_ARGS);
}

/* pinc's duplicate goes with its communicator, or with a later call if another rank is late. */
static void many_communicators(void) {
    for (int turn = 0; turn < 12; turn++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        int nc = create(copy, "turn.nc", MPI_INFO_NULL);
        if (turn % 2) MPI_Comm_free(&copy);
        OK(ncmpi_close(nc));
        if (turn % 2 == 0) MPI_Comm_free(&copy);
    }
    CHECK(communicators <= 3);
}

/* Ranks write two files in different orders. */
static void other_files(void) {
    int ncs[] = {create(MPI_COMM_WORLD, "0.nc", MPI_INFO_NULL),
                 create(MPI_COMM_WORLD, "1.nc", MPI_INFO_NULL)};
    FAILS(ncmpi_put_var1_int_all(ncs[!rank], 0, AT(0, 0), ncs), NC_EMULTIDEFINE_FNC_ARGS);
    if (ranks == 2) CHECK(strstr(pinc_commux_last_error(), "wait for each other"));
    CHECK(ncmpi_close(ncs[0]) && ncmpi_close(ncs[1]));
}

/* A communicator takes its deadline at its first file. */
static int create_hasty(const char *seconds) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy), MPI_Barrier(copy);
    setenv("PINC_TIMEOUT", seconds, 1);
    int nc = create(copy, "out.nc", MPI_INFO_NULL);
    setenv("PINC_TIMEOUT", "60", 1);
    return MPI_Comm_free(&copy), nc;
}

/* Rank 0 writes a file of its own for longer than the deadline. */
static void busy_rank(void) {
    int nc = create_hasty("2"), own = rank ? 0 : create(MPI_COMM_SELF, "own.nc", MPI_INFO_NULL);
    for (int step = 0; rank == 0 && step < 35; step++) {
        OK(ncmpi_put_var1_int_all(own, 0, AT(0, step), &step));
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    }
    if (rank == 0) OK(ncmpi_close(own));
    OK(ncmpi_close(nc));
}

/* All are stopped for longer than the deadline, while the others wait for rank 0. */
static void suspended(void) {
    char command[200];
    int nc = create_hasty("3"), own = getpid(), all[3] = {own, own, own};
    MPI_Gather(&own, 1, MPI_INT, all, 1, MPI_INT, 0, MPI_COMM_WORLD);
    sprintf(command, "all='%d %d %d'; sleep 0.2; kill -STOP $all; sleep 4; kill -CONT $all; sleep 0.3",
            all[0], all[1], all[2]);
    CHECK(rank > 0 || system(command) == 0);
    OK(ncmpi_close(nc));
}

/* Rank 0 is alone at first. MPI cannot cancel a duplication, so the others make theirs later. */
static void create_alone(void) {
    int nc;
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    setenv("PINC_TIMEOUT", "1", 1);
    if (rank > 0) MPI_Barrier(MPI_COMM_WORLD);
    FAILS(ncmpi_create(copy, "alone.nc", NC_CLOBBER, MPI_INFO_NULL, &nc), NC_EMPI);
    if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
    setenv("PINC_TIMEOUT", "60", 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void late_rank(void) {
    int nc = create_hasty("1");
    if (rank > 0) FAILS(ncmpi_put_var1_int_all(nc, 0, AT(0, 0), &nc), NC_EMPI);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(ncmpi_close(nc) != NC_NOERR);
}

enum { UNCLOSED_RECORDS = 40 };

/* Puts that have returned are written, though the file is still open at MPI_Finalize. */
static void never_close(void) {
    static int values[WIDTH];
    setenv("PNETCDF_HINTS", "background=64M", 1);
    int nc = create(MPI_COMM_WORLD, "never_closed.nc", MPI_INFO_NULL);
    unsetenv("PNETCDF_HINTS");
    for (int step = 0; step < UNCLOSED_RECORDS; step++)
        OK(ncmpi_put_vars_int_all(nc, 0, AT(step, rank), AT(1, WIDTH), AT(1, ranks), values));
}

/* The last byte of the count in a header of CDF-1. */
static int records_in(const char *path) {
    FILE *file = fopen(path, "r");
    int count = file && !fseek(file, 7, SEEK_SET) ? getc(file) : -1;
    if (file) fclose(file);
    return count;
}

/* A library may close its files from within MPI_Finalize. */
static int close_at_finalize(MPI_Comm self, int key, void *nc, void *state) {
    (void)self, (void)key, (void)state;
    CHECK(records_in("never_closed.nc") == UNCLOSED_RECORDS);
    return OK(ncmpi_close(*(int *)nc)), MPI_SUCCESS;
}

int main(int argc, char **argv) {
    int level, key, last;
    main_thread = pthread_self();
    start_job(argc > 1 && !strcmp(argv[1], "multiple") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED);
    MPI_Query_thread(&level);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &last);

    threads(level == MPI_THREAD_MULTIPLE);
    bad_requests(), few_and_many();
    many_communicators();
    other_calls(0), other_calls(1), other_files(), late_rank(), busy_rank();
    suspended(), create_alone();
    last = create(MPI_COMM_WORLD, "out.nc", MPI_INFO_NULL);
    never_close();
    return MPI_Finalize();
}

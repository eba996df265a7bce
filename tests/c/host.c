/* What libpinc owes the program that it is a guest in. The argument names the check. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

static int rank, ranks;

/* A file with the one variable v(x), in data mode. */
static int create(PINC_Comm comm, const char *path, nc_type type, PINC_Offset len) {
    int nc, dim;
    OK(ncmpix_create(comm, path, NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "x", len, &dim));
    OK(ncmpix_def_var(nc, "v", type, 1, &dim, NULL));
    OK(ncmpix_enddef(nc));
    return nc;
}

/* Checks that each thread of pinc's blocks the usual signals, and counts those with this name. */
static int threads_called(const char *wanted) {
    DIR *tasks = opendir("/proc/self/task");
    int found = 0;
    for (struct dirent *task; (task = readdir(tasks));) {
        char line[300], name[300] = "";
        unsigned long long blocked = 0;
        snprintf(line, sizeof line, "/proc/self/task/%s/status", task->d_name);
        FILE *status = task->d_name[0] == '.' ? NULL : fopen(line, "r");
        if (!status) continue;
        while (fgets(line, sizeof line, status))
            sscanf(line, "Name: %s", name), sscanf(line, "SigBlk: %llx", &blocked);
        fclose(status);
        if (strncmp(name, "pinc-", 5)) continue;
        const int signals[] = {SIGHUP, SIGINT, SIGUSR1, SIGALRM, SIGTERM, SIGCHLD};
        for (int i = 0; i < 6; i++) CHECK(blocked >> (signals[i] - 1) & 1);
        found += !strncmp(name, wanted, strlen(wanted));
    }
    closedir(tasks);
    return found;
}

static void signals(void) {
    enum { N = 2 << 20 };
    static float field[N];
    sigset_t own;
    setenv("PINC_HINTS", "threads=2;background=64M", 1);
    int nc = create(PINC_COMM_WORLD, "out.nc", NC_FLOAT, N);
    OK(ncmpix_put_var_float_all(nc, 0, field));
    while (!threads_called("pinc-background")) usleep(1000);
    OK(ncmpix_get_var_float_all(nc, 0, field));
    while (!threads_called("pinc-worker")) usleep(1000);
    OK(ncmpix_close(nc));
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &own) && !sigismember(&own, SIGTERM));
}

static void convert_odd_values(void) {
    enum { N = 1 << 21 };
    static double field[N] = {1.5, NAN, 1e300, -INFINITY, 1e-300, 0.1}, back[N];
    static float floats[N];
    static int ints[N];
    for (nc_type type = NC_BYTE; type <= NC_UINT64; type++) {
        if (type == NC_CHAR) continue;
        /* The long variable is shared among threads. */
        int nc = create(PINC_COMM_WORLD, "out.nc", type, type == NC_FLOAT ? N : 70);
        int misfit = type == NC_DOUBLE ? NC_NOERR : NC_ERANGE;
        FAILS(ncmpix_put_var_double_all(nc, 0, field), misfit);
        OK(ncmpix_get_var_double_all(nc, 0, back));
        FAILS(ncmpix_get_var_float_all(nc, 0, floats), type == NC_DOUBLE ? NC_ERANGE : NC_NOERR);
        if (type == NC_FLOAT || type == NC_DOUBLE) {
            CHECK(isnan(back[1]) && isnan(floats[1]));
            FAILS(ncmpix_get_var_int_all(nc, 0, ints), NC_ERANGE);
        }
        OK(ncmpix_redef(nc));
        FAILS(ncmpix_put_att_double(nc, NC_GLOBAL, "odd", type, 6, field), misfit);
        if (type == NC_DOUBLE) FAILS(ncmpix_get_att_int(nc, NC_GLOBAL, "odd", ints), NC_ERANGE);
        OK(ncmpix_close(nc));
    }
}

static void traps(void) {
    const int usual = FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW | FE_DIVBYZERO;
    setenv("PINC_HINTS", "threads=2", 1);
    /* Some processors have the flags, but cannot trap. */
    bool can_trap = feenableexcept(usual) != -1;
    convert_odd_values();
    CHECK(!can_trap || fegetexcept() == usual);
    fedisableexcept(usual);
    convert_odd_values();
    CHECK(!fetestexcept(usual));
}

static int is_done, busy_nc;

/* Keeps all of libpinc's tables busy, and one file. */
static void *keep_busy(void *unused) {
    for (int value = 1; !__atomic_load_n(&is_done, __ATOMIC_RELAXED);) {
        PINC_Info info;
        PINC_Datatype type;
        OK(pinc_info_create(&info) || pinc_info_set(info, "a", "b") || pinc_info_free(&info));
        OK(pinc_type_contiguous(2, PINC_INT, &type) || pinc_type_free(&type));
        OK(pinc_comm_rank(PINC_COMM_WORLD, &value) || ncmpix_put_var_int_all(busy_nc, 0, &value));
    }
    return unused;
}

static void forks(void) {
    pthread_t threads[2];
    int idle = create(PINC_COMM_WORLD, "idle.nc", NC_INT, 1), value = 7, status;
    OK(ncmpix_put_var_int_all(idle, 0, &value) || ncmpix_close(idle));
    OK(ncmpix_open(PINC_COMM_WORLD, "idle.nc", NC_NOWRITE, PINC_INFO_NULL, &idle));
    setenv("PINC_HINTS", "background=4K", 1);
    busy_nc = create(PINC_COMM_WORLD, "busy.nc", NC_INT, 1);
    for (int i = 0; i < 2; i++) OK(pthread_create(&threads[i], NULL, keep_busy, NULL));
    for (int turn = 0; turn < 100; turn++) {
        if (fork() == 0) {
            PINC_Info info;
            alarm(20);
            OK(pinc_info_create(&info) || ncmpix_get_var_int_all(idle, 0, &value) || value != 7);
            status = ncmpix_inq_nvars(busy_nc, NULL);
            if (status) CHECK(status == NC_EBADID), SAYS("forked");
            int nc = create(turn % 2 ? PINC_COMM_WORLD : PINC_COMM_SELF, "child.nc", NC_INT, 1);
            OK(ncmpix_put_var_int_all(nc, 0, &value) || ncmpix_close(nc));
            exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    __atomic_store_n(&is_done, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 2; i++) OK(pthread_join(threads[i], NULL));
    OK(ncmpix_close(busy_nc));
}

/* Lets the process grow by only this many MiB. */
static void limit_memory(long more) {
    struct rlimit limit;
    long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%ld", &pages) == 1 && !fclose(statm) && !getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = more ? (rlim_t)(pages * getpagesize() + (more << 20)) : limit.rlim_max;
    OK(setrlimit(RLIMIT_AS, &limit));
}

static void short_memory(void) {
    enum { N = 2 << 20 };
    static PINC_Offset cells[N], *starts[N], len = 2 * N;
    static int values[N], places[N], ones[N];
    int nc = create(PINC_COMM_WORLD, "out.nc", NC_INT, len), status;
    PINC_Decomp share;
    PINC_Datatype type;
    /* Every cell comes twice. */
    for (int i = 0; i < N; i++)
        places[i] = cells[i] = i * 7919L % (N / 2) * 2, starts[i] = cells + i, ones[i] = 1;
    /* Each limit is met at a later step of the sorting, until there is room for all. */
    long more = 8;
    while (limit_memory(more), (status = pinc_decomp_create(1, &len, N, cells, NULL, &share))) {
        CHECK(status == NC_ENOMEM), SAYS("memory cannot hold");
        status = ncmpix_iput_varn_int(nc, 0, N, starts, NULL, values, NULL);
        CHECK(status == NC_ENOMEM || (more > 50 && status == NC_NOERR));
        more += 24;
    }
    CHECK(more > 50);
    limit_memory(8);
    FAILS(pinc_type_indexed(N, ones, places, PINC_INT, &type), NC_ENOMEM);
    while (!(status = ncmpix_iput_var1_int(nc, 0, cells, values, NULL))) continue;
    FAILS(status, NC_ENOMEM);
    OK(ncmpix_cancel(nc, NC_REQ_ALL, NULL, NULL) || ncmpix_redef(nc));
    limit_memory(8);
    FAILS(ncmpix_put_att_int(nc, NC_GLOBAL, "large", NC_DOUBLE, N, values), NC_ENOMEM);
    limit_memory(0);
    /* Define mode keeps the old header, but no second copy of a large attribute. */
    OK(ncmpix_put_att_int(nc, NC_GLOBAL, "large", NC_DOUBLE, N, values) || ncmpix_enddef(nc));
    limit_memory(8);
    OK(ncmpix_redef(nc));
    limit_memory(0);
    OK(ncmpix_enddef(nc) || ncmpix_put_varn_int_all(nc, 0, N, starts, NULL, values));
    OK(ncmpix_close(nc));
}

/* Writes 20 records in the background, and leaves the file open. The last rank is late. */
static int leave_output(void) {
    int nc, dims[2];
    setenv("PINC_HINTS", "background=1M", 1);
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "time", NC_UNLIMITED, dims) || ncmpix_def_dim(nc, "x", ranks, dims + 1));
    OK(ncmpix_def_var(nc, "v", NC_INT, 2, dims, NULL) || ncmpix_enddef(nc));
    if (rank == ranks - 1) usleep(200000);
    for (int step = 0; step < 20; step++)
        OK(ncmpix_put_var1_int_all(nc, 0, AT(step, rank), &(int){step * ranks + rank}));
    return nc;
}

/* Rank 0 exits with a write that the others never join, as they wait for it in a barrier. */
static void leave_too_much(void) {
    int nc = leave_output();
    if (rank == 0) OK(ncmpix_put_var1_int_all(nc, 0, AT(20, 0), &nc));
    if (rank > 0) FAILS(pinc_comm_barrier(PINC_COMM_WORLD), NC_EMPI), SAYS("rank 0 is exiting");
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    /* Memory that is freed goes back at once, so that a limit means what it says. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    alarm(100);
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank) | pinc_comm_size(PINC_COMM_WORLD, &ranks));
    if (!strcmp(argv[1], "signals")) signals();
    else if (!strcmp(argv[1], "traps")) traps();
    else if (!strcmp(argv[1], "forks")) forks();
    else if (!strcmp(argv[1], "memory")) short_memory();
    else if (!strcmp(argv[1], "return")) leave_output();
    else if (!strcmp(argv[1], "exit")) leave_output(), exit(0);
    else if (!strcmp(argv[1], "mismatch")) leave_too_much();
    else CHECK(!"a known check");
    return 0;
}

/* What libpinc owes the program that it is a guest in. The argument names the check. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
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

int main(int argc, char **argv) {
    CHECK(argc == 2);
    alarm(100);
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank) | pinc_comm_size(PINC_COMM_WORLD, &ranks));
    if (!strcmp(argv[1], "signals")) signals();
    else if (!strcmp(argv[1], "traps")) traps();
    else CHECK(!"a known check");
    return 0;
}

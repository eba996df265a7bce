/* growth WHAT N: does something N times, and prints by how many KiB its memory has grown. */
#define _DEFAULT_SOURCE
#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"

enum { CELLS = 200000 };
static int nc, n;
static PINC_Offset cells[CELLS], *starts[CELLS];
static int values[CELLS];

static long peak(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage), usage.ru_maxrss;
}

/* Names of one length. Each of the first n numbers comes once, in no order. */
static const char *name(char letter, long number) {
    static char names[2][16], turn;
    sprintf(names[(int)(turn ^= 1)], "%c%07ld", letter, number * 7919 % n);
    return names[(int)turn];
}

static void put_attributes(const char *text) {
    for (int i = 0; i < n; i++) OK(ncmpix_put_att_text(nc, NC_GLOBAL, name('a', i), 1, text));
}

static void delete_attributes(void) {
    char first[NC_MAX_NAME + 1];
    put_attributes("a");
    for (int i = 0; i < n / 2; i++) OK(ncmpix_del_att(nc, NC_GLOBAL, name('a', i * 31L)));
    for (int left; !ncmpix_inq_natts(nc, &left) && left;)
        OK(ncmpix_inq_attname(nc, NC_GLOBAL, 0, first) || ncmpix_del_att(nc, NC_GLOBAL, first));
}

/* In data mode, each at its old size. */
static void change_header(void) {
    put_attributes("a");
    for (int i = 0; i < n; i++) {
        OK(ncmpix_def_dim(nc, name('d', i), 1, NULL));
        OK(ncmpix_def_var(nc, name('v', i), NC_BYTE, 0, NULL, NULL));
        OK(ncmpix_put_att_text(nc, i + 1, "units", 1, "K"));
    }
    OK(ncmpix_enddef(nc));
    put_attributes("b");
    for (int i = 0; i < n; i++) {
        OK(ncmpix_put_att_text(nc, i + 1, "units", 1, "C"));
        OK(ncmpix_rename_att(nc, NC_GLOBAL, name('a', i), name('b', i)));
        OK(ncmpix_rename_dim(nc, i + 1, name('e', i)));
        OK(ncmpix_rename_var(nc, i + 1, name('w', i)));
    }
    OK(ncmpix_close(nc) || ncmpix_open(PINC_COMM_WORLD, "out.nc", NC_NOWRITE, NULL, &nc));
    for (int i = 0, id; i < n; i++) {
        char text[2];
        CHECK(!ncmpix_get_att_text(nc, NC_GLOBAL, name('b', i), text) && *text == 'b');
        CHECK(!ncmpix_get_att_text(nc, i + 1, "units", text) && *text == 'C');
        CHECK(!ncmpix_inq_dimid(nc, name('e', i), &id) && id == i + 1);
        CHECK(!ncmpix_inq_varid(nc, name('w', i), &id) && id == i + 1);
    }
}

/* Each step has another list, as particles have. */
static void change_lists(int rank, int ranks, int as_decomposition) {
    PINC_Offset len = CELLS;
    for (int step = 0; step < n; step++) {
        PINC_Decomp share;
        int count = CELLS / ranks / (as_decomposition ? 4 : 1);
        for (long i = 0; i < count; i++) cells[i] = (i * 7919 + step) % count * ranks + rank;
        if (!as_decomposition) OK(ncmpix_put_varn_int_all(nc, 0, count, starts, NULL, values));
        if (!as_decomposition) continue;
        OK(pinc_decomp_create(1, &len, count, cells, NULL, &share));
        OK(pinc_put_decomp_all(nc, 0, share, PINC_NO_RECORD, values, count, PINC_INT));
        OK(pinc_decomp_free(&share));
    }
}

static void queue_values(int writes) {
    for (long i = 0; i < n; i++) {
        PINC_Offset at = i * 7919 % CELLS;
        OK(writes ? ncmpix_iput_var1_int(nc, 0, &at, values, NULL)
                  : ncmpix_iget_var1_int(nc, 0, &at, values + i, NULL));
    }
    OK(ncmpix_wait_all(nc, NC_REQ_ALL, NULL, NULL));
}

int main(int argc, char **argv) {
    int rank, ranks, dim;
    CHECK(argc == 3);
    const char *what = argv[1];
    n = atoi(argv[2]);
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank) | pinc_comm_size(PINC_COMM_WORLD, &ranks));
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "x", CELLS, &dim) || ncmpix_def_var(nc, "v", NC_INT, 1, &dim, NULL));
    if (!strcmp(what, "delete")) return delete_attributes(), ncmpix_close(nc);
    if (!strcmp(what, "change")) return change_header(), ncmpix_close(nc);
    OK(ncmpix_enddef(nc));
    for (int i = 0; i < CELLS; i++) starts[i] = cells + i, cells[i] = values[i] = i;

    long before = peak();
    if (!strcmp(what, "iput") || !strcmp(what, "iget")) queue_values(what[1] == 'p');
    else if (!strcmp(what, "varn")) change_lists(rank, ranks, 0);
    else if (!strcmp(what, "decomp")) sleep(rank), change_lists(rank, ranks, 1);
    else CHECK(!"a known task");
    OK(ncmpix_close(nc));
    if (rank == 0) printf("%ld\n", peak() - before);
    return 0;
}

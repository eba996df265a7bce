/* Thousands of small requests in one wait, against a model. Each rank has its own part of a file.
 * */
#include "expect.h"

enum { WIDTH = 300, RECORDS = 3, REQUESTS = 3000, MOST = 40 };
static int rank, ranks, nc, ids[REQUESTS], statuses[REQUESTS], expected[REQUESTS];
static short model[2][RECORDS][WIDTH];
static unsigned seed;

static int draw(int below) { return (seed = seed * 1103515245 + 12345) / 65536 % below; }

typedef struct {
    int var, record, first, count, step;
} Slab;

/* A few are too long to be merged with the others. */
static Slab any_slab(void) {
    Slab slab = {draw(2), draw(RECORDS), 0, draw(50) ? 1 + draw(3) : MOST, 1 + draw(2)};
    slab.first = draw(WIDTH - slab.count * slab.step);
    return slab;
}

#define PLACE(s)                                                                                   \
    nc, s.var, AT(s.record, WIDTH * rank + s.first), AT(1, s.count), AT(1, s.step)

static void wait_for_all(int collective) {
    int status = (collective ? ncmpix_wait_all : ncmpix_wait)(nc, REQUESTS, ids, statuses);
    FAILS(status, NC_ERANGE);
    for (int i = 0; i < REQUESTS; i++) CHECK(statuses[i] == expected[i] && ids[i] == NC_REQ_NULL);
}

static void write_all(int collective) {
    for (int i = 0; i < REQUESTS; i++) {
        Slab slab = any_slab();
        int ints[MOST];
        double doubles[MOST];
        expected[i] = NC_NOERR;
        for (int k = 0; k < slab.count; k++) {
            doubles[k] = ints[k] = draw(200) ? draw(135) : 99999;
            if (ints[k] == 99999) expected[i] = NC_ERANGE;
            short stored = ints[k] == 99999 ? NC_FILL_SHORT : ints[k];
            model[slab.var][slab.record][slab.first + k * slab.step] = stored;
        }
        OK(i % 2 ? ncmpix_iput_vars_int(PLACE(slab), ints, ids + i)
                 : ncmpix_iput_vars_double(PLACE(slab), doubles, ids + i));
    }
    wait_for_all(collective);
}

static void read_all(int collective) {
    static signed char values[REQUESTS][MOST], wanted[REQUESTS][MOST];
    for (int i = 0; i < REQUESTS; i++) {
        Slab slab = any_slab();
        expected[i] = NC_NOERR;
        for (int k = 0; k < slab.count; k++) {
            short stored = model[slab.var][slab.record][slab.first + k * slab.step];
            wanted[i][k] = stored < 0 || stored > 127 ? NC_FILL_BYTE : stored;
            if (wanted[i][k] != stored) expected[i] = NC_ERANGE;
        }
        OK(ncmpix_iget_vars_schar(PLACE(slab), values[i], ids + i));
    }
    wait_for_all(collective);
    CHECK(!memcmp(values, wanted, sizeof values));
}

int main(void) {
    int dims[2];
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank) | pinc_comm_size(PINC_COMM_WORLD, &ranks));
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_CLOBBER, PINC_INFO_NULL, &nc));
    OK(ncmpix_def_dim(nc, "time", NC_UNLIMITED, dims));
    OK(ncmpix_def_dim(nc, "x", WIDTH * ranks, dims + 1));
    OK(ncmpix_def_var(nc, "a", NC_SHORT, 2, dims, NULL));
    OK(ncmpix_def_var(nc, "b", NC_SHORT, 2, dims, NULL) || ncmpix_enddef(nc));
    for (int var = 0; var < 2; var++)
        OK(ncmpix_put_vara_short_all(nc, var, AT(0, WIDTH * rank), AT(RECORDS, WIDTH), **model));
    seed = rank;
    write_all(1), read_all(1);
    OK(ncmpix_begin_indep_data(nc));
    write_all(0), read_all(0);
    OK(ncmpix_close(nc));
    return 0;
}

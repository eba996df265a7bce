/* The hint `background`, on any number of ranks. */
#define _POSIX_C_SOURCE 200809L
#include "expect.h"

enum { WIDTH = 5000, STEPS = 30 };
static int rank, ranks, nc, values[WIDTH];

static void fill(int seed) {
    for (int x = 0; x < WIDTH; x++) values[x] = (seed * 7 + x + rank) % 30000;
}

static void create(void) {
    PINC_Info info;
    int dims[2];
    /* Room for two puts. */
    OK(pinc_info_create(&info) | pinc_info_set(info, "background", "48K"));
    OK(ncmpix_create(PINC_COMM_WORLD, "out.nc", NC_CLOBBER, info, &nc) | pinc_info_free(&info));
    OK(ncmpix_def_dim(nc, "time", NC_UNLIMITED, &dims[0]));
    OK(ncmpix_def_dim(nc, "x", WIDTH * ranks, &dims[1]));
    OK(ncmpix_def_var(nc, "a", NC_SHORT, 2, dims, NULL));
    OK(ncmpix_def_var(nc, "b", NC_SHORT, 2, dims, NULL) | ncmpix_enddef(nc));
}

/* Rank 0 is through its put before the others have begun theirs. */
static void returns_at_once(void) {
    fill(0);
    if (rank > 0) OK(pinc_comm_barrier(PINC_COMM_WORLD));
    OK(ncmpix_put_vara_int_all(nc, 0, AT(0, WIDTH * rank), AT(1, WIDTH), values));
    if (rank == 0) OK(pinc_comm_barrier(PINC_COMM_WORLD));
}

static void buffers_are_free_after_each_call(void) {
    static int large[3 * WIDTH], back[WIDTH];
    PINC_Offset records;
    for (int step = 0, var; step < STEPS; step++) {
        PINC_Offset *start = AT(step, WIDTH * rank), *count = AT(1, WIDTH);
        fill(2 * step), OK(ncmpix_put_vara_int_all(nc, 0, start, count, values));
        fill(2 * step + 1), OK(ncmpix_inq_varid(nc, "b", &var));
        if (step % 3) OK(ncmpix_put_vara_int_all(nc, var, start, count, values));
        if (step % 3) continue;
        OK(ncmpix_iput_vara_int(nc, var, start, count, values, NULL));
        OK(ncmpix_wait_all(nc, NC_REQ_ALL, NULL, NULL));
    }
    /* Only rank 0's is above the bound. */
    OK(ncmpix_put_vara_int_all(nc, 0, AT(STEPS, 0), AT(rank ? 0 : 3, WIDTH), large));
    CHECK(!ncmpix_inq_dimlen(nc, 0, &records) && records == STEPS + 3);
    for (int seed = 0; seed < 2 * STEPS; seed++) {
        OK(ncmpix_get_vara_int_all(nc, seed % 2, AT(seed / 2, WIDTH * rank), AT(1, WIDTH), back));
        fill(seed), CHECK(!memcmp(values, back, sizeof values));
    }
}

static void errors_come_later(void) {
    PINC_Offset *place = AT(0, rank);
    FAILS(ncmpix_put_var1_int_all(nc, 0, AT(0, -1), values), NC_EINVALCOORDS);
    OK(ncmpix_put_var1_int_all(nc, 0, place, &(int){99999}));
    FAILS(ncmpix_wait_all(nc, 0, NULL, NULL), NC_ERANGE);
    OK(ncmpix_put_var1_int_all(nc, 0, place, &(int){99999}));
    FAILS(ncmpix_sync(nc), NC_ERANGE);
    OK(ncmpix_sync(nc));
    OK(ncmpix_put_var1_int_all(nc, 0, place, &(int){99999}));
    FAILS(ncmpix_close(nc), NC_ERANGE);
    SAYS("does not fit short");
}

int main(void) {
    OK(pinc_comm_rank(PINC_COMM_WORLD, &rank) | pinc_comm_size(PINC_COMM_WORLD, &ranks));
    create(), returns_at_once(), buffers_are_free_after_each_call(), errors_come_later();
    return 0;
}
